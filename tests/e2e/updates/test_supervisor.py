"""The supervisor with signals, systemd, pid 1, a terminal, and programs that have no socket."""

import contextlib
import os
import pty
import signal
import socket
import subprocess

import pytest

from tests.bench.process import free_port
from tests.e2e.harness import TIMEOUT, wait_until, write_tree
from tests.e2e.updates.service import Load, first_answer, get, http_load
from tests.e2e.updates.test_handover import ARRIVED, PAGES, both_modes, shop, start_shop

pytestmark = pytest.mark.sqlite_only

WORKER = """
    import os, signal, socket, sys, time, m
    def say(word):
        os.write(1, f"{word}\\n".encode())
    def notify(text):
        address = os.environ["NOTIFY_SOCKET"].replace("@", "\\0")
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(text.encode(), address)
    def stop(*_):
        say(f"stopping {m.V}")
        if m.V != 2:
            sys.exit(7)
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGHUP, lambda *_: say(f"hangup {m.V}"))
    say(f"running {m.V}")
    if getattr(m, "NOTIFIES", False):
        notify(f"READY=1\\nSTATUS=on {m.V}\\nMAINPID=1")
    while True:
        time.sleep(0.05)
"""


def worker(version, more=""):
    return {"worker.py": WORKER, "m.py": f"V = {version}\n{more}"}


def events(service):
    words = ("running", "stopping", "hangup")
    return [line for line in service.log.splitlines() if line.startswith(words)]


@both_modes
def test_worker_is_stopped_gracefully_and_gets_signals(host, serve, mode):
    host.publish(worker(1, "NOTIFIES = True"))
    service = serve(f"--on-update {mode} --stop-timeout 1", "python", "-m", "worker")
    service.wait_for("running 1")
    for version in (2, 3):  # Version 2 ignores the request, and is killed.
        assert service.update(worker(version, "NOTIFIES = True")).startswith(ARRIVED[mode])
        service.wait_until_alone()
    service.process.send_signal(signal.SIGHUP)
    service.wait_for("hangup 3")
    service.process.terminate()
    assert service.process.wait(TIMEOUT) == 7
    steps = [[f"stopping {n}", f"running {n + 1}"] for n in (1, 2)]
    middle = [each for step in steps for each in (step if mode == "restart" else step[::-1])]
    assert events(service) == ["running 1", *middle, "hangup 3", "stopping 3"]


