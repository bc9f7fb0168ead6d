"""What a program can find out about its modules, their files and their distributions."""

import re
import sys

import pytest

from tests.e2e.importer.twin import Twin, on_disk, version_of
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.each_python

PACKAGE = {
    "p/__init__.py": """\
        import os
        with open(os.path.join(os.path.dirname(__file__), 'tpl/a.css')) as file:
            CSS = file.read()
        def top():
            return 'top'
        """,
    "p/__main__.py": "from . import m\nprint(__name__, __package__)\nm.fail()\n",
    "p/m.py": "def fail():\n    raise ValueError('failed')\nclass Thing:\n    pass\n",
    "p/boom.py": "from . import m\nm.fail()\n",
    "p/broken.py": "def broken(:\n",
    "p/needy.py": "import absent\n",
    "p/old.py": "import warnings\nwarnings.warn('old', stacklevel=2)\n",
    "p/tpl/a.css": "x",
    "p/d/blob.bin": bytes(range(256)),
    "p/plugins/__init__.py": "",
    "p/plugins/a.py": "",
    "p/plugins/b.py": "",
    "p/plugins/c/__init__.py": "",
    "p/plugins/c/deep.py": "",
}
TOOL = """\
    import sys
    def main():
        print(sys.argv[0].split('/')[-1], sys.argv[1:], __name__)
        return 3
    """


def contents(directory, python):
    scripts = "[console_scripts]\ngreet = tool:main\nfail = p.m:fail\n"
    shell = "tool-1.0.data/scripts/shell-tool"
    tool = {"tool.py": TOOL, shell: '#!/bin/sh\necho "shell $1"\n'}
    return {
        "wheels": [
            make_wheel(directory, "My.Dist-X", PACKAGE, entry_points="[g]\nname = p:top\n"),
            make_wheel(directory, "tool", tool, entry_points=scripts, executable=[shell]),
            make_wheel(directory, "assets", {"space/note.txt": "note"}, version="2.0"),
        ]
    }


def test_spec_and_module_attributes(twin):
    code = """
        import importlib.machinery, importlib.util, os
        spec = importlib.util.find_spec('p')
        print(spec.origin, spec.submodule_search_locations, os.path.isfile(spec.origin))
        print(importlib.util.find_spec('absent'), importlib.util.find_spec('p.absent'))
        from p import m
        print(m.__file__, m.__package__, m.__spec__.parent, m.__spec__.has_location)
        print(isinstance(m.__loader__, importlib.machinery.SourceFileLoader))
        print(m.__spec__ == importlib.machinery.PathFinder.find_spec('p.m', [spec.origin[:-12]]))
        print(m.__spec__.cached, sorted(vars(m)))
        """
    assert twin.output(code).splitlines()[:5] == [
        "SITE/p/__init__.py ['SITE/p'] True",
        "None None",
        "SITE/p/m.py p p True",
        "True",
        "True",
    ]


def test_files_beside_a_module(twin):
    code = """
        import os, p
        print(p.CSS, *sorted(set(os.listdir(p.__path__[0])) - {'__pycache__'}))
        """
    names = sorted({path.split("/")[1] for path in PACKAGE})
    assert twin.output(code).split() == ["x", *names]


def test_get_data_and_resources(twin):
    code = """
        import pkgutil
        from importlib import resources
        print(pkgutil.get_data('p', 'd/blob.bin') == bytes(range(256)))
        try:
            pkgutil.get_data('p', 'd/absent')
        except FileNotFoundError:
            print('absent')
        print((resources.files('space') / 'note.txt').read_text())
        with resources.as_file(resources.files('p') / 'tpl' / 'a.css') as path:
            print(path)
        """
    assert twin.output(code) == "True\nabsent\nnote\nSITE/p/tpl/a.css"


def test_plugins_are_found_before_they_are_imported(twin):
    code = """
        import pkgutil, p.plugins
        print([(m.name, m.ispkg) for m in pkgutil.iter_modules(p.plugins.__path__)])
        print([m.name for m in pkgutil.walk_packages(p.plugins.__path__, 'p.plugins.')][-1])
        """
    assert twin.output(code) == "[('a', False), ('b', False), ('c', True)]\np.plugins.c.deep"
    code = "import pkgutil; print(*sorted(m.name for m in pkgutil.iter_modules()))"
    assert {"p", "tool"} <= set(twin.output(code).split())


def test_metadata_under_any_spelling(twin):
    code = """
        from importlib import metadata
        print(*map(metadata.version, ['My.Dist-X', 'my_dist_x', 'my-dist-x', 'assets']))
        (entry,) = metadata.entry_points(group='g')
        print(entry.load()(), sorted(d.metadata['Name'] for d in metadata.distributions()))
        try:
            metadata.version('my')
        except metadata.PackageNotFoundError:
            print('absent')
        """
    assert twin.output(code) == "1.0 1.0 1.0 2.0\ntop ['My.Dist-X', 'assets', 'tool']\nabsent"


