"""What each command prints, for people and with --json, and how it exits."""

import hashlib
import os
import pty
import re
import select
import signal
import threading
import time
from pathlib import Path

import pytest

from tests.e2e.harness import TIMEOUT
from tests.e2e.rpc import Relay
from tests.e2e.wheels import make_wheel

FIRST = {"lib/__init__.py": "", "lib/tax.py": "RATE = 20\n", "lib/old.txt": "old"}
SECOND = {"lib/__init__.py": "", "lib/tax.py": "RATE = 25\n", "lib/data/new.bin": bytes(range(256))}


@pytest.fixture
def releases(host):
    """The ids of main@1 and main@2."""
    tool = make_wheel(
        host.home,
        "My.Tool",
        {"tool.py": "def main(): print('tool ran')"},
        entry_points="[console_scripts]\ntool = tool:main\n",
    )
    return [
        host.publish(FIRST, "-m", "Start")["release"],
        host.publish(SECOND, tool, "-m", "Raise the rate\n\nBy law.")["release"],
    ]


def rows(result):
    return [re.split(r"  +", line) for line in result.stdout.splitlines()]


def test_every_command_has_help_with_an_example(host):
    def check(*words):
        text = host.modcast(*words, "--help").stdout
        assert " ".join(["modcast", *words]) in text.partition("Example:")[2], words
        assert host.modcast("help", *words).stdout == text
        assert "--cache-dir" not in text
        listing = "\n".join(re.findall(r"^Commands.*:\n((?:.+\n)+)", text, re.MULTILINE))
        names = re.findall(r"^  (\w+)", listing, re.MULTILINE)
        return [" ".join(words), *(found for name in names for found in check(*words, name))]

    assert {"publish", "run", "status", "agent stop"} <= set(check())
    assert "Example:" in host.execute("modcast-server", "--help").stdout
    version = host.report("status")["version"] + "\n"
    for program in ("modcast", "modcast-server"):
        assert host.execute(program, "--version").stdout == version


@pytest.mark.parametrize("program", ["modcast", "modcast-server"])
def test_the_version_can_list_the_libraries(host, program):
    version, *lines = host.execute(program, "--version", "--libraries").stdout.splitlines()
    assert version == host.report("status")["version"]
    libraries = dict(line.split() for line in lines)
    assert {"libgrpc++-dev", "libsqlite3-dev"} < set(libraries)
    openssl = host.execute("pkg-config", "--modversion", "openssl").stdout.strip()
    assert libraries["libssl-dev"].startswith(f"{openssl}-")
    alone = host.execute(program, "--libraries", check=False)
    assert alone.returncode == 2 and "--version" in alone.stderr


def test_wrong_usage_exits_with_2(host):
    for words in [
        ["pubish"],
        ["publish"],
        ["publish", "a", "--update", "--prune"],
        ["run"],
        ["run", "--chanel", "prod", "--", "true"],
        ["promote", "main"],
        ["resolve", "a", "b"],
        ["resolve", ""],
        ["resolve", "--channel", ""],
        ["log", "-n", "0"],
        ["agent"],
    ]:
        assert "--help" in host.error(*words, code=2), words
    assert host.modcast(check=False).returncode == 2
    assert host.execute("modcast-server", "--lisen", check=False).returncode == 2


def test_run_hands_on_arguments_streams_and_the_exit(host, releases):
    words = ["--json", "", "a b", "[1,2]", "--", "-h"]
    echo = host.python_command("import sys; print(sys.argv[1:], input()); sys.exit(7)")
    with host.popen(*echo, *words) as process:
        assert process.communicate("typed\n", TIMEOUT) == (f"{words} typed\n", "")
    assert process.returncode == 7
    killed = host.modcast("run", "--", "sh", "-c", "kill -TERM $$", check=False)
    assert killed.returncode == -signal.SIGTERM
    assert host.modcast("run", "tool").stdout == "tool ran\n"
    assert "absent: command not found" in host.error("run", "--", "absent")


def test_resolve(host, releases):
    first, second = releases
    assert host.modcast("resolve").stdout == f"{second}\n"
    assert host.modcast("resolve", " MAIN@1 ").stdout == f"{first}\n"
    assert host.report("resolve") == {"release": second, "channel": "main", "generation": 2}
    assert host.report("resolve", first[:12].upper()) == {"release": first}


