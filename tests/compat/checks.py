"""What is run on each side. Each check returns outcomes by name."""

import importlib.metadata
from pathlib import Path

from .sides import outcomes_file
from .user import User

INSIDE = Path(__file__).with_name("inside")
# Importing one of these runs a program, or needs the tool that it configures.
PROGRAMS = {"__main__", "conftest", "setup"}


def modules_of(distribution, site):
    """Return the names of the modules that an installed distribution holds, parents first."""
    (found,) = importlib.metadata.distributions(name=distribution, path=[str(site)])
    names = set()
    for file in found.files:
        parts = [*file.parts[:-1], file.name.partition(".")[0]]
        if file.suffix in (".py", ".so") and PROGRAMS.isdisjoint(parts):
            if parts[-1] == "__init__":
                parts.pop()
            if all(part.replace("_", "a").isalnum() for part in parts):
                names.add(".".join(parts))
    return sorted(names)


def import_modules(side, names):
    """Import `names` in one process, and go on in a new one after any that ends it."""
    outcomes = {}
    with side.host() as host:
        listing = host.home / "names"
        while rest := [name for name in names if name not in outcomes]:
            listing.write_text("\n".join(rest))
            found, code, _ = side.outcomes(
                host, "python", INSIDE / "import_modules.py", listing, outcomes_file(host)
            )
            outcomes.update(found)
            if len(found) < len(rest):
                outcomes[rest[len(found)]] = f"ended the process with {code}"
    return outcomes


def run_suite(side, suite):
    """Run the tests of a package, less those that it marks as slow."""
    with side.host() as host:
        found, code, log = side.outcomes(
            host,
            *("pytest", "--pyargs", suite, "-m", "not slow", "-p", "record_outcomes"),
            "--continue-on-collection-errors",
            env={"PYTHONPATH": INSIDE, "OUTCOMES": outcomes_file(host)},
        )
    # 1 means that some tests failed, which they may do on both sides.
    if code not in (0, 1):
        print(f"pytest {suite} exited with {code}:\n{log}")
    return found


def use_tool(side, tool, fetch=None):
    """Take the steps of a module in tools/."""
    with side.host(fetch) as host:
        user = User(host, side.launcher)
        tool.use(user)
    return user.outcomes
