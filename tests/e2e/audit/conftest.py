import pytest

from tests.e2e.audit.tools import Teller


@pytest.fixture
def teller(server):
    with Teller(server) as teller:
        yield teller
