"""Someone who works with a tool on one side of a comparison, and notes what comes of it."""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess

from tests.e2e.harness import TIMEOUT, write_tree

#: The virtual environment, a view, or a view's layer.
PREFIX = re.compile(r"SCRATCH/(?:installed|home/cache/v1/(?:views|layers)/[\w.-]+)")


class User:
    """`outcomes` has an entry for each step, which starts with "ok" if the step worked."""

    def __init__(self, host, launcher):
        self._host = host
        self._launcher = launcher
        self.outcomes = {}

    def write(self, files):
        write_tree(self._host.cwd, files)

    def run(self, command, shows="", *, code=0, env=None, warm=False):
        """Run a command, from an empty cache unless it is to be `warm`.

        It works if it exits with `code` and prints `shows`. All that it prints is compared.
        """
        if not warm:
            self._empty_cache()
        status, printed = self._execute([*self._launcher, *shlex.split(command)], env)
        printed = self._name_places(printed)
        verdict = "ok" if status == code and shows in printed else f"lacks {shows!r} or code {code}"
        self._note(command, f"{verdict}, exit code {status}\n{printed}")

    def look_at(self, pattern, holds=""):
        """Compare the names, modes and contents of the files that a glob matches.

        It works if one of them has the text `holds`.
        """
        lines, found = [], False
        for file in sorted(self._host.cwd.glob(pattern)):
            if file.is_file():
                text = self._name_places(file.read_text(errors="backslashreplace"))
                found |= holds in text
                digest = hashlib.sha256(text.encode()).hexdigest()[:8]
                lines.append(f"{file.relative_to(self._host.cwd)} {file.stat().st_mode:o} {digest}")
        verdict = "ok" if found else f"no file holds {holds!r}"
        self._note(f"the files {pattern}", "\n".join([verdict, *lines]))

    def _note(self, step, outcome):
        self.outcomes[f"{len(self.outcomes) + 1:2}. {step}"] = outcome

    def _empty_cache(self):
        if self._host.cache.exists():
            self._host.stop_agent()
            shutil.rmtree(self._host.cache)

    def _execute(self, command, env):
        out, errors = self._host.home / "stdout", self._host.home / "stderr"
        with out.open("w") as stdout, errors.open("w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = self._host.popen(*command, env=env, start_new_session=True, **streams)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(TIMEOUT)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return process.wait(), "".join(file.read_text(errors="replace") for file in (out, errors))

    def _name_places(self, text):
        """Replace the only things that must differ: where the user and the packages are."""
        home = self._host.home
        text = text.replace(str(home), "SCRATCH/home").replace(str(home.parent), "SCRATCH")
        return PREFIX.sub("PREFIX", text)
