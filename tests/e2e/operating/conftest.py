import pytest

from tests.e2e.rpc import Relay
from tests.e2e.swapping import Live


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
