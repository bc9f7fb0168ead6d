"""The systemd units are well formed, and the programs do nothing that those forbid.

No service manager runs here. Instead the programs are traced, and what they asked of the kernel
is compared with the units.
"""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.e2e.deploying.balancer import DEPLOY
from tests.e2e.harness import BIN, TIMEOUT, Server, wait_for_address
from tests.e2e.releases import OFFLINE, SHOW, publish

UNITS = DEPLOY / "systemd"
SERVER = "modcast-server.service"
PREFETCH = "modcast-prefetch@.service"


def analyze(*arguments):
    result = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def setting(unit, name):
    """Return the value of each line that sets `name`."""
    return re.findall(rf"^{name}=(.*)", (UNITS / unit).read_text(), re.MULTILINE)


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    lines = analyze("syscall-filter", name).stdout.splitlines()[1:]
    members = [line.strip() for line in lines if line.strip() and "#" not in line]
    return set().union(*map(system_calls, members))


def traced(trace):
    return ["strace", "--follow-forks", "--quiet=all", "--decode-fds=path", "--output", trace]


def assert_within(unit, trace, writable):
    text = trace.read_text()
    allow, deny = setting(unit, "SystemCallFilter")
    allowed = system_calls(allow) - system_calls(deny.removeprefix("~"))
    if os.geteuid() == 0:
        allowed.add("fchown")  # SQLite does this for root alone.
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert "socket" in used
    assert used - allowed == set()
    (families,) = setting(unit, "RestrictAddressFamilies")
    assert set(re.findall(r" socket(?:pair)?\((\w+)", text)) <= set(families.split())
    # MemoryDenyWriteExecute, RestrictNamespaces and RestrictRealtime.
    forbidden = r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC|CLONE_NEW|SCHED_(?:FIFO|RR)"
    assert re.findall(forbidden, text) == []
    written = set(re.findall(r"O_(?:WRONLY|RDWR).* = \d+<([^<>]+)", text)) - {"/dev/null"}
    assert {Path(path).is_relative_to(writable) for path in written} == {True}, written


def test_systemd_finds_no_fault(tmp_path):
    units = shutil.copytree(UNITS, tmp_path / "units")
    for unit in units.glob("*.service"):
        unit.write_text(unit.read_text().replace("/usr/local/bin", str(BIN)))
    names = [SERVER, "modcast-prefetch@app.service", "modcast-prefetch@app.timer"]
    assert analyze("verify", *(units / name for name in names)).stderr == ""


@pytest.mark.parametrize(("unit", "tenths"), [(SERVER, 15), (PREFETCH, 25)])
def test_systemd_finds_little_exposed(unit, tenths):
    analyze("security", "--offline=yes", f"--threshold={tenths}", UNITS / unit)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_server_keeps_within_its_unit(tmp_path, host_of, database):
    server = Server(tmp_path / "server", database=database)
    flags = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *server.database.flags]
    command = [*traced(tmp_path / "trace"), BIN / "modcast-server", "--data", server.data, *flags]
    with server.log.open("w") as log:
        tracer = subprocess.Popen(command, stderr=log, start_new_session=True)
    try:
        server.address = wait_for_address(tracer, server.log)
        host = host_of(server)
        publish(host, 1)
        assert host.python(SHOW) == "1"
        for words in ["gc", "backup copy.db", "audit verify", "agent stop"]:
            host.modcast(*words.split())
    finally:
        os.killpg(tracer.pid, signal.SIGTERM)
        assert tracer.wait(TIMEOUT) == 0
    assert_within(SERVER, tmp_path / "trace", server.data)


def test_a_prefetch_and_its_agent_keep_within_their_unit(tmp_path, host):
    publish(host, 1)
    (start,) = setting(PREFETCH, "ExecStart")
    script = f"{start.removeprefix('/usr/local/bin/')} && modcast agent stop"
    host.execute(*traced(tmp_path / "trace"), "sh", "-c", script)
    assert_within(PREFETCH, tmp_path / "trace", host.cache)
    assert host.python(SHOW, env=OFFLINE) == "1"
