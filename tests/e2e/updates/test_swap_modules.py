"""What a swap does to modules: which run again, with what globals, and what a failure leaves."""

import subprocess
import sysconfig

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.swapping import patched, reloaded
from tests.e2e.wheels import make_wheel

each_python = pytest.mark.each_python


@each_python
def test_names_imported_from_a_changed_module_follow_it(live):
    files = {
        "p/__init__.py": "",
        "p/a.py": "N = 1\ndef f(): return 'one'",
        "p/b.py": "from p.a import f, N\ndef both(): return f(), N",
        "p/other.py": "from p import unrelated",
        "p/unrelated.py": "",
    }
    old = live.start(files, "import p.b, p.other; from p.a import f; module = p.a")
    assert live("modcast.refresh()") is None
    assert live.swap({"p/a.py": "N = 2\ndef f(): return 'two'"}) == reloaded("p.a", "p.b")
    assert live("p.b.both(), f()") == [["two", 2], "two"]
    assert live("module is sys.modules['p.a'] and f is p.a.f")
    assert live("swap.old.id") == old != live("swap.new.id") == live("modcast.current().id")
    live.publish({})
    assert live("modcast.refresh()") is None


def test_late_import_stays_on_the_old_release_until_a_swap(live):
    live.start({"p/__init__.py": "", "p/errs.py": "", "p/gen.py": "V = 1"}, "import p.errs")
    live.publish({"p/errs.py": "class New: pass", "p/gen.py": "from p.errs import New\nV = 2"})
    live.host.stop_agent()
    live.run("import p.gen")
    assert live("p.gen.V") == 1
    assert live("modcast.refresh().reloaded, p.gen.V") == [["p.errs", "p.gen"], 2]


@each_python
@pytest.mark.parametrize("init", [{"p/__init__.py": ""}, {}], ids=["package", "namespace"])
def test_submodule_changes_under_an_unchanged_package(live, init):
    live.start({**init, "p/compute.py": "def work(): return 1"}, "import p.compute")
    change = {"p/compute.py": "def work(): return 2", "p/late.py": "V = 2"}
    assert live.swap(change) == patched("p.compute")
    live.run("import p.late")
    assert live("p.compute.work(), p.late.V") == [2, 2]


@each_python
def test_removed_names_and_modules_are_gone(live):
    files = {"p/__init__.py": "import os\ndef hook(): pass", "p/old.py": "", "q/x.py": ""}
    live.start(files, "import p.old, q.x")
    live.swap({"p/__init__.py": "", "p/old.py": None, "q/x.py": None})
    assert live("[hasattr(p, name) for name in ('hook', 'os', 'old')]") == [False] * 3
    for name in ("p.old", "q"):
        assert (
            live(f"type(failure(lambda: __import__('{name}'))).__name__") == "ModuleNotFoundError"
        )


@each_python
def test_globals_start_afresh_and_the_hook_carries_state(live):
    source = """
        RUNS = globals().get("RUNS", 0) + 1
        try:
            seen
        except NameError:
            seen = []
        count = 0
        def bump():
            global count
            count += 1
        kept: dict = {}
        def __on_swap__(old):
            kept.update(old["kept"], version=old["V"])
        V = %d
    """
    files = {"m.py": source % 1, "user.py": "from m import kept\nCOPY = dict(kept)"}
    live.start(files, "import m, user; m.seen.append(1); m.kept['a'] = 1; m.extra = 1")
    assert live.swap({"m.py": source % 2}) == reloaded("m", "user")
    assert live("m.RUNS, m.seen, m.count, hasattr(m, 'extra')") == [1, [], 0, False]
    assert live("user.COPY") == {"a": 1, "version": 1}


@each_python
def test_cycle_runs_again_from_where_it_was_entered(live):
    files = {
        "log.py": "LINES = []",
        "a.py": "import log\nEARLY = 1\nimport b\nLATE = b.B + 1\nlog.LINES.append('a')",
        "b.py": "import log\nfrom a import EARLY\nB = EARLY * 10\nlog.LINES.append('b')",
    }
    live.start(files, "import a, log")
    assert live.swap({"a.py": files["a.py"].replace("= 1", "= 2")}) == reloaded("b", "a")
    assert live("a.LATE, log.LINES") == [21, ["b", "a", "b", "a"]]


