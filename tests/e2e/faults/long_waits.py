"""Scenarios that mostly wait. conftest.py runs them beside the other tests."""

import signal
import socket
import time

from tests.e2e.audit.tools import imported
from tests.e2e.faults.wire import Wire
from tests.e2e.harness import wait_until
from tests.e2e.swapping import Live

PING_INTERVAL = 5
FILES = {"app.py": "V = 1", "late.py": "V = 2"}
WATCH = "import app; modcast.watch(on_swap=events.put, reload='app')"
IMPORT_LATE = "repr(failure(lambda: __import__('late')))"


def assert_a_move_arrives(host, live):
    host.publish({**FILES, "app.py": "V = 'moved'"})
    assert live("[bool(events.get()), app.V]") == [True, "moved"]


def quiet_watch(server, new_host, stack):
    host = new_host(server)
    host.publish(FILES)
    wire = stack.enter_context(Wire(server))
    live = Live(new_host(wire))
    stack.callback(live.stop)
    live.start({}, WATCH)
    wait_until(lambda: imported(host), "the agent has made all its connections")
    connections, pings = wire.connections, wire.up.pings
    time.sleep(5.4 * PING_INTERVAL)
    assert wire.up.pings >= pings + 5
    assert_a_move_arrives(host, live)
    # A server that minded the pings would have closed one, and the agent made another.
    assert wire.connections == connections


def long_outage(server, new_host, stack):
    host = new_host(server)
    host.publish(FILES)
    host.env["MODCAST_FETCH"] = "used"
    live = Live(host)
    stack.callback(live.stop)
    live.start({}, WATCH)
    server.stop()
    runs = 0
    with socket.socket() as placeholder:  # It keeps the port from others, and refuses.
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", int(server.address.rpartition(":")[2])))
        end = time.monotonic() + 30
        while time.monotonic() < end:
            assert host.python("import app; print(app.V)") == "1"
            runs += 1
            assert live(IMPORT_LATE).startswith(
                f"Unreachable('cannot import late: cannot reach the server at {server.address}"
            )
            time.sleep(2)
    server.start()
    assert live(IMPORT_LATE) == "None"  # At the first try.
    wait_until(lambda: imported(host) == ["app"] * (runs + 1) + ["late"], "the records are in")
    assert_a_move_arrives(host, live)


def hanging_server(server, new_host, stack):
    host, cold = new_host(server), new_host(server)
    host.publish(FILES)
    host.env["MODCAST_FETCH"] = "used"
    live = Live(host)
    stack.callback(live.stop)
    live.start({}, WATCH)
    server.process.send_signal(signal.SIGSTOP)
    commands = [["publish", host.tree({"other.py": ""}), "--update"], ["run", "--", "true"]]
    others = [stack.enter_context(cold.popen("modcast", *command)) for command in commands]
    assert live(IMPORT_LATE).startswith("Unreachable('cannot import late: cannot reach the server")
    assert host.python("import app; print(app.V)") == "1"
    for other in others:
        (message,) = other.communicate()[1].splitlines()
        assert other.returncode == 1 and "cannot reach the server" in message
    server.process.send_signal(signal.SIGCONT)
    assert live(IMPORT_LATE) == "None"
    assert_a_move_arrives(host, live)


SCENARIOS = [quiet_watch, long_outage, hanging_server]
