from tests.e2e.importer.conftest import _twins, twin  # noqa: F401
