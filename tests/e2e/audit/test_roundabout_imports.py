import os
import signal

from tests.e2e.audit.tools import imported, send_all
from tests.e2e.harness import wait_until, write_tree
from tests.e2e.wheels import make_wheel


def test_an_import_through_a_wheels_real_path(host):
    files = {"lib/__init__.py": "", "lib/plugin.py": "", "sibling.py": ""}
    host.modcast("publish", make_wheel(host.home, "lib", files))
    host.python("""
        import os, sys, lib
        real = os.path.realpath(lib.__path__[0])
        assert real != lib.__path__[0]
        lib.__path__[:] = [real]
        sys.path.insert(0, os.path.dirname(real))
        import lib.plugin, sibling
    """)
    send_all(host)
    assert imported(host) == ["lib", "lib.plugin", "sibling"]


def test_a_daemon_is_a_fork_with_its_parents_modules(host):
    host.publish({"app.py": ""})
    code = """
        import os, signal, app
        if os.fork():
            os._exit(0)
        os.setsid()
        if os.fork():
            os._exit(0)
        print(os.getpid(), flush=True)
        os.closerange(0, 1024)
        signal.alarm(120)
        signal.pause()
    """
    daemon = int(host.python(code))
    try:
        (record,) = wait_until(lambda: host.reports("audit", "--kind", "fork"), "it is told of")
    finally:
        os.kill(daemon, signal.SIGKILL)
    assert (record["pid"], record["modules"], record["state"]) == (daemon, ["app"], "running")


def test_a_shadowed_packages_modules_count_as_used(host):
    files = {"app/__init__.py": "", "app/used.py": "", "app/idle.py": ""}
    host.publish(files)
    host.python("import app.used", env={"PYTHONPATH": write_tree(host.home / "share", files)})
    send_all(host)
    assert host.report("audit", "--kind", "shadowed")["modules"] == ["app", "app.used"]
    assert [entry.get("module") for entry in host.reports("audit", "unused", "main")] == [
        "app.idle"
    ]
