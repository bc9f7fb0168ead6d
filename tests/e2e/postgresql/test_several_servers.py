"""Servers on one database behave as one."""

import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.e2e.audit.tools import Teller, imports
from tests.e2e.harness import wait_until
from tests.e2e.releases import SHOW, publish, refusal, token
from tests.e2e.rpc import Client

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def other(server, new_server):
    return new_server(beside=server).start()


def sessions(database):
    return f"FROM pg_stat_activity WHERE application_name = '{database.name}'"


def test_of_servers_that_start_together_one_creates_the_store(new_server, new_host):
    first = new_server()
    servers = [first, *(new_server(database=first.database) for _ in range(3))]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda server: server.start(), servers))
    (creator,) = [server for server in servers if server.token_file.exists()]
    for server in servers:
        server.token_file = creator.token_file
        assert new_host(server).report("audit")["detail"] == "created admin, role admin"


def test_moves_yanks_and_revocations_hold_at_once_on_another_server(host, new_host, other):
    far = new_host(other)
    env = token(host, "reader", "read")
    for version in "123":
        release = publish(host, version)
        assert far.python(SHOW, env=env) == version
    host.modcast("yank", release, "--force")
    assert "yanked" in refusal(far, env=env)
    host.modcast("token", "revoke", "reader")
    assert "has been revoked" in refusal(far, "--channel", "main@1", env=env)


def test_streams_on_another_server_hear_of_changes(host, server, other):
    publish(host, "1")
    secret = token(host, "auditor", "audit")["MODCAST_TOKEN"]
    headers = [("authorization", f"Bearer {secret}")]
    with Client(other) as client, Teller(server) as teller:
        watch = client.stream("Watch", headers=headers, ref="main")
        follow = client.stream("Search", headers=headers, follow=True, filter={"kind": "import"})
        next(watch)
        release = publish(host, "2")
        assert next(watch).release == release
        for pid in (7, 8):
            teller.tell({"pid": pid})
            assert [entry.record.pid for entry in next(follow).entries] == [pid]

        # It misses the announcement of this move.
        other.process.send_signal(signal.SIGSTOP)
        server.database.query(f"SELECT pg_terminate_backend(pid, 9000) {sessions(server.database)}")
        release = publish(host, "3")
        other.process.send_signal(signal.SIGCONT)
        assert next(watch).release == release

        host.modcast("token", "revoke", "auditor")
        for stream in (watch, follow):
            with pytest.raises(grpc.RpcError, match="has been revoked"):
                list(stream)


def test_a_batch_sent_to_two_servers_at_once_is_in_the_chain_once(host, new_host, server, other):
    def write(writer):
        with Teller(server) as near, Teller(other) as far:
            for i in range(15):
                record = {"pid": writer, "process": b"%d" % writer, "modules": [f"m{i}"]}
                batch = near.batch(record)
                for call in [near.stream("Report", **batch), far.stream("Report", **batch)]:
                    list(call)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(1, 5)))
    assert imports(host) == {(writer, f"m{i}"): 1 for writer in range(1, 5) for i in range(15)}
    for asker in (host, new_host(other)):
        assert asker.report("audit", "verify")["records"] == 61
        assert {process["pid"] for process in asker.report("fleet")["processes"]} == {1, 2, 3, 4}


def test_racing_publishers_and_a_collector_lose_no_move_and_no_file(
    host, new_host, new_server, server, other
):
    def publish_often(name, publisher):
        # Each goes back to files that may be in the middle of being collected.
        for version in "12121":
            files = {f"{name}/__init__.py": f"V = {version}", f"{name}/deep/x{version}.py": "# x"}
            publisher.publish(files, "--update")

    host.publish({"base.py": ""})
    collector = new_host(new_server(beside=server).start())
    with ThreadPoolExecutor(2) as pool:
        work = [
            pool.submit(publish_often, "a", host),
            pool.submit(publish_often, "b", new_host(other)),
        ]
        while not all(job.done() for job in work):
            collector.modcast("gc", "--keep-moves", "3")
        for job in work:
            job.result()
    collector.modcast("gc", "--keep-moves", "1")
    assert len(host.reports("log")) == 11
    assert collector.python("import a.deep.x1, b.deep.x1; print(a.V, b.V)") == "1 1"
    host.modcast("audit", "verify")


def test_many_cold_hosts_cost_the_database_one_read_for_each_server(
    host, new_host, new_server, server
):
    database = server.database
    host.publish({"app/__init__.py": "V = 1", **{f"app/{n}.txt": str(n) for n in range(200)}})

    def blobs_read_once_stopped(stopping):
        stopping.stop()
        # A session hands in its counts as it ends.
        wait_until(lambda: not database.query(f"SELECT 1 {sessions(database)}"), "sessions end")
        ((count,),) = database.query(
            "SELECT idx_scan + seq_scan FROM pg_stat_user_tables WHERE relid = 'blobs'::regclass"
        )
        return int(count)

    before = blobs_read_once_stopped(server)
    relay = new_server(beside=server).start()
    with ThreadPoolExecutor(4) as pool:
        cold = [new_host(relay) for _ in range(8)]
        assert set(pool.map(lambda one: one.python(SHOW), cold)) == {"1"}
    assert 200 < blobs_read_once_stopped(relay) - before < 300
