"""What a run produces: times, and the verdicts drawn from them."""

import statistics
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Series:
    """One contender under one set of conditions. It is timed on every program."""

    contender: str
    round_trip_ms: int
    warm: bool = False


@dataclass
class Timings:
    """Every time taken, in seconds, by series and then by program."""

    samples: dict[Series, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, series: Series, program: str, seconds: float) -> None:
        self.samples.setdefault(series, {}).setdefault(program, []).append(seconds)

    def medians(self, series: Series) -> dict[str, float]:
        """By program; empty if the series was not measured."""
        by_program = self.samples.get(series, {})
        return {program: statistics.median(times) for program, times in by_program.items()}

    def ratios_by_turn(self, series: Series, other: Series) -> dict[str, float]:
        """By program, the median of each turn's ratio: both of a turn meet the same machine."""
        ours, theirs = (self.samples.get(one, {}) for one in (series, other))
        return {
            program: statistics.median(a / b for a, b in zip(times, theirs[program], strict=True))
            for program, times in ours.items()
            if program in theirs
        }


@dataclass(frozen=True)
class Verdict:
    row: str
    ratio: float
    target: str
    holds: bool
    detail: str

    @classmethod
    def at_least(cls, row: str, ratio: float, bound: float, of: str, detail: str) -> "Verdict":
        return cls(row, ratio, f">= {bound:g}x {of}", ratio >= bound, detail)

    @classmethod
    def at_most(cls, row: str, ratio: float, bound: float, of: str, detail: str) -> "Verdict":
        return cls(row, ratio, f"<= {bound:g}x {of}", ratio <= bound, detail)
