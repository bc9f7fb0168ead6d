"""Finding and loading modules: every kind, in the order of a virtual environment."""

import itertools
import subprocess

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.importer.twin import on_disk, run_inactive, version_of
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.each_python

EXTEND = "import pkgutil\n__path__ = pkgutil.extend_path(__path__, __name__)\n"
PACKAGE = {
    "p/__init__.py": "from .a import VALUE",
    "p/a.py": "from .sub.b import VALUE",
    "p/sub/__init__.py": "",
    "p/sub/b.py": "from ..c import VALUE",
    "p/c.py": "VALUE = 'chain'",
    "p/bad.py": "print('running')\nraise ValueError('midway')",
    "p/ext/m.py": "",
    "p/math.py": "WHO = 'served'",
    "p/ping.py": "from . import pong\nNAME = 'ping'",
    "p/pong.py": "from . import ping\nEARLY = hasattr(ping, 'NAME')",
    "p/counter.py": "RUNS = globals().get('RUNS', 0) + 1",
    "p/checks.py": "'doc'\nDEBUG = __debug__",
    "p/latin.py": b"# coding: latin-1\nTEXT = '\xe9'\n",
    "p/bom.py": b"\xef\xbb\xbfTEXT = '\xc3\xa9'\r\n",
    "p/caf\xe9.py": "TEXT = __name__[-1]",
    "p/both.py": "KIND = 'module'",
    "p/both/__init__.py": "KIND = 'package'",
    "p/half.py": "KIND = 'module'",
    "p/half/data.txt": "",
}
TREE = {
    "corp/four.py": "",
    "sys.py": "raise SystemExit('served sys')",
    "faulthandler.py": "raise SystemExit('served faulthandler')",
    "json.py": "raise SystemExit('served json')",
    "shadowed.py": "WHO = 'served'",
    "moved/__init__.py": "__path__ = [__path__[0] + '/../elsewhere']",
    "elsewhere/part.py": "WHO = __name__",
    "replaced.py": "import sys\nsys.modules[__name__] = 42",
    "lazy_parent/__init__.py": """
        def __getattr__(name):
            if name != 'late':
                raise AttributeError(name)
            import many3
            return many3
        """,
    "sitecustomize.py": "import builtins\nbuiltins.CUSTOM = 'served'",
    **{f"many{i}.py": f"N = {i}\nTOKEN = object()" for i in range(16)},
}


def contents(directory, python):
    source = write_tree(directory, {"secret.py": "VALUE = 'compiled'"}) / "secret.py"
    subprocess.run([python, "-m", "compileall", "-qb", source], check=True)
    compiled = source.with_suffix(".pyc").read_bytes()
    wheels = {
        "p": PACKAGE,
        "one": {"corp/one/__init__.py": ""},
        "three": {"corp/three.py": ""},
        "old-a": {"old/__init__.py": EXTEND, "old/a.py": ""},
        "old-b": {"old/__init__.py": EXTEND, "old/b.py": ""},
        "old-list": {"old.pkg": "listed\n"},
        "closed": {"secret.pyc": compiled, "closed/__init__.pyc": compiled},
        "paths": {
            "x.pth": "inner\n",
            "y.pth": "import sys; sys.marks = getattr(sys, 'marks', 0) + 1\n",
            "inner/real/__init__.py": "",
            "z.start": "starter:start\n",
            "starter.py": "import sys\ndef start(): sys.starts = getattr(sys, 'starts', 0) + 1",
        },
    }
    return {"wheels": [make_wheel(directory, *item) for item in wheels.items()], "tree": TREE}


def test_relative_and_circular_imports(twin):
    code = "import p, p.ping; print(p.VALUE, p.ping.pong.EARLY, p.pong.ping.NAME)"
    assert twin.output(code) == "chain False ping"


def test_failed_import_leaves_nothing_behind(twin):
    code = """
        import sys
        for name in 'p.bad', 'p.bad', 'absent', 'p.absent', 'p.c.absent':
            try:
                __import__(name)
            except Exception as error:
                print(type(error).__name__, name in sys.modules)
        """
    lines = ["running", "ValueError False"] * 2 + ["ModuleNotFoundError False"] * 3
    assert twin.output(code).splitlines() == lines


def test_order_within_a_directory(twin):
    code = """
        import p.both, p.half, p.ext.m
        print(p.both.KIND, p.half.KIND, p.ext.__file__, list(p.ext.__path__))
        """
    assert twin.output(code) == "package module None ['SITE/p/ext']"


@pytest.mark.parametrize("order", list(itertools.permutations(["one", "two", "three"]))[::2])
def test_namespace_spans_wheels_source_and_a_local_directory(twin, order):
    code = f"""
        import os
        for name in {order} + ('four',):
            corp = __import__('corp.' + name)
        print([path.replace(os.getcwd(), '.') for path in corp.__path__])
        """
    assert twin.output(code, files={"corp/two/__init__.py": ""}) == "['./corp', 'SITE/corp']"


