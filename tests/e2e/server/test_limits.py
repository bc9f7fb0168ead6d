"""What a server does with callers that ask for too much, or take too long."""

import contextlib
import os
import random
import re
import resource
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.audit.tools import Teller
from tests.e2e.encodings_by_hand import Release, blob
from tests.e2e.harness import BIN, TIMEOUT, wait_for_address, wait_until
from tests.e2e.rpc import Client, grpc
from tests.e2e.server.tools import (
    MIB,
    SMALL_WINDOW,
    dashboard_port,
    get,
    make_token,
    metrics,
    publish_large_file,
)

pytestmark = pytest.mark.sqlite_only

#: What an HTTP/2 client sends first: the preface, and empty settings.
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def connect(port):
    return socket.create_connection(("127.0.0.1", port), TIMEOUT)


def grpc_port(server):
    return int(server.address.partition(":")[2])


def is_closed(connection):
    """Read what has come, and return whether the peer has hung up."""
    connection.setblocking(False)
    try:
        while connection.recv(MIB):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


@pytest.mark.parametrize("flags", [["--max-calls-per-token", "3"]])
def test_a_token_has_only_its_share_of_calls(host, client):
    host.publish({"a.py": ""})
    fleet = make_token(client, "fleet")
    watches = [client.stream("Watch", headers=fleet, ref="main") for _ in range(3)]
    assert {next(watch).move.generation for watch in watches} == {1}
    for method in ("Watch", "Resolve"):
        failure = client.failure(method, headers=fleet, ref="main")
        assert failure.startswith("RESOURCE_EXHAUSTED: the token 'fleet' has 3 calls in flight")
    assert client.call("WhoAmI").identity == "admin"
    watches.pop().cancel()

    def is_answered():
        with contextlib.suppress(grpc.RpcError):
            return client.call("WhoAmI", headers=fleet)

    wait_until(is_answered, "the place is free again")


def test_a_token_has_few_calls_that_do_more_than_read(client):
    auditor = make_token(client, "auditor", "audit")
    searches = [client.stream("Search", headers=auditor, follow=True) for _ in range(128)]
    assert all(next(search).entries for search in searches)
    assert client.failure("GetExtent", headers=auditor).startswith("RESOURCE_EXHAUSTED")
    assert client.call("WhoAmI", headers=auditor).identity == "auditor"


def test_a_request_is_small_and_not_compressed(server, client):
    failure = client.failure("Resolve", ref="main", host="h" * 4 * MIB)
    assert failure.startswith("RESOURCE_EXHAUSTED") and "larger than max" in failure
    resolve = client.channel.unary_unary("/modcast.v1.Modules/Resolve")
    before = peak_memory(server)
    with pytest.raises(grpc.RpcError, match="gzip"):
        resolve(bytes(100 * MIB), compression=grpc.Compression.Gzip)
    assert peak_memory(server) - before < 50 * MIB


def test_a_thousand_stalled_readers_take_bounded_memory_and_others_are_served(host, server):
    noise = {name: random.Random(name).randbytes(MIB) for name in "abc"}
    release = Release(app={"app": {"__init__.py": b"V = 1", **noise}})
    with Client(server, SMALL_WINDOW) as client:
        client.call("Upload", blobs=map(blob, release.blobs))
        move = {"channel": "main", "generation": 1, "release": release.id, "action": "PUBLISH"}
        client.call("Commit", move=move)
        trees = [{"digest": release.trees["app"]}]
        stalled = [client.stream("GetSource", ref="main", trees=trees) for _ in range(1000)]
        fetches = "SELECT count(*) FROM audit_log WHERE kind = 'fetch'"
        wait_until(lambda: server.database.query(fetches) == [("1000",)], "all have been opened")
        assert host.python("import app; print(app.V)") == "1"
        assert metrics(server)["modcast_stalled_streams_total"] > 0
        print(f"the server's peak memory was {peak_memory(server) // MIB} MiB")
        assert peak_memory(server) < 800 * MIB
        for stream in stalled:
            stream.cancel()


