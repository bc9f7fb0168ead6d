import sys

import pytest

from tests.e2e.fast_clock import FastClock
from tests.e2e.harness import EXTRA, Host, Server, make_bare_python
from tests.e2e.rpc import Client, Relay
from tests.e2e.swapping import Live

OLDEST_AND_NEWEST = ["3.10", "3.15"]
ALL_PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]


def pytest_configure(config):
    config.addinivalue_line("markers", "each_python: run on each Python under test")
    config.addinivalue_line("markers", "sqlite_only: run only with --database sqlite")
    config.addinivalue_line("markers", "postgresql_only: run only with --database postgresql")
    Server.default_database = config.getoption("database")


def pytest_collection_modifyitems(config, items):
    other = "postgresql_only" if Server.default_database == "sqlite" else "sqlite_only"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("each_python"):
        versions = ALL_PYTHONS if metafunc.config.getoption("all_pythons") else OLDEST_AND_NEWEST
        metafunc.parametrize("python", versions, indirect=True)


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """Return an interpreter of a version, or like the tests' own, with nothing installed."""
    made = {}

    def provide(version=None):
        base = EXTRA / f"python{version}/bin/python" if version else sys.executable
        if version and not base.exists():
            pytest.skip(f"Python {version} is not in build/extra; ./dev test needs micromamba")
        if version not in made:
            made[version] = make_bare_python(base, tmp_path_factory.mktemp("python"))
        return made[version]

    return provide


@pytest.fixture
def python(request, bare_python):
    return bare_python(getattr(request, "param", None))


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "server").start()
    yield server
    server.stop()


@pytest.fixture
def client(server):
    with Client(server) as client:
        yield client


@pytest.fixture
def new_host(tmp_path, server, python):
    """Return a function that makes one more host, with an empty cache."""
    hosts = []

    def make(server=server, python=python):
        hosts.append(Host(tmp_path / f"host{len(hosts)}", server, python))
        return hosts[-1]

    yield make
    for host in hosts:
        host.modcast("agent", "stop", check=False)


@pytest.fixture
def host(new_host):
    return new_host()


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@pytest.fixture
def start():
    """Return a function that starts a process on a host, to run until the test ends."""
    started = []

    def start(host, code, *flags, **options):
        started.append(Live(host, "--reload", "*", *flags, **options))
        started[-1].start({}, code)
        return started[-1]

    yield start
    for live in started:
        live.stop()


@pytest.fixture
def fast_clock(tmp_path, server, host):
    """The `FastClock` of the test's server and host."""
    clock = FastClock(tmp_path)
    server.stop()
    clock.start(server)
    host.env |= clock.env
    return clock