def test_files_of_a_distribution_that_was_not_imported(twin):
    code = """
        from importlib import metadata
        print([f.read_text() for f in metadata.files('assets') if f.suffix == '.txt'])
        print(sorted(f.name for f in metadata.files('tool') if 'bin' in f.parts and f.read_text()))
        """
    assert twin.output(code) == "['note']\n['fail', 'greet', 'shell-tool']"


def test_scan_of_entry_points_and_versions_fetches_no_code(twin):
    host = twin.new_host()
    host.python("""
        from importlib import metadata
        [(d.version, d.entry_points, d.requires) for d in metadata.distributions()]
        """)
    assert on_disk(host) == {f"{n}.dist-info" for n in ("my_dist_x-1.0", "tool-1.0", "assets-2.0")}


SOURCE_PROBE = """
    import inspect, p, p.m
    print(inspect.getsource(p.top) + inspect.getsource(p.m.fail), end='')
    code = p.m.fail.__code__
    print(code.co_filename == p.m.__file__, inspect.getmodule(code).__name__)
    """
SOURCE = "def top():\n    return 'top'\ndef fail():\n    raise ValueError('failed')\nTrue p.m"


def test_source_is_retrievable(twin):
    assert twin.output(SOURCE_PROBE) == SOURCE


def test_source_is_retrievable_after_the_cache_has_moved(twin):
    host = twin.new_host()
    host.python("import p.m")
    host.stop_agent()
    host.env["MODCAST_CACHE_DIR"] = host.cache.rename(host.home / "moved")
    assert host.python(SOURCE_PROBE, "--offline") == SOURCE


@pytest.mark.parametrize(
    ("module", "last_line"),
    [("boom", "ValueError: failed"), ("broken", "SyntaxError"), ("needy", "ModuleNotFoundError")],
)
def test_tracebacks_show_source_and_no_machinery(twin, module, last_line):
    status, _, errors = twin.run("python", "-c", f"import p.{module}")
    assert status == 1
    assert f'"SITE/p/{module}.py"' in errors
    assert PACKAGE[f"p/{module}.py"].splitlines()[-1] in errors
    assert errors.splitlines()[-1].startswith(last_line)


def test_warning_names_the_importer(twin):
    assert twin.run("python", "-c", "import p.old")[2].startswith("<string>:1: UserWarning: old")


def test_running_a_module(twin):
    status, out, errors = twin.run("python", "-m", "p")
    assert (status, out) == (1, "__main__ p")
    assert "raise ValueError('failed')" in errors
    code = """
        import runpy
        names = runpy.run_module('p.m', run_name='__main__')
        print(names['__name__'], names['__package__'], names['__file__'])
        """
    assert twin.output(code) == "__main__ p SITE/p/m.py"


def test_unpickling_imports(twin):
    code = r"""
        import pickle
        thing = pickle.loads(b'cp.m\nThing\n)R.')
        print(type(pickle.loads(pickle.dumps(thing))))
        import p
        print(pickle.loads(pickle.dumps(p.__spec__)).origin)
        """
    assert twin.output(code) == "<class 'p.m.Thing'>\nSITE/p/__init__.py"


def test_debugger_stops_at_a_breakpoint(twin):
    code = r"""
        import io, pdb, p
        out = io.StringIO()
        commands = io.StringIO('break p/__init__.py:5\ncontinue\nlist 5,5\ncontinue\n')
        pdb.Pdb(stdin=commands, stdout=out, nosigint=True).run('p.top()')
        print(out.getvalue())
        """
    assert "SITE/p/__init__.py(5)top()\n-> return 'top'" in twin.output(code)


def test_scripts_are_on_the_path(twin):
    assert twin.run("greet", "a b", "-I") == (3, "greet ['a b', '-I'] tool", "")
    assert twin.run("sh", "-c", "shell-tool x") == (0, "shell x", "")


def test_traceback_of_a_script_starts_in_the_script(twin):
    errors = twin.new_host().modcast("run", "--", "fail", check=False).stderr
    script, module = re.findall(r'File "(.*)"', errors)
    assert script.endswith("/bin/fail")
    assert module.endswith("/p/m.py")


def test_published_bytecode_is_used(twin):
    code = """
        import sys
        compiled = []
        sys.addaudithook(lambda event, args: event == 'compile' and compiled.append(args[1]))
        import p.m
        print(len(compiled))
        """
    assert twin.new_host().python(code) == "0"


def test_python_without_published_bytecode_compiles_once(tmp_path, python, bare_python):
    if version_of(python) == sys.version_info[:2]:
        pytest.skip("the tests' own Python publishes the bytecode here")
    twin = Twin(tmp_path, python, **contents(tmp_path, python), compiled_for=bare_python())
    try:
        assert twin.output(SOURCE_PROBE) == SOURCE
        code = """
            import sys
            compiled = []
            sys.addaudithook(lambda event, args: event == 'compile' and compiled.append(args[1]))
            import p.m, tool
            print(len(compiled))
            """
        host = twin.new_host()
        assert [host.python(code), host.python(code)] == ["3", "0"]
    finally:
        twin.close()
