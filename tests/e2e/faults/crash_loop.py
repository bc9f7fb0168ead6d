"""Kills the server, agents and publishers in the middle of their work, and checks what is left.

The seed fixes the loop's choices. How threads and processes interleave is up to them.
"""

import contextlib
import copy
import json
import random
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.audit.tools import send_all, unsent
from tests.e2e.faults.model import MODULES, Version, run_program

KEPT_MOVES = 4
# A first guess at how many moments of each kind a victim has in a round.
MOMENTS = {
    "server": {"write": 300, "sync": 16, "rename": 10, "create": 10, "network": 50},
    "starting server": {"write": 10, "create": 10},
    "publisher": {"write": 12, "create": 4, "remove": 4, "network": 20},
    "cold agent": {"write": 30, "rename": 40, "create": 100, "remove": 10, "network": 24},
    "warm agent": {"write": 16, "rename": 20, "create": 60, "remove": 8, "network": 16},
    # While it completes, flushes and trims in the background.
    "idle agent": {"sync": 4, "rename": 16, "create": 16, "remove": 30},
}


class CrashLoop:
    """`after_server_kill` runs before the server is started again."""

    def __init__(self, server, new_host, new_faults, seed, after_server_kill=lambda: None):
        self.chance = random.Random(seed)
        #: By role and kind of call.
        self.kills = Counter()
        self.rounds = 0
        self.server, self.server_faults = server
        self._after_server_kill = after_server_kill
        self._new_host, self._new_faults = new_host, new_faults
        self._faults = {}
        self._moments = copy.deepcopy(MOMENTS)
        self._aimed = {}
        self.admin = new_host(self.server)
        self.publisher = self._victim("publisher")
        self.warm, self.cold, self.idle = (self._victim("agent") for _ in range(3))
        self.idle.env["MODCAST_CACHE_SIZE"] = "1KiB"

        # The model: the channel's releases and versions, oldest first, and who imported.
        self.history = []
        self.finished = set()
        self.next = Version(1)
        self._note_publish(self.next.publish(self.publisher), may_fail=False)
        self.admin.modcast("audit", "checkpoint", "checkpoint")

    def run(self, kills, roles=("server", "publisher", "agent")):
        with ThreadPoolExecutor(4) as self._pool:
            while self.kills.total() < kills:
                assert self.rounds < 20 * kills, "the kills do not land"
                self._round(roles)
            for faults in self._faults.values():
                faults.disarm()
            self._round(roles=())
        self._check_releases(range(1, KEPT_MOVES + 1))
        for host in (self.warm, self.cold, self.idle):
            assert run_program(host).stdout == self.history[-1][1].output
            assert host.report("cache", "verify")["repaired_views"] == 0
            send_all(host)
            self.kills.update(self._faults[host].new_kills())
        self._check_imports()
        assert not list(self.publisher.home.glob("tmp/*")), "a dead publisher's files are left"

    def _victim(self, role):
        host = self._new_host(self.server)
        self._faults[host] = self._new_faults(role)
        (host.home / "tmp").mkdir()
        host.env |= self._faults[host].env
        host.env |= {"MODCAST_FLUSH_AT_EXIT": 1, "TMPDIR": host.home / "tmp"}
        return host

    def _aim(self, faults, victim, twice=False):
        kind, moments = self.chance.choice(list(self._moments[victim].items()))
        count, then = (1 + int(self.chance.random() * moments) for _ in range(2))
        faults.kill_at([kind], count, then if twice else 0)
        self._aimed[faults] = victim, kind

    def _count_kills(self, faults):
        """Return whether there were any. The aim widens until one in four goes past the end."""
        self.kills.update(kills := faults.new_kills())
        if faults in self._aimed:
            victim, kind = self._aimed.pop(faults)
            moments = self._moments[victim]
            moments[kind] = max(2, moments[kind] * (1.1 if kills else 0.75))
        return bool(kills)

    def _round(self, roles):
        self.rounds += 1
        chance, head = self.chance, len(self.history)
        if "server" in roles and (len(roles) == 1 or chance.random() < 0.45):
            self._aim(self.server_faults, "server")
        if "publisher" in roles and chance.random() < 0.45:
            self._aim(self._faults[self.publisher], "publisher")
        readers = [self.warm, self.cold]
        if "agent" in roles:
            self._aim(self._faults[self.warm], "warm agent", twice=chance.random() < 0.7)
            self._aim(self._faults[self.cold], "cold agent", twice=chance.random() < 0.7)
        if self.rounds % 12 == 0:
            self._faults[self.idle].disarm()
            self._count_kills(self._faults[self.idle])
            readers.append(self.idle)

        publish = self._pool.submit(self.next.publish, self.publisher, check=False)
        names = [f"run{self.rounds}-{index}.py" for index in range(len(readers))]
        runs = [
            self._pool.submit(run_program, host, name=name, check=False)
            for host, name in zip(readers, names, strict=True)
        ]
        chores = [
            self.admin.modcast("gc", "--keep-moves", str(KEPT_MOVES), check=False),
            self.admin.modcast("audit", "checkpoint", "newer", check=False),
        ]
        published, results = publish.result(), [run.result() for run in runs]

        for host in (self.publisher, self.warm, self.cold):
            self._faults[host].disarm()
        if "agent" in roles and self.idle in readers:
            self._aim(self._faults[self.idle], "idle agent")
        server_died = self._revive_server()
        publisher_died = self._count_kills(self._faults[self.publisher])
        for host in (self.warm, self.cold):
            self._count_kills(self._faults[host])

        # Only a kill of this round excuses a failure, so each earlier one has been recovered from.
        self._note_publish(published, may_fail=server_died or publisher_died)
        assert server_died or not any(chore.returncode for chore in chores), chores
        for name, result in zip(names, results, strict=True):
            self._note_run(name, result, head, server_died)
        if chores[1].returncode == 0:
            (self.admin.cwd / "newer").rename(self.admin.cwd / "checkpoint")
        if server_died:
            self.admin.modcast("audit", "verify", "--checkpoint", "checkpoint")
            self._check_releases([chance.randint(1, KEPT_MOVES)])
        if results[1].returncode == 0:
            self._replace_cold_host()

    def _revive_server(self):
        self.server_faults.disarm()
        # After an answer, no kill is still on its way.
        answer = self.admin.modcast("channels", check=False)
        if not self._count_kills(self.server_faults):
            assert answer.returncode == 0, (answer, self.server.log.read_text())
            return False
        assert self.server.process.wait() == -signal.SIGKILL
        self._after_server_kill()
        # Ready-made bundles must not hide what the database has lost.
        if self.chance.random() < 0.3:
            shutil.rmtree(self.server.data / "bundles", ignore_errors=True)
        if self.chance.random() < 0.3:
            self._aim(self.server_faults, "starting server")
        with contextlib.suppress(AssertionError):  # The next line finds out why it has gone.
            self.server_faults.start(self.server)
        self._revive_server()
        return True

    def _note_publish(self, result, may_fail):
        assert may_fail or result.returncode == 0, result
        moves = self.admin.reports("log", "main")[::-1]
        releases = [move["release"] for move in moves]
        known = [release for release, _ in self.history]
        assert releases[: len(known)] == known, "an acknowledged release is lost"
        new = moves[len(known) :]
        assert [move["message"] for move in new] in ([], [str(self.next.number)])
        if result.returncode == 0:
            assert releases[len(known) :] == [json.loads(result.stdout)["release"]], (
                "an acknowledged release is lost"
            )
        if new:
            self.history.append((releases[-1], self.next))
            self.next = Version(self.next.number + 1)

    def _note_run(self, name, result, head, server_died):
        if result.returncode != 0:
            assert server_died and not result.stdout, result
            assert "cannot reach the server" in result.stderr.splitlines()[-1], result
            return
        stale = server_died and "the last known release" in result.stderr
        assert stale or not result.stderr, result
        allowed = self.history[0 if stale else head - 1 :]
        assert any(result.stdout == version.output for _, version in reversed(allowed)), result
        self.finished.add(name)

    def _replace_cold_host(self):
        old, self.cold = self.cold, self._victim("agent")
        if unsent(old):
            send_all(old)
        old.stop_agent()
        self._count_kills(self._faults.pop(old))

    def _check_releases(self, places):
        """Export the channel's releases at these places from its end."""
        for release, version in (self.history[-i] for i in places if i <= len(self.history)):
            self.admin.modcast("export", release, "out")
            version.assert_exported(self.admin.cwd / "out")
            shutil.rmtree(self.admin.cwd / "out")

    def _check_imports(self):
        counts = Counter(
            (record["program"].rpartition("/")[2], module)
            for record in self.admin.reports("audit", "--kind", "import")
            for module in record["modules"]
        )
        wanted = [(name, module) for name in self.finished for module in MODULES]
        miscounted = {key: counts[key] for key in wanted if counts[key] != 1}
        assert not miscounted, f"imports are not on the record once each: {miscounted}"
        assert not (gaps := self.admin.reports("audit", "--kind", "gap")), gaps
        published = [r["release"] for r in self.admin.reports("audit", "--kind", "publish")]
        assert published == [release for release, _ in self.history]
        self.admin.modcast("audit", "verify", "--checkpoint", "checkpoint")
