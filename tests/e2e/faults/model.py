"""Numbered versions of a release, and a program that says exactly what it got of one."""

import contextlib
import functools
import hashlib
import os
import random
import signal
from pathlib import Path

from tests.e2e.harness import wait_until, write_tree
from tests.e2e.wheels import make_wheel

MODULES = ["app", "app.steady", "app.deep", "app.deep.part", "lib", "lib.core", "single"]

# Values come from the bytecode, and the digest from the files. The program holds no opinion, so
# an error can only be modcast's, or come of wrong bytes.
PROGRAM = f"""
import importlib, os, sys
from hashlib import sha256
values = [importlib.import_module(name).V for name in {MODULES}]
site = os.path.dirname(sys.modules["single"].__file__)
paths = ["single.py"]
for top in ("app", "lib"):
    for directory, _, names in os.walk(f"{{site}}/{{top}}/"):
        paths += [os.path.relpath(f"{{directory}}/{{name}}", site) for name in names]
digest = sha256()
for path in sorted(paths):
    with open(f"{{site}}/{{path}}", "rb") as file:
        digest.update(path.encode() + file.read())
print(*values, digest.hexdigest())
"""


class Version:
    """A source tree and a wheel. Some files are as in the version before, and some are not."""

    def __init__(self, number):
        self.number = number
        self._values = [number, 0, number // 2, number, number // 3, 0, number]
        code = (f"V = {value}\n".encode() for value in self._values)
        paths = ["app/__init__", "app/steady", "app/deep/__init__", "app/deep/part"]
        paths += ["lib/__init__", "lib/core", "single"]
        self.files = {f"{path}.py": text for path, text in zip(paths, code, strict=True)}
        # Now and then it is uploaded in chunks, and downloaded in segments.
        size = 2_200_000 if number % 16 == 7 else 20_000
        self.files["app/deep/data.bin"] = random.Random(number).randbytes(size)
        self.files["lib/data.bin"] = random.Random(-(number // 6)).randbytes(9000)

    def inputs(self, directory):
        """Write what is to be published, and return the paths."""
        directory /= str(self.number)
        library = {path: data for path, data in self.files.items() if path.startswith("lib/")}
        source = {path: data for path, data in self.files.items() if path not in library}
        wheel = make_wheel(directory, "lib", library, version=str(self.number // 3))
        return [write_tree(directory / "source", source), wheel]

    def publish(self, host, **options):
        inputs = self.inputs(host.home / "versions")
        return host.modcast("publish", *inputs, "-m", str(self.number), "--json", **options)

    @functools.cached_property
    def output(self):
        """What the program prints."""
        digest = hashlib.sha256()
        for path, data in sorted(self.files.items()):
            digest.update(path.encode() + data)
        return " ".join(map(str, [*self._values, digest.hexdigest()])) + "\n"

    def assert_exported(self, directory):
        paths = [path for path in directory.rglob("*") if path.is_file()]
        found = {str(path.relative_to(directory)): path.read_bytes() for path in paths}
        assert {k: v for k, v in found.items() if ".dist-info/" not in k} == self.files


def run_program(host, *flags, name="program.py", **options):
    (host.cwd / name).write_text(PROGRAM)
    return host.modcast("run", *flags, "--", host.interpreter, name, **options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def watchdogs(host):
    """Return the ids of the processes that would replace the host's agent."""
    wanted = b"modcast\0--stand-by\0" + bytes(host.cache) + b"\0"
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [int(path.parts[2])] if path.read_bytes().startswith(wanted) else []
    return found


def kill_agent(host):
    """Kill the host's agent so that none replaces it, and return once it has gone."""
    pid = host.agent()["pid"]
    os.kill(pid, signal.SIGSTOP)
    for victim in [*watchdogs(host), pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), "the agent is dead")
