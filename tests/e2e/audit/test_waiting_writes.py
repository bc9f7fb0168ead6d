"""Downloads, while the audit log cannot be written."""

import os
import signal

from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.rpc import Client, grpc

#: More than the server has threads for.
STREAMS = 8 * os.cpu_count()


def test_downloads_get_their_bytes_and_end_once_they_are_recorded(host, server):
    host.publish({"app.py": "V = 1"})
    with Client(server) as client:
        with server.database.holding_the_chain():
            streams = []
            for _ in range(STREAMS):
                streams.append(client.stream("GetSource", ref="main", name="app"))
                assert next(streams[-1]).data == b"V = 1"
            for stream in streams[::2]:
                stream.cancel()
            watch = client.stream("Watch", ref="main")
            next(watch)
            server.process.send_signal(signal.SIGTERM)
            wait_until(watch.done, "the server drains")
            assert not any(stream.done() for stream in streams[1::2])
        for stream in streams[1::2]:
            assert list(stream) == [] and stream.code() == grpc.StatusCode.OK
    assert server.process.wait(TIMEOUT) == 0
    fetches = server.database.query("SELECT count(*) FROM audit_log WHERE kind = 'fetch'")
    assert fetches == [(str(STREAMS),)]
