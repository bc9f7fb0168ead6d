import contextlib
import itertools

import pytest

from tests.e2e.faults.disk import Disk
from tests.e2e.faults.injection import Faults, build_interposer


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
