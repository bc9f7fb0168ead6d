"""Runs real distributions from a virtual environment and from a release, and compares.

It imports every module of each distribution, each distribution from an empty cache, and runs the
test suites that some of them ship. It does real work with tools that find files by path, and
follows the recipe for Ray. It exits with 1 if anything differs or a tool does not work.
"""

import argparse
import contextlib
import difflib
import subprocess
import sys
import tempfile
from pathlib import Path

from . import network, tools
from .checks import import_modules, modules_of, run_suite, use_tool
from .downloads import download
from .sides import both_sides

SUITES = ["numpy.lib", "networkx", "sympy.core"]
TEST_TOOLS = ["pytest", "hypothesis"]
FETCH_SETTINGS = {"by default": None, "fetching only what is used": "used"}
RAY_RECIPE = Path(__file__).with_name("test_ray_recipe.py")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev compat", description=__doc__)
    add = parser.add_argument
    add("distributions", nargs="*", metavar="DIST", help="default: those of distributions.txt")
    add("--suite", action="append", default=[], help=f"default: {', '.join(SUITES)}")
    add(
        "--tool",
        action="append",
        default=[],
        choices=tools.NAMES,
        metavar="TOOL",
        help=f"default: {', '.join(tools.NAMES)}",
    )
    add("--ray", action="store_true", help="test the recipe for Ray")
    add("--downloaded", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not (arguments.distributions or arguments.suite or arguments.tool or arguments.ray):
        lines = Path(__file__).with_name("distributions.txt").read_text().splitlines()
        arguments.distributions = [line for line in lines if line and line[0] != "#"]
        arguments.suite, arguments.tool, arguments.ray = SUITES, tools.NAMES, True
    return arguments


def library_requirements(arguments):
    suites = [suite.partition(".")[0] for suite in arguments.suite]
    return [*arguments.distributions, *suites, *TEST_TOOLS]


def download_all(arguments):
    if arguments.distributions or arguments.suite:
        download(library_requirements(arguments))
    for name in arguments.tool:
        download(tools.load(name).REQUIREMENTS)
    if arguments.ray:
        download(["ray"])


@contextlib.contextmanager
def sides_with(requirements):
    with (
        tempfile.TemporaryDirectory(prefix="compat") as scratch,
        both_sides(download(requirements), Path(scratch)) as sides,
    ):
        yield sides


def compare(title, local, served):
    """Print how two sets of outcomes compare. Returns the numbers that worked and that differ."""
    differing = sorted(name for name in {*local, *served} if local.get(name) != served.get(name))
    working = sum(outcome.startswith(("ok", "passed")) for outcome in local.values())
    print(f"{title}: {working} of {len(local)} work locally, {len(differing)} differ", flush=True)
    for name in differing:
        lines = (str(outcomes.get(name)).split("\n") for outcomes in (local, served))
        changes = difflib.unified_diff(*lines, "local", "served", lineterm="")
        print(f"  {name}", *changes, sep="\n    ", flush=True)
    if not working:
        sys.exit(f"nothing of {title} works in the virtual environment, so nothing was compared")
    return working, len(differing)


def compare_libraries(arguments):
    """Return whether the imports and the suites come out the same."""
    modules = tests = differences = 0
    with sides_with(library_requirements(arguments)) as (*sides, site):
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
    return not differences


def compare_tool(name):
    """Return whether a tool works in the virtual environment, and does the same in a release."""
    tool = tools.load(name)
    with sides_with(tool.REQUIREMENTS) as (installed, served, _):
        local = use_tool(installed, tool)
        if broken := [step for step, outcome in local.items() if not outcome.startswith("ok")]:
            print(f"{name} does not work in the virtual environment")
            for step in broken:
                print(f"  {step}", *local[step].splitlines(), sep="\n    ", flush=True)
            return False
        counts = [
            compare(f"{name}, {label}", local, use_tool(served, tool, fetch))
            for label, fetch in FETCH_SETTINGS.items()
        ]
    return not any(differing for _, differing in counts)


def check_all(arguments):
    passed = {}
    if arguments.distributions or arguments.suite:
        passed["imports and suites"] = compare_libraries(arguments)
    for name in arguments.tool:
        passed[name] = compare_tool(name)
    if arguments.ray:
        pytest = [sys.executable, "-m", "pytest", "--quiet", RAY_RECIPE]
        passed["ray"] = subprocess.run(pytest).returncode == 0
    failed = [name for name in passed if not passed[name]]
    print(f"Failed: {', '.join(failed)}" if failed else "Nothing failed.")
    return 1 if failed else 0


def main():
    arguments = parse_arguments()
    if arguments.downloaded:
        return check_all(arguments)
    download_all(arguments)
    again = [sys.executable, "-m", __package__, *sys.argv[1:], "--downloaded"]
    if network.can_be_shut_off():
        return subprocess.run([*network.ONLY_LOOPBACK, *again]).returncode
    print("No network namespace is to be had, so the network stays on.", file=sys.stderr)
    return subprocess.run(again).returncode


if __name__ == "__main__":
    sys.exit(main())
