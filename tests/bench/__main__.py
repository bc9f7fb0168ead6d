"""The command line. Exits with 1 if something fails to run, but never for a missed target."""

import argparse
import contextlib
import signal
import sys
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from . import fleet_rows, host_rows, lineup, memory_rows, publish_rows, server_rows, swap, updates
from .measure import measure_cold, measure_warm
from .process import BenchError
from .programs import PROGRAMS, real_interpreter
from .report import Report, describe_machine, progress
from .results import Timings, Verdict
from .rows import ROWS
from .scratch import Scratch
from .stage import FULL, QUICK, Stage

# What `--rows` can name besides `ROWS`, in the order run. "swap" and "change" add to the release,
# so they come after the others that use it.
_OTHER_ROWS: Mapping[str, Callable[[Stage], list[Verdict]]] = {
    "activation": host_rows.activation,
    "crowd": host_rows.crowd,
    "agent-memory": memory_rows.agent_memory,
    "bundles": fleet_rows.bundles,
    "handover": updates.handovers,
    "refusal": updates.refusals,
    "swap": swap.swaps,
    "change": publish_rows.one_file_change,
    "first-publish": publish_rows.first_publish,
    "memory-growth": memory_rows.memory_growth,
    "fleet": fleet_rows.fleet,
    "find-spec": server_rows.find_spec,
    "audit-intake": server_rows.audit_intake,
    "audit-search": server_rows.audit_search,
}

_QUICK = {"programs": ["cli"], "round_trips": ["1"], "runs": 1, "warm_runs": 1}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Measures modcast beside its peers."
    )

    def add_subset(flag: str, choices: Collection[str]) -> None:
        def subset(text: str) -> list[str]:
            if unknown := set(text.split(",")) - set(choices):
                raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not among {every}")
            return [choice for choice in choices if choice in text.split(",")]

        every = ",".join(choices)
        parser.add_argument(flag, type=subset, default=every, metavar="A,B", help=f"of {every}")

    def count(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("must be at least 1")
        return int(text)

    add = parser.add_argument
    add("--bin", type=Path, required=True, metavar="DIR", help="has modcast and modcast-server")
    add("--work", type=Path, required=True, metavar="DIR", help="keeps wheels and peers' files")
    add("--python", default=sys.executable, metavar="EXE", help="runs the programs")
    add_subset("--rows", [*ROWS, *_OTHER_ROWS])
    add_subset("--programs", PROGRAMS)
    add_subset("--contenders", lineup.NAMES)
    add_subset("--round-trips", ["1", "20"])
    add("--runs", type=count, default=5, metavar="N", help="for each cold median (default: 5)")
    add(
        "--warm-runs", type=count, default=101, metavar="N", help="for each warm one (default: 101)"
    )
    add("--json", type=Path, metavar="FILE", help="also write the report there, with every time")
    add("--quick", action="store_true", help="only check that it runs: the ratios mean nothing")
    if parser.parse_args().quick:
        parser.set_defaults(**_QUICK)
    return parser.parse_args()


def time_programs(args: argparse.Namespace, stage: Stage) -> Report:
    """The rows of `ROWS`."""
    machine, timings = describe_machine(stage.python), Timings()
    rows = [row for name in args.rows for row in ROWS.get(name, ())]
    if not rows:
        return Report(machine, {}, {}, timings, [])
    wanted = [
        series
        for series in dict.fromkeys(series for row in rows for series in row.series())
        if str(series.round_trip_ms) in args.round_trips
    ]
    needed = {series.contender.partition("-")[0] for series in wanted}
    names = [name for name in args.contenders if name in needed]
    if not names:
        raise BenchError("these --rows, --contenders and --round-trips leave nothing to measure")

    skipped = lineup.unusable(names, stage.scratch)
    names = [name for name in names if name not in skipped]
    with lineup.start_contenders(names, stage) as ready:
        if not args.quick and (seconds := stage.scratch.seconds_until_settled()):
            progress(f"waiting {seconds:.0f} s for the disk to get over the last clean-up")
            time.sleep(seconds)
        links = {ms: stage.link.probe(ms) for ms in map(int, args.round_trips)}
        cold = [one for one in wanted if one.contender in ready and not one.warm]
        warm = [one for one in wanted if one.contender in ready and one.warm]
        for program in stage.programs:
            measure_cold(cold, ready, program, stage.runs, timings)
            measure_warm(warm, ready, program, stage.warm_runs, timings)
    verdicts = [verdict for row in rows if (verdict := row.judge(timings))]
    return Report(machine, links, skipped, timings, verdicts)


def benchmark(args: argparse.Namespace) -> Report:
    work = args.work.resolve()
    with Scratch(work / "scratch") as scratch, contextlib.ExitStack() as cleanup:
        stage = Stage(
            binaries=args.bin.resolve(),
            work=work,
            python=real_interpreter(args.python),
            programs=[PROGRAMS[name] for name in args.programs],
            runs=args.runs,
            warm_runs=args.warm_runs,
            sizes=QUICK if args.quick else FULL,
            scratch=scratch,
            cleanup=cleanup,
        )
        report = time_programs(args, stage)
        verdicts = list(report.verdicts)
        for name in filter(_OTHER_ROWS.__contains__, args.rows):
            for verdict in _OTHER_ROWS[name](stage):
                progress(f"{verdict.row}: {verdict.ratio:.3f}x ({verdict.detail})")
                verdicts.append(verdict)
        progress("cleaning up")
    return replace(report, verdicts=verdicts)


def main() -> int:
    args = parse_arguments()
    # Unwinding is what stops the servers and removes the mounts.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = benchmark(args)
    except BenchError as error:
        progress(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    print(report.text())
    if args.json:
        args.json.write_text(report.json())
    return 0


if __name__ == "__main__":
    sys.exit(main())
