"""A program that relays TCP on loopback as if over a 1 Gbit/s link with a given round trip.

For a line `route PORT ROUND_TRIP_MS` on stdin it prints a new port that leads to PORT. For
`traffic NEW_PORT` it prints the bytes that have gone up and down that way. It exits when stdin
closes. All connections share the rate, in each direction. There is no loss and no slow start.

It is one thread around `select`, whose timeout is in microseconds; `epoll` and asyncio round up to
a millisecond, which is a whole round trip here.
"""

import contextlib
import select
import socket
import sys
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BYTES_PER_SECOND = 1e9 / 8
CHUNK_BYTES = 256 << 10
# Stands for the receiver's window: more than is ever in flight, so only a slow reader meets it.
WINDOW_BYTES = 6 << 20
# How far ahead the wire may be booked: enough to keep it full while this process waits for a core.
QUEUE_SECONDS = 0.004


@dataclass
class Wire:
    """One direction of the link."""

    free_at: float = 0

    def book(self, size: int, now: float) -> float:
        """Queues `size` bytes, and returns when the last of them will have left."""
        self.free_at = max(self.free_at, now) + size / BYTES_PER_SECOND
        return self.free_at


@dataclass
class Meter:
    """One direction of a route."""

    total: int = 0


@dataclass
class Route:
    port: int
    round_trip: float
    up: Meter = field(default_factory=Meter)
    down: Meter = field(default_factory=Meter)


@dataclass
class Flow:
    """One direction of a connection."""

    source: socket.socket
    sink: socket.socket
    wire: Wire
    meter: Meter
    delay: float
    opens_at: float
    # When each chunk arrives at the sink. An empty chunk is the end of the stream.
    in_flight: deque[tuple[float, memoryview]] = field(default_factory=deque)
    in_flight_bytes: int = 0
    source_ended: bool = False

    @property
    def finished(self) -> bool:
        return self.source_ended and not self.in_flight

    def next_read(self) -> float | None:
        if self.source_ended or self.in_flight_bytes >= WINDOW_BYTES:
            return None
        return max(self.opens_at, self.wire.free_at - QUEUE_SECONDS)

    def next_write(self) -> float | None:
        return self.in_flight[0][0] if self.in_flight else None

    def read(self, now: float) -> None:
        try:
            data = self.source.recv(CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.source_ended = not data
        self.in_flight.append((self.wire.book(len(data), now) + self.delay, memoryview(data)))
        self.in_flight_bytes += len(data)
        self.meter.total += len(data)

    def write(self, now: float) -> None:
        """Delivers what is due, as far as the sink takes it."""
        try:
            while self.in_flight and self.in_flight[0][0] <= now:
                due, data = self.in_flight[0]
                if data:
                    sent = self.sink.send(data)
                    self.in_flight_bytes -= sent
                    if sent < len(data):
                        self.in_flight[0] = (due, data[sent:])
                        return
                else:
                    self.sink.shutdown(socket.SHUT_WR)
                self.in_flight.popleft()
        except BlockingIOError:
            pass
        except OSError:
            self.source_ended = True
            self.in_flight.clear()


class Relay:
    def __init__(self) -> None:
        self._up = Wire()
        self._down = Wire()
        self._routes: dict[socket.socket, Route] = {}
        self._connections: list[tuple[Flow, Flow]] = []

    def serve(self) -> None:
        while True:
            ready = self._wait()
            now = time.monotonic()
            for connection in list(self._connections):
                for flow in connection:
                    flow.write(now)
                    if flow.source in ready and not flow.source_ended:
                        flow.read(now)
                if all(flow.finished for flow in connection):
                    self._connections.remove(connection)
                    for flow in connection:
                        flow.source.close()
            for listener in self._routes:
                if listener in ready:
                    self._accept(listener, now)
            if sys.stdin in ready:
                line = sys.stdin.readline()
                if not line:
                    return
                verb, *numbers = line.split()
                {"route": self._add_route, "traffic": self._print_traffic}[verb](*map(int, numbers))

    def _wait(self) -> list[object]:
        """Sleeps until there is something to do, and returns what may be read."""
        now = time.monotonic()
        readers: list[Any] = [sys.stdin, *self._routes]
        writers: list[socket.socket] = []
        alarms = []
        for connection in self._connections:
            for flow in connection:
                if (when := flow.next_read()) is not None:
                    if when <= now:
                        readers.append(flow.source)
                    else:
                        alarms.append(when)
                if (when := flow.next_write()) is not None:
                    if when <= now:
                        writers.append(flow.sink)
                    else:
                        alarms.append(when)
        timeout = max(0, min(alarms) - time.monotonic()) if alarms else None
        return select.select(readers, writers, [], timeout)[0]

    def _add_route(self, port: int, round_trip_ms: int) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        self._routes[listener] = Route(port, round_trip_ms / 1000)
        print(listener.getsockname()[1], flush=True)

    def _print_traffic(self, port: int) -> None:
        for listener, route in self._routes.items():
            if listener.getsockname()[1] == port:
                print(route.up.total, route.down.total, flush=True)

    def _accept(self, listener: socket.socket, now: float) -> None:
        route = self._routes[listener]
        client, _ = listener.accept()
        server = socket.socket()
        if server.connect_ex(("127.0.0.1", route.port)):
            client.close()
            server.close()
            return
        for end in client, server:
            end.setblocking(False)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # After TCP's handshake the client may send; the server hears of it half a trip later.
        half = route.round_trip / 2
        up = Flow(client, server, self._up, route.up, half, opens_at=now + 2 * half)
        down = Flow(server, client, self._down, route.down, half, opens_at=now + 3 * half)
        self._connections.append((up, down))


if __name__ == "__main__":
    # By default the kernel may add 50 microseconds to each sleep.
    with contextlib.suppress(OSError):
        Path("/proc/self/timerslack_ns").write_text("1")
    Relay().serve()
