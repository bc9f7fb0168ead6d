"""The programs that are timed, and the virtual environments that they run in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .process import BASE_ENV, BenchError, Command, Environment, run

WORKLOADS = Path(__file__).resolve().parent / "workloads"
PROGRAMS: Mapping[str, Path] = {path.stem: path for path in sorted(WORKLOADS.glob("*.py"))}


def run_program(launcher: Command, program: Path, env: Environment = BASE_ENV) -> None:
    """Runs `launcher… program`. Raises BenchError unless it prints True and nothing else."""
    output = run([*launcher, program], env=env)
    if output != "True":
        raise BenchError(f"{program} printed {output!r} instead of True, run by {launcher[0]}")


def real_interpreter(python: str | Path) -> Path:
    """The binary behind `python`, which may be a shim that takes longer than Python to start."""
    return Path(run([python, "-c", "import sys; print(sys.executable)"], env=os.environ)).resolve()


@dataclass(frozen=True)
class Venv:
    root: Path

    @classmethod
    def create(cls, root: Path, python: Path) -> "Venv":
        """Makes one with nothing installed: no pip, and no `.pth` file to slow its start."""
        run([python, "-m", "venv", "--without-pip", root])
        return cls(root)

    @property
    def python(self) -> Path:
        return self.root / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.root.glob("lib/*/site-packages"))
