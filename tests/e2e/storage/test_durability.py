"""What a server keeps through a restart or a crash, and what it will not start on."""

import contextlib
import shutil
import signal
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.harness import wait_until


def test_a_restart_keeps_the_token_and_the_history_and_needs_no_bundles(host, server):
    host.publish({"a.py": "V = 1"}, "-m", "One")
    host.publish({"a.py": "V = 2"})
    before = server.token, host.reports("log")
    server.stop()
    shutil.rmtree(server.data / "bundles")
    server.start()
    assert (server.token, host.reports("log")) == before
    assert host.python("import a; print(a.V)", "--channel", "main@1") == "1"


def test_the_data_is_private(server):
    assert stat.S_IMODE(server.token_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(server.data.stat().st_mode) == 0o700
    for path in [server.log, *server.data.glob("modcast.db*")]:
        assert server.token.encode() not in path.read_bytes()


def test_every_acknowledged_publish_survives_a_kill(host, new_host, server):
    acknowledged = {}

    def publish_until_it_fails(publisher, channel):
        for number in range(1000):
            tree = publisher.tree({"a.py": f"V = '{channel} {number}'"})
            result = publisher.modcast("publish", tree, "--channel", channel, check=False)
            if result.returncode != 0:
                return result.stderr
            acknowledged[f"{channel}@{number + 1}"] = f"V = '{channel} {number}'"

    with ThreadPoolExecutor() as pool:
        ends = [pool.submit(publish_until_it_fails, new_host(), name) for name in "xyz"]
        wait_until(lambda: len(acknowledged) >= 12, "some publishes are done")
        server.stop(signal.SIGKILL)
    assert all("cannot reach the server" in end.result() for end in ends)
    server.start()
    assert {ref: host.modcast("cat", ref, "a").stdout for ref in acknowledged} == acknowledged
    # A move that was made, but not acknowledged, is whole too.
    for head in host.reports("channels"):
        value = host.python("import a; print(a.V)", "--channel", head["channel"])
        assert value == f"{head['channel']} {head['generation'] - 1}"


@pytest.mark.sqlite_only
def test_a_database_from_a_newer_version_is_left_alone(host, server):
    server.stop()
    file = server.data / "modcast.db"
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("INSERT INTO migrations (version) VALUES (999)")
    before = file.read_bytes()
    result = host.execute(
        "modcast-server", "--data", server.data, "--listen", "127.0.0.1:0", check=False
    )
    assert result.returncode == 1 and "999" in result.stderr
    assert file.read_bytes() == before
