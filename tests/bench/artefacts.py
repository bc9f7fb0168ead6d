"""What the peers serve: the wheels as an environment, an image and a tarball."""

import hashlib
import json
import shutil
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

from .process import run
from .programs import Venv
from .report import progress

UV = Path(sys.executable).with_name("uv")

_LIST_MODULE_FILES = """
import json, runpy, sys
runpy.run_path(sys.argv[1], run_name="__main__")
print(json.dumps([getattr(module, "__file__", None) for module in list(sys.modules.values())]))
"""


class Artefacts:
    """Builds each artefact when first asked, and keeps it for runs with the same inputs."""

    def __init__(self, cache: Path, python: Path, wheels: Sequence[Path], zstd_level: int) -> None:
        self.python = python
        self.wheels = wheels
        self._zstd_level = zstd_level
        inputs = [str(python), python.stat().st_mtime_ns, *(wheel.name for wheel in wheels)]
        self._directory = cache / hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]

    def environment(self) -> Venv:
        """A virtual environment with just the wheels, and their `.pyc` files."""

        def build(path: Path) -> None:
            venv = Venv.create(path, self.python)
            options = ["--no-config", "--no-cache", "--no-index", "--no-deps", "--compile-bytecode"]
            run([UV, "pip", "install", *options, "--python", venv.python, *self.wheels])

        return Venv(self._once("venv", build))

    def image(self) -> Path:
        """The environment's site-packages as squashfs."""
        tree = self.environment().site_packages
        options = ["-comp", "zstd", "-Xcompression-level", str(self._zstd_level), "-no-xattrs"]
        return self._once(
            f"site-{self._zstd_level}.squashfs",
            lambda path: run(["mksquashfs", tree, path, "-noappend", *options]),
        )

    def tarball(self) -> Path:
        """The environment's site-packages as `tar.zst`."""
        tree = self.environment().site_packages
        return self._once(
            f"site-{self._zstd_level}.tar.zst",
            lambda path: run(
                ["tar", "--create", "--sort=name", "--directory", tree, "."],
                ["zstd", f"-{self._zstd_level}", "-T0", "--force", "-o", path],
            ),
        )

    def wheels_imported_by(self, program: Path) -> list[Path]:
        """Runs `program`, and returns the wheels that its modules came from."""
        venv = self.environment()
        output = run([venv.python, "-c", _LIST_MODULE_FILES, program])
        prefix = f"{venv.site_packages}/"
        files = {file.removeprefix(prefix) for file in json.loads(output.splitlines()[-1]) if file}
        return [wheel for wheel in self.wheels if not files.isdisjoint(_members(wheel))]

    def _once(self, name: str, build: Callable[[Path], object]) -> Path:
        path = self._directory / name
        finished = self._directory / f"{name}.finished"
        if not (finished.exists() and path.exists()):
            progress(f"building {path}")
            self._directory.mkdir(parents=True, exist_ok=True)
            finished.unlink(missing_ok=True)
            if path.is_dir():
                shutil.rmtree(path)
            build(path)
            finished.touch()
        return path


def _members(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()
