"""Follows the recipes of docs/guides/frameworks.md, with a project whose releases are numbered."""

import contextlib
import os
import re
import signal
import subprocess

from tests.compat.downloads import download
from tests.e2e.harness import ROOT, TIMEOUT, wait_until


def blocks(heading, language):
    """Return the code blocks of one section."""
    page = (ROOT / "docs/guides/frameworks.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def commands(heading):
    return "".join(blocks(heading, "sh")).replace("\\\n", "").splitlines()


class Shop:
    """The package `shop` on the channel `prod`. It imports `shop.edition` only when asked."""

    def __init__(self, host, requirements, files):
        self._host = host
        self._wheels = [download(requirements)] if requirements else []
        self._files = files

    def publish(self, number, source=""):
        """Move the channel to a release whose `shop.edition.NUMBER` is `number`."""
        files = {
            "shop/__init__.py": source,
            "shop/work.py": """
                def edition():
                    from shop.edition import NUMBER
                    return NUMBER
                """,
            "shop/edition.py": f"NUMBER = {number}",
        }
        self._host.publish(files | self._files, *self._wheels, "--channel", "prod")


class Job:
    """A shell command that runs in the background."""

    def __init__(self, host, command, env=None):
        self._log = host.home / f"job{id(self)}.log"
        with self._log.open("w") as log:
            streams = {"stdout": log, "stderr": log}
            self.process = host.popen(
                "bash", "-c", f"exec {command}", env=env, start_new_session=True, **streams
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition, what):
        """Return the first true value of `condition()`, unless the command ends before."""

        def check():
            has_ended = self.process.poll() is not None
            value = condition()
            assert value or not has_ended, f"it ended before {what}"
            return value

        return wait_until(check, what)

    def wait_for(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log), f"it prints {pattern}")

    def say(self, line):
        print(line, file=self.process.stdin, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        print(self.log)  # pytest shows it if the test fails.
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.communicate(timeout=TIMEOUT)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
