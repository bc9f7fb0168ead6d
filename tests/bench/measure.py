"""Times the contenders in turns, so that a machine's slow minutes fall on all of them alike."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from .report import progress
from .results import Series, Timings

T = TypeVar("T")

# Does everything that counts, from the first exec to the program's exit.
Start = Callable[[], object]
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
        for one in rotated(series, turn):
            # This takes up to 40 s, nearly all of it waiting, so it hardly varies.
            if turn > 0 and one.contender == "share" and one.round_trip_ms >= 20:
                continue
            with contenders[one.contender](program, one.round_trip_ms) as start:
                os.sync()
                seconds = seconds_of(start)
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
            for one in rotated(series, turn):
                timings.add(one, program.stem, seconds_of(starts[one]))


def medians_in_turns(starts: Sequence[Start], runs: int) -> list[float]:
    """The median seconds of each."""
    times: dict[Start, list[float]] = {start: [] for start in starts}
    for turn in range(runs):
        for start in rotated(starts, turn):
            times[start].append(seconds_of(start))
    return [statistics.median(taken) for taken in times.values()]


def seconds_of(start: Start) -> float:
    time.sleep(_PAUSE_SECONDS)
    began = time.perf_counter()
    start()
    return time.perf_counter() - began


def rotated(items: Sequence[T], turn: int) -> list[T]:
    """A different one goes first in each turn."""
    return [items[(turn + index) % len(items)] for index in range(len(items))]
