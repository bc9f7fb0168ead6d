"""modcast itself, at its default settings. `cold`, `unseen` and `warm` are `measure.Contender`s."""

import contextlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .link import Link
from .measure import Start
from .process import BASE_ENV, Daemon, Environment, run, wait_until
from .programs import Venv, run_program
from .report import progress
from .scratch import Scratch

# The lookahead keeps a half-written line from matching.
_LISTENING = re.compile(r"listening on 127\.0\.0\.1:(\d+)(?=\D)")


@dataclass
class Modcast:
    client: Path
    port: int
    token_file: Path
    venv: Venv
    scratch: Scratch
    link: Link
    _seen: set[Path] = field(default_factory=set)

    @contextlib.contextmanager
    def cold(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """An empty cache and no agent, but another host has run the program before."""
        if program not in self._seen:
            with self.host(self.port) as env:
                self._run(program, env)
            self._seen.add(program)
        with self.host(self.link.route(self.port, round_trip_ms)) as env:
            yield lambda: self._run(program, env)

    @contextlib.contextmanager
    def unseen(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """As `cold`, but under a new name: the server knows programs by their scripts' paths."""
        with (
            self.scratch.directory() as directory,
            self.host(self.link.route(self.port, round_trip_ms)) as env,
        ):
            copy = directory / f"program_{uuid.uuid4().hex}.py"
            shutil.copyfile(program, copy)
            yield lambda: self._run(copy, env)

    @contextlib.contextmanager
    def warm(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """A host that has run the program, and whose agent has nothing left to fetch."""
        with self.host(self.link.route(self.port, round_trip_ms)) as env:
            self._run(program, env)
            run([self.client, "prefetch", "--python", self.venv.python], env=env)
            wait_until(lambda: not self._agent_is_busy(env), "the agent to become idle")
            yield lambda: self._run(program, env)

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

    def _run(self, program: Path, env: Environment) -> None:
        run_program([self.client, "run", "--", self.venv.python], program, env)

    def _agent_is_busy(self, env: Environment) -> bool:
        status = json.loads(run([self.client, "status", "--json"], env=env))
        # Protobuf's JSON may leave out a field that is false.
        return bool(status["agent"].get("busy"))


@contextlib.contextmanager
def start_server(binaries: Path, data: Path, home: Path) -> Iterator[tuple[Daemon, int]]:
    """Yields a server that is listening, and its port."""
    command = [str(binaries / "modcast-server"), "--data", str(data), "--listen", "127.0.0.1:0"]
    with Daemon(command, home / "server.log", {**BASE_ENV, "HOME": str(home)}) as server:
        server.wait_until(lambda: _LISTENING.search(server.log()), "the server listened")
        yield server, int(_LISTENING.findall(server.log())[0])


@contextlib.contextmanager
def start_modcast(
    binaries: Path, python: Path, wheels: Sequence[Path], scratch: Scratch, link: Link
) -> Iterator[Modcast]:
    """Runs a new server that has `wheels` published, and has finished its background work."""
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(scratch.directory())
        data = directory / "data"
        server, port = stack.enter_context(start_server(binaries, data, directory))
        venv = Venv.create(directory / "venv", python)
        modcast = Modcast(binaries / "modcast", port, data / "admin.token", venv, scratch, link)

        progress(f"publishing {len(wheels)} wheels")
        offset = len(server.log())
        with modcast.host(port) as publisher:
            run([modcast.client, "publish", *wheels, "--python", venv.python], env=publisher)
        server.wait_until(lambda: "bundles ready" in server.log()[offset:], "bundles were ready")
        yield modcast
