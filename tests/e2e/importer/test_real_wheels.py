"""The benchmark's programs, on some fifty real wheels published as one release."""

import json
import subprocess
import sys

import pytest

from tests.bench.programs import PROGRAMS
from tests.bench.wheels import download_wheels
from tests.e2e.harness import BIN, ROOT, Host, Server

pytestmark = pytest.mark.xdist_group("real_wheels")

# Runs a program, then prints how many served files were imported, and how many compiled.
COUNT_COMPILATIONS = """
    import os, runpy, sys

    cache = os.environ["MODCAST_CACHE_DIR"]
    compiled = []
    sys.addaudithook(lambda event, args: event == "compile" and compiled.append(args[1]))
    runpy.run_path(sys.argv[1], run_name="__main__")
    imported = [vars(module).get("__file__") for module in list(sys.modules.values())]
    for paths in (imported, compiled):
        print(sum(str(path).startswith(cache) for path in paths))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server")).start()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def full_host(tmp_path_factory, server, bare_python):
    """Publish the wheels, from a host that then caches all of them."""
    host = Host(tmp_path_factory.mktemp("host"), server, bare_python())
    wheels = download_wheels(ROOT / "build/bench/wheels")
    assert host.report("publish", *wheels, timeout=600)["distributions"] == len(wheels)
    host.modcast("prefetch")
    yield host
    host.stop_agent()


def run_program(host, name):
    return host.modcast("run", "--", host.interpreter, PROGRAMS[name])


def count_compilations(host, name, *python_flags):
    command = host.python_command(COUNT_COMPILATIONS)
    command[-2:-2] = python_flags
    printed, imported, compiled = host.execute(*command, PROGRAMS[name]).stdout.split()
    assert printed == "True"
    return int(imported), int(compiled)


@pytest.mark.usefixtures("full_host")
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_runs_on_an_empty_cache_and_leaves_no_bytecode_of_its_own(host, name):
    result = run_program(host, name)
    assert (result.stdout, result.stderr) == ("True\n", "")
    host.stop_agent()
    assert not list(host.cache.rglob("*.cpython-*.pyc"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_runs_on_a_full_cache_and_compiles_nothing(full_host, name):
    imported, compiled = count_compilations(full_host, name)
    assert imported > 20
    assert compiled == 0


def test_host_compiles_once_where_no_bytecode_was_published(full_host):
    assert count_compilations(full_host, "cli", "-O")[1] > 20
    assert count_compilations(full_host, "cli", "-O")[1] == 0


def test_bundled_shared_libraries_load_from_the_cache(full_host):
    maps = full_host.python("import pandas; print(open('/proc/self/maps').read())")
    libraries = {line.split()[-1] for line in maps.splitlines() if "/numpy.libs/" in line}
    assert any("openblas" in path for path in libraries)
    assert all(path.startswith(f"{full_host.cache}/") for path in libraries)


def test_programs_run_with_the_server_stopped(full_host, server):
    server.stop()
    full_host.stop_agent()
    try:
        for name in PROGRAMS:
            result = run_program(full_host, name)
            assert result.stdout == "True\n"
            assert "the last known release" in result.stderr
    finally:
        server.start()


@pytest.mark.sqlite_only  # It starts its own servers, whatever --database says.
def test_benchmark_still_runs(tmp_path):
    report = tmp_path / "report.json"
    command = ["-m", "tests.bench", "--quick", "--bin", BIN, "--work", ROOT / "build/bench"]
    result = subprocess.run(
        [sys.executable, *command, "--json", report], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "modcast" in result.stdout
    assert json.loads(report.read_text())["rows"]
