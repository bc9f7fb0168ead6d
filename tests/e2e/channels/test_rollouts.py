import os
import signal

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.releases import (
    OFFLINE,
    SHOW,
    processes,
    publish,
    refusal,
    token,
    wait_for_fleet,
)
from tests.e2e.rpc import Client
from tests.e2e.wheels import make_wheel


def sides(server, release):
    """Return the names, of 300, that main gives `release` to; and the others."""
    names = {f"web{n}" for n in range(300)}
    with Client(server) as client:
        given = {n for n in names if client.call("Resolve", ref="main", host=n).release == release}
    return given, names - given


def test_a_canary_takes_a_stable_share_that_only_grows(host, server):
    publish(host, "old")
    new = publish(host, "new", "--channel", "next")
    assert "without --percent" in host.error("promote", "next", "fresh", "--percent", "10")
    shares = []
    for percent in (10, 50, 10):
        host.modcast("promote", "next", "main", "--percent", str(percent))
        inside, outside = sides(server, new)
        assert abs(len(inside) / 3 - percent) < 8
        shares.append(inside)
    assert shares[2] == shares[0] < shares[1]
    assert host.python(SHOW, "--host", min(inside)) == "new"
    assert host.python(SHOW, "--host", min(outside)) == "old"
    assert "canary_release" not in host.report("promote", "next", "main")
    assert sides(server, new)[1] == set()


def test_teams_share_a_channel(host):
    def values(ref):
        return host.python("import a, b; print(a.V, b.V)", "--channel", ref)

    host.publish({"a.py": "V = 1", "b.py": "V = 1"})
    host.publish({"a.py": "V = 2", "b.py": "V = 2"}, "--channel", "next")
    assert "absent" in host.error("promote", "next", "main", "--only", "absent")
    host.modcast("promote", "next", "main", "--only", "a", "--if-at", "main@1")
    assert values("main") == "2 1"
    assert "main@1" in host.error("promote", "next", "main", "--if-at", "main@1")
    host.publish({"a.py": "V = 3", "b.py": "V = 3"}, "--only", "b", "--update")
    assert values("main") == "2 3"

    host.modcast("promote", "main@1", "main", "--only", "a", "--percent", "30")
    host.publish({"b.py": "V = 4"}, "--update")
    state = host.reports("log", "main")[0]
    assert state["canary_percent"] == 30
    assert (values(state["release"]), values(state["canary_release"])) == ("2 4", "1 4")


def test_rolling_back_downloads_nothing(host, new_host, relay, server):
    user = new_host(relay)
    old = publish(host, "old")
    assert user.python(SHOW, "--fetch", "all") == "old"
    new = publish(host, "new")
    assert user.python(SHOW, "--fetch", "all") == "new"
    downloaded = relay.downloaded
    for expected in ("old", "new", "old"):
        host.modcast("rollback", "main")
        assert user.python(SHOW) == expected
    for completed in (False, True):
        host.modcast("promote", new, "main", "--percent", "10")
        host.modcast("promote", new, "main", "--percent", "99")
        if completed:
            host.modcast("promote", new, "main")
        assert user.python(SHOW, "--host", min(sides(server, new)[0])) == "new"
        state = host.report("rollback", "main")
        assert (state["release"], state.get("canary_release")) == (old, None)
        assert user.python(SHOW) == "old"
    assert relay.downloaded == downloaded


def test_waiting_for_hosts_and_seeing_who_is_behind(host, new_host, start):
    old = publish(host, "old")
    hosts = {name: new_host() for name in ("quick", "frozen")}
    for name, each in hosts.items():
        each.env["MODCAST_HOST"] = name
    lives = [start(each, "import app") for each in hosts.values()]
    wait_for_fleet(host, *lives)
    assert [p["behind"] for p in processes(host).values()] == [False, False]

    publish(host, "new", "--channel", "next")
    assert "2 connected hosts" in host.modcast("promote", "next", "main", "--wait").stderr
    assert [(p["behind"], p["release"]) for p in processes(host).values()] == [(True, old)] * 2
    assert host.modcast("fleet").stdout.count("behind its channel") == 2
    assert [each.python(SHOW, env=OFFLINE) for each in hosts.values()] == ["new", "new"]
    assert lives[0]("app.V") == "old"

    newest = publish(host, "newest", "--channel", "next")
    agent = hosts["frozen"].agent()["pid"]
    os.kill(agent, signal.SIGSTOP)
    try:

        def names_only_the_frozen():
            command = ["promote", "next", "main", "--wait", "--timeout", "1s"]
            result = host.modcast(*command, check=False)
            assert result.returncode == 1
            return result.stderr.endswith("lack main@3: frozen\n")

        wait_until(names_only_the_frozen, "the other host has the release")
    finally:
        os.kill(agent, signal.SIGCONT)
    assert host.report("resolve")["release"] == newest
    host.modcast("promote", "next", "main", "--wait")
    assert hosts["frozen"].python(SHOW, env=OFFLINE) == "newest"


