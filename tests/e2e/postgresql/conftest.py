import contextlib

import pytest

from tests.e2e.harness import Server


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(tmp_path, cleanup):
    """Return a function that makes a server, or a sibling of one, which is not yet started."""
    servers = []

    def make(*flags, beside=None, database="postgresql"):
        directory = tmp_path / f"server{len(servers)}"
        if beside:
            server = beside.sibling(directory, *flags)
        else:
            server = Server(directory, *flags, database=database)
        servers.append(server)
        cleanup.callback(lambda: server.process and server.stop())
        return server

    return make
