"""Real servers and hosts for the tests, each in a directory of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import textwrap
import time
from pathlib import Path

from tests.e2e.databases import SqliteDatabase, shared_cluster

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/dev/bin"
EXTRA = ROOT / "build/extra"
TIMEOUT = 120


def wait_until(condition, what, timeout=TIMEOUT):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


def write_tree(root, files):
    """Write `files`: text (which is dedented) or bytes, by path."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        )
    return root


def wait_for_address(server, log):
    """Return where a server process says that it listens."""

    def listening():
        assert server.poll() is None, log.read_text()
        return re.search(r"listening on ((?:127\.[\d.]+|0\.0\.0\.0):\d+)", log.read_text())

    return wait_until(listening, "the server listens")[1].replace("0.0.0.0:", "127.0.0.1:")


def make_bare_python(base, directory):
    """Return an interpreter like `base` that has nothing installed."""
    subprocess.run([base, "-m", "venv", "--without-pip", directory], check=True)
    return directory / "bin/python"


class Server:
    """A modcast-server on loopback. It keeps its port when it is started again.

    `database` is "sqlite" or "postgresql" for a new store of that kind, or one from
    `Cluster.new_database()`. Afterwards, `self.database` takes direct SQL.
    """

    #: What pytest's --database says.
    default_database = "sqlite"

    def __init__(self, directory, *flags, database=None):
        directory.mkdir(parents=True, exist_ok=True)
        self.data = directory / "data"
        self.token_file = self.data / "admin.token"
        self.log = directory / "server.log"
        self.address = "127.0.0.1:0"
        self.flags = flags
        self.process = None
        self.database = database or self.default_database
        if self.database == "sqlite":
            self.database = SqliteDatabase(self.data / "modcast.db")
        elif self.database == "postgresql":
            self.database = shared_cluster().new_database()

    def sibling(self, directory, *flags):
        """Return another server, not yet started, on the same PostgreSQL database."""
        other = Server(directory, *flags, database=self.database)
        other.token_file = self.token_file
        return other

    def restore(self, backup):
        """Fill the store, before the first start, from a file of `modcast backup`."""
        if self.database.flags:
            copy = [BIN / "modcast-server", *self.database.flags, "--copy-from", backup]
            subprocess.run(copy, check=True, timeout=TIMEOUT)
        else:
            shutil.copy(backup, write_tree(self.data, {}) / "modcast.db")
        return self

    @property
    def token(self):
        return self.token_file.read_text().strip()

    def start(self):
        command = [BIN / "modcast-server", "--data", self.data, "--listen", self.address]
        command += self.database.flags
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, *self.flags], stderr=log)
        self.address = wait_for_address(self.process, self.log)
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)
            code = self.process.wait(TIMEOUT)
            assert how != signal.SIGTERM or code == 0, self.log.read_text()


class Host:
    """A user with a home, a cache and an agent of their own.

    Where a method takes `env`, a value of None unsets that variable.
    """

    def __init__(self, directory, server, python):
        self.home = write_tree(directory, {})
        self.cwd = write_tree(directory / "work", {})
        self.cache = directory / "cache"
        self.interpreter = python
        self.env = {
            "PATH": f"{python.parent}:{BIN}:/usr/bin:/bin",
            "HOME": str(directory),
            "LANG": "C.UTF-8",
            "MODCAST_SERVER": server.address,
            "MODCAST_TOKEN_FILE": str(server.token_file),
            "MODCAST_CACHE_DIR": str(self.cache),
            # An agent that a failed test leaves behind does not linger.
            "MODCAST_AGENT_IDLE": "2m",
        }
        self._trees = 0

    def popen(self, *command, env=None, **options):
        """Start a command, with text pipes on all three streams."""
        merged = {**self.env, **(env or {})}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [os.fspath(word) for word in command],
            env={name: str(value) for name, value in merged.items() if value is not None},
            **{"cwd": self.cwd, "text": True, **pipes, **options},
        )

    def execute(self, *command, check=True, timeout=TIMEOUT, **options):
        """Run a command to its end. With `check` it must succeed."""
        with self.popen(*command, **options) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        assert not check or process.returncode == 0, f"{command}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def modcast(self, *arguments, **options):
        return self.execute("modcast", *arguments, **options)

    def reports(self, *arguments, **options):
        """Return the objects that a command prints with --json."""
        out = self.modcast(*arguments, "--json", **options).stdout
        return [json.loads(line) for line in out.splitlines()]

    def report(self, *arguments, **options):
        (only,) = self.reports(*arguments, **options)
        return only

    def error(self, *arguments, code=1, **options):
        """Return the message of a command that must fail with one line."""
        result = self.modcast(*arguments, check=False, **options)
        assert result.returncode == code, result
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    def tree(self, files):
        """Write a source tree where Python will not find it."""
        self._trees += 1
        return write_tree(self.home / f"tree{self._trees}", files)

    def publish(self, files, *flags, **options):
        """Publish a source tree, and return the report."""
        return self.report("publish", self.tree(files), *flags, **options)

    def python_command(self, code, *flags):
        return ["modcast", "run", *flags, "--", self.interpreter, "-c", textwrap.dedent(code)]

    def python(self, code, *flags, **options):
        """Run `code` under `modcast run`, and return its output, stripped."""
        return self.execute(*self.python_command(code, *flags), **options).stdout.strip()

    def agent(self):
        return self.report("status", check=False)["agent"]

    def wait_for_idle_agent(self):
        wait_until(lambda: not self.agent()["busy"], "the agent is idle")

    def stop_agent(self):
        self.modcast("agent", "stop")