def test_package_runs_again_for_what_it_imports_relatively(live):
    init = "from . import work as module\nfrom .work import work\nV = module.V"
    files = {"p/__init__.py": init, "p/work.py": "V = 1\ndef work(): pass", "work.py": "V = 1"}
    live.start(files, "import p, work")
    assert live.swap({"work.py": "V = 2"}) == reloaded("work")
    assert live.swap({"p/work.py": "V = 2\ndef work(): pass"}) == reloaded("p.work", "p")
    assert live("p.V, callable(p.work)") == [2, True]


def test_imports_that_are_not_plain_statements_count(live):
    files = {
        "p/__init__.py": "",
        "p/a.py": "V = 1",
        "p/by_name.py": "import importlib\nV = importlib.import_module('p.a').V",
        "p/by_attribute.py": "import p\nV = p.a.V",
        "p/called.py": "def get():\n from p.a import V\n return V\nV = get()",
        "p/lazy.py": "import functools as f\n@f.cache\ndef get():\n from p.a import V\n return V",
        "p/optional.py": "try:\n from p.new import V\nexcept ImportError:\n V = 1",
        "p/typed.py": "TYPE_CHECKING = False\nif TYPE_CHECKING:\n import p.a",
    }
    names = ["a", "by_name", "by_attribute", "called", "optional"]
    live.start(files, f"from p import {', '.join(names)}, lazy, typed; lazy.get()")
    result = live.swap({"p/a.py": "V = 2", "p/new.py": "V = 2"})
    assert sorted(result["reloaded"]) == sorted(f"p.{name}" for name in names)
    assert live(f"[m.V for m in ({', '.join(names)})], lazy.get()") == [[2] * 5, 2]


def test_changed_data_file_is_a_change_to_its_package(live):
    read = "import pathlib\nTEXT = (pathlib.Path(__file__).parent / 'data/x.txt').read_text()"
    files = {"p/__init__.py": "", "p/reader.py": read, "p/idle.py": "", "p/data/x.txt": "one"}
    top = {"top.py": read.replace("data/x", "y"), "y.txt": "one"}
    live.start(files | top, "import p.reader, p.idle, top")
    assert live.swap({"p/data/x.txt": "two"}) == reloaded("p", "p.reader")
    assert live.swap({"y.txt": "three"}) == reloaded("top")
    assert live("p.reader.TEXT, top.TEXT") == ["two", "three"]


def test_module_behind_a_symlink_follows_its_target(live):
    def publish(version):
        tree = live.host.tree({"p/__init__.py": "", "p/real.py": f"V = {version}"})
        (tree / "p/alias.py").symlink_to("real.py")
        live.host.modcast("publish", tree)

    publish(1)
    live.start({}, "import p.alias")
    publish(2)
    assert live("modcast.refresh().reloaded, p.alias.V") == [["p.alias"], 2]


def test_module_may_become_a_package_and_back(live):
    live.start({"m.py": "def f(): return 1"}, "import m; from m import f")
    live.swap({"m.py": None, "m/__init__.py": "from m.impl import f", "m/impl.py": "f = lambda: 2"})
    assert live("m.f(), f(), m.__file__.endswith('m/__init__.py')") == [2, 2, True]
    live.swap({"m.py": "def f(): return 3", "m/__init__.py": None, "m/impl.py": None})
    assert live("m.f(), hasattr(m, '__path__'), 'm.impl' in sys.modules") == [3, False, False]


@each_python
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("from p.a import V\nimport p.extra\nW = 2\n1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("from p.a import V\nraise SystemExit(3)", "SystemExit"),
        ("from p.a import V\nW = 2\ndef __on_swap__(old): old['nothing']", "KeyError"),
    ],
    ids=["raises", "syntax", "exits", "hook"],
)
def test_failed_swap_leaves_everything_as_it_was(live, bad, cause):
    module = "V = %d\ndef f(x=V): return x, %d\nclass A:\n def m(self): return %d"
    files = {
        "p/__init__.py": "",
        "p/a.py": module % (1, 1, 1),
        "p/b.py": "from p.a import V\nW = 1",
    }
    files["p/c.py"] = "def g(): return 1"
    live.start(files, "import os, p.b, p.c; from p.a import f; x = p.a.A()")
    state = "f(), x.m(), p.b.V, p.b.W, p.c.g(), p.a.__file__, sys.path, dict(os.environ), dir(p)"
    before = live(state)
    change = {"p/a.py": module % (2, 2, 2), "p/c.py": "def g(): return 2", "p/extra.py": ""}
    message = live.fail_to_swap(change | {"p/b.py": bad})
    assert message.startswith("SwapError: cannot swap to") and cause in message
    assert live("type(error.__cause__).__name__") == cause
    assert live(state) == before
    assert not live("'p.extra' in sys.modules")
    live.swap({"p/b.py": "from p.a import V\nW = 3"})
    assert live(state)[:5] == [[2, 2], 2, 2, 3, 2]


