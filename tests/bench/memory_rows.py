"""The rows on resident memory: the agent's, and every program's as files get larger."""

import os
import sys
import zipfile
from pathlib import Path
from typing import IO

from .process import BenchError, Command, Environment, Memory, run
from .product import start_empty_modcast
from .report import progress
from .results import Verdict
from .stage import ROUND_TRIP_MS, Stage

# Allocators and queues vary by this much; memory that followed the file would grow several times.
_MOST_GROWTH = 1.25

# A child's peak starts from its parent's size, so the parent has to be small.
_PRINT_PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""
_PRINT_SIZES = """
import os, in_tree, in_wheel
print(*(os.path.getsize(package.__path__[0] + "/data.bin") for package in (in_tree, in_wheel)))
"""


def agent_memory(stage: Stage) -> list[Verdict]:
    progress("the agent's memory")
    modcast = stage.modcast
    with modcast.host(modcast.route(ROUND_TRIP_MS)) as env:
        for program in stage.programs:
            modcast.introduce(program)
            modcast.run(program, env)
        modcast.fetch_everything(env)
        memory = Memory.of(modcast.agent(env)["pid"])
    return [
        Verdict.at_most(
            f"Memory: the agent, {state}", size / most, 1, f"{most / 1e6:g} MB", _mb(size)
        )
        for state, size, most in [("idle", memory.now, 30e6), ("fetching", memory.peak, 150e6)]
    ]


def memory_growth(stage: Stage) -> list[Verdict]:
    few, many = stage.sizes.file_mebibytes
    small, large = _peaks(stage, few), _peaks(stage, many)
    return [
        Verdict.at_most(
            f"Memory: the {program}, with files of {many} MiB",
            large[program] / small[program],
            _MOST_GROWTH,
            f"that with {few} MiB",
            f"{_mb(large[program])}, from {_mb(small[program])}",
        )
        for program in small
    ]


def _peaks(stage: Stage, mebibytes: int) -> dict[str, int]:
    """Of new programs that publish, serve and fetch one such file in a tree and one in a wheel."""
    progress(f"memory with files of {mebibytes} MiB")
    with (
        stage.scratch.directory() as directory,
        start_empty_modcast(stage.binaries, stage.python, stage.scratch, stage.link) as modcast,
        modcast.host(modcast.port) as env,
    ):
        inputs = _make_tree(directory, mebibytes), _make_wheel(directory, mebibytes)
        publisher = _peak_of(modcast.publish_command(*inputs), env)
        sizes = run([*modcast.launcher, "-c", _PRINT_SIZES], env=env)
        if sizes.split() != [str(mebibytes << 20)] * 2:
            raise BenchError(f"files of {mebibytes} MiB arrived with sizes {sizes}")
        modcast.await_bundles()
        return {
            "publisher": publisher,
            "server": modcast.server.memory().peak,
            "agent": Memory.of(modcast.agent(env)["pid"]).peak,
        }


def _peak_of(command: Command, env: Environment) -> int:
    return int(run([sys.executable, "-ISc", _PRINT_PEAK, *command], env=env).splitlines()[-1])


def _make_tree(directory: Path, mebibytes: int) -> Path:
    package = directory / "in_tree"
    package.mkdir()
    (package / "__init__.py").touch()
    with (package / "data.bin").open("wb") as file:
        _write_noise(file, mebibytes)
    return package


def _make_wheel(directory: Path, mebibytes: int) -> Path:
    path = directory / "in_wheel-1-py3-none-any.whl"
    small_files = {
        "in_wheel/__init__.py": "",
        "in_wheel-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: in_wheel\nVersion: 1\n",
        "in_wheel-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as wheel:
        with wheel.open("in_wheel/data.bin", "w") as file:
            _write_noise(file, mebibytes)
        for name, text in small_files.items():
            wheel.writestr(name, text)
        names = [*wheel.namelist(), record := "in_wheel-1.dist-info/RECORD"]
        wheel.writestr(record, "".join(f"{name},,\n" for name in names))
    return path


def _write_noise(file: IO[bytes], mebibytes: int) -> None:
    """It does not compress, and no two chunks are the same."""
    noise = os.urandom((1 << 20) - 8)
    for number in range(mebibytes):
        file.write(number.to_bytes(8, "little") + noise)


def _mb(size: int) -> str:
    return f"{size / 1e6:.0f} MB"
