"""One server behind the shipped HAProxy configuration."""

import contextlib
import http.client
import random
import signal
import socket

import pytest

from tests.e2e.deploying.balancer import (
    DEPLOY,
    GRPC_PORT,
    HTTP_PORT,
    NETWORK,
    Balancer,
    Tunnel,
    backend,
    fetch,
    make_certificate,
)
from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.releases import SHOW, publish
from tests.e2e.rpc import Client, grpc

# More than all the buffers between a server and a reader hold.
LARGE = random.Random(1).randbytes(1 << 20) * 48


@pytest.fixture
def server(tmp_path, running):
    return running(backend(tmp_path, 1))


@pytest.fixture
def balancer(tmp_path, stack, server):
    return stack.enter_context(Balancer(tmp_path, [server]))


def test_a_host_cannot_forge_its_address(balancer, host_of):
    host = host_of(balancer)
    publish(host, 1)
    with Tunnel(balancer, "127.0.0.77") as tunnel, Client(tunnel) as client:
        forged = [("x-forwarded-for", "192.0.2.1"), ("x-forwarded-for", "192.0.2.2, 192.0.2.3")]
        headers = [("authorization", f"Bearer {tunnel.token}"), *forged]
        assert client.call("GetSource", headers=headers, ref="main", name="app").data == b"V = 1"
    assert host.report("audit", "--kind", "fetch")["peer"] == "127.0.0.77"


def test_a_download_that_is_not_read_holds_up_no_other_call(balancer, host_of):
    host_of(balancer).publish({"app/data": LARGE, "small.py": "V = 1"})
    with Tunnel(balancer, "127.0.0.1") as tunnel, Client(tunnel) as client:
        stalled = client.stream("GetSource", ref="main", path="app/data")
        first = next(stalled).data
        for _ in range(20):
            assert client.call("Resolve", ref="main").move.generation == 1
            assert client.call("GetSource", ref="main", name="small").data == b"V = 1"
        assert first + b"".join(answer.data for answer in stalled) == LARGE


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_download_outlasts_its_server(balancer, server, host_of, how):
    host = host_of(balancer)
    host.publish({"app/data": LARGE})
    with host.popen("modcast", "cat", "main", "app/data", text=False, bufsize=0) as reader:
        first = reader.stdout.read(1)
        server.process.send_signal(how)
        wait_until(lambda: not balancer.is_up(1), "HAProxy has given the server up")
        server.stop(signal.SIGKILL)
        server.start()
        rest, errors = reader.communicate(timeout=TIMEOUT)
    assert (reader.returncode, errors) == (0, b"")
    assert first + rest == LARGE
    metrics = fetch(
        f"http://{NETWORK}.1:{HTTP_PORT}/metrics", Authorization=f"Bearer {server.token}"
    )
    assert 'modcast_calls_total{method="GetSource"' in metrics, "the new server was not needed"


def test_a_backup_is_not_cut_when_its_server_drains(tmp_path, running, host_of):
    server = running(backend(tmp_path, 1, "--drain-time", "100s"))
    with Balancer(tmp_path, [server]) as balancer:
        host_of(balancer).publish({"app/data": random.Random(2).randbytes(len(LARGE))})
        with Tunnel(balancer, "127.0.0.1") as tunnel, Client(tunnel) as client:
            backup = client.stream("Backup")
            next(backup)
            server.process.terminate()
            wait_until(lambda: not balancer.is_up(1), "HAProxy has given the server up")
            assert sum(len(answer.data) for answer in backup) > len(LARGE) // 2


def test_of_the_health_service_only_check_is_handed_on(balancer):
    with Tunnel(balancer, "127.0.0.1") as tunnel, Client(tunnel) as client:
        assert client.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
        with pytest.raises(grpc.RpcError, match="status: 404"):
            next(client.channel.unary_stream("/grpc.health.v1.Health/Watch")(b""))


