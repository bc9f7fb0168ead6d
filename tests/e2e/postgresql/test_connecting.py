"""What --database takes, and what it refuses."""

import subprocess

import pytest

from tests.e2e.databases import Cluster, shared_cluster
from tests.e2e.harness import BIN, TIMEOUT

pytestmark = pytest.mark.postgresql_only


def refused(data, url, **env):
    command = [BIN / "modcast-server", "--data", data, "--listen", "127.0.0.1:0"]
    env["MODCAST_DATABASE"] = url
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 1, result.stderr
    (line,) = result.stderr.splitlines()
    return line


def test_a_password_can_come_from_the_environment_and_is_never_shown(
    tmp_path, cleanup, new_server, monkeypatch
):
    cluster = cleanup.enter_context(Cluster())
    database = cluster.new_database()
    cluster.execute("ALTER ROLE modcast PASSWORD 'sesame'")
    (cluster.data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
    cluster.stop()
    cluster.start()
    for password, complaint in {
        "sesa-me": "password authentication failed",
        "x@sesame": "percent-encode",
        "sesame%": "percent-encode",
        "sesame/sesame": "percent-encode",
    }.items():
        line = refused(tmp_path, f"postgresql://modcast:{password}@{cluster.address}/postgres")
        assert complaint in line and "sesa" not in line
    assert "sesa" not in refused(tmp_path, "password=sesame oops")
    monkeypatch.setenv("PGPASSWORD", "sesame")
    assert "sesame" not in new_server(database=database).start().log.read_text()


def test_a_missing_library_or_an_unfit_database_is_named(tmp_path):
    cluster = shared_cluster()
    (tmp_path / "libpq.so.5").write_text("")
    assert "libpq5" in refused(tmp_path, cluster.url, LD_LIBRARY_PATH=tmp_path)
    assert '"postgres2" does not exist' in refused(tmp_path, cluster.url + "2")
    assert "CREATE SCHEMA" in refused(tmp_path, cluster.url + "?options=-csearch_path%3Dabsent")
    cluster.execute(
        "CREATE DATABASE postgres1 TEMPLATE template0 LOCALE_PROVIDER libc ENCODING LATIN1"
    )
    assert "UTF8" in refused(tmp_path, cluster.url + "1")


def test_switching_databases_by_mistake_loses_no_admin_token(new_server):
    on_sqlite = new_server(database="sqlite").start()
    secret = on_sqlite.token
    on_sqlite.stop()
    on_postgresql = new_server()
    assert "--copy-from" in refused(on_sqlite.data, on_postgresql.database.url)
    assert on_sqlite.token == secret
    # That start made the tables but no token, as one that crashed would have.
    secret = on_postgresql.start().token
    on_postgresql.stop()
    on_postgresql.database = on_sqlite.database
    (on_postgresql.data / "uses-postgresql").unlink()
    assert on_postgresql.start().token != secret
    assert (on_postgresql.data / "admin.token.old").read_text().strip() == secret
