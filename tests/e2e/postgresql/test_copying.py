"""modcast-server --copy-from, and backups, which take the same way back."""

import random
import subprocess

import pytest

from tests.e2e.databases import SqliteDatabase
from tests.e2e.harness import BIN
from tests.e2e.releases import SHOW, publish, token

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def server(new_server):
    return new_server(database="sqlite").start()


def copy_command(source, target):
    return [BIN / "modcast-server", *target.database.flags, "--copy-from", source]


def refused(source, target):
    result = subprocess.run(copy_command(source, target), capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    return result.stderr.splitlines()[-1]


def tables(database):
    return database.query(f"SELECT tablename FROM pg_tables WHERE schemaname = '{database.name}'")


def test_every_row_goes_to_postgresql_and_comes_back_in_a_backup(
    host, new_host, server, new_server
):
    large = random.Random(1).randbytes(1_200_000)
    host.publish({"app/__init__.py": "V = 'old'", "app/large": large, "app/Émpty": ""}, "-m", "É")
    host.modcast("yank", publish(host, "bad", "--channel", "next"), "--force")
    reader = token(host, "reader", "read", "--expires", "1d")
    host.python(SHOW)
    host.stop_agent()
    server.stop()

    target = new_server().restore(server.data)
    target.token_file = server.token_file
    names = [name for (name,) in tables(target.database)]

    def rows(database, names):
        return {name: sorted(database.query(f"SELECT * FROM {name}")) for name in names}

    names.remove("blobs")  # Too wide for CSV. They are checked against their digests below.
    assert rows(target.database, names) == rows(server.database, names)

    moved = new_host(target.start())
    moved.modcast("backup", "copy.db")
    backup = SqliteDatabase(moved.cwd / "copy.db")
    assert rows(backup, names) == rows(target.database, names)
    assert rows(backup, ["blobs"]) == rows(server.database, ["blobs"])
    assert moved.python(SHOW, env=reader) == "old"
    moved.modcast("audit", "verify")


def test_a_source_in_use_or_a_target_in_use_is_refused(server, new_server, tmp_path):
    target = new_server()
    for source in (server.data, server.data / "modcast.db"):
        assert "is in use by a modcast-server" in refused(source, target)
    (tmp_path / "junk").write_text("not a database" * 100)
    assert "junk" in refused(tmp_path / "junk", target)
    assert "No such file" in refused(tmp_path, target)
    assert tables(target.database) == []

    server.stop()
    target.start()
    before = target.database.query("SELECT * FROM tokens, audit_head")
    assert "holds a store already" in refused(server.data, target)
    assert target.database.query("SELECT * FROM tokens, audit_head") == before


def test_a_copy_that_fails_late_leaves_nothing(host, server, new_server):
    publish(host, "1")
    server.stop()
    server.database.execute("INSERT INTO holdings VALUES ('t', x'00', 'no spool', 'main', 1)")
    target = new_server()
    assert "table holdings" in refused(server.data, target)
    assert tables(target.database) == []
    server.database.execute("DELETE FROM holdings")
    target.restore(server.data)
    assert target.database.query("SELECT channel FROM moves") == [("main",)]


def test_a_copy_that_is_killed_midway_leaves_nothing(host, server, new_server):
    publish(host, "1")
    server.stop()
    # So many that the copy cannot end before the signal comes.
    server.database.execute(
        """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
        INSERT INTO import_counts SELECT i, x'00', 1 FROM n"""
    )
    target = new_server()
    with subprocess.Popen(copy_command(server.data, target), stderr=subprocess.PIPE) as copy:
        assert any(b"verified" in line and b"moves" in line for line in copy.stderr)
        copy.kill()
    assert tables(target.database) == []
    server.database.execute("DELETE FROM import_counts")
    target.restore(server.data)
    assert target.database.query("SELECT channel FROM moves") == [("main",)]


def test_a_copy_that_differs_is_not_kept(server, new_server):
    server.stop()
    target = new_server().start()
    target.stop()
    target.database.execute(
        """DELETE FROM tokens; DELETE FROM audit_log; DELETE FROM footprints;
        CREATE FUNCTION alter_it() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.pid = 1; RETURN NEW; END';
        CREATE TRIGGER alter_it BEFORE INSERT ON audit_log
            FOR EACH ROW EXECUTE FUNCTION alter_it()"""
    )
    assert "table audit_log: the copy differs" in refused(server.data, target)
    assert target.database.query("SELECT * FROM tokens") == []
