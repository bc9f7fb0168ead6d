"""An operator's slips cost no secret, no check and no data."""

import shutil
import signal
import subprocess
import threading

import pytest

from tests.e2e.harness import BIN, TIMEOUT, wait_until
from tests.e2e.releases import OFFLINE, SHOW, publish, refusal, token
from tests.e2e.rpc import Relay


def start_error(*flags):
    command = [BIN / "modcast-server", "--listen", "127.0.0.1:0", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode != 0
    return result.stderr


@pytest.mark.sqlite_only
def test_a_secret_in_the_wrong_place_is_not_repeated(host, server):
    for flags, secret in [
        (["--token-file", server.token], server.token),
        (["--token", server.token], server.token),
        (["--server", "https://user:hunter2@127.0.0.1:1"], "hunter2"),
    ]:
        result = host.modcast("status", *flags, check=False)
        assert result.returncode != 0
        assert secret not in result.stdout + result.stderr
    for url in ("postgresql://user:hunter2@127.0.0.1:1/db", "host=127.0.0.1 password=hunter2"):
        message = start_error("--db", url)
        assert "--db" in message
        assert "hunter2" not in message


@pytest.mark.sqlite_only
def test_settings_that_look_safe_and_are_not(host):
    publish(host, 1)
    assert "set MODCAST_TRUST" in refusal(host, env={"MODCAST_TRUST_FILE": "release.key.pub"})
    (host.cwd / "ca.key").write_text("-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY-----\n")
    assert "holds a secret key" in refusal(host, "--ca-file", "ca.key")


def test_a_host_that_was_refused_its_report_does_not_run_offline(host, new_host):
    publish(host, 1)
    web, env = new_host(), token(host, "web", "read")
    code = f"{SHOW}; import sys; sys.stdout.flush(); sys.stdin.read()"
    # Only the report at the exit can then meet the refusal.
    pinned = "--channel", "main@1"
    with web.popen(*web.python_command(code, *pinned), env=env) as program:
        assert program.stdout.readline() == "1\n"
        web.wait_for_idle_agent()
        host.modcast("token", "revoke", "web")

    def offline():
        return web.execute(*web.python_command(SHOW, *pinned), env=env | OFFLINE, check=False)

    wait_until(lambda: "revoked" in offline().stderr, "the host remembers the refusal")


@pytest.mark.sqlite_only
def test_a_backup_is_not_played_over_by_the_log_of_a_crash(host, server):
    publish(host, 1)
    host.modcast("backup", "copy.db")
    publish(host, 2)
    server.stop(signal.SIGKILL)
    shutil.copy(host.cwd / "copy.db", server.data / "modcast.db")
    assert "modcast.db-wal is left from the database before it" in start_error(
        "--data", server.data
    )
    (server.data / "modcast.db-wal").unlink()
    server.start()
    assert host.python(SHOW) == "1"


@pytest.mark.postgresql_only
def test_a_data_directory_does_not_fall_back_to_sqlite(server):
    server.stop()
    assert "was last used with --database" in start_error("--data", server.data)


@pytest.mark.sqlite_only
def test_an_interrupt_ends_a_start_that_waits_for_the_server(host, new_host, server):
    publish(host, 1)
    with Relay(server) as relay:
        asked, interrupted = threading.Event(), threading.Event()

        def hold(method):
            if method == "Predict":  # Only Python's own request leads to this.
                asked.set()
            interrupted.wait(TIMEOUT)

        relay.before = hold
        web = new_host(relay)
        (web.cwd / "main.py").write_text(SHOW)
        # A shell has its background jobs ignore the signal.
        command = "env", "--default-signal=INT", "modcast", "run", "--", web.interpreter, "main.py"
        with web.popen(*command) as program:
            assert asked.wait(TIMEOUT)
            program.send_signal(signal.SIGINT)
            assert program.wait(TIMEOUT) == -signal.SIGINT
        interrupted.set()
