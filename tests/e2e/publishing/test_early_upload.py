"""A large new wheel starts on its way while sources are still being compiled."""

import hashlib
import random

import pytest

from tests.e2e.wheels import make_wheel

PART_BYTES = 3_000_000
PARTS = 13  # More than one step of the early upload, and less than two.
SLOW_SOURCE = "".join(f"def f{number}(x): return x + {number}\n" for number in range(5000))


@pytest.fixture(scope="module")
def parts():
    noise = random.Random(0).randbytes(PART_BYTES)
    return {f"big/part{number:02}.bin": bytes(number) + noise for number in range(PARTS)}


@pytest.fixture(scope="module")
def wheel(parts, tmp_path_factory):
    files = {"big/__init__.py": SLOW_SOURCE, **parts}
    return make_wheel(tmp_path_factory.mktemp("wheel"), "big", files)


def test_each_byte_is_sent_and_counted_once_and_none_by_a_dry_run(host, wheel, parts):
    host.modcast("publish", wheel, "--dry-run")
    sent = int(host.report("publish", wheel)["uploaded_bytes"])
    assert PARTS * PART_BYTES < sent < (PARTS + 0.2) * PART_BYTES
    code = (
        "import big, hashlib, pathlib\n"
        "files = sorted(pathlib.Path(big.__path__[0]).glob('*.bin'))\n"
        "print(big.f4999(1), hashlib.sha256(b''.join(f.read_bytes() for f in files)).hexdigest())"
    )
    digest = hashlib.sha256(b"".join(parts.values())).hexdigest()
    assert host.python(code).split() == ["5000", digest]


def test_a_syntax_error_beside_it_still_refuses_the_publish(host, wheel):
    assert "bad.py, line 1" in host.error("publish", wheel, host.tree({"bad.py": "def"}))
    assert host.reports("channels") == []
