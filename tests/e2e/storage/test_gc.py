import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.harness import Server, wait_until
from tests.e2e.releases import SHOW, publish, refusal, token, wait_for_fleet

LARGE = random.Random(1).randbytes(1_200_000)  # Two chunks.
FILES = {"app/__init__.py": "V = 'old'", "app/deep/er/large.bin": LARGE}
OTHER = {"app/__init__.py": "V = 'new'"}


def collect(host, *flags):
    return host.report("gc", "--keep-moves", "1", *flags)


def assert_whole(host):
    assert host.python(SHOW) == "old"
    host.modcast("export", "main", "out")
    assert next(host.cwd.rglob("large.bin")).read_bytes() == LARGE


@pytest.mark.parametrize("role", ["admin", "publish"])
def test_what_was_collected_can_be_published_again(host, new_host, role):
    env = token(host, "ci", role)
    old = host.publish(FILES, env=env)["release"]
    host.publish(OTHER, env=env)
    assert host.report("gc") == {"releases": [], "freed_bytes": 0}
    assert collect(host, "--dry-run")["releases"] == [old]
    assert host.modcast("cat", old, "app").stdout == "V = 'old'"

    collected = collect(host)
    assert collected["releases"] == [old]
    assert collected["freed_bytes"] > len(LARGE)
    assert "modcast gc" in refusal(host, "--channel", old)
    assert "modcast gc" in host.error("rollback", "main")
    assert "modcast gc" in host.error("promote", "main@1", "other")
    assert len(host.reports("log", "main")) == 2

    again = host.publish(FILES, env=env)
    assert again["release"] == old
    assert again["uploaded_bytes"] > len(LARGE)
    assert collect(host)["releases"] != [old]
    assert_whole(new_host())


@pytest.mark.parametrize("role", ["admin", "publish"])
@pytest.mark.parametrize("moment", ["Upload", "Commit"])
@pytest.mark.parametrize("extra", [{}, {"app/more.py": ""}], ids=["same", "similar"])
def test_collecting_in_the_middle_of_a_publish(host, new_host, relay, role, moment, extra):
    env = token(host, "ci", role)
    old = host.publish(FILES, env=env)["release"]
    host.publish(OTHER, env=env)
    dropped = []
    moments = {moment} if extra else {moment, "Commit"}  # The same files need no upload.
    relay.before = lambda method: method in moments and dropped.extend(collect(host)["releases"])
    new_host(relay).publish(FILES | extra, env=env)
    assert dropped == [old]
    collect(host)
    assert_whole(new_host())


def test_an_upload_that_is_collected_before_its_commit_is_not_a_success(
    host, new_host, relay, server
):
    host.publish(OTHER)
    freed = []

    def before(method):
        if method == "Commit" and not freed:
            server.database.execute("UPDATE leases SET expires_at = 0")
            freed.append(host.report("gc")["freed_bytes"])

    relay.before = before
    result = new_host(relay).modcast("publish", host.tree(FILES), check=False)
    assert freed[0] > len(LARGE)
    if result.returncode:
        assert host.python(SHOW) == "new"
        host.publish(FILES)
    assert_whole(new_host())


def test_channels_canaries_and_running_processes_are_spared(host, new_host, start):
    running = publish(host, "running")
    live = start(host, "import app")
    unused = publish(host, "unused")
    publish(host, "canary", "--channel", "next")
    publish(host, "stable")
    host.modcast("promote", "next", "main", "--percent", "50")
    publish(host, "later", "--channel", "next")
    wait_for_fleet(host, live)
    assert host.report("gc", "--keep-since", "1h")["releases"] == []
    assert collect(host)["releases"] == [unused]
    state, cold = host.reports("log", "main")[0], new_host()
    refs = [running, state["release"], state["canary_release"], "next"]
    shown = [cold.python(SHOW, "--channel", ref) for ref in refs]
    assert shown == ["running", "stable", "canary", "later"]


def test_the_log_still_answers_for_a_collected_release(host):
    old = host.publish(FILES)["release"]
    host.python(SHOW)
    host.stop_agent()
    host.publish(OTHER)
    wait_until(lambda: collect(host)["releases"] == [old], "the release is collected")
    for question in (["--distribution", "app"], ["--module", "app"], ["--release", old]):
        record = host.report("audit", "--kind", "import", *question)
        assert (record["release"], record["modules"]) == (old, ["app"])
    assert host.report("audit", "--kind", "collect")["release"] == old
    host.modcast("audit", "verify")


def test_a_backup_taken_while_serving_is_restored(host, new_host, tmp_path):
    host.publish(FILES)
    reader = token(host, "reader", "read")
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(lambda: [publish(host, n, "--channel", "busy") for n in range(3)])
        host.modcast("backup", "copy.db")
        busy.result()
    assert "exists" in host.error("backup", "copy.db")
    assert (host.cwd / "copy.db").stat().st_mode & 0o777 == 0o600
    host.publish(OTHER)

    restored = Server(tmp_path / "restored", "--reset-admin-token")
    restored.restore(host.cwd / "copy.db")
    try:
        other = new_host(restored.start())
        assert_whole(other)
        assert other.python(SHOW, env=reader) == "old"
        other.modcast("audit", "verify")
        assert other.publish(OTHER)["generation"] == 2
    finally:
        restored.stop()
