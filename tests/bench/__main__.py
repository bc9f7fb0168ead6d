"""The command line. Exits with 1 if something fails to run, but never for a missed target."""

import argparse
import signal
import sys
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from . import lineup
from .artefacts import Artefacts
from .link import Link
from .measure import measure_cold, measure_warm
from .process import BenchError
from .product import start_modcast
from .programs import PROGRAMS, real_interpreter
from .report import Report, describe_machine, progress
from .results import Timings
from .rows import ROWS
from .scratch import Scratch
from .server_rows import FULL, QUICK, SERVER_ROWS, Setup
from .swap import measure_swaps
from .wheels import download_wheels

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
    add_subset("--rows", [*ROWS, "swap", *SERVER_ROWS])
    add_subset("--programs", PROGRAMS)
    add_subset("--contenders", lineup.NAMES)
    add_subset("--round-trips", ["1", "20"])
    add("--runs", type=count, default=3, metavar="N", help="for each cold median (default: 3)")
    add("--warm-runs", type=count, default=21, metavar="N", help="for each warm one (default: 21)")
    add("--json", type=Path, metavar="FILE", help="also write the report there, with every time")
    add("--quick", action="store_true", help="only check that it runs: the ratios mean nothing")
    if parser.parse_args().quick:
        parser.set_defaults(**_QUICK)
    return parser.parse_args()


def measure_hosts(args: argparse.Namespace) -> Report:
    work = args.work.resolve()
    rows = [row for name in args.rows for row in ROWS.get(name, ())]
    wanted = [
        series
        for series in dict.fromkeys(series for row in rows for series in row.series())
        if str(series.round_trip_ms) in args.round_trips
    ]
    needed = {series.contender.partition("-")[0] for series in wanted}
    names = [name for name in args.contenders if name in needed]
    swaps = "swap" in args.rows and "modcast" in args.contenders
    if not names and not swaps:
        raise BenchError("these --rows, --contenders and --round-trips leave nothing to measure")

    python = real_interpreter(args.python)
    progress(f"getting the wheels into {work / 'wheels'}")
    wheels = download_wheels(work / "wheels", python)
    # Packing hard takes minutes, once, and spares the peers a part of every download.
    artefacts = Artefacts(work / "peers", python, wheels, zstd_level=1 if args.quick else 15)
    timings = Timings()
    with Scratch(work / "scratch") as scratch, Link() as link:
        skipped = lineup.unusable(names, scratch)
        names = [name for name in names if name not in skipped]
        with lineup.start_contenders(names, args.bin.resolve(), artefacts, scratch, link) as ready:
            if not args.quick and (seconds := scratch.seconds_until_settled()):
                progress(f"waiting {seconds:.0f} s for the disk to get over the last clean-up")
                time.sleep(seconds)
            links = {ms: link.probe(ms) for ms in map(int, args.round_trips)}
            cold = [one for one in wanted if one.contender in ready and not one.warm]
            warm = [one for one in wanted if one.contender in ready and one.warm]
            for program in args.programs:
                measure_cold(cold, ready, PROGRAMS[program], args.runs, timings)
                measure_warm(warm, ready, PROGRAMS[program], args.warm_runs, timings)
        verdicts = [verdict for row in rows if (verdict := row.judge(timings))]
        if swaps:
            with start_modcast(args.bin.resolve(), python, wheels, scratch, link) as modcast:
                verdicts += measure_swaps(modcast, min(args.warm_runs, 9))
        progress("cleaning up")
    return Report(describe_machine(python), links, skipped, timings, verdicts)


def benchmark(args: argparse.Namespace) -> Report:
    if set(args.rows).difference(SERVER_ROWS):
        report = measure_hosts(args)
    else:
        report = Report(describe_machine(real_interpreter(args.python)), {}, {}, Timings(), [])
    verdicts = list(report.verdicts)
    work = args.work.resolve()
    if measures := [SERVER_ROWS[name] for name in args.rows if name in SERVER_ROWS]:
        with Scratch(work / "scratch") as scratch:
            setup = Setup(args.bin.resolve(), work, scratch, QUICK if args.quick else FULL)
            verdicts += [verdict for measure in measures for verdict in measure(setup)]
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
