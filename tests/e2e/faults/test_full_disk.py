"""The disk fills at one point of the work after another, until there is room for all of it."""

import itertools

import pytest

from tests.e2e.audit.tools import imported, send_all
from tests.e2e.faults.model import MODULES, Version, run_program
from tests.e2e.harness import wait_until

pytestmark = pytest.mark.sqlite_only

FULL = "No space left on device; make room"


def test_on_the_server(host, new_host, server, server_faults):
    Version(1).publish(host)
    for room in itertools.count(0, 45_000):
        server_faults.fill_after(room)
        result = Version(2).publish(host, check=False)
        if result.returncode == 0:
            break
        (message,) = result.stderr.splitlines()
        assert "server" in message and "disk is full" in message
        assert host.report("log")["generation"] == 1
    assert room >= 3 * 45_000

    # It goes on serving, with no room for bundles or records. Hosts keep those until there is.
    server_faults.fill_after(0)
    reader = new_host()
    assert run_program(reader).stdout == Version(2).output
    reader.stop_agent()
    assert imported(host) == []
    server_faults.make_room()
    send_all(reader)
    assert imported(host) == sorted(MODULES)
    Version(3).publish(host)
    assert run_program(host, "--channel", "main@1").stdout == Version(1).output
    host.modcast("audit", "verify")


def test_on_a_host(host, agent_faults):
    Version(1).publish(host)
    assert run_program(host, "--fetch", "all").stdout == Version(1).output
    Version(6).publish(host)
    for room in itertools.count(0, 1700):
        agent_faults.fill_after(room)
        result = run_program(host, "--fetch", "used", check=False)
        if result.returncode == 0:
            break
        assert not result.stdout and FULL in result.stderr.splitlines()[-1], result
        assert "ImportError" not in result.stderr and "ModuleNotFoundError" not in result.stderr
    assert room >= 10 * 1700
    assert result.stdout == Version(6).output

    # What is cached needs no room, not even to start an agent.
    host.stop_agent()
    agent_faults.fill_after(0)
    assert run_program(host).stdout == Version(6).output
    agent_faults.make_room()
    assert host.report("cache", "verify")["repaired_views"] == 0
    wait_until(lambda: not list(host.cache.glob("v1/staging/*")), "no half-made files are left")


def test_on_the_publisher(host, new_faults):
    faults = new_faults("publisher")
    scratch = host.home / "tmp"
    scratch.mkdir()
    for room in itertools.count(0, 600):
        faults.fill_after(room)
        result = Version(1).publish(host, env={**faults.env, "TMPDIR": scratch}, check=False)
        assert not list(scratch.iterdir())
        if result.returncode == 0:
            break
        (message,) = result.stderr.splitlines()
        assert str(scratch) in message and FULL in message
        assert host.reports("channels") == []
    assert room >= 2 * 600
    assert run_program(host).stdout == Version(1).output
