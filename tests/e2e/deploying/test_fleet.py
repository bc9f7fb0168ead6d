"""Several servers on one PostgreSQL, while they and it fail."""

import copy
import random
import signal
import tempfile
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.e2e.audit.tools import send_all, unsent
from tests.e2e.databases import Cluster
from tests.e2e.deploying.balancer import Balancer, Tunnel, backend
from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.releases import SHOW, publish


class Traffic:
    """Publishes and cold starts, each in a loop, with a note of all that was acknowledged."""

    def __init__(self, publisher, users):
        self.publisher = publisher
        #: The release of each version, from 1.
        self.releases = []
        #: The host, pid and release of each start.
        self.starts = []
        #: Hosts whose agents stopped before the server had acknowledged all their records.
        self.owing = []
        self.publish()
        self._ending = threading.Event()
        self._rounds = Counter()
        self._steps = [self.publish, *(lambda user=user: self.start(user) for user in users)]

    def publish(self):
        version = len(self.releases) + 1
        data = random.Random(version).randbytes(300_000)
        report = self.publisher.publish({"app/__init__.py": f"V = {version}", "app/data": data})
        assert report["generation"] == version
        self.releases.append(report["release"])

    def start(self, user):
        user = copy.copy(user)
        user.cache = Path(tempfile.mkdtemp(dir=user.home))
        user.env = {**user.env, "MODCAST_CACHE_DIR": user.cache}
        at_least = len(self.releases)
        code = "import app, modcast, os; print(app.V, os.getpid(), modcast.current().id)"
        result = user.execute(*user.python_command(code), check=False)
        user.stop_agent()
        assert (result.returncode, result.stderr) == (0, "")
        version, pid, release = result.stdout.split()
        if unsent(user):
            self.owing.append(user)
        assert int(version) >= at_least
        self.starts.append((user.env["MODCAST_HOST"], int(pid), release))

    def _repeat(self, step):
        while not self._ending.is_set():
            step()
            self._rounds[step] += 1

    def wait_for_more(self):
        """Return once every loop has begun a step anew, and ended it."""
        before = self._rounds.copy()

        def advanced():
            for loop in self._loops:
                assert not loop.done(), loop.result()
            return all(self._rounds[step] >= before[step] + 2 for step in self._steps)

        wait_until(advanced, "traffic flows")

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._steps))
        self._loops = [self._pool.submit(self._repeat, step) for step in self._steps]
        return self

    def __exit__(self, *exception):
        self._ending.set()
        self._pool.shutdown()
        for loop in self._loops:
            loop.result()


def start_servers(directory, running, database, *flags):
    servers = [running(backend(directory, n, *flags, database=database)) for n in (1, 2, 3)]
    for server in servers:
        server.token_file = servers[0].token_file
    return servers


def test_nothing_fails_or_is_lost_behind_the_balancer(tmp_path, stack, running, host_of):
    primary = stack.enter_context(Cluster())
    standby = stack.enter_context(Cluster(standby_of=primary))
    servers = start_servers(tmp_path, running, primary.new_database(standby), "--drain-time", "2s")
    balancer = stack.enter_context(Balancer(tmp_path, servers))
    admin = host_of(balancer, "admin")
    far = stack.enter_context(Tunnel(balancer, "127.0.0.77"))
    users = [host_of(balancer, "near"), host_of(far, "far")]

    with Traffic(admin, users) as traffic:
        traffic.wait_for_more()
        follower = admin.popen("modcast", "audit", "--kind", "publish", "--follow", "--json")
        stack.enter_context(follower)
        stack.callback(follower.kill)
        kills = [(number, signal.SIGKILL) for number in (1, 2, 3)]
        for number, how in [*kills, (1, signal.SIGTERM)]:
            servers[number - 1].stop(how)
            wait_until(lambda n=number: not balancer.is_up(n), "HAProxy gives the server up")
            traffic.wait_for_more()
            servers[number - 1].start()
            wait_until(lambda n=number: balancer.is_up(n), "HAProxy takes the server back")

        admin.modcast("audit", "checkpoint", "before")
        primary.stop(signal.SIGQUIT)
        wait_until(lambda: not any(map(balancer.is_up, (1, 2, 3))), "no server is healthy")
        standby.promote()
        traffic.wait_for_more()

    assert [move["release"] for move in admin.reports("log", "main")] == traffic.releases[::-1]
    for release in traffic.releases:
        assert release in follower.stdout.readline()
    for user in traffic.owing:
        send_all(user)
        user.stop_agent()
    records = admin.reports("audit")
    by_kind = defaultdict(list)
    for record in records:
        by_kind[record["kind"]].append(record)
    assert [record["release"] for record in by_kind["publish"]] == traffic.releases
    told = [(r["host"], r["pid"], r["release"]) for r in by_kind["import"] if r["modules"]]
    assert sorted(told) == sorted(traffic.starts)
    # A server owns up to the downloads that it began just as its database went.
    assert all(gap["detail"].startswith("the server could not") for gap in by_kind["gap"])
    assert {r["peer"] for r in records if r.get("host") == "far"} == {"127.0.0.77"}
    admin.modcast("audit", "verify", "--checkpoint", "before")
    print(
        len(traffic.releases), "publishes,", len(traffic.starts), "starts,", len(records), "records"
    )


def test_a_host_and_its_watch_move_along_a_list_of_servers(tmp_path, running, host_of):
    with Cluster() as lost:
        without_database = running(backend(tmp_path, 4, database=lost.new_database()))
    first = running(backend(tmp_path, 1, database="postgresql"))
    second, third = (running(backend(tmp_path, n, database=first.database)) for n in (2, 3))
    host = host_of(first)
    listed = [first, without_database, second, third]
    host.env["MODCAST_SERVER"] = ",".join(server.address for server in listed)
    publish(host, 1)
    code = """
        import app, modcast, sys
        modcast.watch(on_swap=lambda swap: print(app.V, flush=True), reload="app")
        print(app.V, flush=True)
        sys.stdin.read()
        """
    with host.popen(*host.python_command(code)) as watcher:
        assert watcher.stdout.readline() == "1\n"
        for version, server, how in [(2, first, signal.SIGKILL), (3, second, signal.SIGTERM)]:
            server.stop(how)
            publish(host, version)
            assert watcher.stdout.readline() == f"{version}\n"
            result = host.execute(*host.python_command(SHOW))
            assert (result.stdout, result.stderr) == (f"{version}\n", "")
        assert watcher.communicate(timeout=TIMEOUT) == ("", "")
