"""modcast itself, at its default settings. `cold`, `unseen` and `warm` are `measure.Contender`s."""

import contextlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .link import Link
from .measure import Start
from .process import BASE_ENV, Command, Daemon, Environment, run, wait_until
from .programs import Venv, run_program
from .report import progress
from .scratch import Scratch

# The lookahead keeps a half-written line from matching.
_LISTENING = re.compile(r"listening on 127\.0\.0\.1:(\d+)(?=\D)")


@dataclass
class Modcast:
    client: Path
    server: Daemon
    port: int
    token_file: Path
    venv: Venv
    scratch: Scratch
    link: Link
    _seen: set[Path] = field(default_factory=set)

    @contextlib.contextmanager
    def cold(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """An empty cache and no agent, but another host has run the program before."""
        self.introduce(program)
        with self.host(self.route(round_trip_ms)) as env:
            yield lambda: self.run(program, env)

    @contextlib.contextmanager
    def unseen(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """As `cold`, but under a new name: the server knows programs by their scripts' paths."""
        with (
            self.scratch.directory() as directory,
            self.host(self.route(round_trip_ms)) as env,
        ):
            copy = directory / f"program_{uuid.uuid4().hex}.py"
            shutil.copyfile(program, copy)
            yield lambda: self.run(copy, env)

    @contextlib.contextmanager
    def warm(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """A host that has run the program, and whose agent has nothing left to fetch."""
        with self.host(self.route(round_trip_ms)) as env:
            self.run(program, env)
            self.fetch_everything(env)
            yield lambda: self.run(program, env)

    @contextlib.contextmanager
    def host(self, port: int) -> Iterator[Environment]:
        """Yields the environment of a new client of `port`, and afterwards stops its agent."""
        with self.scratch.directory() as directory:
            (directory / "cache").mkdir(mode=0o700)
            env = {
                **BASE_ENV,
                "HOME": str(directory),  # Hides the user's config.toml.
                "MODCAST_SERVER": f"127.0.0.1:{port}",
                "MODCAST_TOKEN_FILE": str(self.token_file),
                "MODCAST_CACHE_DIR": str(directory / "cache"),
            }
            try:
                yield env
            finally:
                run([self.client, "agent", "stop"], env=env)

    def route(self, round_trip_ms: int) -> int:
        """The port that reaches the server across the link."""
        return self.link.route(self.port, round_trip_ms)

    @property
    def launcher(self) -> Command:
        return [self.client, "run", "--", self.venv.python]

    def publish_command(self, *arguments: str | Path) -> Command:
        return [self.client, "publish", *arguments, "--python", self.venv.python]

    def run(self, program: Path, env: Environment) -> None:
        run_program(self.launcher, program, env)

    def introduce(self, program: Path) -> None:
        """Has some host run `program`, so that the server has seen it."""
        if program not in self._seen:
            with self.host(self.port) as env:
                self.run(program, env)
            self._seen.add(program)

    def fetch_everything(self, env: Environment) -> None:
        run([self.client, "prefetch", "--python", self.venv.python], env=env)
        self.await_idle(env)

    def await_idle(self, env: Environment) -> None:
        # Protobuf's JSON may leave out a field that is false.
        wait_until(lambda: not self.agent(env).get("busy"), "the agent to become idle")

    def agent(self, env: Environment) -> dict[str, Any]:
        """What `status` says of the host's agent. Asking puts nothing on the link."""
        direct = {**env, "MODCAST_SERVER": f"127.0.0.1:{self.port}"}
        return dict(json.loads(run([self.client, "status", "--json"], env=direct))["agent"])

    def await_bundles(self) -> None:
        """Waits until the server has done its background work for its first release."""
        self.server.wait_until(lambda: "bundles ready" in self.server.log(), "bundles were ready")


@contextlib.contextmanager
def start_server(
    binaries: Path, data: Path, home: Path, *flags: str
) -> Iterator[tuple[Daemon, int]]:
    """Yields a server that is listening, and its port."""
    command = [binaries / "modcast-server", "--data", data, "--listen", "127.0.0.1:0", *flags]
    with Daemon(command, home / "server.log", {**BASE_ENV, "HOME": str(home)}) as server:
        server.wait_until(lambda: _LISTENING.search(server.log()), "the server listened")
        yield server, int(_LISTENING.findall(server.log())[0])


@contextlib.contextmanager
def start_empty_modcast(
    binaries: Path, python: Path, scratch: Scratch, link: Link
) -> Iterator[Modcast]:
    """Runs a new server."""
    with scratch.directory() as directory:
        data = directory / "data"
        venv = Venv.create(directory / "venv", python)
        with start_server(binaries, data, directory) as (server, port):
            client = binaries / "modcast"
            yield Modcast(client, server, port, data / "admin.token", venv, scratch, link)


@contextlib.contextmanager
def start_modcast(
    binaries: Path, python: Path, wheels: Sequence[Path], scratch: Scratch, link: Link
) -> Iterator[Modcast]:
    """Runs a new server that has `wheels` published, and has finished its background work."""
    with start_empty_modcast(binaries, python, scratch, link) as modcast:
        progress(f"publishing {len(wheels)} wheels")
        with modcast.host(modcast.port) as publisher:
            run(modcast.publish_command(*wheels), env=publisher)
        modcast.await_bundles()
        yield modcast
