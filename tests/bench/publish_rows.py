"""The rows on publishing: the wheels for the first time, and then one changed file."""

import contextlib
import os
import random
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

from .artefacts import UV
from .measure import Start, rotated, seconds_of
from .process import BASE_ENV, BenchError, Command, Environment, run
from .product import start_empty_modcast
from .programs import Venv
from .report import progress
from .results import Verdict
from .rsync import start_rsync
from .stage import ROUND_TRIP_MS, Stage

_PACKAGE = "firm"
_MODULES = [f"part_{part}/module_{number:02}" for part in range(10) for number in range(20)]
_CHANGED = _MODULES[0]
_MODULE_BYTES = 2000
_MOST_BYTES = 64_000


def first_publish(stage: Stage) -> list[Verdict]:
    contenders = {"modcast": _publisher, "uv": _installer}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(stage.runs):
        for name in rotated(list(contenders), turn):
            with contenders[name](stage) as start:
                os.sync()
                times[name].append(seconds_of(start))
            progress(f"first publish, {name}: {times[name][-1]:.2f} s")
    ours, theirs = map(median, times.values())
    title = f"First publish of {len(stage.wheels)} wheels, {ROUND_TRIP_MS} ms"
    return [Verdict.at_most(title, ours / theirs, 1, "uv", f"{ours:.2f} s; uv: {theirs:.2f} s")]


@contextlib.contextmanager
def _publisher(stage: Stage) -> Iterator[Start]:
    with (
        start_empty_modcast(stage.binaries, stage.python, stage.scratch, stage.link) as modcast,
        modcast.host(modcast.route(ROUND_TRIP_MS)) as env,
    ):
        command = modcast.publish_command(*stage.wheels)
        yield lambda: run(command, env=env)


@contextlib.contextmanager
def _installer(stage: Stage) -> Iterator[Start]:
    """uv reads the wheels from local disk, and links what it unpacks from an empty cache."""
    with stage.scratch.directory() as directory:
        venv = Venv.create(directory / "venv", stage.python)
        env = {**BASE_ENV, "UV_CACHE_DIR": str(directory / "cache")}
        options = ["--no-config", "--no-index", "--no-deps", "--compile-bytecode"]
        command = [UV, "pip", "install", *options, "--python", venv.python, *stage.wheels]
        yield lambda: run(command, env=env)


def one_file_change(stage: Stage) -> list[Verdict]:
    modcast, link = stage.modcast, stage.link
    port = modcast.route(ROUND_TRIP_MS)
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(stage.scratch.directory())
        publisher, host = (stack.enter_context(modcast.host(port)) for _ in range(2))

        # Both send the same files: the tree is a package in the environment that rsync copies.
        source, copy = (_copy_environment(stage, directory / name) for name in ("source", "copy"))
        tree = source.site_packages / _PACKAGE
        for module in _MODULES:
            _write_module(tree, module, version=0)
        for package in {tree, *(tree / Path(module).parent for module in _MODULES)}:
            (package / "__init__.py").touch()
        daemon = stack.enter_context(start_rsync(directory, copy.site_packages))
        rsync_port = link.route(daemon, ROUND_TRIP_MS)
        rsync = ["rsync", "-a", "--sockopts=TCP_NODELAY", f"{source.site_packages}/"]
        rsync.append(f"rsync://127.0.0.1:{rsync_port}/site/")
        publish = modcast.publish_command(tree, "--update")

        def by_modcast() -> None:
            run(publish, env=publisher)
            _expect_version(modcast.launcher, version, host)

        def by_rsync() -> None:
            run(rsync)
            _expect_version([copy.python], version, BASE_ENV)

        version = 0
        by_rsync()
        by_modcast()
        modcast.fetch_everything(host)
        times: dict[Start, list[float]] = {by_modcast: [], by_rsync: []}
        totals = [link.traffic(port).total]
        rsync_before = link.traffic(rsync_port).total
        for version in range(1, stage.sizes.turns + 1):
            _write_module(tree, _CHANGED, version)
            for contender in rotated(list(times), version):
                times[contender].append(seconds_of(contender))
                modcast.await_idle(host)
            if version == stage.sizes.turns:  # This sends any audit records that are left.
                run([modcast.client, "agent", "stop"], env=host)
            totals.append(link.traffic(port).total)
            progress(f"one-file change: {times[by_modcast][-1]:.3f} s")
        rsync_bytes = (link.traffic(rsync_port).total - rsync_before) / stage.sizes.turns
    ours, theirs = map(median, times.values())
    size = max(after - before for before, after in pairwise(totals))
    return [
        Verdict.at_most(
            "One-file change: bytes on the wire",
            size / _MOST_BYTES,
            1,
            f"{_MOST_BYTES // 1000} kB",
            f"{size / 1e3:.1f} kB; rsync: {rsync_bytes / 1e3:.0f} kB",
        ),
        Verdict.at_least(
            f"One-file change: until a new process has it, {ROUND_TRIP_MS} ms",
            theirs / ours,
            2,
            "faster than rsync",
            f"{ours * 1e3:.0f} ms; rsync: {theirs * 1e3:.0f} ms",
        ),
    ]


def _copy_environment(stage: Stage, root: Path) -> Venv:
    venv = Venv.create(root, stage.python)
    original = stage.artefacts.environment().site_packages
    run(["cp", "--archive", "--link", f"{original}/.", venv.site_packages])
    return venv


def _write_module(tree: Path, module: str, version: int) -> None:
    """No line is the same in two versions."""
    chance = random.Random(f"{module} {version}")
    text = f"VERSION = {version}\n"
    while len(text) < _MODULE_BYTES:
        name, factor = chance.getrandbits(48), chance.random()
        text += f"\n\ndef rule_{name:x}(amount):\n    return amount * {factor}\n"
    path = tree / f"{module}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    # rsync and Python would both miss a change that kept the size and the second.
    os.utime(path, (1e9 + version, 1e9 + version))


def _expect_version(launcher: Command, version: int, env: Environment) -> None:
    module = f"{_PACKAGE}.{_CHANGED.replace('/', '.')}"
    found = run([*launcher, "-c", f"import {module} as m; print(m.VERSION)"], env=env)
    if found != str(version):
        raise BenchError(f"{launcher[0]} ran version {found} of {module}, not {version}")
