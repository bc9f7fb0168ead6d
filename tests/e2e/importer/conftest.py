import pytest

from tests.e2e.importer.twin import Twin


@pytest.fixture(scope="session")
def _twins():
    twins = {}
    yield twins
    for twin in twins.values():
        twin.close()


@pytest.fixture
def twin(request, _twins, python, tmp_path_factory):
    """The twin of what the test module's `contents(directory, python)` returns."""
    key = request.module, python
    if key not in _twins:
        directory = tmp_path_factory.mktemp("twin")
        contents = request.module.contents(directory / "wheels", python)
        _twins[key] = Twin(directory, python, **contents)
    return _twins[key]