@contextlib.contextmanager
def as_systemd(directory):
    """Yield the variable that has a service notify this test, and the socket that it sends to."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0{directory.name}-{os.getpid()}")
        systemd.settimeout(TIMEOUT)
        yield {"NOTIFY_SOCKET": name.replace("\0", "@")}, systemd


def test_worker_with_no_sign_is_ready_once_it_has_settled_and_stayed_up(host, serve):
    host.publish(worker(1))
    with as_systemd(host.home) as (variables, systemd):
        flags = "--on-update handover --ready-timeout 5"
        service = serve(flags, "python", "-m", "worker", env=variables)
        assert systemd.recv(99) == b"READY=1"
    dies = "import os, threading\nthreading.Timer(1.5, os._exit, [3]).start()"
    assert "exit code 3" in service.update(worker(3, dies))
    assert "still importing" in service.update(worker(4, "import time\ntime.sleep(999)"))
    assert "stopping 1" not in events(service)
    assert service.update(worker(5)).startswith("handed over")
    service.wait_for("stopping 1")


def test_worker_whose_loop_is_in_an_import_is_handed_over(host, serve):
    host.publish(worker(1))
    service = serve("--on-update handover", "python", "-c", "import worker")
    service.wait_for("running 1")
    assert service.update(worker(3)).startswith("handed over")


def test_updates_go_on_after_a_signal_that_the_command_survives(host, serve):
    start = "import signal\nsignal.signal(signal.SIGQUIT, lambda *_: print('dump', flush=True))"
    service, _ = start_shop(host, serve, "--on-update handover --stop-timeout 1", start=start)
    service.process.send_signal(signal.SIGQUIT)
    service.wait_for("dump")
    assert service.update(shop(2)).startswith("handed over")


def test_sigterm_ends_what_a_shell_leaves_behind(host, serve):
    host.publish(shop(1))
    port = free_port()
    service = serve("--on-update handover", "sh", "-c", f"python -m shop {port}; true")
    assert first_answer(port) == (200, "1")
    service.process.terminate()
    assert service.process.wait(TIMEOUT) == -signal.SIGTERM
    with pytest.raises(ConnectionRefusedError):
        get(port)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--on-update handover --ready-timeout nan", "not a number of seconds"),
        ("--on-update handover --ready-timeout 0", "must be above 0"),
        ("--on-update swap --ready-timeout 2m", "with --on-update handover or restart"),
        ("--reload my-project", "does not name modules"),
    ],
)
def test_bad_flag_is_refused(host, flags, complaint):
    assert complaint in host.error("run", *flags.split(), "--", "true", code=2)


def test_worker_that_notified_is_waited_for_and_systemd_hears_of_the_service(host, serve):
    host.publish(worker(1, "NOTIFIES = True"))
    with as_systemd(host.home) as (variables, systemd):
        flags = "--on-update handover --ready-timeout 4"
        service = serve(flags, "python", "-m", "worker", env=variables)
        assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"STATUS=on 1"]
        assert "did not send READY=1" in service.update(worker(3))
        stopping = "NOTIFIES = True\nimport atexit, __main__\n"
        stopping += "atexit.register(lambda: __main__.notify('STOPPING=1'))"
        service.update(worker(4, stopping))
        service.update(worker(5, "NOTIFIES = True"))
        service.wait_until_alone()
        systemd.setblocking(False)
        heard = []
        with contextlib.suppress(BlockingIOError):
            while True:
                heard.append(systemd.recv(99))
    assert [each for each in heard if each != b"READY=1"] == [b"STATUS=on 4", b"STATUS=on 5"]


ACTIVATED = """
    import os, socket, m
    assert os.environ["LISTEN_PID"] == str(os.getpid())
    listener = socket.socket(fileno=3)
    while True:
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n%d" % m.V)
"""


@both_modes
@pytest.mark.parametrize("knows_of_systemd", [True, False])
def test_socket_that_systemd_hands_in_is_kept(host, serve, mode, knows_of_systemd):
    def files(version):
        return shop(version) | {"activated.py": ACTIVATED, "m.py": f"V = {version}"}

    host.publish(files(1))
    port = free_port()
    variables = [f"--setenv={name}" for name in host.env]
    systemd = ["systemd-socket-activate", f"--listen=127.0.0.1:{port}", *variables]
    command = ["activated"] if knows_of_systemd else ["shop", str(port)]
    service = serve(f"--on-update {mode}", "python", "-m", *command, wrapper=systemd)
    assert first_answer(port) == (200, "1")
    with http_load(port):
        assert service.update(files(2)).startswith(ARRIVED[mode])
        service.wait_until_alone()
    assert get(port) == (200, "2")


@both_modes
def test_as_pid_1_orphans_are_reaped_and_hold_nothing_up(host, serve, mode):
    unshare = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this user cannot make a pid namespace")
    host.publish(shop(1))
    host.stop_agent()
    port = free_port()
    script = f"(sleep 999 &); (true &); python -m shop {port}; exit 9"
    service = serve(f"--on-update {mode} --stop-timeout 999", "sh", "-c", script, wrapper=unshare)
    assert first_answer(port) == (200, "1")
    with http_load(port):
        for version in (2, 3):
            assert service.update(shop(version)).startswith(ARRIVED[mode])
    (supervisor,) = service.pids()

    def left():
        ps = ["ps", "-o", "stat=,comm=", "--ppid", str(supervisor)]
        rows = [row.split() for row in subprocess.check_output(ps, text=True).splitlines()]
        return sorted(name if state[0] != "Z" else "zombie" for state, name, *_ in rows)

    wait_until(lambda: [n for n in left() if "modcast" not in n] == ["sh", "sleep"], "one is left")
    os.kill(supervisor, signal.SIGTERM)
    assert service.process.wait(TIMEOUT) == 128 + signal.SIGTERM


@both_modes
def test_on_a_terminal_the_command_keeps_its_input_and_its_ctrl_c(host, serve, mode):
    start = """
        import threading
        threading.Thread(target=lambda: print("typed", input(), flush=True), daemon=True).start()
    """
    host.publish(shop(1))
    port = free_port()
    keyboard, terminal = pty.openpty()
    command = ["sh", "-c", f"python -m shop {port}; true"]
    service = serve(f"--on-update {mode}", *command, wrapper=["setsid", "--ctty"], stdin=terminal)
    assert first_answer(port) == (200, "1")
    with http_load(port):
        assert service.update(shop(2, start=start)).startswith(ARRIVED[mode])
        service.wait_until_alone()
    os.write(keyboard, b"hello\n")
    service.wait_for("typed hello")
    os.write(keyboard, b"\x03")
    assert service.process.wait(TIMEOUT) == -signal.SIGINT
    assert service.log.count("KeyboardInterrupt") == 1
    os.close(keyboard)
    os.close(terminal)


@both_modes
@pytest.mark.parametrize(("script", "code"), [("exit 5", 5), ("kill -USR1 $$", -signal.SIGUSR1)])
def test_supervisor_ends_as_its_command_does(host, mode, script, code):
    host.publish(worker(1))
    result = host.modcast("run", f"--on-update={mode}", "--", "sh", "-c", script, check=False)
    assert result.returncode == code


@both_modes
def test_sigterm_in_the_middle_of_an_update_leaves_nothing_running(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode}")
    host.publish(shop(2, start="import time\nprint('stuck', flush=True)\ntime.sleep(999)"))
    service.wait_for("stuck")
    pids = service.pids()
    service.process.terminate()
    assert service.process.wait(TIMEOUT) == -signal.SIGTERM
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)
    with pytest.raises(ConnectionRefusedError):
        get(port)


@both_modes
def test_service_outlives_the_server_the_agent_and_its_own_program(host, serve, server, mode):
    host.publish(shop(1))
    port = free_port()
    script = write_tree(host.cwd, {"run.sh": f"#!/bin/sh\nexec python -m shop {port}"}) / "run.sh"
    script.chmod(0o755)
    service = serve(f"--on-update {mode}", script)
    assert first_answer(port) == (200, "1")
    with http_load(port):
        server.stop(signal.SIGKILL)
        host.stop_agent()
        server.start()
        script.rename(aside := script.with_suffix(".aside"))
        assert "command not found" in service.update(shop(2))
        aside.rename(script)
        service.wait_for(ARRIVED[mode])
    service.wait_until_alone()
    assert get(port) == (200, "2")


def test_last_good_release_comes_back_without_inheritance_too(host, serve):
    service, port = start_shop(host, serve, "--on-update restart --no-inherit")
    assert "did not come up" in service.update(shop(2, start="1 / 0"))
    assert get(port) == (200, "1")


@both_modes
def test_declared_change_is_made_in_place_and_any_other_gets_a_new_process(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode} --patch shop.pages")
    pid = service.wait_until_alone()
    with http_load(port):
        assert service.update(shop(2)).startswith("swapped to")
        assert (get(port), service.pids()) == ((200, "2"), [pid])
        assert "did not come up" in service.update(shop(3, start="1 / 0"))
        assert get(port) == (200, "2")
        assert service.update(shop(4, start="V = 1")).startswith(ARRIVED[mode])
    assert service.wait_until_alone() != pid
    assert get(port) == (200, "4")


def test_hook_is_a_declaration(host, serve):
    def pages(version):
        return f"V = '{version}'\ndef answer(path): return V\ndef __on_swap__(old): pass"

    service, port = start_shop(host, serve, "--on-update handover", pages=pages(1))
    assert service.update(shop(2, pages=pages(2))).startswith("swapped to")
    assert get(port) == (200, "2")


FORKING = """
    import os, socket, sys
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    while True:
        if os.fork() == 0:
            import m
            while True:
                with listener.accept()[0] as connection:
                    is_last = b"/last" in connection.recv(4096)
                    connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n%d" % m.f())
                if is_last:
                    os._exit(0)
        if os.wait()[1]:
            sys.exit(3)
