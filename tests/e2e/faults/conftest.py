import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.faults.disk import Disk
from tests.e2e.faults.injection import Faults, build_interposer
from tests.e2e.faults.long_waits import SCENARIOS
from tests.e2e.harness import Host, Server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            # One worker runs them all, so the long waits are started once.
            item.add_marker(pytest.mark.xdist_group("faults"))
            # The others are about SQLite's own files, or do not depend on the store.
            if item.path.name != "test_crashes.py":
                item.add_marker(pytest.mark.sqlite_only)


@pytest.fixture(scope="session", autouse=True)
def _long_waits(request, tmp_path_factory, bare_python):
    """Starts the scenarios with the first of these tests, if their outcomes will be asked for."""
    wanted = any("long_waits" in item.fixturenames for item in request.session.items)
    python = bare_python()

    def run(scenario, directory):
        with contextlib.ExitStack() as stack:
            server = Server(directory / "server").start()
            stack.callback(server.stop)
            numbers = itertools.count()

            def new_host(server):
                host = Host(directory / f"host{next(numbers)}", server, python)
                stack.callback(host.modcast, "agent", "stop", check=False)
                return host

            scenario(server, new_host, stack)

    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        yield {
            scenario.__name__: pool.submit(run, scenario, tmp_path_factory.mktemp("waiting"))
            for scenario in (SCENARIOS if wanted else [])
        }


@pytest.fixture
def long_waits(_long_waits):
    """The future of each scenario of long_waits.py, by name."""
    return _long_waits


@pytest.fixture(scope="session")
def interposer(tmp_path_factory):
    return build_interposer(tmp_path_factory.mktemp("interposer"))


@pytest.fixture
def new_faults(interposer, tmp_path):
    """Return a function that makes the `Faults` for a role."""
    numbers = itertools.count()
    return lambda role: Faults(interposer, tmp_path / f"faults{next(numbers)}", role)


@pytest.fixture
def new_disk():
    with contextlib.ExitStack() as stack:
        yield lambda root, faults: stack.enter_context(contextlib.closing(Disk(root, faults)))


@pytest.fixture
def server_faults(server, new_faults):
    """The `Faults` of the test's server."""
    faults = new_faults("server")
    server.stop()
    faults.start(server)
    return faults


@pytest.fixture
def agent_faults(host, new_faults):
    """The `Faults` of the agents of the test's host."""
    faults = new_faults("agent")
    host.env |= faults.env
    return faults
