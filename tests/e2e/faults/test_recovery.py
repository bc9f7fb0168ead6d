"""What mends itself with nobody asking, and what the agent keeps apart."""

import contextlib
import os
import pty
import resource
import shutil
import signal
import socket
import stat
from pathlib import Path

import pytest

from tests.e2e.audit.tools import imported, imports, send_all
from tests.e2e.encodings_by_hand import blob
from tests.e2e.faults.model import Version, is_alive, kill_agent, run_program, watchdogs
from tests.e2e.harness import BIN, wait_until
from tests.e2e.swapping import Live

pytestmark = pytest.mark.sqlite_only

NFS = 0x6969


@pytest.fixture
def start(host):
    """Return a function that starts a program, which imports "app" and then waits."""
    with contextlib.ExitStack() as stack:

        def start(*flags):
            live = Live(host, *flags)
            stack.callback(live.stop)
            live.start({}, "import app")
            return live

        yield start


def swap_frames(paths):
    frames = [path.read_bytes() for path in paths]
    for path, frame in zip(paths, frames[1:] + frames[:1], strict=True):
        path.write_bytes(frame)


def forge_frames(paths):
    for path in paths:
        path.write_bytes(blob(b"valid, but wrong")["compressed"])


def cut_frames(paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[:-5])


@pytest.mark.parametrize("restart", [False, True])
def test_the_server_builds_a_wrong_bundle_again(host, new_host, server, restart):
    Version(1).publish(host)
    wait_until(lambda: "bundles ready" in server.log.read_text(), "the bundles are made")
    for damage in (swap_frames, forge_frames, cut_frames):
        if restart:
            server.stop()
        damage(sorted((server.data / "bundles").glob("*.zst")))
        if restart:
            server.start()
        assert run_program(new_host(), "--fetch", "all").stdout == Version(1).output


def test_a_database_on_a_network_file_system_is_refused(host, new_faults):
    faults = new_faults("server")
    faults.disguise_file_system(NFS)
    data = host.home / "share/data"
    command = ["modcast-server", "--data", data, "--listen", "127.0.0.1:0"]
    result = host.execute(*command, env=faults.env, check=False)
    assert result.returncode == 1 and f"{data} is on a network file system" in result.stderr
    assert not data.exists()


def test_records_are_sent_after_the_agent_of_a_quiet_program_is_killed(host, start):
    host.publish({"app.py": "", "b.py": "", "c.py": ""})
    live = start("--fetch", "all")
    for name in "bc":
        (watchdog,) = wait_until(lambda: watchdogs(host), "the agent has a watchdog")
        pid = host.agent()["pid"]
        os.kill(pid, signal.SIGSTOP)
        live.run(f"import {name}")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda name=name: name in imported(host), "the import is in the log")
        wait_until(lambda watchdog=watchdog: not is_alive(watchdog), "that watchdog has gone")
    assert imported(host) == ["app", "b", "c"]
    host.publish({"app.py": "V = 2", "b.py": "", "c.py": ""}, "--channel", "next")
    assert "all of 1 connected host" in host.modcast("promote", "next", "main", "--wait").stderr

    # An agent that is told to stop stays stopped.
    wait_until(lambda: watchdogs(host), "the agent has a watchdog")
    host.stop_agent()
    wait_until(lambda: not watchdogs(host), "the watchdog has gone")
    assert not (host.cache / "agent.sock").exists()


def test_an_agent_that_an_import_started_has_a_watchdog_after_an_upgrade(host, start):
    host.publish({"app.py": "", "b.py": ""})
    live = start("--fetch", "used")
    kill_agent(host)
    (host.home / "libexec").mkdir()
    program = Path(shutil.copy(BIN.parent / "libexec/modcast-client", host.home / "libexec"))
    host.execute(program, "agent", "start")
    pid = host.agent()["pid"]
    Path(shutil.copy(program, host.home / "upgrade")).replace(program)

    live.run("import b")
    wait_until(lambda: watchdogs(host), "the agent has a watchdog")
    wait_until(lambda: "b" in imported(host), "the import is in the log")
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), "the agent is dead")
    wait_until(lambda: (host.agent() or {}).get("pid"), "the watchdog has started an agent")
    assert Path(f"/proc/{host.agent()['pid']}/exe").readlink() == program


def views(host):
    return len(list(host.cache.glob("v1/views/*")))


def test_the_cache_is_trimmed_with_no_fetch_to_prompt_it(host, start):
    for number in (1, 2, 3):
        Version(number).publish(host)
        run_program(host, "--fetch", "all")
    host.wait_for_idle_agent()
    live = start("--channel", "main@1")
    assert views(host) == 3
    run_program(host, "--cache-size", "1KiB")
    wait_until(lambda: views(host) == 2, "the size that was lowered is applied")
    live.stop()
    wait_until(lambda: views(host) == 1, "the release of a program that has ended is evicted")
    assert run_program(host, "--offline").stdout == Version(3).output


