"""Presents a run: results on stdout or as JSON, progress on stderr."""

import json
import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .link import LinkQuality
from .process import run
from .results import Series, Timings, Verdict


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def describe_machine(python: Path) -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{cpu}, {cores} cores, Linux {platform.release()}, {run([python, '--version'])}"


@dataclass(frozen=True)
class Report:
    machine: str
    links: Mapping[int, LinkQuality]  # By the round trip that was asked for.
    skipped: Mapping[str, str]  # The reason, by contender.
    timings: Timings
    verdicts: Sequence[Verdict]

    def text(self) -> str:
        header = [f"Machine: {self.machine}"]
        header += [
            f"Link at {asked} ms: measured {link.round_trip_ms:.2f} ms, "
            f"{link.gigabits_per_second:.2f} Gbit/s"
            for asked, link in self.links.items()
        ]
        header += [f"Skipped {name}: {reason}" for name, reason in self.skipped.items()]
        verdicts = [
            [one.row, f"{one.ratio:.3f}x", one.target, "yes" if one.holds else "NO", one.detail]
            for one in self.verdicts
        ]
        sections = [
            "\n".join(header),
            self._medians("Cold", warm=False),
            self._medians("Warm", warm=True),
            _table(["Row", "Ratio", "Target", "Holds", "Detail"], verdicts) if verdicts else "",
        ]
        return "\n\n".join(filter(None, sections))

    def json(self) -> str:
        document = {
            "machine": self.machine,
            "links": {asked: asdict(link) for asked, link in self.links.items()},
            "skipped": self.skipped,
            "timings": [
                {**asdict(series), "seconds": seconds}
                for series, seconds in self.timings.samples.items()
            ],
            "rows": [asdict(verdict) for verdict in self.verdicts],
        }
        return json.dumps(document, indent=2) + "\n"

    def _medians(self, title: str, warm: bool) -> str:
        measured = [series for series in self.timings.samples if series.warm == warm]
        if not measured:
            return ""
        contenders = list(dict.fromkeys(series.contender for series in measured))
        lines = []
        for round_trip in sorted({series.round_trip_ms for series in measured}):
            columns = [self.timings.medians(Series(name, round_trip, warm)) for name in contenders]
            for program in self.timings.samples[measured[0]]:
                cells = [f"{column[program]:.3f}" if column else "-" for column in columns]
                lines.append([program, f"{round_trip} ms", *cells])
        return f"{title}, median seconds:\n\n" + _table(
            ["Program", "Round trip", *contenders], lines
        )


def _table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Aligned Markdown, which reads well in a terminal and can be pasted into the docs."""
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths))} |" for line in [header, rule, *lines]
    )
