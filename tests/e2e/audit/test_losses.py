"""No import is lost or counted twice; where one is lost, the log says so."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections import Counter

import grpc
import pytest

from tests.e2e.audit.tools import (
    imported,
    imports,
    kill_agent,
    once,
    restart,
    send_all,
    unsent,
)
from tests.e2e.harness import wait_until
from tests.e2e.rpc import Relay

FILES = {"a.py": "", "b.py": "", "c.py": ""}
# Together these names are longer than a process's log is at first.
LONG_NAMES = [f"big.m{i:03}{'x' * 200}" for i in range(700)]
BIG = {"big/__init__.py": ""} | {f"{name.replace('.', '/')}.py": "" for name in LONG_NAMES}
IMPORT_BIG = "for i in range(700): __import__(f'big.m{i:03}' + 'x' * 200)"


@contextlib.contextmanager
def importer(host, *flags):
    """Run a process whose `load(name)` imports a module."""
    code = "import sys\nfor name in sys.stdin: __import__(name.strip()); print(flush=True)"
    with host.popen(*host.python_command(code, *flags)) as process:

        def load(name):
            print(name, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        process.load = load
        yield process


def gaps(host):
    return [record["detail"] for record in host.reports("audit", "--kind", "gap")]


def unshare(*flags):
    """Return a command whose processes, the agent among them, die with its first."""
    command = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc", *flags]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow namespaces")
    return command


@pytest.mark.each_python
def test_a_process_that_ends_abruptly(host):
    endings = {
        "killed": "os.kill(os.getpid(), 9)",
        "exited": "os._exit(0)",
        "replaced": "os.execv('/bin/true', ['true'])",
        "raised": "raise RuntimeError",
    }
    host.publish(FILES | {f"{name}.py": f"import os; {end}" for name, end in endings.items()})
    send_all(host)
    expected = Counter()
    for name in endings:
        code = f"import os, a; print(os.getpid(), flush=True); import {name}"
        expected += once(int(host.python(code, check=False)), "a", name)
    send_all(host)
    assert imports(host) == expected
    assert {record["state"] for record in host.reports("audit", "--kind", "import")} == {"ended"}
    assert gaps(host) == []


@pytest.mark.each_python
def test_a_forked_child_has_records_of_its_own(host):
    host.publish(FILES)
    code = """
        import os, a
        if not (child := os.fork()):
            import b
            os._exit(0)
        os.waitpid(child, 0)
        import b, c
        print(os.getpid(), child)
    """
    parent, child = map(int, host.python(code).split())
    send_all(host)
    assert imports(host) == once(parent, "a", "b", "c") + once(child, "b")


def test_a_parent_ends_while_its_forked_child_lives(host):
    host.publish(FILES)
    code = """
        import os, a
        if os.fork():
            os._exit(0)
        import b
        print(os.getpid(), flush=True)
        os.read(0, 1)
    """
    with host.popen(*host.python_command(code)) as parent:
        child = int(parent.stdout.readline())
        expected = {parent.pid: "ended", child: "running"}
        wait_until(
            lambda: (
                {r["pid"]: r["state"] for r in host.reports("audit", "--kind", "import")}
                == expected
            ),
            "the parent alone has ended",
        )


def test_a_python_that_replaces_itself_with_another(host):
    host.publish(FILES)
    again = "import os, a, b; print(os.getpid())"
    pid = int(host.python(f"import os, sys, a; os.execv(sys.executable, ['py', '-c', {again!r}])"))
    send_all(host)
    assert imports(host) == once(pid, "a", "a", "b")


@pytest.mark.each_python
def test_a_log_grows_after_its_descriptors_are_closed_and_reused(host):
    host.publish(FILES | BIG)
    code = f"""
        import os, a
        os.closerange(3, 1000)
        own = [os.open('own', os.O_WRONLY | os.O_CREAT | os.O_APPEND) for _ in range(20)]
        {IMPORT_BIG}
        if os.fork():
            os.wait()
        for descriptor in own:
            os.write(descriptor, b'.')
    """
    host.python(code)
    send_all(host)
    assert (host.cwd / "own").read_text() == "." * 40
    assert imported(host) == ["a", "big", *LONG_NAMES]
    assert gaps(host) == []


@pytest.mark.each_python
def test_imports_by_threads_and_at_exit(host):
    host.publish(FILES | {f"t{i}.py": "" for i in range(8)})
    code = """
        import atexit, threading
        atexit.register(__import__, 'a')
        for i in range(8):
            threading.Thread(target=__import__, args=[f't{i}']).start()
    """
    host.python(code)
    send_all(host)
    assert imported(host) == ["a", *(f"t{i}" for i in range(8))]


def test_an_agent_killed_before_and_after_it_has_sent(host):
    host.publish(FILES)
    with importer(host, "--fetch", "all") as process:
        process.load("a")
        wait_until(lambda: imported(host), "the first import is in")
        process.load("b")
        kill_agent(host)
        process.load("c")
        process.kill()
    send_all(host)
    assert imports(host) == once(process.pid, "a", "b", "c")
    assert host.report("fleet")["processes"] == []


def test_an_agent_killed_at_random_while_it_sends(host):
    host.publish(FILES)
    chance = random.Random(4)
    expected = Counter()
    for _ in range(12):
        with importer(host) as process:
            process.load("a")
            agent = host.agent()["pid"]
            process.stdin.close()
            # The process started the agent, so it is now having its records sent.
            time.sleep(chance.uniform(0, 0.008))
            os.kill(agent, signal.SIGKILL)
        expected += once(process.pid, "a")
    send_all(host)
    assert imports(host) == expected
    assert gaps(host) == []


class Forgetful(Relay):
    """While `forgets` is set, the server takes reports and its answers are lost."""

    forgets = True
    forgotten = 0

    def service(self, details):
        handler = super().service(details)
        if not (self.forgets and details.method.endswith("/Report")):
            return handler

        def lose(requests, context):
            list(handler.stream_stream(requests, context))
            self.forgotten += 1
            context.abort(grpc.StatusCode.UNAVAILABLE, "the connection broke")

        return grpc.stream_stream_rpc_method_handler(lose)


def test_a_lost_acknowledgement(host, new_host, server):
    host.publish(FILES)
    with Forgetful(server) as relay:
        remote = new_host(relay)
        remote.python("import a")
        wait_until(lambda: relay.forgotten >= 2, "the batch has been sent again")
        kill_agent(remote)
        restart(server, how=signal.SIGKILL)
        assert unsent(remote, "spool")
        relay.forgets = False
        wait_until(lambda: remote.modcast("status", check=False).returncode == 0, "it is back")
        send_all(remote)
    assert imported(host) == ["a"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_server_that_restarts_under_a_running_process(host, server, how):
    host.publish(FILES)
    with importer(host, "--fetch", "all") as process:
        process.load("a")
        wait_until(lambda: imported(host), "the first import is in")
        server.stop(how)
        process.load("b")
        wait_until(lambda: unsent(host, "spool"), "the agent has failed to send")
        server.start()
        process.load("c")
    wait_until(lambda: not unsent(host), "the agent has sent all, unasked")
    assert imports(host) == once(process.pid, "a", "b", "c")
    host.modcast("audit", "verify")


def test_a_long_time_offline(host, server):
    host.publish(FILES)
    host.python("pass", "--fetch", "all")
    server.stop()
    expected = Counter()
    for end_agent in [kill_agent, type(host).stop_agent, kill_agent]:
        for name in "abc":
            pid = host.python(f"import os, {name}; print(os.getpid())", "--offline")
            expected += once(int(pid), name)
        end_agent(host)
    assert unsent(host, "spool")
    for path in unsent(host):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    server.start()
    (marker,) = host.reports("audit", "--kind", "publish")
    host.publish(FILES, "--channel", "later")
    send_all(host)
    assert imports(host) == expected
    assert gaps(host) == []
    back = host.reports("audit", "--kind", "publish")[-1]["time"]
    for record in host.reports("audit", "--kind", "import"):
        assert marker["time"] <= record["time"] <= back <= record["received"]


def test_a_full_spool_records_how_much_it_dropped(host, server):
    host.env["MODCAST_SPOOL_SIZE"] = "8kB"
    host.publish(FILES)
    host.python("pass", "--fetch", "all")
    server.stop()
    for _ in range(6):
        host.python("import a", "--offline")
        host.stop_agent()
    server.start()
    send_all(host)
    dropped = gaps(host)
    assert set(dropped) == {"the spool was full, so a process's records were dropped (1 time)"}
    assert imported(host) == ["a"] * (6 - len(dropped))
    assert len(dropped) < 6


def test_a_deleted_log_is_a_gap(host):
    host.publish(FILES)
    with importer(host) as process:
        process.load("a")
        wait_until(lambda: imported(host), "the first import is in")
        (log,) = unsent(host, "processes")
        log.unlink()
        process.load("b")
    assert wait_until(lambda: gaps(host), "the gap is in") == [
        "a process's log was damaged or deleted (1 time)"
    ]


def on_a_small_disk(host, script):
    """Run a shell script with a warm cache on a disk of its own, which `fill` fills."""
    prepare = """
        set -e
        mkdir -p -m 700 "$MODCAST_CACHE_DIR"
        mount -t tmpfs -o size=16m,mode=700 tmpfs "$MODCAST_CACHE_DIR"
        export FILL="cat /dev/zero > $MODCAST_CACHE_DIR/filler 2> /dev/null || true"
        modcast run --fetch all -- python -c pass
    """
    return host.execute(*unshare(), "sh", "-c", f"{prepare}\n{script}\nmodcast agent stop")


def test_a_disk_too_full_for_a_log_is_a_gap(host):
    host.publish(FILES)
    done = on_a_small_disk(host, "eval $FILL; modcast run -- python -c 'import a; print(1)'")
    assert done.stdout == "1\n"
    assert gaps(host) == ["a process could not log: No space left on device (1 time)"]


def test_a_disk_too_full_for_a_log_to_grow_is_a_gap(host):
    host.publish(BIG)
    (host.cwd / "job.py").write_text(f"import os, big\nos.system(os.environ['FILL'])\n{IMPORT_BIG}")
    on_a_small_disk(host, "modcast run -- python job.py")
    (gap,) = host.reports("audit", "--kind", "gap")
    assert gap["detail"].startswith("the disk was full")
    assert gap["program"] == str(host.cwd / "job.py")
    names = imported(host)
    assert 500 < len(names) < 700
    assert names == ["big", *LONG_NAMES][: len(names)]


@pytest.mark.parametrize("command", ["exec python job.py", "python job.py; python job.py"])
def test_a_container_sends_its_records_before_its_agent_dies(host, command):
    host.publish(FILES)
    (host.cwd / "job.py").write_text("import a")
    host.execute(*unshare(), "modcast", "run", "--", "sh", "-c", command)
    assert imported(host) == ["a"] * command.count("job.py")
    assert host.report("fleet")["processes"] == []


def test_a_process_is_incomplete_while_its_host_is_silent(host, server):
    restart(server, "--host-timeout", "1500ms")
    host.publish(FILES)

    def states():
        return [record["state"] for record in host.reports("audit", "--kind", "import")]

    with importer(host) as process:
        process.load("a")
        wait_until(lambda: states() == ["running"], "the process is known")
        host.stop_agent()
        wait_until(lambda: states() == ["incomplete"], "the host is missed")
        assert host.report("fleet")["stale"]
        assert "incomplete" in host.modcast("fleet").stdout
        host.python("pass")
        wait_until(lambda: states() == ["running"], "a new agent vouches for the process")
    send_all(host)
    assert states() == ["ended"]
