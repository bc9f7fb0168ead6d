"""Which imports are recorded, and what a record says of them."""

import getpass
import subprocess

import pytest

from tests.e2e.audit.tools import ago, imported, send_all
from tests.e2e.harness import wait_until, write_tree
from tests.e2e.importer.test_extensions import describe
from tests.e2e.importer.test_tools import TOOLS
from tests.e2e.wheels import download_wheels, make_wheel

DIES_AS_IT_STARTS = """
#include <Python.h>
#include <unistd.h>
PyMODINIT_FUNC PyInit_native(void) { _exit(0); }
"""


def run(host, *arguments, **options):
    return host.modcast("run", "--", host.interpreter, *arguments, **options)


def test_a_record_says_who_ran_what(host):
    release = host.publish({"p/__init__.py": "", "p/m.py": "", "other.py": ""})["release"]
    write_tree(host.cwd, {"job.py": "import os, json, p.m; print(os.getpid())"})
    pid = int(run(host, "job.py", env={"MODCAST_HOST": "web-1"}).stdout)
    send_all(host)
    record = host.report("audit", "--kind", "import")
    expected = {
        "source": "host",
        "identity": "admin",
        "host": "web-1",
        "user": getpass.getuser(),
        "pid": pid,
        "program": str(host.cwd / "job.py"),
        "ref": "main",
        "release": release,
        "modules": ["p", "p.m"],
    }
    assert {key: record[key] for key in expected} == expected
    for kind in ["publish", "fetch"]:
        seen = host.reports("audit", "--kind", kind)[0]
        assert (seen["source"], seen["identity"], seen["release"]) == ("server", "admin", release)
        assert seen["peer"].startswith("127.0.0.1:")


@pytest.mark.each_python
def test_each_way_to_run_a_module(host):
    ways = {
        "by_name": "import importlib; importlib.import_module('by_name')",
        "by_spec": "s = u.find_spec('by_spec'); s.loader.exec_module(u.module_from_spec(s))",
        "by_file": """
s = u.spec_from_file_location('by_file', u.find_spec('by_file').origin)
s.loader.exec_module(u.module_from_spec(s))""",
        "by_runpy": "import runpy; runpy.run_module('by_runpy')",
        "reloaded": "import importlib, reloaded; importlib.reload(reloaded)",
    }
    files = {f"{name}.py": "" for name in [*ways, "found", "space/part", "app/__init__"]}
    host.publish(files | {"app/__main__.py": ""})
    host.python("\n".join(["import importlib.util as u, space.part", *ways.values()]))
    run(host, "-m", "app")
    send_all(host)
    assert imported(host) == sorted([*ways, "space", "space.part", "app", "app.__main__"])


@pytest.mark.each_python
def test_looking_at_a_module_is_not_importing_it(host):
    host.publish({"a.py": "", "b.py": ""})
    host.python("""
        import importlib.machinery, importlib.util, pkgutil, a
        assert importlib.util.find_spec('b').loader.get_source('b') == ''
        assert importlib.machinery.PathFinder.find_spec('b')
        assert 'b' in [module.name for module in pkgutil.iter_modules()]
    """)
    send_all(host)
    assert imported(host) == ["a"]


@pytest.mark.each_python
def test_modules_without_published_bytecode(host):
    host.publish({"a.py": "", "b.py": ""})
    run(host, "-B", "-OO", "-c", "import a")
    run(host, "-O", "-m", "b")
    send_all(host)
    assert imported(host) == ["a", "b"]


@pytest.mark.each_python
def test_an_extension_is_recorded_before_its_code_runs(host):
    headers, suffix, tag = describe(host.interpreter)
    command = ["cc", "-shared", "-fPIC", "-I", headers, "-o", "out.so", "-x", "c", "-"]
    subprocess.run(command, input=DIES_AS_IT_STARTS, text=True, cwd=host.home, check=True)
    files = {"p/__init__.py": "", f"p/native{suffix}": (host.home / "out.so").read_bytes()}
    host.modcast("publish", make_wheel(host.home, "p", files, tag=tag))
    host.python("import p.native; raise SystemExit(1)")
    send_all(host)
    assert imported(host) == ["p", "p.native"]


@pytest.mark.each_python
def test_the_loaders_of_pytest_and_typeguard(host):
    files = {"p/__init__.py": "", "p/test_it.py": "def test(): pass", "p/typed.py": ""}
    host.publish(files)
    # The tools are not served, to keep the release small.
    needed = [
        "pytest",
        "pluggy",
        "iniconfig",
        "packaging",
        "pygments",
        "exceptiongroup",
        "tomli",
        "typ",
    ]
    for wheel in download_wheels(host.interpreter, TOOLS):
        if wheel.name.lower().startswith(tuple(needed)):
            host.execute(host.interpreter, "-m", "zipfile", "-e", wheel, host.cwd)
    loaders = host.python("""
        import sys, pytest, typeguard
        with typeguard.install_import_hook('p.typed'):
            import p.typed
        assert pytest.main(['--pyargs', 'p.test_it', '-q']) == 0
        print(*(type(m.__loader__).__name__ for m in [p.typed, sys.modules['p.test_it']]))
    """)
    assert loaders.endswith("TypeguardLoader AssertionRewritingHook")
    send_all(host)
    assert imported(host) == ["p", "p.test_it", "p.typed"]


