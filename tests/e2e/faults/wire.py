"""A TCP relay on loopback that cuts or alters what passes through it."""

import contextlib
import socket
import threading
from dataclasses import dataclass, field

_PING = b"\0\0\x08\x06\0\0\0\0\0"  # The header of that HTTP/2 frame.


@dataclass
class Direction:
    #: So far, over all connections.
    passed: int = 0
    pings: int = 0
    #: At this count of bytes, `strike` runs and the connection is cut, once.
    cut_at: int | None = None
    strike: object = field(default=lambda: None)
    #: The byte at this count is inverted.
    flip_at: int | None = None


class Wire:
    """Stands in for a server, as far as a `Host` can tell."""

    def __init__(self, server):
        self.token_file = server.token_file
        self.up, self.down = Direction(), Direction()
        self.connections = 0
        self._port = int(server.address.rpartition(":")[2])
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError), self._listener:
            while True:
                client = self._listener.accept()[0]
                self.connections += 1
                threading.Thread(target=self._join, args=[client], daemon=True).start()

    def _join(self, client):
        with contextlib.suppress(OSError), client, socket.socket() as server:
            server.connect(("127.0.0.1", self._port))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=self._pump, args=[server, client, self.down])
            back.start()
            self._pump(client, server, self.up)
            back.join()

    def _pump(self, source, sink, direction):
        with contextlib.suppress(OSError):
            while data := bytearray(source.recv(1 << 18)):
                with self._lock:
                    start = direction.passed
                    span = range(start, start + len(data))
                    if direction.flip_at is not None and direction.flip_at in span:
                        data[direction.flip_at - start] ^= 0xFF
                    if cut := direction.cut_at is not None and direction.cut_at in span:
                        del data[direction.cut_at - start :]
                        direction.cut_at = None
                    direction.passed += len(data)
                    direction.pings += data.count(_PING)
                sink.sendall(data)
                if cut:
                    direction.strike()
                    break
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._listener.shutdown(socket.SHUT_RDWR)
