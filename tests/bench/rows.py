"""The rows of the report: what each needs measured, and its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Protocol

from .results import Series, Timings, Verdict


class Row(Protocol):
    def series(self) -> list[Series]:
        """What to time. Rows that ask for the same series share its times."""

    def judge(self, timings: Timings) -> Verdict | None:
        """None if the contenders that it compares did not run."""


@dataclass(frozen=True)
class ColdSpeedup:
    """How many times faster modcast starts than the best of `rivals`, chosen for each program."""

    title: str
    contender: str
    rivals: Sequence[str]
    round_trip_ms: int
    at_least: float
    each_at_least: float = 0

    def series(self) -> list[Series]:
        # Local is no rival, since it has nothing to fetch. It is timed to show the floor.
        names = ("local", *self.rivals, self.contender)
        return [Series(name, self.round_trip_ms) for name in names]

    def judge(self, timings: Timings) -> Verdict | None:
        ours = timings.medians(Series(self.contender, self.round_trip_ms))
        rivals = {name: timings.medians(Series(name, self.round_trip_ms)) for name in self.rivals}
        present = [medians for medians in rivals.values() if medians]
        if not ours or not present:
            return None
        ratios = {name: min(rival[name] for rival in present) / ours[name] for name in ours}
        ratio = geometric_mean(ratios.values())
        worst = min(ratios, key=ratios.__getitem__)
        target = f">= {self.at_least:g}x faster"
        if self.each_at_least:
            target += f", each >= {self.each_at_least:g}x"
        detail = f"worst: {worst} {ratios[worst]:.2f}x"
        if absent := [name for name, medians in rivals.items() if not medians]:
            detail += f"; without {', '.join(absent)}"
        holds = ratio >= self.at_least and ratios[worst] >= self.each_at_least
        return Verdict(f"{self.title}, {self.round_trip_ms} ms", ratio, target, holds, detail)


@dataclass(frozen=True)
class WarmCost:
    """modcast's time on a host that has run the program before, as a multiple of local's."""

    round_trip_ms: int
    at_most: float
    each_at_most: float

    def series(self) -> list[Series]:
        return [Series(name, self.round_trip_ms, warm=True) for name in ("local", "modcast-warm")]

    def judge(self, timings: Timings) -> Verdict | None:
        local, ours = self.series()
        if not (ratios := timings.ratios_by_turn(ours, local)):
            return None
        ratio = geometric_mean(ratios.values())
        worst = max(ratios, key=ratios.__getitem__)
        target = f"<= {self.at_most:.2f}x local, each <= {self.each_at_most:.2f}x"
        holds = ratio <= self.at_most and ratios[worst] <= self.each_at_most
        detail = f"worst: {worst} {ratios[worst]:.3f}x"
        return Verdict(f"Warm, {self.round_trip_ms} ms", ratio, target, holds, detail)


_PEERS = ("share", "image", "tarball", "uv")
_UNSEEN = "Cold, a program that the server has never seen"

# The keys are what `--rows` can name.
ROWS: Mapping[str, Sequence[Row]] = {
    "cold": [
        ColdSpeedup("Cold", "modcast", _PEERS, 1, at_least=2, each_at_least=1.6),
        ColdSpeedup("Cold", "modcast", _PEERS, 20, at_least=2, each_at_least=1.6),
    ],
    "share": [
        ColdSpeedup("Cold, against the share", "modcast", ["share"], 1, at_least=4.5),
        ColdSpeedup("Cold, against the share", "modcast", ["share"], 20, at_least=40),
    ],
    "unseen": [
        ColdSpeedup(_UNSEEN, "modcast-unseen", _PEERS, 1, at_least=1.5),
        ColdSpeedup(_UNSEEN, "modcast-unseen", _PEERS, 20, at_least=1.5),
    ],
    "warm": [WarmCost(1, at_most=1.00, each_at_most=1.03)],
}
