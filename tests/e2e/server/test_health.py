"""What a balancer sees of a server that stops, or has lost its database."""

import contextlib
import signal

import pytest

from tests.e2e.databases import Cluster
from tests.e2e.harness import TIMEOUT, Server, wait_until
from tests.e2e.rpc import Client, grpc
from tests.e2e.server.tools import MIB, SMALL_WINDOW, bearer, get, publish_large_file


def assert_stopping(stream):
    with pytest.raises(grpc.RpcError, match="the server is stopping") as caught:
        list(stream)
    assert caught.value.code() == grpc.StatusCode.UNAVAILABLE


@pytest.mark.parametrize("flags", [["--drain-time", "1h"]])
def test_a_draining_server_says_so_and_answers_until_a_second_signal(host, server, client):
    host.publish({"a.py": "V = 1"})
    watch = client.stream("Watch", ref="main")
    next(watch)
    assert get(server, "/healthz") == (200, "ok\n")
    server.process.terminate()
    wait_until(lambda: client.health() == "NOT_SERVING", "health says no")
    assert client.health("modcast.v1.Modules") == "NOT_SERVING"
    assert get(server, "/healthz") == (503, "the server is stopping\n")
    assert get(server, "/livez") == (200, "ok\n")
    release = host.publish({"a.py": "V = 2"})["release"]
    assert next(watch).release == release
    server.stop()
    assert_stopping(watch)


@pytest.mark.parametrize("flags", [["--drain-time", "1h"]])
def test_an_interrupt_does_not_wait_for_a_balancer(server):
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(TIMEOUT) == 0


@pytest.mark.sqlite_only
def test_endless_streams_end_first_then_downloads_finish_or_are_cut(host, server):
    data = publish_large_file(host, 4 * MIB)
    with Client(server, SMALL_WINDOW) as client:
        endless = [client.stream("Watch", ref="main"), client.stream("Search", follow=True)]
        slow, stalled = (client.stream("GetSource", ref="main", path="app/data") for _ in "12")
        start, *_ = map(next, [slow, stalled, *endless])
        server.process.terminate()
        for stream in endless:
            assert_stopping(stream)
        for method in ("Resolve", "Upload", "ListChannels"):
            assert_stopping(client.stream(method))
        assert b"".join(piece.data for piece in [start, *slow]) == data
        assert server.process.wait(TIMEOUT) == 0
        with pytest.raises(grpc.RpcError):
            list(stalled)


def test_health_follows_the_database(server, client):
    server.database.execute("ALTER TABLE audit_head RENAME TO elsewhere")
    wait_until(lambda: client.health() == "NOT_SERVING", "health says no")
    assert get(server, "/healthz") == (503, "the database does not answer\n")
    assert get(server, "/livez") == (200, "ok\n")
    server.database.execute("ALTER TABLE elsewhere RENAME TO audit_head")
    wait_until(lambda: client.health() == "SERVING", "health recovers")
    assert get(server, "/healthz") == (200, "ok\n")


@pytest.mark.postgresql_only
def test_a_database_that_hangs_counts_as_down(tmp_path):
    with Cluster() as cluster, contextlib.ExitStack() as cleanup:
        server = Server(tmp_path, "--http", "127.0.0.1:0", database=cluster.new_database())
        cleanup.callback(server.start().stop)
        client = cleanup.enter_context(Client(server))
        cluster.send_signal(signal.SIGSTOP)
        wait_until(lambda: client.health() == "NOT_SERVING", "health says no")
        assert (get(server, "/healthz")[0], get(server, "/livez")[0]) == (503, 200)
        cluster.send_signal(signal.SIGCONT)
        wait_until(lambda: client.health() == "SERVING", "health recovers")
        cluster.stop()
        assert get(server, "/metrics", bearer(server.token))[0] == 503
