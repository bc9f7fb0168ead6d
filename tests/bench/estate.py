"""A made-up firm's code and programs, and a server that its hosts report to."""

import contextlib
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .process import BASE_ENV, Command, Daemon, run
from .product import start_server

COMMON_MODULE = "core.handlers_00"  # Every program imports it.
RARE_MODULE = "legacy.handlers_00"  # One program does.

_TEAMS = ["pricing", "risk", "billing", "search", "ledger", "reports", "ingest"]
_PARTS = ["api", "models", "jobs", "client", "storage", "rules", "export"]
_PACKAGES = [f"{team}_{part}" for team in _TEAMS for part in _PARTS]
_MODULES = [f"handlers_{number:02}" for number in range(45)]


def describe_program(number: int, release: int) -> str:
    """Its user, path and 400 modules. Each release changes those of one program in twenty."""
    chance = random.Random(number)
    packages = ["core", *chance.sample(_PACKAGES, 9)]
    if number == 0:
        packages[-1] = "legacy"
    chance.seed(f"{number} {(release + number) // 20}")
    names = packages + [
        f"{package}.{module}"
        for package in packages
        for module in [_MODULES[0], *chance.sample(_MODULES[1:], 38)]
    ]
    team = _TEAMS[number % len(_TEAMS)]
    return " ".join([f"svc-{team}", f"/srv/{team}/current/jobs/nightly_{number:03}.py", *names])


def load_command(binaries: Path, port: int, token_file: Path) -> Command:
    return [binaries / "bench-load", f"--server=127.0.0.1:{port}", f"--token-file={token_file}"]


@dataclass
class Estate:
    binaries: Path
    data: Path
    directory: Path
    server: Daemon
    port: int
    release: str = ""

    @property
    def token_file(self) -> Path:
        return self.data / "admin.token"

    def advance(self, release: int, programs: int) -> None:
        """Publishes that release of the code, and has the hosts run it from now on."""
        source = self.directory / "source"
        if not source.exists():
            for package in ["core", "legacy", *_PACKAGES]:
                (source / package).mkdir(parents=True)
                for module in ["__init__", *_MODULES]:
                    (source / package / f"{module}.py").write_text(f"NAME = '{package}.{module}'\n")
        (source / "core" / "__init__.py").write_text(f"VERSION = {release}\n")
        self.modcast("publish", str(source), "--channel", "prod", "--python", sys.executable)
        self.release = self.modcast("resolve", "prod")
        lines = [describe_program(number, release) for number in range(programs)]
        (self.directory / "programs").write_text("\n".join(lines))

    def modcast(self, *arguments: str) -> str:
        env = {
            **BASE_ENV,
            "HOME": str(self.directory),
            "MODCAST_SERVER": f"127.0.0.1:{self.port}",
            "MODCAST_TOKEN_FILE": str(self.token_file),
        }
        return run([self.binaries / "modcast", *arguments], env=env)

    def load(self, call: str, count: int, *options: str, batch: int = 1) -> list[float]:
        """The seconds that `bench-load` prints."""
        output = run(
            [
                *load_command(self.binaries, self.port, self.token_file),
                call,
                f"--programs={self.directory / 'programs'}",
                *(["--release", self.release] if self.release else []),
                f"--count={count}",
                f"--batch={batch}",
                *options,
            ]
        )
        return [float(line) for line in output.splitlines()]


@contextlib.contextmanager
def start_estate(binaries: Path, data: Path, directory: Path, *flags: str) -> Iterator[Estate]:
    """Runs a server on `data`, which may be new. All else goes in the empty `directory`."""
    (directory / "programs").touch()
    with start_server(binaries, data, directory, *flags) as (server, port):
        yield Estate(binaries, data, directory, server, port)