def test_an_eviction_that_was_cut_short_is_finished(host, agent_faults):
    Version(1).publish(host)
    run_program(host, "--fetch", "all")
    host.wait_for_idle_agent()
    (host.cache / "v1/trees/.tmp-1").touch()  # As an agent leaves it that dies while writing.
    for path in [*host.cache.glob("v1/trees/.tmp-1"), *host.cache.glob("v1/manifests/*")]:
        os.utime(path, (0, 0))
    agent_faults.kill_at(["rename"], 2)  # The view has gone; its layer and its packs have not.
    host.modcast("cache", "clean")
    assert agent_faults.new_kills() == [("agent", "rename")]
    for directory in ("views", "layers", "bytecode", "indexes", "trees", "manifests"):
        assert not list((host.cache / "v1" / directory).iterdir()), directory
    assert run_program(host).stdout == Version(1).output


def test_the_agent_inherits_nothing(host):
    host.publish({"a.py": ""})
    terminal, device = pty.openpty()
    reader, writer = os.pipe()

    def be_odd():
        os.close(os.open(os.ttyname(0), os.O_RDWR))  # It becomes the session's terminal.
        os.umask(0)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        resource.setrlimit(resource.RLIMIT_CPU, (1000, resource.RLIM_INFINITY))

    options = {"stdin": device, "pass_fds": [writer], "start_new_session": True}
    code = "import a, os; os.open('/dev/tty', os.O_RDONLY); print(os.getsid(0))"
    session = host.python(code, env={"SECRET": "1"}, preexec_fn=be_odd, **options)
    agent = Path(f"/proc/{host.agent()['pid']}")
    os.close(writer)
    assert os.read(reader, 1) == b""  # Nobody holds the other end.
    assert [(agent / f"fd/{fd}").readlink() for fd in range(3)] == [
        Path("/dev/null"),
        Path("/dev/null"),
        host.cache / "agent.log",
    ]
    assert (agent / "cwd").readlink() == Path("/")
    assert (agent / "environ").read_bytes() == b""
    _, _, _, own_session, own_terminal, *_ = (agent / "stat").read_text().split(") ")[1].split()
    assert own_session != session and own_terminal == "0"
    status = dict(line.split(":\t") for line in (agent / "status").read_text().splitlines())
    assert int(status["SigBlk"], 16) >> (signal.SIGTERM - 1) & 1 == 0
    assert int(status["SigIgn"], 16) >> (signal.SIGINT - 1) & 1 == 0
    assert resource.prlimit(int(agent.name), resource.RLIMIT_CPU)[0] == resource.RLIM_INFINITY
    for descriptor in (terminal, device, reader):
        os.close(descriptor)


@pytest.mark.parametrize("mode", [None, 0o755, 0o777], ids=["new", "readable", "writable"])
def test_the_cache_and_the_socket_are_private_whatever_the_umask(host, mode):
    Version(1).publish(host)
    if mode:
        host.cache.mkdir()
        host.cache.chmod(mode)
    run_program(host, umask=0)
    cache = Path(host.modcast("cache", "dir").stdout.strip())
    assert cache.stat().st_mode & 0o022 == 0
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in cache.iterdir()}
    assert modes == {"v1": 0o700, "agent.sock": 0o600, "agent.lock": 0o600, "agent.log": 0o600}


def test_clients_of_two_versions_take_turns_at_one_agent(host):
    Version(1).publish(host)
    run_program(host)
    pid = host.agent()["pid"]
    place = os.open(host.cache, os.O_PATH)  # The whole path may be too long.
    for protocol in (b"0", b"999"):
        with socket.socket(socket.AF_UNIX) as other:
            other.connect(f"/proc/self/fd/{place}/agent.sock")
            other.sendall(b"protocol=" + protocol + b"\0op=attach\0\0")
            assert other.makefile("rb").read() == b"protocol=2\0\0"
        assert run_program(host).stdout == Version(1).output
    os.close(place)
    assert host.agent()["pid"] == pid


def test_a_late_import_keeps_its_release_through_a_clean_and_a_dead_agent(host, start):
    Version(1).publish(host)
    live = start("--fetch", "used")
    Version(6).publish(host)
    run_program(host)
    kill_agent(host)
    assert host.report("cache", "clean")["removed_views"] == 1
    live.run("import app.deep.part, lib, single")
    assert live("[app.V, app.deep.part.V, lib.V, single.V]") == [1, 1, 0, 1]


def test_forked_children_that_fetch_are_recorded_under_their_own_ids(host):
    host.publish({f"m{i}.py": "" for i in range(10)})
    code = """
        import os, m0
        children = [os.fork() or os._exit(not __import__(f"m{i}")) for i in range(1, 9)]
        import m9
        assert not any(os.waitpid(child, 0)[1] for child in children)
        print(os.getpid(), *children, os.getpid())
    """
    pids = map(int, host.python(code, "--fetch", "used").split())
    send_all(host)
    assert imports(host) == {(pid, f"m{i}"): 1 for i, pid in enumerate(pids)}
