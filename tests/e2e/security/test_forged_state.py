"""A server that makes up heads, or chooses its answers, misleads neither signers nor hosts."""

import threading

import pytest

from tests.e2e.harness import TIMEOUT
from tests.e2e.releases import OFFLINE, SHOW, publish
from tests.e2e.rpc import Client, Relay, grpc
from tests.e2e.security.signing import Key, tamper, trust


@pytest.fixture
def key(host):
    return Key(host, "release.key")


class HoldingRelay(Relay):
    """Holds the next Resolve back until `go` is set: its question, or else its answer."""

    def __init__(self, server):
        self.hold = None
        self.held, self.go = threading.Event(), threading.Event()
        super().__init__(server)

    def service(self, details):
        handler = super().service(details)
        if not details.method.endswith("/Resolve") or self.hold is None:
            return handler
        hold, self.hold = self.hold, None

        def pause_at(point):
            if hold == point:
                self.held.set()
                self.go.wait(TIMEOUT)

        def relay(requests, context):
            pause_at("question")
            try:
                answers = list(handler.stream_stream(requests, context))
            finally:
                pause_at("answer")
            yield from answers

        return grpc.stream_stream_rpc_method_handler(relay)


def test_trust_that_starts_after_a_swap_checks_the_running_release(host, key, start):
    publish(host, 1, *key.sign)
    live = start(host, "import app")
    install = f"failure(lambda: modcast.install(trust={str(key.public)!r}))"
    unsigned = publish(host, 2, "--unsigned")
    live.run("modcast.refresh()")
    assert f"release {unsigned[:12]} is not signed" in live(f"str({install})")

    publish(host, 3, "--take-over", *key.sign)
    live.run("modcast.refresh()")
    assert live(f"app.V, {install}") == [3, None]


def test_an_older_move_in_answer_to_a_later_call_is_not_the_last_known(host, new_host, key, server):
    publish(host, 1, *key.sign)
    with HoldingRelay(server) as relay:
        web = trust(new_host(relay), key)
        relay.hold = "question"
        with web.popen(*web.python_command(SHOW)) as first:
            assert relay.held.wait(TIMEOUT)
            assert web.python(SHOW) == "1"
            publish(host, 2, *key.sign)
            relay.go.set()
            assert first.communicate()[0] == "2\n"
        assert web.python(SHOW, env=OFFLINE) == "2"


def test_an_answer_that_a_newer_move_overtook_is_not_recorded(host, new_host, key, server):
    publish(host, 1, *key.sign)
    with HoldingRelay(server) as relay:
        web = trust(new_host(relay), key)
        relay.hold = "answer"
        with web.popen(*web.python_command(SHOW)) as slow:
            assert relay.held.wait(TIMEOUT)
            publish(host, 2, *key.sign)
            # Another name has calls of its own, but the same records.
            assert web.python(SHOW, env={"MODCAST_HOST": "other"}) == "2"
            relay.go.set()
            assert slow.communicate()[0] == "2\n"
        assert web.python(SHOW, env=OFFLINE) == "2"


def test_a_signer_is_not_refused_because_another_made_the_channel_meanwhile(host, key, server):
    with HoldingRelay(server) as relay:
        relay.hold = "answer"
        tree = host.tree({"app.py": "V = 2"})
        with host.popen("modcast", "publish", tree, "--server", relay.address, *key.sign) as slow:
            assert relay.held.wait(TIMEOUT)
            publish(host, 1, *key.sign)
            relay.go.set()
            errors = slow.communicate()[1]
        assert slow.returncode == 0, errors
    assert host.python(SHOW, "--channel", "main@2") == "2"


def test_a_forged_number_does_not_use_up_a_channel(host, key, server):
    release = publish(host, 1)
    tamper(server, f"UPDATE moves SET generation = {2**32 - 2}")
    tree = host.tree({"app.py": "V = 2"})
    for command in (
        ["publish", tree, "--take-over"],
        ["publish", tree, "--update", "--vouch", release],
        ["promote", release, "main", "--take-over", "--vouch", release],
        ["reissue", "main", "--vouch", release],
    ):
        assert "could use up the channel's" in host.error(*command, *key.sign)

    tamper(server, "UPDATE moves SET generation = 999999999")
    publish(host, 2, "--take-over", *key.sign)
    assert host.publish({"app.py": "V = 3"}, *key.sign)["generation"] == 1_000_000_001


def test_vouching_for_a_release_does_not_vouch_for_a_head_at_it(host, key):
    first = publish(host, 1, *key.sign)
    new = host.publish({"app.py": "V = 2", "more.py": ""}, "--unsigned")["release"]
    for command in (
        ["promote", new, "main", "--percent", "5"],
        ["promote", new, "main", "--only", "app"],
        ["rollback", "main"],
    ):
        assert "main@2 is not signed" in host.error(*command, "--vouch", new, *key.sign)

    host.modcast("promote", first, "main", "--percent", "1")
    assert "main@3 is not signed" in host.error("reissue", "main", "--vouch", new, *key.sign)
    both = ("--vouch", new, "--vouch", first)
    assert "--vouch" in host.error("reissue", "main", *both, *key.sign, code=2)
    assert len(host.reports("log")) == 3


def test_false_signatures_cannot_crowd_out_a_true_one(host, new_host, key, server):
    release = publish(host, 1)
    with Client(server) as client:
        for number in range(8):
            move = {"channel": f"junk{number}", "generation": 1, "release": release}
            move |= {"action": "PROMOTE", "signature": bytes.fromhex(key.hex) + bytes(64)}
            assert client.failure("Commit", move=move) == (
                f"INVALID_ARGUMENT: junk{number}@1 does not match its signature"
            )
    host.modcast("reissue", "main", "--vouch", release, *key.sign)
    assert trust(new_host(), key).python(SHOW, "--channel", release) == "1"
