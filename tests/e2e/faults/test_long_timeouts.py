"""What takes the programs many seconds to notice or to ride out, seen on a fast clock."""

import contextlib
import signal
import socket

import pytest

from tests.e2e.audit.tools import imported
from tests.e2e.faults.wire import Wire
from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.swapping import Live

pytestmark = pytest.mark.sqlite_only

PING_INTERVAL = 5
FILES = {"app.py": "V = 1", "late.py": "V = 2"}
WATCH = "import app; modcast.watch(on_swap=events.put, reload='app')"
IMPORT_LATE = "repr(failure(lambda: __import__('late')))"


@pytest.fixture
def watching(fast_clock):
    """Return a function that starts a watching program on a host, whose clock is then fast."""
    with contextlib.ExitStack() as stack:

        def start(host):
            host.env |= fast_clock.env
            live = Live(host)
            stack.callback(live.stop)
            live.start({}, WATCH)
            assert fast_clock.drives_agent_of(host)
            return live

        yield start


def assert_a_move_arrives(host, live):
    host.publish({**FILES, "app.py": "V = 'moved'"})
    assert live("[bool(events.get()), app.V]") == [True, "moved"]


def test_a_watch_outlives_five_quiet_pings(server, host, new_host, fast_clock, watching):
    host.publish(FILES)
    with Wire(server) as wire:
        live = watching(new_host(wire))
        wait_until(lambda: imported(host), "the agent has made all its connections")
        connections, pings = wire.connections, wire.up.pings
        fast_clock.sleep(5.4 * PING_INTERVAL)
        assert wire.up.pings >= pings + 5
        assert_a_move_arrives(host, live)
        # A server that minded the pings would have closed one, and the agent made another.
        assert wire.connections == connections


def test_a_host_rides_out_half_a_minute_with_no_server(server, host, fast_clock, watching):
    host.publish(FILES)
    host.env["MODCAST_FETCH"] = "used"
    live = watching(host)
    server.stop()
    runs = 0
    with socket.socket() as placeholder:  # It keeps the port from others, and refuses.
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", int(server.address.rpartition(":")[2])))
        end = fast_clock.now() + 30
        while fast_clock.now() < end:
            assert host.python("import app; print(app.V)") == "1"
            runs += 1
            assert live(IMPORT_LATE).startswith(
                f"Unreachable('cannot import late: cannot reach the server at {server.address}"
            )
            fast_clock.sleep(2)
    fast_clock.start(server)
    assert live(IMPORT_LATE) == "None"  # At the first try.
    wait_until(lambda: imported(host) == ["app"] * (runs + 1) + ["late"], "the records are in")
    assert_a_move_arrives(host, live)


def test_nothing_waits_for_ever_on_a_server_that_hangs(
    server, host, new_host, fast_clock, watching
):
    host.publish(FILES)
    host.env["MODCAST_FETCH"] = "used"
    live = watching(host)
    cold = new_host()
    cold.env |= fast_clock.env
    server.process.send_signal(signal.SIGSTOP)
    commands = [["publish", host.tree({"other.py": ""}), "--update"], ["run", "--", "true"]]
    others = [cold.popen("modcast", *command) for command in commands]
    assert live(IMPORT_LATE).startswith("Unreachable('cannot import late: cannot reach the server")
    assert host.python("import app; print(app.V)") == "1"
    for other in others:
        (message,) = other.communicate(timeout=TIMEOUT)[1].splitlines()
        assert other.returncode == 1 and "cannot reach the server" in message
    server.process.send_signal(signal.SIGCONT)
    assert live(IMPORT_LATE) == "None"
    assert_a_move_arrives(host, live)
