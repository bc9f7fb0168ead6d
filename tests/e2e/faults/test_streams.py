"""Transfers that are cut or altered on the way."""

import hashlib
import random

import pytest

from tests.e2e.faults.model import Version, run_program
from tests.e2e.faults.wire import Wire

pytestmark = pytest.mark.sqlite_only

SIZE = 30_000_000
CUT = SIZE * 9 // 10
# Starting again would move SIZE + CUT. What was on its way at the cut moves twice in any case.
RESUMED = SIZE + CUT // 2
DIGEST = """
    import app, hashlib
    print(hashlib.sha256(open(app.__path__[0] + "/data", "rb").read()).hexdigest())
"""


@pytest.fixture
def wire(server):
    with Wire(server) as wire:
        yield wire


@pytest.fixture
def large(host):
    """A source tree that does not compress, and its digest."""
    data = random.Random(1).randbytes(SIZE)
    return host.tree({"app/__init__.py": "", "app/data": data}), hashlib.sha256(data).hexdigest()


def test_a_cut_upload_and_a_cut_download_resume(new_host, wire, large):
    tree, digest = large
    wire.up.cut_at = wire.down.cut_at = CUT
    new_host(wire).modcast("publish", tree)
    assert wire.up.cut_at is None and SIZE < wire.up.passed < RESUMED
    assert new_host(wire).python(DIGEST, "--fetch", "used") == digest
    assert wire.down.cut_at is None and SIZE < wire.down.passed < RESUMED


def test_the_next_publisher_resumes_what_a_killed_one_began(host, new_host, wire, large):
    tree, digest = large
    with new_host(wire).popen("modcast", "publish", tree, env={"TMPDIR": host.home}) as publisher:
        wire.up.strike, wire.up.cut_at = publisher.kill, CUT
        assert publisher.wait() == -9
    assert host.reports("channels") == []
    new_host(wire).modcast("publish", tree)
    assert SIZE < wire.up.passed < RESUMED
    assert host.python(DIGEST) == digest


@pytest.mark.parametrize("fault", ["cut_at", "flip_at"])
def test_a_fault_anywhere_in_a_download_never_runs_a_wrong_byte(host, new_host, wire, fault):
    version = Version(1)
    version.publish(host)
    assert run_program(new_host(wire), "--fetch", "all").stdout == version.output
    total, failures = wire.down.passed, 0
    # Most of the bytes are data; the manifest, the headers and the code are near the start.
    for offset in [*range(150, 2000, 370), *range(4000, total - 2000, 6000)]:
        reader = new_host(wire)
        setattr(wire.down, fault, wire.down.passed + offset)
        result = run_program(reader, "--fetch", "all", check=False)
        if result.returncode:
            failures += 1
            assert not result.stdout and len(result.stderr.splitlines()) == 1, result
            result = run_program(reader, "--fetch", "all")
        assert result.stdout == version.output
        reader.stop_agent()
    assert failures or fault == "cut_at"


def test_an_altered_upload_is_refused_and_stores_nothing_wrong(host, new_host, wire):
    publisher = new_host(wire)
    for number, offset in enumerate([4000, 11_000, 18_000], start=1):
        version = Version(number)
        wire.up.flip_at = wire.up.passed + offset
        result = version.publish(publisher, check=False)
        assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result
        assert sum(move["generation"] for move in host.reports("channels")) == number - 1
        version.publish(publisher)
        assert run_program(host).stdout == version.output
