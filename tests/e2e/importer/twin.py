"""Tests by difference: the same wheels in a virtual environment and in a release."""

import re
import sys
import textwrap
from pathlib import Path

from tests.e2e.harness import BIN, Host, Server, make_bare_python, write_tree

UV = Path(sys.executable).with_name("uv")
ON_DEMAND = {"MODCAST_FETCH": "used"}


def _outcome(result):
    def normalise(text):
        return re.sub(r"""/[^\s'"]*/site-packages""", "SITE", text).strip()

    return result.returncode, normalise(result.stdout), normalise(result.stderr)


class Twin:
    """Holds `wheels` and the source tree `tree` twice: installed, and published.

    `python` has nothing installed. The release has bytecode for `compiled_for`,
    which is `python` unless it is given. `fetch` is the hosts' setting.
    """

    def __init__(self, directory, python, wheels=(), tree=None, compiled_for=None, fetch="used"):
        self._fetch = fetch
        self.directory = directory
        self.python = python
        self.server = Server(directory / "server").start()
        self._hosts = []
        self.installed = make_bare_python(python, directory / "venv")
        self.local = Host(directory / "local", self.server, self.installed)
        self.full = self.new_host()
        inputs = list(wheels)
        if wheels:
            flags = ["--offline", "--no-deps", "--no-cache", "--python", self.installed]
            self.local.execute(UV, "pip", "install", *flags, *wheels)
        if tree:
            write_tree(next(directory.glob("venv/lib/python*/site-packages")), tree)
            inputs.append(self.full.tree(tree))
        self.full.modcast("publish", *inputs, "--python", compiled_for or python)
        self.full.python("pass", "--fetch", "all")

    def new_host(self):
        """Return a host with an empty cache."""
        host = Host(self.directory / f"host{len(self._hosts)}", self.server, self.python)
        host.env["MODCAST_FETCH"] = self._fetch
        self._hosts.append(host)
        return host

    def run(self, *command, files=None, env=None):
        """Return the exit code, output and errors of `command`, which must be the same
        in the virtual environment, on an empty cache and on a full one.

        It runs in a directory that holds `files`. Paths in site-packages start with SITE.
        """
        empty = self.new_host()
        cwd = write_tree(empty.cwd, files or {})
        options = {"cwd": cwd, "env": env, "check": False}
        expected = _outcome(self.local.execute(*command, **options))
        for cache, host in ("empty", empty), ("full", self.full):
            served = _outcome(host.modcast("run", "--", *command, **options))
            assert served == expected, f"{cache} cache: {served}\nbut installed: {expected}"
        empty.stop_agent()
        return expected

    def output(self, code, *flags, files=None, env=None):
        """Return the output of a Python program that must succeed, as `run` does."""
        files = {**(files or {}), "main.py": textwrap.dedent(code)}
        status, out, errors = self.run("python", *flags, "main.py", files=files, env=env)
        assert status == 0, f"{out}\n{errors}"
        return out

    def close(self):
        for host in self._hosts:
            host.modcast("agent", "stop", check=False)
        self.server.stop()


def version_of(python):
    """Return the version of a virtual environment's interpreter, such as (3, 10)."""
    config = (python.parents[1] / "pyvenv.cfg").read_text()
    return tuple(map(int, re.search(r"^version = (\d+)\.(\d+)", config, re.M).groups()))


def on_disk(host):
    """Return the names in the site-packages of the host's one view."""
    (site,) = host.cache.glob("*/views/*/lib/*/site-packages")
    return {entry.name for entry in site.iterdir()} - {"0-modcast.pth"}


def run_inactive(host, code, **options):
    """Run `code` in a Python that can import modcast, but has no release yet."""
    bootstrap = str(BIN.parent / "share/modcast/python")
    prelude = f"import sys; sys.path.append({bootstrap!r}); import modcast; sys.path.pop()\n"
    script = write_tree(host.cwd, {"main.py": prelude + textwrap.dedent(code)}) / "main.py"
    return host.execute(host.interpreter, script, **options).stdout.strip()
