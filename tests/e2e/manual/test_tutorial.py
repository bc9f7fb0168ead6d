"""The tutorial's commands, typed once each into one shell, print what it shows."""

import contextlib
import os
import re
import signal
import socket
import subprocess

import pytest

from tests.e2e.harness import BIN, ROOT, TIMEOUT, wait_until, write_tree

PORTS = ["7411", "8000"]
#: What differs from one reader to the next: as the tutorial shows it, and as it may be.
VARYING = {
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z": r"\d{4}-\d\d-\d\dT[\d:]{8}Z",
    r"\[\d+\]": r"\[\d+\]",
    r"\blaptop\b": r"\S+",
    r"\byou(?=/)": r"\S+",
    r"\.\.\.": r".*",
    r" +": r" +",
}
RELEASE = r"\b[0-9a-f]{12}\b"
#: A command, with its here-document if it has one, and the lines up to the next command.
STEP = re.compile(r"^\$ (.*<<'EOF'\n(?s:.*?)^EOF|.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def steps(text):
    """Return each command of the console blocks, with the output that is shown for it."""
    blocks = re.findall(r"^```console\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [step for block in blocks for step in STEP.findall(block)]


def matches(shown, printed, releases):
    """Return whether a command printed what is shown. A line of "..." stands for any lines.

    `releases` has the real id for each id that was shown so far, and gains the new ones.
    """
    ids = []

    def translate(piece):
        if re.fullmatch(RELEASE, piece[0]):
            ids.append(piece[0])
            return "([0-9a-f]{12})"
        return [*VARYING.values(), re.escape(piece[0])][piece.lastindex - 1]

    pieces = "|".join(f"({piece})" for piece in [*VARYING, f"{RELEASE}|."])
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.sub(pieces, translate, line) + "\n"
        for line in shown.splitlines()
    )
    match = re.fullmatch(pattern, printed)
    return match is not None and all(
        releases.setdefault(id_shown, real) == real
        for id_shown, real in zip(ids, match.groups(), strict=True)
    )


def with_free_ports(text):
    with contextlib.ExitStack() as taken:
        free = {
            port: taken.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in PORTS
        }
    return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: str(free[port[0]]), text)


class Shell:
    """A bash that reads commands as they are typed, and writes both its streams to one file."""

    def __init__(self, home, python):
        self.cwd = write_tree(home / "work", {})
        self._screen = home / "screen"
        self._seen = 0
        env = {
            "PATH": f"{python.parent}:{BIN}:/usr/bin:/bin",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "MODCAST_AGENT_IDLE": "2m",
        }
        with self._screen.open("a") as screen:
            self.process = subprocess.Popen(
                ["bash"],
                stdin=subprocess.PIPE,
                stdout=screen,
                stderr=screen,
                cwd=self.cwd,
                env=env,
                text=True,
                start_new_session=True,
            )

    def type(self, command):
        """Return a command's exit code and output."""
        self.process.stdin.write(f'{command}\necho "<exit $?>"\n')
        self.process.stdin.flush()

        def finished():
            unseen = self._screen.read_text()[self._seen :]
            assert self.process.poll() is None, unseen
            return re.match(r"(.*?)<exit (\d+)>\n", unseen, re.DOTALL)

        result = wait_until(finished, f"this ends: {command}")
        self._seen += result.end()
        return int(result[2]), result[1]

    def close(self):
        """End the shell, and the jobs that a failed test has left."""
        os.killpg(self.process.pid, signal.SIGTERM)
        self.process.communicate(timeout=TIMEOUT)


@pytest.fixture
def shell(tmp_path, python):
    with contextlib.closing(Shell(tmp_path, python)) as shell:
        yield shell


@pytest.mark.sqlite_only
def test_the_tutorial_prints_what_it_shows(shell):
    text = with_free_ports((ROOT / "docs/tutorial.md").read_text())
    assert len(steps(text)) == text.count("\n$ ") > 0
    releases = {}
    for command, shown in steps(text):
        code, printed = shell.type(command)
        # `wait` gives the status of the job that was just killed.
        allowed = {0, 128 + signal.SIGTERM} if command.startswith("kill ") else {0}
        assert code in allowed, f"$ {command}\n{printed}"
        assert matches(shown, printed, releases), f"$ {command}\n{printed}\nis shown as\n{shown}"
    assert len(set(releases.values())) == len(releases)
    assert shell.type("jobs") == (0, "")
    assert list(shell.cwd.iterdir()) == []


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("a ... b\n...\n", "a  1 b\nc\nd\n", True),
        ("a ...\n", "a 1\nb\n", False),
        ("", "a warning\n", False),
        ("100\n", "125\n", False),
        ("a.c\n", "abc\n", False),
        ("is aaaaaaaaaaaa\n", "is 111111111111\n", True),
        ("is aaaaaaaaaaaa\n", "is 222222222222\n", False),
    ],
)
def test_only_wildcards_may_differ(shown, printed, expected):
    assert matches(shown, printed, {"aaaaaaaaaaaa": "111111111111"}) == expected
