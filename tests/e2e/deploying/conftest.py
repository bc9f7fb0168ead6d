import contextlib
import signal

import pytest

from tests.e2e.deploying.balancer import Balancer
from tests.e2e.harness import Host


@pytest.fixture
def stack():
    """What is entered here is left at the end of the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def running(stack):
    """Return a function that starts a server, until the end of the test."""

    def start(server):
        stack.callback(server.start().stop, signal.SIGINT)  # With no time to drain.
        return server

    return start


@pytest.fixture
def host_of(stack, tmp_path, python):
    """Return a function that makes a host, for a server or what stands in for one."""

    def make(server, name="host"):
        host = Host(tmp_path / name, server, python)
        host.env["MODCAST_HOST"] = name
        if isinstance(server, Balancer):
            host.env["MODCAST_CA_FILE"] = server.certificate
        stack.callback(host.modcast, "agent", "stop", check=False)
        return host

    return make
