"""The agent's life, what it fetches, and what a host does without its server."""

import contextlib
import os
import random
import shutil
import signal
import socket
import threading
from pathlib import Path

import pytest

from tests.e2e.harness import BIN, TIMEOUT, wait_until
from tests.e2e.rpc import Relay
from tests.e2e.wheels import make_wheel

TWO = {"a.py": "V = 1", "b.py": "V = 2"}
# Lets a Python that `modcast run` did not start import modcast.
FIND_MODCAST = f"import sys; sys.path.append('{BIN.parent}/share/modcast/python')\n"
# Imports each name that it reads, and says how that went.
IMPORTER = """
    import sys
    for name in sys.stdin:
        try:
            print(__import__(name.strip()).V, flush=True)
        except Exception as error:
            print(f"{type(error).__name__}: {error}", flush=True)
"""


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@contextlib.contextmanager
def importer(host, *flags):
    """Yield a function that has one running program import a name."""
    with host.popen(*host.python_command(IMPORTER, *flags)) as process:

        def ask(name):
            print(name, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask


def agents_of(cache):
    """Return the ids of the live processes that hold the cache's lock."""
    found = []
    for descriptor in Path("/proc").glob("[0-9]*/fd/3"):
        with contextlib.suppress(OSError):
            if descriptor.readlink() == cache / "agent.lock":
                found.append(int(descriptor.parts[2]))
    return found


def run_together(host, count, code):
    """Start Pythons, let them all install the release at once, and return their outputs."""
    code = f"{FIND_MODCAST}print(flush=True); input(); import modcast; modcast.install()\n{code}"
    processes = [host.popen(host.interpreter, "-c", code) for _ in range(count)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    return [process.communicate(timeout=TIMEOUT) for process in processes]


def test_a_crowd_starts_one_agent_even_over_a_dead_one(host):
    host.publish(TWO)
    for _ in range(2):
        assert run_together(host, 32, "import a; print(a.V)") == [("1\n", "")] * 32
        pid = host.agent()["pid"]
        assert agents_of(host.cache) == [pid]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not agents_of(host.cache), "the agent is dead")
        assert (host.cache / "agent.sock").is_socket()
    assert host.python("import b; print(b.V)") == "2"


def test_an_idle_agent_exits_and_the_next_program_starts_another(host):
    host.publish(TWO)
    host.env["MODCAST_AGENT_IDLE"] = "200ms"
    assert host.python("import a; print(a.V)", "--fetch", "used") == "1"
    wait_until(lambda: not agents_of(host.cache), "the agent exits")
    assert not (host.cache / "agent.sock").exists()
    assert host.python("import b; print(b.V)") == "2"


def test_a_late_import_starts_another_agent(host):
    host.publish(TWO)
    with importer(host, "--fetch", "used") as ask:
        assert ask("a") == "1"
        host.stop_agent()
        assert ask("b") == "2"


def test_an_import_survives_the_death_of_the_agent_in_mid_fetch(host, new_host, relay):
    host.publish(TWO)
    reader = new_host(relay)
    reader.modcast("agent", "start")
    victims = [reader.agent()["pid"]]
    relay.before = lambda method: method == "GetSource" and victims and os.kill(victims.pop(), 9)
    assert reader.python("import a; print(a.V)") == "1"
    assert not victims


def test_a_cache_may_have_a_long_and_odd_path(host):
    host.publish(TWO)
    cache = host.env["MODCAST_CACHE_DIR"] = host.home / ("é: " * 50 + "x")
    assert host.python("import a; print(a.__file__)").startswith(f"{cache}/")
    assert agents_of(cache) == [host.agent()["pid"]]


def test_an_agent_of_another_version_is_named_and_left_running(host):
    host.publish(TWO)
    host.cache.mkdir(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        directory = os.open(host.cache, os.O_PATH)  # The whole path may be too long.
        listener.bind(f"/proc/self/fd/{directory}/agent.sock")
        os.close(directory)
        listener.listen()
        listener.settimeout(TIMEOUT)
        install = [host.interpreter, "-c", FIND_MODCAST + "import modcast; modcast.install()"]
        for command in (host.python_command("import a"), install):
            with host.popen(*command) as client:
                request = b""
                while b"\0op=attach\0" not in request:
                    with listener.accept()[0] as connection, contextlib.suppress(BrokenPipeError):
                        request = b""
                        # `run` first connects only to see that an agent is there.
                        while not request.endswith(b"\0\0") and (piece := connection.recv(1 << 16)):
                            request += piece
                        connection.sendall(b"protocol=999\0\0")
                message = client.communicate(timeout=TIMEOUT)[1]
            own = request.split(b"\0")[0].removeprefix(b"protocol=").decode()
            assert client.returncode == 1
            assert f"protocol 999 and this modcast speaks {own}; run 'modcast agent" in message
        assert not agents_of(host.cache)


def test_a_crowd_costs_one_download_and_absent_names_cost_nothing(host, new_host, relay):
    host.publish({"p/__init__.py": "", **{f"p/m{i}.py": f"V = {i}" for i in range(200)}})
    code = (
        "import importlib.util as u\n"
        "assert not any(u.find_spec(f'{top}absent{i}') for i in range(20) for top in ('', 'p.'))\n"
        "print(sum(__import__(f'p.m{i}', fromlist='V').V for i in range(200)))"
    )

    def cost(count):
        relay.calls, relay.downloaded = [], 0
        reader = new_host(relay)
        assert run_together(reader, count, code) == [("19900\n", "")] * count
        # A slow answer gets a second try, and the agent follows the channel with one more.
        assert relay.calls.count("Resolve") <= 2 * count + 1
        reader.wait_for_idle_agent()
        return relay.downloaded, relay.calls.count("GetSource"), relay.calls.count("FindSpec")

    alone = cost(1)
    assert all(alone)
    assert cost(50) == alone


@pytest.mark.parametrize(("mode", "late"), [("auto", "2"), ("all", "2"), ("used", "Unreachable")])
def test_what_a_late_import_finds_in_an_outage(host, server, mode, late):
    host.publish(TWO)
    with importer(host, "--fetch", mode) as ask:
        assert ask("a") == "1"
        if mode != "all":
            host.wait_for_idle_agent()
        server.stop()
        assert ask("b").startswith(late)


def test_an_outage_is_not_an_absence_and_ends_at_once(host, server):
    host.publish(TWO)
    with importer(host, "--fetch", "used") as ask:
        assert ask("a") == "1"
        server.stop(signal.SIGKILL)
        # So many failures would have made a back-off long.
        for _ in range(30):
            assert ask("b").startswith(
                f"Unreachable: cannot import b: cannot reach the server at {server.address}"
            )
        assert ask("absent").startswith("ModuleNotFoundError")
        server.start()
        assert ask("b") == "2"


def test_completion_that_an_outage_cut_short_is_taken_up_again(host, new_host, relay, server):
    host.publish(TWO)
    reader = new_host(relay)
    stopped = threading.Event()
    relay.before = lambda method: method == "GetSource" and stopped.wait(TIMEOUT)
    reader.python("pass")
    wait_until(lambda: "GetSource" in relay.calls, "completion starts")
    server.stop()
    stopped.set()
    reader.wait_for_idle_agent()
    assert (
        "not in the cache"
        in reader.execute(*reader.python_command("import a", "--offline"), check=False).stderr
    )
    server.start()
    # No program starts, so the agent does it by itself.
    wait_until(lambda: len(list(reader.cache.glob("v1/views/*/lib/*/*/*.py"))) == 2, "it is done")
    reader.wait_for_idle_agent()
    assert reader.python("import a, b; print(a.V, b.V)", "--offline") == "1 2"


def test_a_second_release_reuses_the_first(host, new_host, relay):
    noise = random.Random(0)
    data = {f"data{i}.bin": noise.randbytes(2000) for i in range(200)}
    wheel = make_wheel(host.home, "dep", {f"dep/{name}": body for name, body in data.items()})
    app = {"app/__init__.py": "V = 1", "app/large.bin": noise.randbytes(400_000)}
    reader = new_host(relay)

    def fetch(files):
        host.publish(files, wheel)
        relay.downloaded = 0
        site = Path(reader.report("path")["path"])
        copies = [(site / "dep" / name).stat() for name in data]
        return relay.downloaded, [(copy.st_ino, copy.st_nlink, copy.st_ctime_ns) for copy in copies]

    first_bytes, first_copies = fetch(app)
    reader.stop_agent()
    second_bytes, second_copies = fetch({**app, "app/__init__.py": "V = 2"})
    assert first_bytes > 800_000 and 0 < second_bytes < 2000
    assert second_copies == first_copies
    assert reader.python("import app; print(app.V)") == "2"
    assert reader.python("import app; print(app.V)", "--channel", "main@1") == "1"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["gone", "hung"])
def test_without_an_answer_the_last_release_runs_and_says_so(host, server, how):
    release = host.publish(TWO)["release"]
    command = host.python_command("import a, modcast; print(a.V, modcast.current().stale)")
    assert host.execute(*command).stdout == "1 False\n"
    server.process.send_signal(how)
    result = host.execute(*command)
    assert result.stdout == "1 True\n"
    (warning,) = result.stderr.splitlines()
    assert f"using {release[:12]}, the last known release of 'main'" in warning


def test_offline_never_asks_the_server(host, new_host, relay):
    host.publish(TWO)
    reader = new_host(relay)
    assert "not in the cache" in reader.error("run", "--offline", "--", "true")
    reader.python("import a", "--fetch", "used")
    reader.stop_agent()
    host.publish({**TWO, "a.py": "V = 'new'"})
    relay.calls.clear()
    with importer(reader, "--offline") as ask:
        assert ask("a") == "1"
        assert ask("b").startswith("Unreachable: cannot import b: it is not in the cache")
    assert "MODCAST_OFFLINE" in reader.error("resolve", "--offline")
    assert relay.calls == []


def test_a_refusal_is_not_an_outage_and_is_remembered(host, server):
    release = host.publish(TWO)["release"]
    host.env["MODCAST_TOKEN"] = server.token
    with importer(host, "--fetch", "used") as ask:
        assert ask("a") == "1"
        server.stop()
        server.flags = ("--reset-admin-token",)
        server.start()
        assert ask("b").startswith("Refused: cannot import b")
        assert ask("a") == "1"
    assert "refused" in host.error("run", "--", "true")
    new_token = {"MODCAST_TOKEN": server.token}
    assert host.python("import b; print(b.V)", env=new_token) == "2"

    server.stop()
    host.stop_agent()
    for flags in ([], ["--offline"], ["--channel", release], ["--offline", "--channel", release]):
        assert "refused" in host.error("run", *flags, "--", "true")
    assert host.python("import b; print(b.V)", env=new_token) == "2"


def test_cached_files_are_fetched_again_if_cut_short(host):
    host.publish(TWO)
    file = Path(host.python("import a; print(a.__file__)"))
    file.write_text("")
    assert host.python("import a; print(a.V, open(a.__file__).read())") == "1 V = 1"


def test_only_run_works_without_the_full_client(host):
    host.publish(TWO)
    host.modcast("agent", "start")
    prefix = host.home / "partial"
    shutil.copytree(BIN.parent / "share", prefix / "share")
    (prefix / "bin").mkdir()
    front = shutil.copy(BIN / "modcast", prefix / "bin")
    command = ["run", "--channel", "main", "--", host.interpreter, "-c", "import b; print(b.V)"]
    assert host.execute(front, *command).stdout == "2\n"
    failed = host.execute(front, "channels", check=False)
    missing = f"modcast: {prefix}/libexec/modcast-client is missing; install modcast again"
    assert (failed.returncode, failed.stderr[: len(missing)]) == (1, missing)


def test_a_wheel_that_shares_a_namespace_with_a_source_tree_brings_its_scripts(host):
    files = {"ns/tool.py": "def main(): print('ran')", "ns/large": bytes(20 << 20)}
    entry_points = "[console_scripts]\ntool = ns.tool:main\n"
    wheel = make_wheel(host.home, "tool", files, entry_points=entry_points)
    host.modcast("publish", wheel, host.tree({"ns/mine.py": ""}))
    assert host.modcast("run", "--fetch", "used", "--", "tool").stdout == "ran\n"
