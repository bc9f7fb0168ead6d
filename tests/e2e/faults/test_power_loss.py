"""What was not synced is dropped, wholly or at random, and the machine starts again."""

import contextlib
import itertools
import random
import shutil
import signal

import pytest

from tests.e2e.audit.tools import imported
from tests.e2e.faults.crash_loop import CrashLoop
from tests.e2e.faults.model import MODULES, Version, kill_agent, run_program
from tests.e2e.harness import Server, write_tree
from tests.e2e.releases import token

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def fragile(tmp_path, new_faults, new_disk):
    """A server, its faults and its disk. Its first start will make its data directory there."""
    server, faults = Server(tmp_path / "fragile"), new_faults("server")
    disk = new_disk(write_tree(tmp_path / "disk", {}), faults)
    server.data = disk.root / "share/modcast"
    server.token_file = server.data / "admin.token"
    yield server, faults, disk
    server.stop(signal.SIGKILL)


def power_cycle(disk, chance=None):
    disk.cut_power()
    disk.come_back(chance)
    disk.settle()


def test_a_server_keeps_what_it_acknowledged(fragile, new_host, new_faults):
    server, faults, disk = fragile
    faults.start(server)
    chances = iter([None, None, *map(random.Random, range(100))])
    loop = CrashLoop(
        (server, faults), new_host, new_faults, 2, lambda: power_cycle(disk, next(chances))
    )
    loop.run(8, roles=["server"])


def test_a_first_start_may_be_cut_short_at_any_sync(fragile, new_host):
    server, faults, disk = fragile
    for count in itertools.count(1, 2):
        faults.kill_at(["sync"], count)
        with contextlib.suppress(AssertionError):
            faults.start(server)
        faults.disarm()
        server.stop(signal.SIGKILL)
        if not faults.new_kills():
            break
        power_cycle(disk, random.Random(count))
        assert new_host(faults.start(server)).reports("channels") == []
        server.stop(signal.SIGKILL)
        shutil.rmtree(disk.root / "share")
        disk.settle()
    assert count > 10


@pytest.mark.parametrize("honest", [True, False])
def test_a_disk_that_ignores_syncs_of_the_log_loses_a_release(fragile, new_host, honest):
    server, faults, disk = fragile
    host = new_host(faults.start(server))
    Version(1).publish(host)
    disk.ignores = lambda path: not honest and path.endswith("modcast.db-wal")
    Version(2).publish(host)
    server.stop(signal.SIGKILL)
    power_cycle(disk)
    faults.start(server)
    assert run_program(host).stdout == Version(2 if honest else 1).output


@pytest.fixture
def cache_disk(host, agent_faults, new_disk):
    host.cache.mkdir(0o700)
    return new_disk(host.cache, agent_faults)


def outputs_after_a_cut(host, disk, reboot, *flags, count=6):
    """Cut the power, and yield what the program prints on each of some outcomes."""
    kill_agent(host)
    disk.cut_power()
    disk.ignores = lambda path: True  # Each outcome starts from the same cut.
    for chance in [None, *map(random.Random, range(1, count))]:
        disk.come_back(chance)
        reboot()
        yield run_program(host, *flags, check=False).stdout
        kill_agent(host)


def test_a_host_checks_what_it_had_not_flushed(host, agent_faults, cache_disk):
    Version(1).publish(host)
    run_program(host)
    host.wait_for_idle_agent()
    Version(3).publish(host)  # It is laid out from the first, in part.
    cache_disk.ignores = lambda path: "/views/" in path  # The cut comes before the flush.
    run_program(host)
    outputs = outputs_after_a_cut(host, cache_disk, agent_faults.reboot, count=12)
    assert set(outputs) == {Version(3).output}


def test_a_host_runs_what_it_had_flushed_with_no_server(host, agent_faults, cache_disk):
    Version(1).publish(host)
    run_program(host)
    host.wait_for_idle_agent()
    outputs = outputs_after_a_cut(host, cache_disk, agent_faults.reboot, "--offline")
    assert set(outputs) == {Version(1).output}


def test_a_disk_that_ignores_the_flush_gives_wrong_bytes(host, agent_faults, cache_disk):
    Version(1).publish(host)
    cache_disk.ignores = lambda path: True
    run_program(host)
    host.wait_for_idle_agent()
    outputs = outputs_after_a_cut(host, cache_disk, agent_faults.reboot, count=40)
    assert any(output not in ("", Version(1).output) for output in outputs)


def test_a_repair_is_not_trusted_until_it_is_flushed(host, agent_faults, cache_disk):
    Version(1).publish(host)
    run_program(host)
    host.wait_for_idle_agent()
    next(host.cache.glob("v1/views/*/lib/*/*/app/deep/data.bin")).unlink()
    cache_disk.settle()
    cache_disk.ignores = lambda path: path.rpartition("/")[0].endswith("/views")  # The flush.
    assert host.report("cache", "verify")["repaired_views"] == 1
    outputs = outputs_after_a_cut(host, cache_disk, agent_faults.reboot, count=12)
    assert set(outputs) == {Version(1).output}


def test_a_host_keeps_a_refusal_and_the_records_that_it_has_spooled(
    host, server, agent_faults, cache_disk
):
    Version(1).publish(host)
    reader = token(host, "reader", "read")
    cache_disk.ignores = lambda path: "/views/" in path  # No flush comes to their aid.
    run_program(host, "--fetch", "all", env=reader)
    host.modcast("token", "revoke", "reader")
    assert "refused" in host.error("run", "--", "true", env=reader)
    host.python("pass")
    server.stop()
    run_program(host, name="spooled.py")
    host.stop_agent()

    power_cycle(cache_disk)
    agent_faults.reboot()
    assert "refused" in host.error("run", "--offline", "--", "true", env=reader)
    server.start()
    host.python("pass", env={"MODCAST_FLUSH_AT_EXIT": 1})
    assert imported(host, "--identity", "admin") == sorted(MODULES)
