"""The rows that load a server directly, over loopback with no relay."""

import contextlib
import hashlib
import shutil
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .estate import COMMON_MODULE, RARE_MODULE, Estate, start_estate
from .process import BenchError
from .report import progress
from .results import Verdict
from .scratch import Scratch

_MIGRATIONS = Path(__file__).parents[2] / "server" / "store" / "migrations"
_BATCH = 50  # What a busy host's agent gathers.
_PAGE = 100  # What the dashboard shows.


@dataclass(frozen=True)
class Sizes:
    programs: int
    calls: int  # In one turn.
    turns: int
    releases: int  # Of the long log. The short one has only the first.
    records_each_release: int


FULL = Sizes(programs=500, calls=20_000, turns=5, releases=100, records_each_release=100_000)
QUICK = Sizes(programs=10, calls=500, turns=1, releases=2, records_each_release=2_000)


@dataclass(frozen=True)
class Setup:
    binaries: Path
    work: Path
    scratch: Scratch
    sizes: Sizes


def find_spec(setup: Setup) -> list[Verdict]:
    with (
        setup.scratch.directory() as directory,
        start_estate(setup.binaries, directory / "data", directory) as estate,
    ):
        estate.advance(0, setup.sizes.programs)
        return [_rate("Server: FindSpec calls", estate, setup.sizes, "find-spec", at_least=0.7)]


def audit_intake(setup: Setup) -> list[Verdict]:
    sizes = setup.sizes
    with setup.scratch.directory() as directory:
        data = directory / "data"
        with start_estate(setup.binaries, data, directory) as estate:
            estate.advance(0, sizes.programs)
            estate.load("report", sizes.calls)  # From here on, every record is a repeat.
            records_before, bytes_before = _stored(data)
            verdicts = [_rate("Audit: intake, 1 record a call", estate, sizes, "report", 0.25)]
            records, size = _stored(data)
            title = f"Audit: intake, {_BATCH} records a call"
            verdicts.append(_rate(title, estate, sizes, "report", 0.25, _BATCH))
    repeats = records - records_before
    if repeats != sizes.calls * sizes.turns:
        raise BenchError(f"the log has {repeats} of {sizes.calls * sizes.turns} records")
    each = (size - bytes_before) / repeats
    title = "Audit: bytes stored for each repeat"
    return [*verdicts, Verdict(title, each / 300, "<= 1x 300 bytes", each <= 300, f"{each:.0f} B")]


def audit_search(setup: Setup) -> list[Verdict]:
    sizes = setup.sizes
    logs = [_filled_log(setup, releases) for releases in (1, sizes.releases)]
    verdicts = []
    with contextlib.ExitStack() as stack:
        estates = [
            stack.enter_context(
                start_estate(setup.binaries, log, stack.enter_context(setup.scratch.directory()))
            )
            for log in logs
        ]
        for kind, module in {"common": COMMON_MODULE, "rare": RARE_MODULE}.items():
            for order, flags in {"oldest": [], "newest": ["--newest-first"]}.items():
                times: list[list[float]] = [[], []]
                for _ in range(sizes.turns):
                    for estate, taken in zip(estates, times, strict=True):
                        taken += estate.load("search", 9, "--module", module, *flags, batch=_PAGE)
                short, long = map(median, times)
                detail = (
                    f"{long * 1e3:.1f} ms among {sizes.releases * sizes.records_each_release:,}, "
                    f"{short * 1e3:.1f} ms among {sizes.records_each_release:,}"
                )
                title = f"Audit: who imported a {kind} module, {order} first"
                verdicts.append(Verdict(title, long / short, "<= 2x", long <= 2 * short, detail))
    return verdicts


def _rate(
    title: str, estate: Estate, sizes: Sizes, call: str, at_least: float, batch: int = 1
) -> Verdict:
    """Calls or records a second, against calls of the same server's health check, in turns."""
    progress(title)
    ours, empty = [], []
    calls = sizes.calls if batch == 1 else sizes.calls // 10
    for _ in range(sizes.turns):
        empty.append(sizes.calls / estate.load("empty", sizes.calls)[0])
        ours.append(calls * batch / estate.load(call, calls, batch=batch)[0])
    ratio = median(ours) / median(empty)
    detail = f"{median(ours):,.0f} a second; empty: {median(empty):,.0f}"
    return Verdict(title, ratio, f">= {at_least:g}x an empty handler", ratio >= at_least, detail)


def _stored(data: Path) -> tuple[int, int]:
    """How many records there are, and the size that the database's file has once checkpointed."""
    uri = f"{(data / 'modcast.db').as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        records, size = database.execute(
            "SELECT (SELECT count(*) FROM audit_log), page_count * page_size"
            " FROM pragma_page_count, pragma_page_size"
        ).fetchone()
    return records, size


def _filled_log(setup: Setup, releases: int) -> Path:
    """A server's data after that many releases. Kept until the schema or the load changes."""
    sizes = setup.sizes
    here = Path(__file__).parent
    inputs = [*sorted(_MIGRATIONS.glob("*.sql")), here / "estate.py", here / "load.cc"]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    parent = setup.work / "audit" / f"{releases}x{sizes.records_each_release}"
    if (parent / key).exists():
        return parent / key
    shutil.rmtree(parent, ignore_errors=True)
    parent.mkdir(parents=True)
    with (
        setup.scratch.directory() as directory,
        start_estate(setup.binaries, parent / "partial", directory) as estate,
    ):
        for release in range(releases):
            progress(f"filling an audit log: release {release + 1} of {releases}")
            estate.advance(release, sizes.programs)
            estate.load("report", sizes.records_each_release // _BATCH, batch=_BATCH)
    return (parent / "partial").rename(parent / key)


# The keys are what `--rows` can name.
SERVER_ROWS: Mapping[str, Callable[[Setup], list[Verdict]]] = {
    "find-spec": find_spec,
    "audit-intake": audit_intake,
    "audit-search": audit_search,
}
