"""Runs real distributions from a virtual environment and from a release, and compares.

It imports every module of each distribution, each distribution from an empty cache, and runs the
test suites that some of them ship. It exits with 1 if anything differs.
"""

import argparse
import hashlib
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.e2e.harness import ROOT

from .checks import import_modules, modules_of, run_suite
from .sides import both_sides

SUITES = ["numpy.lib", "networkx", "sympy.core"]
TEST_TOOLS = ["pytest", "hypothesis"]
WITHOUT_NETWORK = [
    *("unshare", "--net", "--map-root-user"),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"),
]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev compat", description=__doc__)
    add = parser.add_argument
    add("distributions", nargs="*", metavar="DIST", help="default: those of distributions.txt")
    add("--suite", action="append", default=[], help=f"default: {', '.join(SUITES)}")
    add("--wheels", type=Path, help=argparse.SUPPRESS)  # Set once the network is shut off.
    arguments = parser.parse_args()
    if not arguments.distributions and not arguments.suite:
        lines = Path(__file__).with_name("distributions.txt").read_text().splitlines()
        arguments.distributions = [line for line in lines if line and line[0] != "#"]
        arguments.suite = SUITES
    return arguments


def download(arguments):
    """Return a directory with all the wheels. It is kept for the next run."""
    names = {*arguments.distributions, *(suite.partition(".")[0] for suite in arguments.suite)}
    names = sorted(names.union(TEST_TOOLS))
    key = hashlib.sha256(repr([sysconfig.get_config_var("SOABI"), names]).encode()).hexdigest()
    wheels = ROOT / "build/compat" / key[:12]
    if not wheels.exists():
        partial = wheels.with_suffix(".partial")
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary", ":all:"]
        subprocess.run([*pip, "--dest", partial, *names], check=True)
        partial.rename(wheels)
    return wheels


def compare(title, local, served):
    """Print how two sets of outcomes compare. Returns the numbers that worked and that differ."""
    differing = sorted(name for name in {*local, *served} if local.get(name) != served.get(name))
    working = sum(outcome.startswith(("ok", "passed")) for outcome in local.values())
    print(f"{title}: {working} of {len(local)} work locally, {len(differing)} differ", flush=True)
    for name in differing:
        print(f"  {name}\n    local:  {local.get(name)}\n    served: {served.get(name)}")
    if not working:
        sys.exit(f"nothing of {title} works in the virtual environment, so nothing was compared")
    return working, len(differing)


def compare_all(arguments):
    modules = tests = differences = 0
    with (
        tempfile.TemporaryDirectory(prefix="compat") as scratch,
        both_sides(arguments.wheels, Path(scratch)) as (*sides, site),
    ):
        for name in arguments.distributions:
            names = modules_of(name, site)
            working, differing = compare(name, *(import_modules(side, names) for side in sides))
            modules += working
            differences += differing
        for suite in arguments.suite:
            title = f"the suite {suite}"
            working, differing = compare(title, *(run_suite(side, suite) for side in sides))
            tests += working
            differences += differing
    print(
        f"{len(arguments.distributions)} distributions, {modules} modules imported, "
        f"{tests} tests passed, {differences} differences"
    )
    return 1 if differences else 0


def main():
    arguments = parse_arguments()
    if arguments.wheels:
        return compare_all(arguments)
    again = [sys.executable, "-m", __package__, *sys.argv[1:], "--wheels", download(arguments)]
    if subprocess.run([*WITHOUT_NETWORK, "true"]).returncode == 0:
        return subprocess.run([*WITHOUT_NETWORK, *again]).returncode
    print("No network namespace is to be had, so the network stays on.", file=sys.stderr)
    return subprocess.run(again).returncode


if __name__ == "__main__":
    sys.exit(main())
