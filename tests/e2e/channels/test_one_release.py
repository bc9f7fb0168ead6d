"""A process keeps its release; a new process gets the newest; no publish is lost."""

import json
import shutil

import pytest

from tests.e2e.harness import TIMEOUT, write_tree


def version(number):
    return {
        "p/__init__.py": "",
        "p/errors.py": f"class Error{number}(Exception): pass",
        "p/late.py": f"from p.errors import Error{number}\nV = {number}",
        "unfetched.py": f"V = {number}\ndef version(): return V",
    }


PARENT = """
    import multiprocessing, subprocess, sys
    import p.errors

    def version():
        import unfetched
        return unfetched.V

    if __name__ == "__main__":
        print("started", flush=True)
        input()
        child = [sys.executable, "-c", "import unfetched; print(unfetched.V)"]
        print("subprocess", int(subprocess.check_output(child)))
        print("shell", int(subprocess.check_output(["sh", "-c", '"$@"', "sh", *child], cwd="/")))
        for method in ("fork", "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(method, pool.apply(version))
        import p.late
        print("late", p.late.V)
        print("unfetched", version())
        nested = ["modcast", "run", "--channel", "main", "--", *child]
        print("nested", int(subprocess.check_output(nested)))
"""


def versions_after_a_move(host, *flags, meanwhile=lambda: None):
    host.publish(version(1))
    write_tree(host.cwd, {"parent.py": PARENT})
    command = ["modcast", "run", "--fetch", "used", *flags, "--", host.interpreter, "parent.py"]
    with host.popen(*command) as parent:
        assert parent.stdout.readline() == "started\n", parent.stderr.read()
        host.publish(version(2))
        assert host.python("import p.late; print(p.late.V)", "--fetch", "used") == "2"
        meanwhile()
        out, err = parent.communicate("\n", timeout=TIMEOUT)
    assert parent.returncode == 0, err
    return {name: int(number) for name, number in map(str.split, out.splitlines())}


KEPT = dict.fromkeys(("subprocess", "shell", "fork", "spawn", "forkserver", "late", "unfetched"), 1)


@pytest.mark.each_python
def test_a_process_and_its_children_keep_their_release(host):
    assert versions_after_a_move(host) == {**KEPT, "nested": 2}


def test_the_release_is_kept_when_the_agent_and_the_server_restart(host, server):
    def restart():
        host.stop_agent()
        server.stop()
        server.start()

    assert versions_after_a_move(host, meanwhile=restart) == {**KEPT, "nested": 2}


def test_the_release_is_kept_when_the_cache_is_deleted(host):
    def clean():
        host.stop_agent()
        shutil.rmtree(host.cache)

    assert versions_after_a_move(host, meanwhile=clean) == {**KEPT, "nested": 2}


def test_without_inheritance_new_pythons_move_on_but_pool_workers_do_not(host):
    moved_on = dict.fromkeys(("subprocess", "shell", "nested"), 2)
    assert versions_after_a_move(host, "--no-inherit") == {**KEPT, **moved_on}


def test_an_inherited_release_holds_on_another_host(host, new_host):
    host.publish(version(1))
    inherited = host.python("import os; print(os.environ['MODCAST_RELEASE'])")
    host.publish(version(2))
    code = "import unfetched; print(unfetched.V)"
    assert new_host().python(code, env={"MODCAST_RELEASE": inherited}) == "1"


def test_a_new_process_gets_each_move_at_once(host, new_host):
    publisher = new_host()
    for number in range(15):
        publisher.publish({"a.py": f"V = {number}"})
        assert host.python("import a; print(a.V)") == str(number)
    publisher.modcast("rollback", "main")
    assert host.python("import a; print(a.V)") == "13"


def test_twenty_updates_at_once_all_arrive(host):
    names = [f"p{number:02}" for number in range(20)]
    trees = [host.tree({f"{name}/__init__.py": f"NAME = {name!r}"}) for name in names]
    publishers = [host.popen("modcast", "publish", "--update", "--json", tree) for tree in trees]
    outputs = [publisher.communicate(timeout=TIMEOUT) for publisher in publishers]
    assert [publisher.returncode for publisher in publishers] == [0] * 20, outputs
    assert sorted(json.loads(out)["generation"] for out, _ in outputs) == list(range(1, 21))
    assert host.python(f"for n in {names}: print(__import__(n).NAME)").split() == names
