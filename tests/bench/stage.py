"""What the rows share. Each costly part is made when a row first asks for it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .artefacts import Artefacts
from .link import Link
from .product import Modcast, start_modcast
from .programs import PROGRAMS
from .report import progress
from .scratch import Scratch
from .wheels import download_wheels

ROUND_TRIP_MS = 1  # Of the rows that name no other.


@dataclass(frozen=True)
class Sizes:
    every_wheel: bool  # Or modcast gets only those that the programs import.
    zstd_level: int  # Packing hard takes minutes, once, and spares the peers part of each download.
    programs: int  # That the hosts of the audit rows run.
    calls: int  # In one turn.
    turns: int
    releases: int  # Of the long log. The short one has only the first.
    records_each_release: int
    crowd: int  # Processes that start, or hosts that fetch, at once.
    fleet: int
    file_mebibytes: tuple[int, int]


FULL = Sizes(
    every_wheel=True,
    zstd_level=15,
    programs=500,
    calls=20_000,
    turns=5,
    releases=100,
    records_each_release=100_000,
    crowd=32,
    fleet=5_000,
    file_mebibytes=(64, 512),
)
QUICK = Sizes(
    every_wheel=False,
    zstd_level=1,
    programs=10,
    calls=500,
    turns=1,
    releases=2,
    records_each_release=2_000,
    crowd=2,
    fleet=20,
    file_mebibytes=(1, 2),
)


@dataclass
class Stage:
    binaries: Path
    work: Path
    python: Path
    programs: Sequence[Path]
    runs: int
    warm_runs: int
    sizes: Sizes
    scratch: Scratch
    cleanup: contextlib.ExitStack  # Stops what is started here.

    @cached_property
    def link(self) -> Link:
        return self.cleanup.enter_context(Link())

    @cached_property
    def artefacts(self) -> Artefacts:
        progress(f"getting the wheels into {self.work / 'wheels'}")
        wheels = download_wheels(self.work / "wheels", self.python)
        return Artefacts(self.work / "peers", self.python, wheels, self.sizes.zstd_level)

    @cached_property
    def wheels(self) -> Sequence[Path]:
        """What modcast publishes."""
        if self.sizes.every_wheel:
            return self.artefacts.wheels
        programs = {*self.programs, PROGRAMS["web"]}  # The swap rows run that one.
        return sorted({one for path in programs for one in self.artefacts.wheels_imported_by(path)})

    @cached_property
    def modcast(self) -> Modcast:
        """A server whose channel `main` has the wheels."""
        return self.cleanup.enter_context(
            start_modcast(self.binaries, self.python, self.wheels, self.scratch, self.link)
        )