@each_python
def test_files_metadata_tracebacks_and_children_belong_to_the_new_release(live, tmp_path):
    def publish(version):
        files = {
            "p/__init__.py": "def fail(): raise ValueError",
            "p/m.py": f"{'#' * version}\n" * version + f"def version(): return {version}",
            "p/v.py": "import importlib.metadata\nV = importlib.metadata.version('p')",
        }
        live.host.modcast("publish", make_wheel(tmp_path, "p", files, version=f"{version}.0"))

    publish(1)
    live.start(
        {},
        """
        import importlib.metadata, importlib.resources, inspect, multiprocessing, subprocess
        import p.m, p.v
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["p.m"])
        def in_child():
            with context.Pool(1) as pool:
                return pool.apply(p.m.version)
        assert in_child() == 1
    """,
    )
    publish(2)
    assert live("modcast.refresh().patched") == ["p.m"]
    site = live.host.report("path", "--python", live.host.interpreter)["path"]
    assert live("p.__file__, p.__spec__.origin") == [f"{site}/p/__init__.py"] * 2
    assert live("[*p.__path__, str(importlib.resources.files(p))]") == [f"{site}/p"] * 2
    assert live("traceback.extract_tb(failure(p.fail).__traceback__)[-1].filename").startswith(site)
    assert live("inspect.getsource(p.m.version).strip()") == "def version(): return 2"
    assert live("importlib.metadata.version('p'), p.v.V") == ["2.0", "2.0"]
    assert live("in_child()") == 2
    child = "[sys.executable, '-c', 'import p.m; print(p.m.version())']"
    assert live(f"subprocess.check_output({child}, text=True)") == "2\n"


def test_loaded_native_code_needs_a_restart(live, tmp_path):
    def compile_library(text):
        source = write_tree(tmp_path, {"x.c": text}) / "x.c"
        include = "-I" + sysconfig.get_path("include")
        subprocess.run(
            ["gcc", "-shared", "-fPIC", include, source, "-o", tmp_path / "x"], check=True
        )
        return (tmp_path / "x").read_bytes()

    def extension(doc):
        return compile_library(f"""
            #include <Python.h>
            static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "e", "{doc}"}};
            PyObject* PyInit_e(void) {{ return PyModule_Create(&module); }}
        """)

    one, two = compile_library("int v = 1;"), compile_library("int v = 2;")
    files = {
        "p/__init__.py": "V = 1",
        "p/e.so": extension("a"),
        "p/l.so.1": one,
        "p/idle.so.1": one,
    }
    live.start(files, "import ctypes, p.e; ctypes.CDLL(p.__path__[0] + '/l.so.1')")
    live.swap({"p/idle.so.1": two})
    message = live.fail_to_swap({"p/l.so.1": two, "p/__init__.py": "V = 2"})
    assert message.startswith("RestartRequired") and "shared library p/l.so.1" in message
    message = live.fail_to_swap({"p/l.so.1": one, "p/e.so": extension("b")})
    assert message.startswith("RestartRequired") and "extension module p.e" in message
    assert live("p.V") == 1


def test_refresh_says_when_it_cannot_ask(live, server):
    live.start({"m.py": ""}, "import m")
    server.stop()
    assert live("type(failure()).__name__") == "Unreachable"


def test_programs_own_modules_do_not_break_a_swap(host):
    names = ["ast", "types", "token", "json", "re", "inspect", "typing", "threading", "functools"]
    write_tree(host.cwd, {f"{name}.py": "raise SystemExit('wrong module')" for name in names})
    host.publish({"m.py": "class A:\n V = 1"})
    update = ["modcast", "publish", str(host.tree({"m.py": "class A:\n V = 2"}))]
    output = host.python(f"""
        import os, m, modcast
        os.spawnvp(os.P_WAIT, "sh", ["sh", "-c", "cd /; {" ".join(update)} >/dev/null"])
        with modcast.hold():
            x = m.A()
        print(modcast.refresh(reload="m").reloaded, x.V)
    """)
    assert output == "['m'] 2"
