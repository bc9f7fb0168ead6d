"""A live process for the swap tests, which runs whatever code it is sent."""

import json
import select
import textwrap

import pytest

from tests.e2e.harness import TIMEOUT

_INTERPRETER = """
import json, queue, sys, traceback
import modcast

events = queue.Queue()

def failure(action=modcast.refresh):
    try:
        action()
    except BaseException as error:
        return error

for _line in sys.stdin:
    _mode, _code = json.loads(_line)
    try:
        _reply = json.dumps([True, eval(compile(_code, "<test>", _mode))], default=repr)
    except BaseException:
        _reply = json.dumps([False, traceback.format_exc()])
    print(_reply, flush=True)
"""


class Live:
    def __init__(self, host, *flags, **options):
        self.host = host
        self.files = {}
        self._flags = flags
        self._options = options
        self.process = None

    def publish(self, files):
        """Publish the last files with these changes. None removes a file."""
        self.files = {k: v for k, v in (self.files | files).items() if v is not None}
        flags = ["--prune", "--allow-syntax-errors", "--python", self.host.interpreter]
        return self.host.publish(self.files, *flags)["release"]

    def start(self, files, code=""):
        release = files and self.publish(files)
        command = self.host.python_command(_INTERPRETER, *self._flags)
        self.process = self.host.popen(*command, stderr=None, **self._options)
        self.run(code)
        return release

    def _ask(self, mode, code):
        print(json.dumps([mode, textwrap.dedent(code)]), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], f"no answer to {code}"
        succeeded, value = json.loads(self.process.stdout.readline())
        assert succeeded, value
        return value

    def run(self, code):
        self._ask("exec", code)

    def __call__(self, expression):
        """Return the value of an expression, through JSON."""
        return self._ask("eval", expression)

    def swap(self, files):
        """Publish, refresh, and return what ran again and what was patched."""
        self.publish(files)
        self.run("swap = modcast.refresh()")
        return {"reloaded": self("swap.reloaded"), "patched": self("swap.patched")}

    def fail_to_swap(self, files):
        """Publish, refresh, and return the error's type and message. It is left in `error`."""
        self.publish(files)
        self.run("before = modcast.current(); error = failure()")
        assert self("modcast.current() == before")
        return self("f'{type(error).__name__}: {error}'")

    def stop(self):
        if self.process is not None:
            self.process.kill()
            self.process.communicate()


def patched(*names):
    return {"reloaded": [], "patched": list(names)}


def reloaded(*names):
    return {"reloaded": list(names), "patched": []}


@pytest.fixture(name="live")
def live_fixture(host):
    live = Live(host, "--reload", "*")
    yield live
    live.stop()