def test_namespace_imported_before_install_gains_the_release(twin):
    host = twin.new_host()
    write_tree(host.cwd, {"corp/two/__init__.py": ""})
    code = """
        import corp.two, modcast
        modcast.install()
        import corp.one, corp.three
        print(len(corp.__path__))
        """
    assert run_inactive(host, code) == "2"


@pytest.mark.parametrize("local", [{}, {"old/__init__.py": EXTEND}], ids=["served", "local"])
def test_extend_path_and_pkg_files(twin, local):
    code = "import old.a, old.b, old.c; print(old.__path__[-2:])"
    assert twin.output(code, files={"listed/c.py": "", **local}) == "['SITE/old', 'listed']"


def test_package_changes_its_path_or_replaces_itself(twin):
    code = "import moved.part, replaced; print(moved.part.WHO, replaced)"
    assert twin.output(code) == "moved.part 42"


def test_sourceless_modules(twin):
    code = "import secret, closed; print(secret.VALUE, secret.__file__, closed.__file__)"
    assert twin.output(code) == "compiled SITE/secret.pyc SITE/closed/__init__.pyc"


def test_source_encodings(twin):
    code = "import p.latin, p.bom, p.caf\xe9; print(p.latin.TEXT, p.bom.TEXT, p.caf\xe9.TEXT)"
    assert twin.output(code) == "\xe9 \xe9 \xe9"


@pytest.mark.parametrize(
    ("flag", "expected"), [("-B", "True doc"), ("-O", "False doc"), ("-OO", "False None")]
)
def test_optimisation_levels(twin, flag, expected):
    assert twin.output("from p import checks as m; print(m.DEBUG, m.__doc__)", flag) == expected


def test_reload_and_invalidate_caches(twin):
    code = """
        import importlib, sys, p.counter
        importlib.invalidate_caches()
        print(importlib.reload(p.counter).RUNS, importlib.reload(p) is p)
        sys.path_importer_cache.clear()
        import many1, p.math
        print(many1.N, p.math.WHO)
        """
    assert twin.output(code) == "2 True\n1 served"


def test_many_threads_import_each_module_once(twin):
    code = """
        import importlib, threading
        from concurrent.futures import ThreadPoolExecutor
        barrier = threading.Barrier(16)
        def load(first):
            barrier.wait()
            return {importlib.import_module(f'many{(first + i) % 16}').TOKEN for i in range(16)}
        with ThreadPoolExecutor(16) as pool:
            print(len(set().union(*pool.map(load, range(16)))))
        """
    assert twin.output(code) == "16"


def test_precedence_is_that_of_a_virtual_environment(twin):
    code = """
        import sys, json, p.math, math, shadowed
        print(json.dumps(math.floor(1.5)), p.math.WHO, shadowed.WHO)
        """
    assert twin.output(code, files={"shadowed.py": "WHO = 'script'"}) == "1 served script"
    files = {"lib/shadowed.py": "WHO = 'path'"}
    assert twin.output(code, files=files, env={"PYTHONPATH": "lib"}) == "1 served path"


def test_shadowed_module_is_not_fetched(twin):
    host = twin.new_host()
    host.python("import json, faulthandler")
    assert not {"json.py", "faulthandler.py"} & on_disk(host)


def test_local_modules_named_like_the_standard_library_do_no_harm(twin):
    names = "socket", "struct", "marshal", "time", "typing", "threading", "json"
    files = {f"lib/{name}.py": "raise SystemExit(__name__)" for name in names}
    assert (
        twin.output("import p; print(p.VALUE)", files=files, env={"PYTHONPATH": "lib"}) == "chain"
    )


def test_pth_and_start_files(twin):
    assert twin.output("import real; print(real.__file__)") == "SITE/inner/real/__init__.py"
    # Before 3.15, a virtual environment runs its own .pth files twice.
    marks = twin.new_host().python("import sys; print(sys.marks, getattr(sys, 'starts', 0))")
    assert marks == ("1 1" if version_of(twin.python) >= (3, 15) else "1 0")


def test_other_sitecustomize_still_runs(twin):
    assert twin.output("print(CUSTOM)") == "served"
    files = {"lib/sitecustomize.py": "import builtins, p\nbuiltins.CUSTOM = p.VALUE"}
    code = "import sitecustomize as s; print(CUSTOM, s.__file__.split('/')[-2])"
    assert twin.output(code, files=files, env={"PYTHONPATH": "lib"}) == "chain lib"


