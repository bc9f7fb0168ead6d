"""The two places where the same wheels are run: a virtual environment, and a release."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tests.e2e.harness import Host, Server, make_bare_python

TIMEOUT = 3600


class Side:
    """Runs each command as a new user, so in a scratch directory and on an empty cache."""

    def __init__(self, scratch, server, python, launcher=()):
        self._scratch = scratch
        self._server = server
        self._python = python
        self.launcher = launcher

    @contextlib.contextmanager
    def host(self, fetch="used"):
        """Yield a new user. With a `fetch` of None, that setting has its default."""
        host = Host(Path(tempfile.mkdtemp(dir=self._scratch)), self._server, self._python)
        host.env.update(MODCAST_FETCH=fetch, PYTHONHASHSEED="0", TMPDIR=host.cwd)
        try:
            yield host
        finally:
            host.modcast("agent", "stop", check=False)
            shutil.rmtree(host.home)

    def outcomes(self, host, *command, env=None):
        """Run a command that writes lines of name and outcome to `outcomes_file(host)`.

        Returns those as a dictionary, the exit code, and the end of what it printed.
        """
        file, log = outcomes_file(host), host.home / "log"
        file.write_text("")
        with log.open("w") as output:
            process = host.popen(
                *self.launcher,
                *command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(TIMEOUT)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        found = dict(json.loads(line) for line in file.read_text().splitlines())
        return found, process.wait(), log.read_text(errors="replace")[-2000:]


def outcomes_file(host):
    return host.home / "outcomes"


@contextlib.contextmanager
def both_sides(wheels, scratch):
    """Install and publish a directory of wheels. Yields both sides, and site-packages."""
    installed = make_bare_python(sys.executable, scratch / "installed")
    install = [find_uv_bin(), "pip", "install", "--quiet", "--no-index", "--no-cache"]
    # By name, as from an index. An installer records where a wheel that is given by path was.
    names = [wheel.name.partition("-")[0] for wheel in wheels.glob("*.whl")]
    subprocess.run([*install, "--python", installed, "--find-links", wheels, *names], check=True)
    (site,) = scratch.glob("installed/lib/*/site-packages")
    bare = make_bare_python(sys.executable, scratch / "bare")
    server = Server(scratch / "server").start()
    try:
        served = Side(scratch, server, bare, ["modcast", "run", "--"])
        with served.host() as host:
            host.modcast("publish", wheels, timeout=TIMEOUT)
        yield Side(scratch, server, installed), served, site
    finally:
        server.stop()
