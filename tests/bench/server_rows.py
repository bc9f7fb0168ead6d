"""The rows that load a server directly, over loopback with no relay."""

import contextlib
import hashlib
import shutil
import sqlite3
from pathlib import Path
from statistics import median

from .estate import COMMON_MODULE, RARE_MODULE, Estate, start_estate
from .process import BenchError
from .report import progress
from .results import Verdict
from .stage import Sizes, Stage

_MIGRATIONS = Path(__file__).parents[2] / "server" / "store" / "migrations"
_BATCH = 50  # What a busy host's agent gathers.
_PAGE = 100  # What the dashboard shows.


def find_spec(stage: Stage) -> list[Verdict]:
    with (
        stage.scratch.directory() as directory,
        start_estate(stage.binaries, directory / "data", directory) as estate,
    ):
        estate.advance(0, stage.sizes.programs)
        return [_rate("Server: FindSpec calls", estate, stage.sizes, "find-spec", at_least=0.7)]


def audit_intake(stage: Stage) -> list[Verdict]:
    sizes = stage.sizes
    with stage.scratch.directory() as directory:
        data = directory / "data"
        with start_estate(stage.binaries, data, directory) as estate:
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
    return [*verdicts, Verdict.at_most(title, each / 300, 1, "300 bytes", f"{each:.0f} B")]


def audit_search(stage: Stage) -> list[Verdict]:
    sizes = stage.sizes
    logs = [_filled_log(stage, releases) for releases in (1, sizes.releases)]
    verdicts = []
    with contextlib.ExitStack() as stack:
        estates = [
            stack.enter_context(
                start_estate(stage.binaries, log, stack.enter_context(stage.scratch.directory()))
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
    return Verdict.at_least(title, ratio, at_least, "an empty handler", detail)


def _stored(data: Path) -> tuple[int, int]:
    """How many records there are, and the size that the database's file has once checkpointed."""
    uri = f"{(data / 'modcast.db').as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        records, size = database.execute(
            "SELECT (SELECT count(*) FROM audit_log), page_count * page_size"
            " FROM pragma_page_count, pragma_page_size"
        ).fetchone()
    return records, size


def _filled_log(stage: Stage, releases: int) -> Path:
    """A server's data after that many releases. Kept until the schema or the load changes."""
    sizes = stage.sizes
    here = Path(__file__).parent
    inputs = [*sorted(_MIGRATIONS.glob("*.sql")), here / "estate.py", here / "load.cc"]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()[:12]
    parent = stage.work / "audit" / f"{releases}x{sizes.records_each_release}"
    if (parent / key).exists():
        return parent / key
    shutil.rmtree(parent, ignore_errors=True)
    parent.mkdir(parents=True)
    with (
        stage.scratch.directory() as directory,
        start_estate(stage.binaries, parent / "partial", directory) as estate,
    ):
        for release in range(releases):
            progress(f"filling an audit log: release {release + 1} of {releases}")
            estate.advance(release, sizes.programs)
            estate.load("report", sizes.records_each_release // _BATCH, batch=_BATCH)
    return (parent / "partial").rename(parent / key)
