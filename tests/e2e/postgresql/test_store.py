import os
import subprocess

import pytest

from tests.e2e.databases import shared_cluster
from tests.e2e.harness import BIN

pytestmark = pytest.mark.postgresql_only


def test_the_unit_tests_of_the_store_pass_on_postgresql():
    cluster = shared_cluster()
    # The one that is left out inserts 200,000 rows.
    tests = "SqlTest.*:StoreTest.*:Migrate*:IntakeTest.*-*OwnRecordMayBeLarger"
    result = subprocess.run(
        [BIN / "unit_tests", "--gtest_brief=1", f"--gtest_filter={tests}"],
        env={**os.environ, "MODCAST_TEST_DATABASE": cluster.url},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert cluster.query("SELECT 1 FROM pg_tables WHERE schemaname LIKE 'unit_%'")