def test_promote_and_rollback(host, releases):
    first, second = releases
    assert host.modcast("promote", "main@1", "prod").stdout == f"{first}\n"
    assert "nothing to go back to" in host.error("rollback", "prod")
    assert "nothing was moved" in host.error("promote", "main", "prod", "--if-at", second)
    moved = {"channel": "prod", "generation": 2, "release": second, "moved": True}
    assert host.report("promote", "main", "prod", "--if-at", first) == moved
    assert host.report("promote", "main", "prod") == {**moved, "moved": False}
    assert "nothing was moved" in host.error("rollback", "prod", "--if-at", "prod@1")
    assert host.report("rollback", "prod") == {**moved, "generation": 3, "release": first}
    assert host.modcast("rollback", "prod").stdout == f"{second}\n"
    actions = [move["action"] for move in host.reports("log", "prod")]
    assert actions == ["rollback", "rollback", "promote", "promote"]


def test_channels_and_log(host, releases):
    first, second = releases
    host.modcast("promote", "main@1", "beta")
    heads = [(m["channel"], m["generation"], m["release"]) for m in host.reports("channels")]
    assert heads == [("beta", 1, first), ("main", 2, second)]
    assert [row[:2] for row in rows(host.modcast("channels"))[1:]] == [
        ["beta@1", first[:12]],
        ["main@2", second[:12]],
    ]
    newest = host.report("log", "-n", "1")
    assert (newest["message"], newest["identity"]) == ("Raise the rate\n\nBy law.", "admin")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", newest["time"])
    assert [(row[0], *row[3:]) for row in rows(host.modcast("log", "main"))[1:]] == [
        ("main@2", "publish", "admin", "Raise the rate"),
        ("main@1", "publish", "admin", "Start"),
    ]


def test_a_server_with_no_channels(host):
    assert host.reports("channels") == []
    result = host.modcast("channels")
    assert result.stdout == "" and "modcast publish" in result.stderr
    assert "there is no channel 'main'" in host.modcast("status").stdout


def test_ls(host, releases):
    lib, tool = host.reports("ls", "main")
    assert (lib["name"], lib["kind"], lib["size"]) == ("lib", "source", 266)
    assert (tool["name"], tool["version"], tool["kind"]) == ("my-tool", "1.0", "project")
    assert [row[0] for row in rows(host.modcast("ls"))] == ["NAME", "lib", "my-tool"]
    for words, paths in [
        (["."], ["lib/", "my_tool-1.0.dist-info/", "tool.py"]),
        (["lib/"], ["lib/__init__.py", "lib/data/", "lib/tax.py"]),
        (["lib", "-R"], ["lib/__init__.py", "lib/data/", "lib/data/new.bin", "lib/tax.py"]),
    ]:
        assert host.modcast("ls", "main", *words).stdout.split() == paths
    assert host.report("ls", "main@1", "lib/old.txt") == {
        "path": "lib/old.txt",
        "kind": "file",
        "size": 3,
        "digest": hashlib.sha256(b"old").hexdigest(),
    }
    assert "lib/old.txt" in host.error("ls", "main", "lib/old.txt")


def test_cat(host, releases):
    assert host.modcast("cat", "main@1", "lib.tax").stdout == "RATE = 20\n"
    assert host.modcast("cat", "main", "tool.py").stdout == "def main(): print('tool ran')"
    assert host.modcast("cat", "main", "lib/data/new.bin", text=False).stdout == bytes(range(256))
    assert "lib.absent" in host.error("cat", "main", "lib.absent")


