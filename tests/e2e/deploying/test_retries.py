"""What a client does when calls are cut, turned away, or lose their answers."""

import random
import subprocess
from collections import Counter

import pytest

from tests.e2e.audit.tools import Teller
from tests.e2e.releases import SHOW, publish
from tests.e2e.rpc import Relay, grpc

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE
EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED


class FaultyRelay(Relay):
    """Fails calls as `fault(method, number of its call)` says.

    That gives None to leave the call alone, or the number of answers to hand on before it fails.
    With -1 the call does not reach the server.
    """

    def __init__(self, server, fault, code=UNAVAILABLE, message="the database: away"):
        self.fault = fault
        self.tries = Counter()
        self.failures = Counter()
        self._error = (code, message)
        super().__init__(server)

    def service(self, details):
        method = details.method.rpartition("/")[2]
        handler = super().service(details)

        def fail(context):
            self.failures[method] += 1
            context.abort(*self._error)

        def relay(requests, context):
            self.tries[method] += 1
            allowed = self.fault(method, self.tries[method])
            if allowed == -1:
                fail(context)
            for count, answer in enumerate(handler.stream_stream(requests, context), 1):
                if allowed != 0:
                    yield answer
                if allowed in (0, count):
                    fail(context)

        return grpc.stream_stream_rpc_method_handler(relay)


def output(host, *arguments):
    return host.modcast(*arguments, text=False, stdin=subprocess.DEVNULL).stdout


def test_streams_that_are_cut_have_no_repeat_or_gap(host, server):
    files = {f"app/d{n}/m.py": f"N = {n}" for n in range(8)}
    for n in range(4):
        host.publish({**files, "app/data": random.Random(n).randbytes(3_500_000)})
        host.modcast("promote", "main", f"copy{n}")
        host.modcast("token", "create", f"token{n}", "--role", "read")
    with Teller(server) as teller:
        for batch in range(4):
            teller.tell(*({"pid": 1000 * batch + n + 1, "modules": ["m"]} for n in range(1000)))

    imports = ("audit", "--kind", "import", "--json")
    for method, command in [
        ("GetSource", ("cat", "main", "app/data")),
        ("ReadDirectories", ("diff", "main@1", "main@2")),
        ("ListMoves", ("log", "main", "--json")),
        ("ListChannels", ("channels", "--json")),
        ("ListTokens", ("token", "list", "--json")),
        ("Search", imports),
        ("Search", (*imports, "--reverse", "--limit", "3500")),
        ("Search", (*imports, "--limit", "3")),
    ]:
        # The third try gets less far than the second, and the fourth further.
        def fault(called, number, method=method):
            return {1: 1, 2: 2, 3: 1, 4: 3}.get(number) if called == method else None

        with FaultyRelay(server, fault) as relay:
            assert output(host, *command, "--server", relay.address) == output(host, *command)
            assert relay.failures[method] > 0, command

    with FaultyRelay(server, lambda method, _: 1 if method == "Search" else None) as relay:
        host.modcast("audit", "verify", "--server", relay.address)
        assert relay.failures["Search"] > 2


def test_a_backup_that_is_cut_fails_and_leaves_no_file(host, server):
    host.publish({"app/data": random.Random(1).randbytes(3_000_000)})
    with FaultyRelay(server, lambda *_: 1) as relay:
        assert "cannot reach" in host.error("backup", "copy.db", "--server", relay.address)
    assert list(host.cwd.iterdir()) == []


@pytest.mark.parametrize("code", [UNAVAILABLE, EXHAUSTED])
def test_a_publish_and_a_cold_start_outlast_calls_that_are_turned_away(new_host, server, code):
    with FaultyRelay(server, lambda _, number: -1 if number <= 3 else None, code) as relay:
        publish(new_host(relay), "new")
        assert relay.failures["Upload"] == relay.failures["Commit"] == 3
        relay.tries.clear()
        user = new_host(relay)
        result = user.execute(*user.python_command(SHOW))
        assert (result.stdout, result.stderr) == ("new\n", "")
        assert relay.failures["GetSource"] == 3


def test_a_message_that_is_too_large_is_not_sent_again(new_host, server):
    message = "Received message larger than max (5000000 vs. 4194304)"
    with FaultyRelay(server, lambda *_: -1, EXHAUSTED, message) as relay:
        assert "larger than max" in new_host(relay).error("channels")
        assert relay.tries.total() == 1


def test_a_call_whose_answer_is_lost_takes_effect_once(host, new_host, server):
    first = publish(host, 1)
    second = publish(host, 2)
    changing = ("Commit", "CreateToken", "Yank")
    with FaultyRelay(server, lambda name, n: 0 if name in changing and n == 1 else None) as relay:
        admin = new_host(relay)
        admin.modcast("rollback", "main")
        assert [move["release"] for move in host.reports("log", "main")] == [first, second, first]

        error = admin.error("token", "create", "ci", "--role", "read")
        assert "revoke it" in error and "its secret is lost" in error
        assert [token["name"] for token in host.reports("token", "list")] == ["admin", "ci"]
        assert "lost" not in admin.error("token", "create", "ci", "--role", "read")

        host.modcast("yank", second)
        assert "may have done it" in admin.error("yank", second, "--undo")
        assert relay.failures == Counter(changing)


def test_nobody_waits_once_an_outage_has_lasted(host, new_host, server):
    host.publish({"app.py": "V = 1", "late.py": ""})
    with FaultyRelay(server, lambda *_: None) as relay:
        user = new_host(relay)
        user.env.update(MODCAST_FETCH="used", MODCAST_FLUSH_AT_EXIT=0)
        assert user.python(SHOW) == "1"
        relay.fault = lambda *_: -1
        cached = user.execute(*user.python_command(SHOW))
        assert cached.stdout == "1\n"
        assert "(the database: away); using" in cached.stderr

        def failed_downloads():
            before = relay.failures["GetSource"]
            result = user.execute(*user.python_command("import late"), check=False)
            assert "Unreachable: cannot import late" in result.stderr
            return relay.failures["GetSource"] - before

        assert 5 < failed_downloads() < 60
        assert failed_downloads() <= 3
        relay.fault = lambda *_: None
        user.python("import late")
