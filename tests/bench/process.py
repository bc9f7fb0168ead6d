"""Runs commands in a fixed environment, adding as little as possible to their time."""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Command = Sequence[str | Path]
Environment = Mapping[str, str]

TIMEOUT_SECONDS = 600

# The caller's PYTHON*, UV_*, MODCAST_* and proxy variables would change what is measured.
BASE_ENV: Environment = {
    "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin",
    "LANG": "C.UTF-8",
}


class BenchError(Exception):
    """Something did not run as it should, so there is no time to report."""


def run(*pipeline: Command, env: Environment = BASE_ENV) -> str:
    """Runs the commands, each piped into the next, and returns the output of the last.

    Raises BenchError if any fails or hangs. Returns the moment that they exit: `wait(timeout)`
    would poll, and reading a pipe would also wait for a daemon that inherited it.
    """
    children: list[subprocess.Popen[bytes]] = []

    def kill() -> None:
        for child in children:
            child.kill()
            child.wait()

    watchdog = threading.Timer(TIMEOUT_SECONDS, kill)
    with _memory_file() as out, _memory_file() as err:
        try:
            for index, command in enumerate(pipeline, start=1):
                source = children[-1].stdout if children else None
                sink = out if index == len(pipeline) else subprocess.PIPE
                children.append(_spawn(command, env, source, sink, err))
                if source:
                    source.close()
            watchdog.start()
            statuses = [child.wait() for child in children]
        finally:
            watchdog.cancel()
            kill()
        if any(statuses):
            line = " | ".join(shlex.join(map(str, command)) for command in pipeline)
            raise BenchError(f"`{line}` exited with {max(statuses, key=abs)}:\n{_text(err)}")
        return _text(out)


@dataclass(frozen=True)
class Memory:
    """A process's resident bytes, mapped files included."""

    now: int
    peak: int

    @classmethod
    def of(cls, pid: int) -> "Memory":
        status = Path(f"/proc/{pid}/status").read_text()
        kibibytes = dict(re.findall(r"(\w+):\s+(\d+) kB", status))
        return cls(int(kibibytes["VmRSS"]) << 10, int(kibibytes["VmHWM"]) << 10)


class Daemon:
    """A process that runs until the `with` block ends, with its stderr in the file `log`."""

    def __init__(
        self, command: Command, log: Path, env: Environment = BASE_ENV, stdio: int | None = None
    ) -> None:
        """`stdio` is a descriptor to give the process as both stdin and stdout."""
        self._command = command
        self._log = log
        self._env = env
        self._stdio = stdio

    def __enter__(self) -> "Daemon":
        with self._log.open("wb") as log:
            self._child = _spawn(self._command, self._env, self._stdio, self._stdio or log, log)
        return self

    def __exit__(self, *_: object) -> None:
        self._child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(30)
        self._child.kill()
        self._child.wait()

    def memory(self) -> Memory:
        return Memory.of(self._child.pid)

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], object], what: str) -> None:
        """Like `wait_until`, but fails at once if this process exits."""
        for _ in _polls(what):
            if condition():
                return
            if self._child.poll() is not None:
                raise BenchError(f"{self._command[0]} exited before {what}:\n{self.log()}")


def wait_until(condition: Callable[[], object], what: str) -> None:
    """Polls until `condition` is true. Raises BenchError, naming `what`, if it never is."""
    for _ in _polls(what):
        if condition():
            return


def free_port() -> int:
    """For a daemon that cannot pick its own."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return int(placeholder.getsockname()[1])


def _polls(what: str) -> Iterator[None]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.02)
    raise BenchError(f"gave up waiting for {what} after {TIMEOUT_SECONDS} s")


def _spawn(
    command: Command,
    env: Environment,
    stdin: IO[bytes] | int | None,
    stdout: IO[bytes] | int,
    stderr: IO[bytes],
) -> "subprocess.Popen[bytes]":
    try:
        # Large pipes let the stages of a pipeline overlap.
        return subprocess.Popen(
            command,
            env=env,
            stdin=stdin or subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pipesize=1 << 20,
        )
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error


def _memory_file() -> IO[bytes]:
    return open(os.memfd_create("output"), "a+b")


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").strip()
