"""Hosts that have seen more than a backup holds go on after it is restored."""

import pytest

from tests.e2e.harness import Server, wait_until
from tests.e2e.releases import SHOW, publish, token
from tests.e2e.security.signing import Key, assert_refused, trust


@pytest.fixture
def restore(server, tmp_path):
    """Return a function that puts a server with a backup where the first one was."""
    restored = Server(tmp_path / "restored")

    def restore(backup):
        server.stop()
        restored.address = server.address
        restored.restore(backup).start()

    yield restore
    if restored.process:
        restored.stop()


def test_numbering_moves_past_what_hosts_have_seen(host, new_host, restore):
    key = Key(host, "release.key")
    web = trust(new_host(), key)
    publish(host, 1, *key.sign)
    publish(host, 2, *key.sign)
    host.modcast("backup", "copy.db")
    publish(host, 3, *key.sign)
    publish(host, 4, *key.sign)
    publish(host, "lost", "--channel", "lost", *key.sign)
    assert web.python(SHOW) == "4"
    assert web.python(SHOW, "--channel", "lost") == "lost"
    restore(host.cwd / "copy.db")

    advice = "modcast reissue main --after 4 --sign KEY"
    assert_refused(web, advice)
    assert advice in host.error("reissue", "main", "--after", "3", *key.sign)
    move = host.report("reissue", "main", "--after", "4", *key.sign)
    assert (move["generation"], move["moved"]) == (5, True)
    assert not host.report("reissue", "main", "--after", "4", *key.sign)["moved"]
    assert web.python(SHOW) == "2"
    assert host.report("rollback", "main", *key.sign)["generation"] == 6
    assert web.python(SHOW) == "1"

    assert "pass --after 1" in host.error("promote", "main", "lost", *key.sign)
    host.modcast("promote", "main", "lost", "--after", "1", *key.sign)
    assert web.python(SHOW, "--channel", "lost") == "1"


def test_a_history_may_have_gaps(host):
    first = publish(host, 1, "--after", "9")
    second = publish(host, 2)
    publisher = token(host, "ci", "publish", "--distribution", "app")
    assert "cannot skip" in host.error("reissue", "main", "--after", "99", env=publisher)
    third = publish(host, 3, "--after", "99")
    assert host.report("rollback", "main", env=publisher)["release"] == second
    assert [move["generation"] for move in host.reports("log")] == [101, 100, 11, 10]
    assert [move["generation"] for move in host.reports("log", "-n", "3")] == [101, 100, 11]
    assert host.report("resolve", "main@100")["release"] == third
    for skipped in ("main@3", "main@50"):
        assert "was skipped; the last is main@101" in host.error("resolve", skipped)
    assert host.report("gc", "--keep-moves", "3")["releases"] == [first]
    host.modcast("audit", "verify")


def test_waiting_records_reach_a_restored_server_once(host, server, restore):
    def run():
        return int(host.python("import app, os; print(os.getpid())"))

    def recorded():
        return [record["pid"] for record in host.reports("audit", "--kind", "import")]

    publish(host, 1)
    host.env["MODCAST_FLUSH_AT_EXIT"] = 1
    kept = run()
    wait_until(lambda: kept in recorded(), "the first record arrives")
    host.modcast("backup", "copy.db")
    lost = run()
    wait_until(lambda: lost in recorded(), "the second record arrives")
    server.stop()
    waiting = run()
    restore(host.cwd / "copy.db")
    later = run()
    wait_until(lambda: {waiting, later} <= set(recorded()), "the same agent's records arrive")
    assert sorted(recorded()) == sorted([kept, waiting, later])
    host.modcast("audit", "verify")
