"""A search gives the same records whether it reads in order, merges footprints, or changes over."""

import fnmatch
import json

import pytest

from tests.bench.estate import COMMON_MODULE, RARE_MODULE, start_estate
from tests.e2e.harness import BIN

pytestmark = pytest.mark.xdist_group("long_audit_log")


def search(estate, *flags):
    output = estate.modcast("audit", "--json", "--kind", "import", *flags)
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    directory = tmp_path_factory.mktemp("estate")
    with start_estate(BIN, directory / "data", directory) as estate:
        for release in range(4):
            estate.advance(release, programs=100)
            estate.load("report", 20, batch=50)
        yield estate


@pytest.fixture(scope="module")
def everything(estate):
    records = search(estate)
    assert len(records) == 4000
    return records


def assert_finds(estate, flags, records):
    expected = [record["sequence"] for record in records]
    assert expected
    for order, wanted in [([], expected), (["-r"], expected[::-1]), (["-rn7"], expected[::-1][:7])]:
        assert [record["sequence"] for record in search(estate, *flags, *order)] == wanted


@pytest.mark.parametrize("glob", [COMMON_MODULE, RARE_MODULE, "risk_api", "legacy.*", "*gacy"])
def test_search_by_module_finds_every_record_in_order(estate, everything, glob):
    records = [one for one in everything if fnmatch.filter(one["modules"], glob)]
    assert_finds(estate, ["--module", glob], records)


def test_search_by_distribution_finds_every_record_in_order(estate, everything):
    records = [one for one in everything if "legacy" in one["modules"]]
    assert_finds(estate, ["--distribution", "legacy"], records)


def test_search_by_release_and_user_finds_every_record_in_order(estate, everything):
    release = estate.modcast("resolve", "prod@2")
    records = [one for one in everything if (one["release"], one["user"]) == (release, "svc-risk")]
    assert_finds(estate, ["--release", "prod@2", "--user", "svc-risk"], records)
