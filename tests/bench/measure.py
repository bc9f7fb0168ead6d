"""Times the contenders in turns, so that a machine's slow minutes fall on all of them alike."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .report import progress
from .results import Series, Timings

# Does everything that counts, from the first exec to the program's exit.
Start = Callable[[], None]
# Given a program and a round trip in milliseconds, sets up a new host and later cleans it up.
# Neither is timed.
Contender = Callable[[Path, int], contextlib.AbstractContextManager[Start]]

# Lets what the last run left to do, such as sending its audit records, finish off the clock.
_PAUSE_SECONDS = 0.05


def measure_cold(
    series: Sequence[Series],
    contenders: Mapping[str, Contender],
    program: Path,
    runs: int,
    timings: Timings,
) -> None:
    """Adds `runs` times for each series to `timings`, each on a new host."""
    for turn in range(runs):
        for one in _rotated(series, turn):
            # This takes up to 40 s, nearly all of it waiting, so it hardly varies.
            if turn > 0 and one.contender == "share" and one.round_trip_ms >= 20:
                continue
            with contenders[one.contender](program, one.round_trip_ms) as start:
                os.sync()
                seconds = _time(start)
            timings.add(one, program.stem, seconds)
            progress(f"{program.stem}, {one.round_trip_ms} ms, {one.contender}: {seconds:.3f} s")


def measure_warm(
    series: Sequence[Series],
    contenders: Mapping[str, Contender],
    program: Path,
    runs: int,
    timings: Timings,
) -> None:
    """Adds `runs` times for each series to `timings`, all on one host that has run it before."""
    with contextlib.ExitStack() as stack:
        starts = {}
        for one in series:
            progress(f"{program.stem}, {one.round_trip_ms} ms, {one.contender}: warm runs")
            starts[one] = stack.enter_context(contenders[one.contender](program, one.round_trip_ms))
            starts[one]()
        os.sync()
        for turn in range(runs):
            for one in _rotated(series, turn):
                timings.add(one, program.stem, _time(starts[one]))


def _time(start: Start) -> float:
    time.sleep(_PAUSE_SECONDS)
    began = time.perf_counter()
    start()
    return time.perf_counter() - began


def _rotated(series: Sequence[Series], turn: int) -> list[Series]:
    """A different one goes first in each turn."""
    return [series[(turn + index) % len(series)] for index in range(len(series))]
