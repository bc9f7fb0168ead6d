"""Real PostgreSQL clusters on loopback, and direct SQL on a server's store of either kind."""

import atexit
import contextlib
import csv
import functools
import io
import os
import pwd
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

USER = "modcast"


@functools.cache
def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.fail("PostgreSQL is not installed; run ./dev setup")
    return found[-1].parent


def _owner():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    """A PostgreSQL server, which keeps its port when it is started again.

    `settings` are those of postgresql.conf. With `standby_of`, it starts as a synchronous standby
    of that cluster. As a context manager it is started, and removed at the end.
    """

    def __init__(self, standby_of=None, **settings):
        self.primary = standby_of
        self.port = _free_port()
        self.settings = {"fsync": "off", "max_connections": 200, **settings}
        self.process = None
        # Not under pytest's directory, which only its own user may enter.
        self.directory = Path(tempfile.mkdtemp(prefix="modcast-postgres-"))
        self.data = self.directory / "data"
        self.log = self.directory / "log"
        if owner := _owner():
            os.chown(self.directory, owner["user"], owner["group"])

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.remove()
            raise

    def __exit__(self, *_):
        self.remove()

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return url_of(self)

    def _run(self, program, *arguments):
        command = [_programs() / program, "-D", self.data, *arguments]
        done = subprocess.run(command, cwd="/", capture_output=True, text=True, **_owner())
        assert done.returncode == 0, done.stderr

    def _wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)

    def start(self):
        is_new = not self.data.exists()
        if is_new and self.primary:
            self._run("pg_basebackup", "-d", self.primary.url, "-R", "-c", "fast", "--no-sync")
        elif is_new:
            # A locale that does not order text by its bytes, as most real ones do not.
            locale = ["--locale=C", "--locale-provider=icu", "--icu-locale=en"]
            self._run("initdb", "-U", USER, "-A", "trust", "-E", "UTF8", "--no-sync", *locale)
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            **self.settings,
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [_programs() / "postgres", "-D", self.data, *flags], cwd="/", stderr=log, **_owner()
            )
        ready = [_programs() / "pg_isready", "-q", "-d", self.url]
        self._wait_until(lambda: subprocess.run(ready).returncode == 0)
        if is_new and self.primary:
            self.primary.execute(
                "ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()"
            )
            states = "SELECT sync_state FROM pg_stat_replication"
            self._wait_until(lambda: ("sync",) in self.primary.query(states))
        return self

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def send_signal(self, how):
        """Signal all its processes: SIGSTOP makes it hang, and SIGCONT go on."""
        pid = self.process.pid
        os.kill(pid, how)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), how)

    def stop(self, how=signal.SIGINT):
        """SIGINT is a clean stop, and SIGQUIT a crash."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            with contextlib.suppress(FileNotFoundError):
                self.send_signal(signal.SIGCONT)
            self.process.wait(120)

    def remove(self):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory)

    def execute(self, script):
        _psql(self.url, script)

    def query(self, statement):
        return _psql(self.url, statement)

    def new_database(self, *standbys):
        """Return an empty place for a store. Its URL names `standbys` too."""
        name = f"store_{uuid.uuid4().hex}"
        self.execute(f"CREATE SCHEMA {name}")
        return PostgresDatabase(name, [self, *standbys])


def url_of(*clusters):
    return f"postgresql://{USER}@{','.join(cluster.address for cluster in clusters)}/postgres"


def _psql(url, script):
    command = [_programs() / "psql", "-Xqt", "--csv", "-v", "ON_ERROR_STOP=1", "-d", url]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [tuple(row) for row in csv.reader(io.StringIO(done.stdout))]


class PostgresDatabase:
    """A store in a schema of its own. Its sessions have `name` as their application_name."""

    def __init__(self, name, clusters):
        self.name = name
        self.cluster = clusters[0]
        self._in_schema = f"{url_of(*clusters)}?options=-csearch_path%3D{name}"
        self.url = f"{self._in_schema}&application_name={name}"
        self.flags = ["--database", self.url]

    def query(self, statement):
        """Return the rows, as tuples of text."""
        return _psql(f"{self._in_schema}&target_session_attrs=read-write", statement)

    def execute(self, script):
        """Run statements, which may have SQLite's x'00' for bytes. No foreign key is checked."""
        script = re.sub(r"\bx'(\w*)'", r"'\\x\1'::bytea", script)
        self.query(f"SET session_replication_role = replica; {script}")

    @contextlib.contextmanager
    def holding_the_chain(self):
        """Keep every writer of the audit log waiting."""
        command = [_programs() / "psql", "-XqtA", "-d", self._in_schema]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as psql:
            print("BEGIN; SELECT 1 FROM audit_head FOR UPDATE;", file=psql.stdin, flush=True)
            assert psql.stdout.readline() == "1\n"
            yield


class SqliteDatabase:
    """The same for a store in a file."""

    flags = ()

    def __init__(self, file):
        self.file = file

    def query(self, statement):
        with contextlib.closing(sqlite3.connect(f"{self.file.as_uri()}?mode=ro", uri=True)) as db:
            rows = db.execute(statement).fetchall()
        return [tuple(map(_as_psql_shows, row)) for row in rows]

    def execute(self, script):
        with contextlib.closing(sqlite3.connect(self.file)) as db:
            db.executescript(script)

    @contextlib.contextmanager
    def holding_the_chain(self):
        with contextlib.closing(sqlite3.connect(self.file)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield


def _as_psql_shows(value):
    if isinstance(value, bytes):
        return rf"\x{value.hex()}"
    return "" if value is None else str(value)


@functools.cache
def shared_cluster():
    """Return the cluster that lasts as long as this process. Tests must leave it running."""
    cluster = Cluster()
    atexit.register(cluster.remove)
    return cluster.start()
