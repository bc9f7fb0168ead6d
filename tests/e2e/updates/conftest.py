import pytest

from tests.e2e.swapping import live_fixture  # noqa: F401
from tests.e2e.updates.service import Service


@pytest.fixture
def serve(host):
    """Return a function that starts a command, given the flags of `run` in one string."""
    services = []

    def start(flags, *command, **options):
        services.append(Service(host, flags.split(), command, **options))
        return services[-1]

    yield start
    for service in services:
        service.stop()
