"""Cached files that run without being imported. The agent's tests cover modules."""

from pathlib import Path

import pytest

from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.sqlite_only


def cut(path):
    """Leave the first part, which would run well by itself."""
    path.chmod(0o755)
    path.write_bytes(path.read_bytes().rpartition(b"\n#")[0])


@pytest.mark.parametrize("damage", [cut, Path.unlink])
def test_a_start_up_file_and_a_script_are_fetched_again(host, damage):
    script = "w-1.0.data/scripts/tool"
    files = {
        "w.pth": "import sys; sys.V = 1\n#\nimport sys; sys.V = 2",
        script: "#!/bin/sh\necho 1\n#\necho 2",
    }
    host.modcast("publish", make_wheel(host.home, "w", files, executable=[script]))
    host.modcast("prefetch")
    damage(next(host.cache.glob("v1/layers/*/lib/*/*/w.pth")))
    assert host.python("import sys; print(sys.V)") == "2"
    damage(next(host.cache.glob("v1/layers/*/bin/tool")))
    assert host.modcast("run", "--", "tool").stdout == "1\n2\n"
