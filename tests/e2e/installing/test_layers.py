"""The build lets a directory include only what it links."""

import json
import shlex
import subprocess

import pytest

from tests.e2e.harness import BIN

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    ("library", "allowed", "forbidden"),
    [
        ("base", "base/file.h", "release/digest.h"),
        ("server_store", "server/sql/sql.h", "server/sqlite/sqlite_database.h"),
        ("client_launch", "release/version.h", "modcast/v1/common.pb.h"),
        ("client_choose", "client/remote/resolve.h", "client/fetch/installer.h"),
        ("client_commands", "reports/audit.h", "server/store/store.h"),
    ],
)
def test_an_include_that_is_not_linked_is_not_found(library, allowed, forbidden):
    entries = json.loads((BIN.parent / "compile_commands.json").read_text())
    entry = next(each for each in entries if f"/{library}.dir/" in each["command"])
    compiler = shlex.split(entry["command"].partition(" -o ")[0])

    def preprocess(header):
        command = [*compiler, "-M", "-x", "c++", "-"]
        return subprocess.run(
            command, input=f"#include <{header}>", capture_output=True, text=True, check=False
        ).stderr

    assert preprocess(allowed) == ""
    assert forbidden in preprocess(forbidden)