def test_lazy_modules_load_on_another_thread(twin):
    statement = "lazy import many1" if version_of(twin.python) >= (3, 15) else "import many1"
    code = f"""
        import importlib.util, sys, threading, lazy_parent
        {statement}
        spec = importlib.util.find_spec('many2')
        spec.loader = importlib.util.LazyLoader(spec.loader)
        many2 = sys.modules['many2'] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(many2)
        threading.Thread(target=lambda: print(many1.N, many2.N, lazy_parent.late.N)).start()
        """
    assert twin.output(code) == "1 2 3"


@pytest.mark.parametrize("position", [0, -1])
def test_other_path_hook_is_used_and_displaces_nothing(twin, position):
    code = f"""
        import importlib.metadata, pkgutil, sys, p
        from importlib.machinery import FileFinder, PathFinder, SourceFileLoader
        class Loader(SourceFileLoader): pass
        sys.path_hooks.insert({position}, FileFinder.path_hook((Loader, ['.py'])))
        sys.path_importer_cache.clear()
        importlib.invalidate_caches()
        print(PathFinder.find_spec('many2').origin)
        import p.math, many1
        print(type(p.math.__loader__).__name__, type(many1.__loader__).__name__)
        print(sum(module.name.startswith('many') for module in pkgutil.iter_modules()))
        """
    assert twin.output(code) == "SITE/many2.py\nLoader Loader\n16"


def test_path_hook_that_comes_late_is_used_for_new_directories(twin):
    code = """
        import sys, p.both
        from importlib.machinery import FileFinder, SourceFileLoader
        class Loader(SourceFileLoader): pass
        sys.path_hooks.insert(-1, FileFinder.path_hook((Loader, ['.py'])))
        import p.ext.m
        print(type(p.ext.m.__loader__).__name__)
        """
    assert twin.output(code) == "Loader"


def test_path_hook_that_was_appended_does_not_displace_the_index(twin):
    code = """
        import modcast, sys
        def hook(path): raise ImportError
        sys.path_hooks.append(hook)
        modcast.install()
        import p
        print(type(p.__loader__).__name__, type(p.sub.b.__loader__).__name__)
        """
    assert run_inactive(twin.new_host(), code) == "ReleaseLoader ReleaseLoader"


def test_module_that_a_loader_made_keeps_its_attributes(twin):
    code = """
        import importlib.util, types
        made = types.ModuleType('kept')
        made.__file__ = '/kept'
        spec = importlib.util.find_spec('many1')
        spec.loader.create_module = lambda spec: made
        module = importlib.util.module_from_spec(spec)
        print(module.__name__, module.__file__)
        """
    assert twin.output(code) == "kept /kept"


SPY = """
    import sys
    from importlib.machinery import PathFinder
    seen, search = [], PathFinder.find_spec
    class Spy:
        def find_spec(name, path=None, target=None):
            seen.append(name)
            return search(name, path, target)
    """
SPYING = [
    "PathFinder.find_spec = Spy.find_spec",
    "sys.meta_path.insert(sys.meta_path.index(PathFinder), Spy)",
    "sys.meta_path[sys.meta_path.index(PathFinder)] = Spy",
]


@pytest.mark.parametrize("spying", SPYING)
@pytest.mark.parametrize("steps", ["{}; modcast.install()", "modcast.install(); {}"])
def test_tool_that_stands_in_for_the_path_finder_sees_submodules(twin, spying, steps):
    code = f"""{SPY}
    {steps.format(spying)}
    import p.math
    print(*(name for name in seen if name.startswith('p.')))
    """
    assert run_inactive(twin.new_host(), code) == "p.a p.sub p.sub.b p.c p.math"


def test_loader_patched_before_install_is_not_skipped(twin):
    code = """
        import modcast
        from importlib.machinery import SourceFileLoader
        seen, original = [], SourceFileLoader.get_code
        SourceFileLoader.get_code = lambda self, name: seen.append(name) or original(self, name)
        modcast.install()
        import many1
        print(seen[-1])
        """
    assert run_inactive(twin.new_host(), code) == "many1"


@pytest.mark.parametrize("detour", ["/", "/moved/.."])
def test_top_of_the_release_under_another_spelling(twin, detour):
    code = f"""
        import os, moved
        from importlib.machinery import PathFinder
        path = os.path.dirname(os.path.dirname(moved.__file__)) + {detour!r}
        print(os.path.normpath(PathFinder.find_spec('many4', [path]).origin))
        """
    assert twin.output(code) == "SITE/many4.py"


def test_program_that_forgets_third_party_modules(twin):
    code = """
        import sys
        for name in list(sys.modules):
            if name.partition('.')[0] not in {'__main__', *sys.stdlib_module_names}:
                del sys.modules[name]
        import importlib.metadata, many5
        print(many5.N, importlib.metadata.version('one'))
        """
    assert twin.output(code) == "5 1.0"
