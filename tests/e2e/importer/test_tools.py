"""Third-party tools, themselves served, at work on served code."""

import http.client
import socket
from pathlib import Path

import pytest

from tests.e2e.importer.twin import on_disk
from tests.e2e.wheels import download_wheels, make_wheel

# The release is large, so one worker makes it and runs them all.
pytestmark = [pytest.mark.each_python, pytest.mark.xdist_group("tools")]

TOOLS = Path(__file__).with_name("tools.txt")
PACKAGES = {
    "p/__init__.py": "def f():\n import late\n return late.V",
    "p/t/x.txt": "x",
    "p/m.py": "def f(x: int):\n    if x:\n        return 'accepted'\n    return 'unreached'\n",
    "p/test_it.py": "def test_sum():\n    assert [1, 2] == [1, 3]\n",
    "bear/__init__.py": """
        import os
        if os.environ.get('HOOK'):
            from beartype.claw import beartype_this_package
            beartype_this_package()
        """,
    "bear/m.py": "def f(x: int): return 'accepted'",
    "web.py": """
        def app(environ, start_response):
            import late
            start_response('200 OK', [])
            return [b'late %d' % late.V]
        """,
}
CALL = """
try:
    print(m.f('s'))
except Exception as error:
    print(type(error).__name__)
"""


def contents(directory, python):
    plugin = {"plugin.py": "def check(x):\n    assert x == 41 + 1\n"}
    wheels = [
        *download_wheels(python, TOOLS),
        make_wheel(directory, "p", PACKAGES),
        make_wheel(directory, "late", {"late.py": "V = 1"}),
        make_wheel(directory, "plugin", plugin, entry_points="[pytest11]\nplugin = plugin\n"),
    ]
    return {"wheels": wheels}


def test_pytest_rewrites_assertions_in_tests_and_plugins(twin):
    files = {"test_local.py": "import plugin\ndef test_plugin(): plugin.check(7)"}
    flags = ["-qq", "--tb=line", "-rN", "-p", "no:cacheprovider", "-p", "no:typeguard"]
    status, out, _ = twin.run("pytest", *flags, "--pyargs", "p.test_it", ".", files=files)
    assert status == 1
    assert "SITE/p/test_it.py:2: assert [1, 2] == [1, 3]" in out
    assert "SITE/plugin.py:2: assert 7 == (41 + 1)" in out


def test_coverage_measures_served_code(twin):
    code = """
        import coverage
        measure = coverage.Coverage(data_file=None, source=['p'])
        measure.start()
        from p import m
        m.f(1)
        measure.stop()
        print(measure.analysis(m)[:3])
        """
    assert twin.output(code) == "('SITE/p/m.py', [1, 2, 3, 4], [4])"


def test_beartype_checks_and_leaves_no_trace(twin):
    code = "from bear import m" + CALL
    assert twin.output(code, env={"HOOK": 1}) == "BeartypeCallHintParamViolation"
    assert twin.output(code) == "accepted"


def test_typeguard_checks_and_leaves_no_trace(twin):
    code = "from p import m" + CALL
    hook = "import typeguard; typeguard.install_import_hook('p')\n"
    assert twin.output(hook + code) == "TypeCheckError"
    assert twin.output(code) == "accepted"


def test_pkg_resources_under_a_wrapt_hook(twin):
    code = """
        import pkg_resources, wrapt
        wrapt.register_post_import_hook(lambda module: print('hook', module.__name__), 'late')
        import late
        print(pkg_resources.resource_exists('p', 't/x.txt'))
        print(pkg_resources.resource_filename('p', 't/x.txt'))
        print(pkg_resources.get_distribution('plugin').version)
        print([entry.name for entry in pkg_resources.iter_entry_points('pytest11', 'plugin')])
        """
    expected = "hook late\nTrue\nSITE/p/t/x.txt\n1.0\n['plugin']"
    assert twin.output(code, "-Wignore") == expected


def test_pip_lists_the_release(twin):
    status, out, _ = twin.run("pip", "list", "--format=freeze", "--disable-pip-version-check")
    assert status == 0
    assert {"p==1.0", "late==1.0", "plugin==1.0"} <= set(out.split())


@pytest.mark.parametrize("library", ["importlib_metadata", "importlib.metadata"])
def test_metadata_once_the_backport_is_imported(twin, library):
    code = f"""
        import importlib_metadata, {library} as metadata
        print(metadata.version('late'))
        print([file.read_text() for file in metadata.files('p') if file.name == 'x.txt'])
        """
    assert twin.output(code) == "1.0\n['x']"


def test_pydantic_scan_for_plugins_fetches_only_metadata(twin):
    code = """
        import pydantic
        print(pydantic.create_model('M', n=(int, ...))(n='3').n)
        """
    assert twin.output(code) == "3"
    host = twin.new_host()
    host.python(code)
    assert "late-1.0.dist-info" in on_disk(host)
    assert not {"late.py", "p", "pip", "pytest"} & on_disk(host)


def test_loky_workers_run_the_release_of_their_parent(twin):
    host = twin.new_host()
    host.modcast("promote", "main", "moving")
    newer = make_wheel(host.home, "late", {"late.py": "V = 2"})
    code = f"""
        import loky, p, subprocess
        subprocess.run(['modcast', 'publish', '--update', {str(newer)!r}], check=True)
        print(loky.get_reusable_executor(1).submit(p.f).result())
        """
    assert host.python(code, "--channel", "moving", "--no-inherit").splitlines()[-1] == "1"
    assert host.python("import p; print(p.f())", "--channel", "moving") == "2"


def test_gunicorn_workers_import_late(twin):
    host = twin.new_host()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["gunicorn", "--preload", "-w2", "-b", f"fd://{listener.fileno()}", "web:app"]
        with host.popen("modcast", "run", "--", *command, pass_fds=[listener.fileno()]) as master:
            try:
                client = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
                client.request("GET", "/")
                assert client.getresponse().read() == b"late 1"
            finally:
                master.terminate()
