"""Releases that tell which they are, and ways to ask."""

from tests.e2e.harness import wait_until

OFFLINE = {"MODCAST_OFFLINE": 1}
SHOW = "import app; print(app.V)"


def publish(host, version, *flags, **options):
    return host.publish({"app.py": f"V = {version!r}"}, *flags, **options)["release"]


def refusal(host, *flags, **options):
    """Return the one line with which a program is kept from starting."""
    return host.error("run", *flags, "--", host.interpreter, "-c", SHOW, **options)


def token(host, name, role, *flags):
    """Make a token, and return the environment that uses it."""
    secret = host.modcast("token", "create", name, "--role", role, *flags).stdout.strip()
    return {"MODCAST_TOKEN": secret, "MODCAST_TOKEN_FILE": None}


def processes(host):
    """Return the fleet's processes, by pid."""
    return {p["pid"]: p for entry in host.reports("fleet") for p in entry["processes"]}


def wait_for_fleet(host, *lives):
    pids = {live.process.pid for live in lives}
    wait_until(lambda: pids <= processes(host).keys(), "the server knows of the processes")
