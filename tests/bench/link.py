"""The network that every contender crosses: starts the relay, and measures what it gives."""

import socket
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass

from . import relay

_PINGS = 25
_BLOCK_BYTES = 1 << 20
_BLOCKS = 64


@dataclass(frozen=True)
class LinkQuality:
    round_trip_ms: float
    gigabits_per_second: float


@dataclass(frozen=True)
class Traffic:
    """Bytes of TCP's payload, to the server and from it."""

    up: int
    down: int

    @property
    def total(self) -> int:
        return self.up + self.down


class Link:
    """Runs the relay for the length of a `with` block, or until this process dies."""

    def __enter__(self) -> "Link":
        # In its own session, so that clean-up can still use it after Ctrl-C.
        self._relay = subprocess.Popen(
            [sys.executable, "-I", relay.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._routes: dict[tuple[int, int], int] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._relay.communicate()

    def route(self, port: int, round_trip_ms: int) -> int:
        """Returns a loopback port that reaches loopback `port` across the link."""
        if (port, round_trip_ms) not in self._routes:
            (self._routes[port, round_trip_ms],) = self._ask("route", port, round_trip_ms)
        return self._routes[port, round_trip_ms]

    def traffic(self, port: int) -> Traffic:
        """What has crossed so far, by way of a `port` that `route` gave."""
        return Traffic(*self._ask("traffic", port))

    def _ask(self, *words: object) -> list[int]:
        assert self._relay.stdout
        print(*words, file=self._relay.stdin, flush=True)
        return [int(word) for word in self._relay.stdout.readline().split()]

    def probe(self, round_trip_ms: int) -> LinkQuality:
        """Measures the link, so that a report shows when the machine could not keep it up."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=_answer_probe, args=[listener], daemon=True).start()
            port = self.route(listener.getsockname()[1], round_trip_ms)
            with socket.create_connection(("127.0.0.1", port)) as peer:
                pings = []
                for _ in range(_PINGS):
                    start = time.perf_counter()
                    peer.sendall(b"?")
                    peer.recv(1)
                    pings.append(time.perf_counter() - start)
                start = time.perf_counter()
                bits = 0
                while data := peer.recv(_BLOCK_BYTES):
                    bits += 8 * len(data)
                seconds = time.perf_counter() - start
        return LinkQuality(statistics.median(pings) * 1000, bits / seconds / 1e9)


def _answer_probe(listener: socket.socket) -> None:
    with listener.accept()[0] as peer:
        for _ in range(_PINGS):
            peer.sendall(peer.recv(1))
        for _ in range(_BLOCKS):
            peer.sendall(bytes(_BLOCK_BYTES))