def test_a_yanked_release_starts_nowhere_that_has_heard(host, start):
    reader = token(host, "reader", "read")
    bad = publish(host, "bad")
    host.modcast("promote", "main", "other")
    refs = ["main", "main@1", "other", bad, bad[:12]]
    assert {host.python(SHOW, "--channel", ref) for ref in refs} == {"bad"}
    live = start(host, "import app")
    wait_for_fleet(host, live)
    assert "main, other" in host.error("yank", "main")
    assert host.python(SHOW) == "bad"

    report = host.report("yank", "main", "--force", "-m", "Corrupts invoices")
    assert report["releases"] == [bad]
    assert [process["pid"] for process in report["processes"]] == [live.process.pid]
    assert "is yanked: Corrupts invoices" in refusal(host)
    for ref in refs:
        assert "is yanked" in refusal(host, "--channel", ref, env=OFFLINE)
    assert live("app.V") == "bad"
    assert "is yanked" in host.error("promote", bad, "third")
    assert "is yanked" in host.error("prefetch", bad)
    assert [move["yanked"] for move in host.reports("channels")] == [True, True]
    assert "(yanked)" in host.modcast("log", "main").stdout
    assert "is yanked" in host.report("status", check=False)["channel_error"]

    assert host.modcast("cat", bad, "app").stdout == "V = 'bad'"
    host.modcast("ls", bad)
    host.modcast("export", bad, "out")
    host.modcast("diff", bad, "other")
    assert "is yanked" in host.error("cat", bad, "app", env=reader)
    assert "is yanked" in host.error("ls", bad, env=reader)
    assert "is yanked" in host.error("export", bad, "out2", env=reader)

    assert host.report("yank", "main", "--undo")["releases"] == [bad]
    assert host.python(SHOW) == "bad"
    for ref in ("main", "other", bad):
        assert host.python(SHOW, "--channel", ref, env=OFFLINE) == "bad"


@pytest.mark.parametrize("kind", ["--distribution", "--digest"])
def test_a_yank_covers_later_releases(host, kind):
    def wheel(version):
        files = {"lib.py": f"V = {version}"}
        return make_wheel(host.home / "wheels", "My_Lib", files, version=version)

    ci = token(host, "ci", "publish")
    bad = [publish(host, n, wheel("1.4")) for n in (1, 2)]
    digest = host.report("ls", "main", "lib.py")["digest"]
    target = [kind, digest if kind == "--digest" else "my-lib==1.4"]
    assert "--force" in host.error("yank", *target)
    assert sorted(host.report("yank", *target, "--force")["releases"]) == sorted(bad)
    later = host.tree({"app.py": "V = 3"})
    assert "is yanked" in host.error("publish", later, wheel("1.4"))
    assert "is yanked" in host.error("publish", later, "--update")
    assert "is yanked" in host.error("cat", "main", "lib", env=ci)
    host.modcast("publish", later, wheel("1.5"), env=ci)  # The way out is open.
    assert host.python("import lib; print(lib.V)") == "1.5"
    assert "is yanked" in host.error("rollback", "main")
    host.modcast("yank", *target, "--undo")
    host.modcast("rollback", "main")
    assert host.python(SHOW) == "2"


def test_a_canary_is_yanked_by_naming_one_side(host, server):
    publish(host, "old")
    new = publish(host, "new", "--channel", "next")
    host.modcast("promote", "next", "main", "--percent", "50")
    inside, outside = map(min, sides(server, new))
    assert "name one of the two" in host.error("yank", "main")
    assert "main, next" in host.error("yank", new)
    with Client(server) as client:
        client.call("Yank", ref=new, force=True)
    assert "is yanked" in refusal(host, "--host", inside)
    assert host.python(SHOW, "--host", outside) == "old"
    host.modcast("rollback", "main", env=token(host, "ci", "publish"))
    assert host.python(SHOW, "--host", inside) == "old"
