"""The tests' options. pytest finds them here even if it takes a value for a path."""


def pytest_addoption(parser):
    parser.addoption(
        "--all-pythons",
        action="store_true",
        help="run the importer's tests on every supported Python, not the oldest and newest",
    )
    parser.addoption(
        "--database",
        choices=["sqlite", "postgresql"],
        default="sqlite",
        help="where the tests' servers keep their store",
    )
