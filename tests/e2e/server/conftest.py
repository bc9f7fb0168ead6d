import pytest

from tests.e2e.harness import Server


@pytest.fixture
def flags():
    """More flags for the server. A test sets them with `parametrize`."""
    return []


@pytest.fixture
def server(tmp_path, flags):
    server = Server(tmp_path / "server", "--http", "127.0.0.1:0", *flags).start()
    yield server
    server.stop()
