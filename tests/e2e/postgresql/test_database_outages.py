"""What callers see while the database restarts, hangs or fails over."""

import signal

import grpc
import pytest

from tests.e2e.audit.tools import Teller, imports
from tests.e2e.databases import Cluster, PostgresDatabase
from tests.e2e.encodings_by_hand import Release, blob
from tests.e2e.harness import wait_until
from tests.e2e.releases import SHOW, publish
from tests.e2e.rpc import Client

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def primary(cleanup):
    # The server must not take this setting for its own commits.
    return cleanup.enter_context(Cluster(synchronous_commit="off"))


def resolves(client):
    try:
        return client.call("Resolve", ref="main").release
    except grpc.RpcError:
        return None


def test_a_server_rides_out_a_restart_and_a_hang(primary, new_server, new_host):
    server = new_server(database=primary.new_database()).start()
    host = new_host(server)
    release = publish(host, "1")
    assert host.python(SHOW) == "1"
    with Client(server) as client:
        # It has no time to notice, so all its connections are dead.
        server.process.send_signal(signal.SIGSTOP)
        primary.stop(signal.SIGQUIT)
        primary.start()
        server.process.send_signal(signal.SIGCONT)
        assert client.call("Resolve", ref="main").release == release

        primary.stop()
        failure = client.failure("Resolve", ref="main")
        assert failure.startswith("UNAVAILABLE") and str(primary.port) not in failure
        assert str(primary.port) in server.log.read_text()
        assert host.python(SHOW) == "1"
        primary.start()
        assert client.call("Resolve", ref="main").release == release

        primary.send_signal(signal.SIGSTOP)
        # Were each to wait its turn for a timeout, the last would pass its deadline.
        calls = [client.stream("Resolve", ref="main") for _ in range(200)]
        assert {call.code() for call in calls} == {grpc.StatusCode.UNAVAILABLE}
        primary.send_signal(signal.SIGCONT)
        assert wait_until(lambda: resolves(client), "the database is back") == release


def test_a_failover_loses_nothing_and_an_unconfirmed_commit_can_be_repeated(
    primary, new_server, new_host, cleanup
):
    name = primary.new_database().name
    standby = cleanup.enter_context(Cluster(standby_of=primary))
    server = new_server(database=PostgresDatabase(name, [standby, primary])).start()
    host = new_host(server)
    publish(host, "1")
    with Teller(server) as teller:
        watch = teller.stream("Watch", ref="main")
        next(watch)
        standby.stop()
        batch = teller.batch({"pid": 7, "process": b"p", "modules": ["m"]})
        call = teller.stream("Report", **batch)
        cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: primary.query(cancel), "the commit waits for the standby")
        assert call.code() == grpc.StatusCode.UNAVAILABLE
        assert "may or may not" in call.details()
        standby.start()
        teller.call("Report", **batch)

        primary.stop(signal.SIGQUIT)
        standby.promote()
        assert imports(host) == {(7, "m"): 1}
        assert new_host(server).python(SHOW) == "1"
        release = publish(host, "2")
        assert next(watch).release == release
    host.modcast("audit", "verify")


def test_no_repeat_is_acknowledged_before_the_standby_has_it(primary, new_server):
    server = new_server(database=primary.new_database()).start()
    release = Release(app={"app": {"__init__.py": b"V = 1"}})
    move = {"channel": "main", "generation": 1, "release": release.id, "action": "PUBLISH"}
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

    def wait_for(standby):
        primary.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{standby}'")
        primary.stop()
        primary.start()

    wait_for("absent")
    with Teller(server) as teller:
        requests = {
            "Upload": {"blobs": [*map(blob, release.blobs)]},
            "Commit": {"move": move},
            "Report": teller.batch({"pid": 7, "process": b"p", "modules": ["m"]}),
        }
        for method in ["Upload", "Upload", "Commit", "Commit", "Report", "Report"]:
            call = teller.stream(method, **requests[method])
            while not call.done():
                primary.query(cancel)
            assert call.code() == grpc.StatusCode.UNAVAILABLE, method
            assert "may or may not" in call.details()
        wait_for("")
        for method, request in requests.items():
            teller.call(method, **request)
    assert server.database.query("SELECT generation FROM moves") == [("1",)]