def test_a_cached_program_starts_when_there_is_no_server_behind(balancer, server, host_of):
    host = host_of(balancer)
    publish(host, 1)
    assert host.python(SHOW) == "1"
    server.stop()
    wait_until(lambda: not balancer.is_up(1), "HAProxy has given the server up")
    result = host.execute(*host.python_command(SHOW))
    assert result.stdout == "1\n"
    assert "(a proxy answered with HTTP status 503); using" in result.stderr


def test_one_address_is_held_to_its_share(tmp_path, server, host_of):
    with Balancer(tmp_path, [server], PROXY_PER_ADDRESS=5, PROXY_CALL_RATE=40) as balancer:
        shaken = 0
        with contextlib.ExitStack() as held, pytest.raises(OSError):
            for _ in range(6):
                plain = socket.create_connection(
                    (balancer.host, GRPC_PORT), TIMEOUT, ("127.0.0.78", 0)
                )
                tls = balancer.tls("h2").wrap_socket(plain, server_hostname=balancer.host)
                held.enter_context(tls)
                shaken += 1
        assert shaken == 5

        with Tunnel(balancer, "127.0.0.79") as tunnel, Client(tunnel) as client:

            def denials():
                burst = [client.stream("WhoAmI") for _ in range(80)]
                found = set()
                for call in burst:
                    try:
                        list(call)
                    except grpc.RpcError as error:
                        found.add(error.details()[-11:])
                return found

            assert wait_until(denials, "calls are denied") == {"status: 429"}
        assert host_of(balancer).report("status")["ok"]


def test_oversized_headers_never_reach_the_server(balancer):
    with Tunnel(balancer, "127.0.0.1") as tunnel, Client(tunnel) as client:
        headers = [("authorization", f"Bearer {tunnel.token}"), ("padding", "x" * 4096)]
        assert "status: 400" in client.failure("WhoAmI", headers=headers)


def test_a_proxy_that_forbids_is_not_a_server_that_refuses(tmp_path, server, host_of):
    strict = tmp_path / "strict.cfg"
    shipped = (DEPLOY / "haproxy.cfg").read_text()
    strict.write_text(shipped.replace("deny_status 429", "deny_status 403"))
    with Balancer(tmp_path, [server]) as balancer:
        host = host_of(balancer)
        publish(host, 1)
        assert host.python(SHOW) == "1"
    balancer.configuration = strict
    balancer.env["PROXY_CALL_RATE"] = 0
    with balancer:
        result = host.execute(*host.python_command(SHOW))
    assert result.stdout == "1\n"
    assert "(a proxy answered with HTTP status 403); using" in result.stderr


def test_the_dashboard_is_behind_it_too(balancer, server):
    web = http.client.HTTPSConnection(balancer.host, HTTP_PORT, context=balancer.tls("http/1.1"))
    with contextlib.closing(web):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        web.request("POST", "/sign-in", f"token={server.token}&next=/", form)
        with web.getresponse() as answer:
            cookie = answer.headers["Set-Cookie"]
            answer.read()
        assert cookie.endswith("; Secure")
        web.request("GET", "/fleet", headers={"Cookie": cookie.partition(";")[0]})
        assert web.getresponse().status == 200


def test_the_way_to_the_server_can_have_tls(tmp_path, running, host_of):
    certificate, key = make_certificate(tmp_path, f"{NETWORK}.1")
    server = running(backend(tmp_path, 1, "--tls-cert", certificate, "--tls-key", key))
    stranger, _ = make_certificate(tmp_path, f"{NETWORK}.2")
    with Balancer(tmp_path, [server], PROXY_SERVER_CA=stranger) as balancer:
        wait_until(lambda: not balancer.is_up(1), "HAProxy distrusts the server")
    server.stop()
    with Balancer(tmp_path, [server], PROXY_SERVER_CA=certificate) as balancer:
        wait_until(lambda: not balancer.is_up(1), "HAProxy misses the server")
        server.start()
        host = host_of(balancer)
        publish(host, 1)
        assert host.python(SHOW) == "1"
