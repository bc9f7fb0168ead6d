"""Forks, pools, subinterpreters, and programs that mistreat their descriptors."""

import signal

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.importer.twin import ON_DEMAND, run_inactive, version_of

pytestmark = pytest.mark.each_python

PUBLISH = """
def publish():
    import subprocess
    subprocess.run(['modcast', 'publish', '../v2'], check=True, capture_output=True)
"""


def contents(directory, python):
    return {"tree": {f"m{i}.py": f"N = {i}\ndef number(): return N" for i in range(10)}}


@pytest.fixture
def two_versions(host):
    """A host whose channel has version 1 of `p`. `publish()` moves it to version 2."""
    host.env.update(ON_DEMAND)
    host.publish({"p.py": "def f():\n import late\n return late.V", "late.py": "V = 1"})
    write_tree(host.home / "v2", {"p.py": "def f(): return 2", "late.py": "V = 2"})
    return host


def test_forked_children_and_their_parent_all_fetch(twin):
    code = """
        import os, m0
        children = []
        for i in range(1, 9):
            if (pid := os.fork()) == 0:
                os._exit(__import__(f'm{i}').N)
            children.append(pid)
        import m9
        print(m9.N, *(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in children))
        """
    assert twin.output(code) == "9 1 2 3 4 5 6 7 8"


def test_fork_and_other_imports_go_on_while_a_thread_fetches(host, server):
    host.publish({"slow.py": "N = 5"})
    code = """
        import os, sys, threading
        asking = threading.Event()
        print('started', flush=True)
        input()
        sys.addaudithook(lambda event, _: event == 'socket.connect' and asking.set())
        thread = threading.Thread(target=__import__, args=['slow'])
        thread.start()
        asking.wait()
        import colorsys
        if (pid := os.fork()) == 0:
            import slow
            os._exit(slow.N)
        print('forked', thread.is_alive(), flush=True)
        thread.join()
        print(sys.modules['slow'].N, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        """
    with host.popen(*host.python_command(code), env=ON_DEMAND) as process:
        assert process.stdout.readline() == "started\n"
        server.process.send_signal(signal.SIGSTOP)
        print(file=process.stdin, flush=True)
        forked = process.stdout.readline()
        server.process.send_signal(signal.SIGCONT)
        assert forked == "forked True\n"
        assert process.communicate(timeout=60)[0] == "5 5\n"


@pytest.mark.parametrize("inherit", [True, False])
def test_pool_workers_run_the_release_of_their_parent(two_versions, inherit):
    code = f"""
if __name__ == '__main__':
    import modcast, multiprocessing
    modcast.install(inherit={int(inherit)})
    import p
    publish()
    for method in 'spawn', 'forkserver', 'fork':
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(p.f))
"""
    assert run_inactive(two_versions, PUBLISH + code).split() == ["1", "1", "1"]


@pytest.mark.parametrize(("inherit", "expected"), [("1", "1 1"), ("0", "2 1")])
def test_executed_python_inherits_unless_told_not_to(two_versions, inherit, expected):
    code = """
import subprocess, sys
publish()
child = subprocess.check_output([sys.executable, '-c', 'import late; print(late.V)'])
import late
print(int(child), late.V)
"""
    assert two_versions.python(PUBLISH + code, env={"MODCAST_INHERIT": inherit}) == expected


@pytest.mark.parametrize("inherit", ["1", "0"])
def test_subinterpreter_runs_the_release_of_its_process(two_versions, python, inherit):
    if version_of(python) < (3, 14):
        pytest.skip("concurrent.interpreters is new in 3.14")
    code = """
from concurrent import interpreters
publish()
interpreter = interpreters.create()
interpreter.exec('import p; print(p.f(), flush=True)')
interpreter.close()
"""
    assert two_versions.python(PUBLISH + code, env={"MODCAST_INHERIT": inherit}) == "1"


def test_program_closes_all_descriptors(twin):
    code = """
        import os, m1
        os.closerange(0, 4096)
        import m2
        os._exit(m1.N + m2.N)
        """
    assert twin.run("python", "main.py", files={"main.py": code}) == (3, "", "")


def test_agent_is_started_again_by_a_program_with_no_descriptors(twin):
    code = """
        import os, subprocess
        subprocess.run(['modcast', 'agent', 'stop'], check=True)
        os.closerange(0, 4096)
        import m7
        os._exit(m7.N)
        """
    host = twin.new_host()
    command = host.python_command(code)
    assert host.execute(*command, env={"MODCAST_TRACE": 1}, check=False).returncode == 7


def test_import_after_chdir_and_at_exit(twin):
    code = """
        import atexit, os
        atexit.register(lambda: print(__import__('m4').N))
        os.chdir('/')
        os.environ.clear()
        """
    assert twin.output(code) == "4"


def test_child_whose_pythonpath_is_a_copy_of_sys_path(twin):
    code = """
        import os, subprocess, sys
        os.environ['PYTHONPATH'] = os.pathsep.join(sys.path)
        subprocess.run([sys.executable, '-c', 'import m6; print(m6.N)'], check=True)
        """
    assert twin.output(code) == "6"