@pytest.mark.each_python
def test_start_up_files(host):
    files = {"x.pth": "import early", "early.py": "", "y.start": "go:go", "go.py": "def go(): 0"}
    host.modcast("publish", make_wheel(host.home, "hooks", files))
    has_start = host.python("import sys; print(sys.version_info >= (3, 15))") == "True"
    host.stop_agent()
    expected = ["early", "go", "x.pth", "y.start"] if has_start else ["early", "x.pth"]
    assert wait_until(lambda: imported(host), "the record is in") == expected
    assert imported(host, "--distribution", "hooks") == expected


@pytest.mark.each_python
def test_a_served_name_that_comes_from_elsewhere_is_shadowed(host):
    package = {"p/__init__.py": "", "p/m.py": "", "tool/__init__.py": "", "tool/__main__.py": ""}
    package["single.py"] = ""
    host.publish(package | {"a.py": ""})
    share = host.tree(package | {"unserved.py": ""})
    host.python("import p.m, a, unserved", env={"PYTHONPATH": share})
    for module in ("tool", "single"):
        run(host, "-m", module, env={"PYTHONPATH": share})
    send_all(host)
    records = host.reports("audit", "--kind", "shadowed")
    assert sorted((record["modules"], record["detail"]) for record in records) == [
        (["p", "p.m"], str(share / "p/__init__.py")),
        (["single"], str(share / "single.py")),
        (["tool"], str(share / "tool/__init__.py")),
    ]
    assert imported(host) == ["a"]
    assert imported(host, "--distribution", "p") == []


@pytest.mark.each_python
def test_arguments_and_environment_are_never_recorded(host, server):
    secret = "hunter2hunter2"
    files = {"a.py": "def main(): pass"}
    scripts = "[console_scripts]\ntool = a:main"
    host.modcast("publish", make_wheel(host.home, "a", files, entry_points=scripts))
    write_tree(host.cwd, {"job.py": "import a"})
    host.env["PASSWORD"] = secret
    run(host, "job.py", secret)
    run(host, "-X", secret, "-m", "a", "-m", secret)
    run(host, "-ma", secret)
    run(host, "-c", f"import a  # {secret}", secret)
    host.modcast("run", "--", "tool", secret)
    send_all(host)
    programs = [record["program"] for record in host.reports("audit", "--kind", "import")]
    assert sorted(programs) == ["", str(host.cwd / "job.py"), "a", "a", "tool"]
    server.stop()
    for path in [server.log, *server.data.glob("modcast.db*")]:
        assert secret.encode() not in path.read_bytes()


def test_the_server_sets_identity_peer_and_place(host, teller):
    forged = {"identity": "boss", "peer": "elsewhere", "sequence": 99, "received": ago(999)}
    teller.tell(forged | {"kind": "gap", "time": ago(-86400)})
    record = host.report("audit", "--kind", "gap")
    assert (record["identity"], record["source"]) == ("admin", "host")
    assert record["peer"].startswith("127.0.0.1:")
    assert record["time"] == record["received"]
    assert record["sequence"] == len(host.reports("audit"))


def test_a_host_cannot_tell_of_what_the_server_sees(host, teller):
    before = host.reports("audit")
    for kind in [
        "fetch",
        "publish",
        "promote",
        "rollback",
        "yank",
        "unyank",
        "token",
        "denied",
        "prune",
        "Import",
    ]:
        batch = teller.batch({"kind": "start"}, {"kind": kind})
        assert teller.failure("Report", **batch).startswith("INVALID_ARGUMENT")
    assert host.reports("audit") == before


@pytest.mark.parametrize(
    "record",
    [
        {"modules": b"x" * 32},
        {"modules": b"short"},
        {"modules": ["a", "a"]},
        {"modules": [""]},
        {"release": "main"},
        {"host": "x" * 3000},
        {"detail": "a\0b"},
        {"process": b"x" * 17},
    ],
    ids=lambda record: next(iter(record)),
)
def test_a_malformed_batch_is_refused_whole(host, teller, record):
    batch = teller.batch({"kind": "start"}, record)
    assert teller.failure("Report", **batch).startswith("INVALID_ARGUMENT")
    assert host.reports("audit", "--on", "web") == []


def test_extreme_values_leave_the_log_readable_and_intact(host, teller):
    records = [
        {"time": {"seconds": -(2**63)}},
        {"time": {"seconds": -(2**40)}},
        {"time": {"seconds": 2**63 - 1}},
        {"time": {"seconds": -1, "nanos": 1999}},
        {"time": {"seconds": 5, "nanos": -7}},
        {"time": None},
        {"pid": -(2**63), "process": b"p"},
        {"release": "0" * 64, "modules": []},
    ]
    teller.tell(*records)
    assert len(host.reports("audit", "--on", "web")) == len(records)
    host.modcast("audit", "verify")


def test_a_refusal_is_recorded_without_the_token(host, server):
    host.error("channels", env={"MODCAST_TOKEN": "wrong-secret", "MODCAST_TOKEN_FILE": None})
    (record,) = wait_until(lambda: host.reports("audit", "--kind", "denied"), "it is recorded")
    assert (record["source"], record["identity"]) == ("server", "")
    assert record["peer"].startswith("127.0.0.1:")
    assert "wrong-secret" not in str(record) + server.log.read_text()
