"""A store with the schema of 0.1.0 opens whole, and all copies of it get one id."""

import contextlib
import sqlite3

from tests.e2e.harness import ROOT, Server, write_tree
from tests.e2e.releases import SHOW, publish
from tests.e2e.rpc import Client


def with_first_schema(backup, file):
    """Write what `backup` holds to a database that only the first migration has made."""
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript((ROOT / "server/store/migrations/001_initial.sql").read_text())
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        database.execute("ATTACH ? AS backup", [str(backup)])
        with database:
            for (table,) in tables:
                database.execute(f"INSERT OR REPLACE INTO {table} SELECT * FROM backup.{table}")
            database.execute("CREATE TABLE main.migrations (version BIGINT PRIMARY KEY)")
            database.execute("INSERT INTO main.migrations VALUES (1)")
    return file


def test_a_backup_of_the_first_version_restores(host, server, new_host, tmp_path):
    publish(host, 1)
    publish(host, 2)
    host.python(SHOW)
    host.stop_agent()
    host.modcast("backup", "now.db")
    old = with_first_schema(host.cwd / "now.db", write_tree(tmp_path, {}) / "old.db")
    records = host.reports("audit", "--kind", "import")
    ids = set()
    for name in "ab":
        restored = Server(tmp_path / name).restore(old)
        restored.token_file = server.token_file
        try:
            user = new_host(restored.start())
            assert user.reports("audit", "--kind", "import") == records != []
            user.modcast("audit", "verify")
            assert [user.python(SHOW, "--channel", ref) for ref in ("main@1", "main")] == ["1", "2"]
            user.stop_agent()
            with Client(restored) as client:
                ids.add(client.call("Resolve", ref="main").store)
        finally:
            restored.stop()
    assert [len(each) for each in ids] == [64]