@pytest.mark.parametrize("flags", [["--send-buffer", "4MiB"]])
def test_more_readers_than_the_buffer_holds_all_get_their_bytes(host, server):
    data = publish_large_file(host, 3 * MIB)
    with Client(server, SMALL_WINDOW) as client, ThreadPoolExecutor(20) as pool:

        def read(_):
            pieces = client.stream("GetSource", ref="main", path="app/data")
            return b"".join(piece.data for piece in pieces) == data

        assert all(pool.map(read, range(20)))


def test_connections_that_show_no_token_or_never_finish_a_request_are_closed(host, server, client):
    host.publish({"a.py": "V = 1"})
    watch = client.stream("Watch", ref="main")
    next(watch)
    web = dashboard_port(server)
    with contextlib.ExitStack() as stack:
        silent, greeting, mute, trickling = (
            stack.enter_context(connect(port)) for port in [grpc_port(server)] * 2 + [web] * 2
        )
        greeting.sendall(HTTP2_GREETING)
        trickling.sendall(b"GET / HTTP/1.1\r\nSlow: ")

        def trickle():
            with contextlib.suppress(ConnectionError):
                trickling.send(b"x")
            return is_closed(trickling)

        wait_until(trickle, "the request is cut off", timeout=30)
        wait_until(lambda: all(map(is_closed, [silent, greeting, mute])), "the others are too")
    host.publish({"a.py": "V = 2"})
    assert next(watch).move.generation == 2


@pytest.mark.parametrize(
    "start",
    [
        b"GET /",
        b"GET / HTTP/1.1\r\nLong: ",
        b"POST /sign-in HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n",
        b"POST /sign-in HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
    ids=["target", "header", "body", "chunk size"],
)
def test_an_endless_http_request_is_cut_off(server, start):
    with connect(dashboard_port(server)) as connection, pytest.raises(ConnectionError):
        connection.sendall(start)
        for _ in range(64):
            connection.sendall(b"0" * MIB)
    assert get(server, "/livez")[0] == 200


def test_idle_connections_cannot_use_up_the_descriptors(server, host):
    server.stop()
    command = [BIN / "modcast-server", "--data", server.data, "--listen", server.address]
    with server.log.open("w") as log:
        server.process = subprocess.Popen(["prlimit", "--nofile=64:256", *command], stderr=log)
    wait_for_address(server.process, server.log)
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (256, 256)
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            connection = stack.enter_context(connect(grpc_port(server)))
            with contextlib.suppress(ConnectionError):
                connection.sendall(HTTP2_GREETING)
                connection.recv(1)
        host.publish({"a.py": "V = 1"})
        assert host.python("import a; print(a.V)") == "1"


def test_hosts_cannot_flood_the_metrics_with_labels(host, server):
    release = host.publish({"a.py": ""})["release"]
    refs = ["main", "main", *(f"made-up-{number}" for number in range(1100))]
    with Teller(server) as teller:
        teller.tell(*({"ref": ref, "process": os.urandom(8), "release": release} for ref in refs))
    running = {k: v for k, v in metrics(server).items() if k.startswith("modcast_processes{")}
    assert (len(running), sum(running.values())) == (1000, len(refs))
    assert running[f'modcast_processes{{ref="main",release="{release[:12]}"}}'] == 2


def test_strangers_cannot_flood_the_audit_log_or_hide_a_refusal(host, server, client):
    reader = make_token(client, "reader")
    for number in range(1000):
        client.failure("WhoAmI", headers=[("modcast-host-bin", b"stranger-%d" % number)])
    client.failure("ListTokens", headers=reader)
    server.stop()
    server.start()
    records = host.reports("audit", "--kind", "denied")
    counts = (re.search(r"\((\d+) times\)$", record["detail"]) for record in records)
    assert sum(int(count[1]) if count else 1 for count in counts) == 1001
    assert 500 < len(records) < 750
    assert [record["identity"] for record in records if record.get("identity")] == ["reader"]