def test_output_that_cannot_be_written_is_a_failure(host, releases):
    with open("/dev/full", "w") as full:
        assert "No space left" in host.error("cat", "main", "lib.tax", stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    result = host.modcast("log", stdout=writer, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, "")


def test_diff(host, releases):
    assert host.modcast("diff", "main@1", "main").stdout.splitlines() == [
        "~ lib",
        "    + lib/data/new.bin",
        "    - lib/old.txt",
        "    ~ lib/tax.py",
        "+ my-tool 1.0",
    ]
    assert host.reports("diff", "main", "main@1")[-2:] == [
        {"change": "changed", "distribution": "lib", "path": "lib/tax.py"},
        {"change": "removed", "distribution": "my-tool", "old_version": "1.0"},
    ]
    assert "-RATE = 20\n+RATE = 25\n" in host.modcast("diff", "main@1", "main", "--patch").stdout
    assert host.modcast("diff", "main", "main@2").stdout == ""


def test_export(host, releases):
    target = host.cwd / "new/out"
    assert host.report("export", "main@1", "new/out") == {
        "release": releases[0],
        "path": str(target),
    }
    files = {str(p.relative_to(target)): p.read_text() for p in target.rglob("*") if p.is_file()}
    assert files == FIRST
    assert "in the way" in host.error("export", "main", "new/out")
    assert "2 distributions" in host.modcast("export", "main", "two").stderr
    code = "import importlib.metadata as m, lib.tax; print(lib.tax.RATE, m.version('my-tool'))"
    assert host.execute("python", "-c", code, env={"PYTHONPATH": "two"}).stdout == "25 1.0\n"


def test_path_and_prefetch(host, releases):
    link = host.cwd / "link"
    for ref, tax in [("main@1", FIRST["lib/tax.py"]), ("main", SECOND["lib/tax.py"])]:
        site = Path(host.modcast("path", ref, "--link", "link").stdout.strip())
        assert (link.readlink(), (link / "lib/tax.py").read_text()) == (site, tax)
    assert host.report("path") == host.report("prefetch")
    prefix = site.parents[2]
    places = {"path": str(site), "prefix": str(prefix), "python": f"{prefix}/bin/python"}
    assert host.report("path") == {"release": releases[1], **places}
    assert releases[0][:12] in host.modcast("prefetch", "main@1").stderr
    assert "not a symlink" in host.error("path", "--link", host.home)


def test_why(host, releases):
    (host.cwd / "tool.py").touch()
    origins = host.report("why", "tool")["origins"]
    assert [(one["served"], one["used"]) for one in origins] == [(False, True), (True, False)]
    assert re.fullmatch(
        rf"used +{host.cache}/.*/lib/tax\.py \(release {releases[1][:12]}\)\n",
        host.modcast("why", "lib.tax").stdout,
    )
    assert "'absent'" in host.error("why", "absent")


def test_status_and_agent(host, server, releases):
    status = host.report("status")
    assert status["ok"] and not status["agent"]["running"]
    assert (status["server"], status["identity"]) == (server.address, "admin")
    assert (status["release"], status["cache"]) == (releases[1], str(host.cache))
    assert host.modcast("agent", "start").stdout == f"{host.cache}\n"
    assert host.report("agent", "start") == {"cache": str(host.cache)}
    table = dict(rows(host.modcast("status")))
    assert table["channel"] == f"main is {releases[1][:12]}"
    assert table["agent"].startswith(f"pid {host.agent()['pid']},")
    assert host.report("agent", "stop") == {"stopped": True}
    assert host.report("agent", "stop") == {"stopped": False}
    assert host.modcast("agent", "stop").stderr == "No agent is running\n"
    server.stop()
    status = host.report("status", check=False)
    assert not status["ok"] and "cannot reach" in status["error"]


def on_a_terminal(host, *words, on_output=lambda: None):
    """Return what a command writes to a terminal that is its stderr."""
    ours, theirs = pty.openpty()
    shown = b""
    with host.popen("modcast", *words, stderr=theirs, env={"TERM": "xterm"}) as process:
        while process.poll() is None or select.select([ours], [], [], 0)[0]:
            if select.select([ours], [], [], 0.01)[0]:
                shown += os.read(ours, 1 << 16)
                on_output()
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0, shown
    return shown.decode()


def test_long_work_shows_a_bar_on_a_terminal_and_then_clears_it(new_host, server):
    def bar_then(stage, message):
        return rf"{stage} \[[= ]+\] +\d+%\r\x1b\[K{message}"

    with Relay(server) as relay:
        host = new_host(relay)
        relay.before = lambda method: time.sleep(0.25)  # A slow link.
        shown = on_a_terminal(host, "publish", host.tree(FIRST))
        assert re.search(bar_then("Uploading", r"\+ lib"), shown), shown
        assert re.search(bar_then("Exporting", "Wrote"), on_a_terminal(host, "export", "main", "a"))
        assert "%" not in host.modcast("export", "main", "b").stderr

        seen = threading.Event()
        relay.before = lambda method: method == "GetSource" and seen.wait(TIMEOUT)
        shown = on_a_terminal(host, "prefetch", on_output=seen.set)
        assert re.search(bar_then("Fetching", "Release"), shown), shown