"""


def test_parent_swaps_only_when_its_worker_has(host, serve):
    host.publish({"forking.py": FORKING, "m.py": "def f(): return 1"})
    port = free_port()
    service = serve("--on-update handover --patch m", "python", "-m", "forking", str(port))
    assert first_answer(port) == (200, "1")
    assert service.update({"m.py": "def f(): return 2"}).startswith("swapped to")
    assert [get(port, "/last"), get(port)] == [(200, "2")] * 2
    with Load(lambda: get(port, "/last"), threads=1):  # Each answer is from a new worker.
        for version in range(3, 8):
            assert "did not come up" in service.update({"m.py": f"{version} / 0"})
    assert get(port) == (200, "2")


def test_parent_stays_where_its_worker_does_with_no_supervisor_too(host, serve):
    host.publish({"forking.py": FORKING, "m.py": "def f(): return 1"})
    port = free_port()
    # The worker is left behind when its parent ends.
    service = serve(
        "--on-update swap", "python", "-m", "forking", str(port), start_new_session=True
    )
    try:
        assert first_answer(port) == (200, "1")
        host.publish({"m.py": "1 / 0"}, "--update")
        service.wait_for("a process that shares a fork with this one could not")
        assert [get(port, "/last"), get(port)] == [(200, "1")] * 2
    finally:
        os.killpg(service.process.pid, signal.SIGKILL)


def test_worker_that_has_not_loaded_the_pages_does_not_vouch_for_them(host, serve):
    forking = FORKING.replace("            import m\n", "").replace(
        "is_last = ", "import m; is_last = "
    )
    host.publish({"forking.py": forking, "m.py": "def f(): return 1"})
    port = free_port()
    service = serve("--on-update handover --patch m", "python", "-m", "forking", str(port))
    assert first_answer(port, "/last") == (200, "1")
    assert "did not come up" in service.update({"m.py": "1 / 0"})
    assert get(port) == (200, "1")


def test_process_that_hangs_in_a_swap_is_replaced_even_after_a_rollback(host, serve):
    service, port = start_shop(host, serve, "--on-update handover --reload shop.pages")
    pid = service.wait_until_alone()
    host.publish(shop(2, pages="import time\nprint('stuck', flush=True)\ntime.sleep(999)"))
    service.wait_for("stuck")
    host.modcast("rollback", "main")
    service.wait_for("handed over")
    assert service.wait_until_alone() != pid
    assert get(port) == (200, "1")


def test_crash_just_after_a_patch_brings_the_last_good_release_back(host, serve):
    service, port = start_shop(host, serve, "--on-update handover --patch shop.pages")
    fatal = PAGES.replace('return "%s"', "os._exit(3)")
    assert service.update(shop(2, pages=fatal)).startswith("swapped to")
    with pytest.raises(ConnectionError):
        get(port)
    assert get(port) == (200, "1")
