"""The preload: the files that the server sends to an empty cache before it is asked for them."""

import random
import threading

import pytest

from tests.e2e.harness import TIMEOUT, write_tree
from tests.e2e.rpc import Client, Relay
from tests.e2e.wheels import make_wheel

NOISE = random.Random(0).randbytes(5 << 20)  # Three segments.
PROGRAM = """
    import os, app
    print(app.V, os.path.getsize(app.__path__[0] + '/noise'), flush=True)
    input()
    """


def wheels(host, value):
    files = {"app/__init__.py": f"import lib; V = {value}", "app/noise": NOISE}
    return [
        make_wheel(host.home, "app", files, requires=["lib"]),
        make_wheel(host.home, "lib", {"lib.py": ""}),
        make_wheel(host.home, "unused", {"unused.py": ""}),
    ]


def start(host, program, relay=None):
    """Return the program's output, and the bytes that had been downloaded by then."""
    with host.popen("modcast", "run", "--", host.interpreter, program) as process:
        output = process.stdout.readline().strip()
        downloaded = relay and relay.downloaded
        process.communicate("\n")
    return output, downloaded


@pytest.fixture
def program(host):
    """One that another host has run."""
    host.modcast("publish", *wheels(host, 1))
    script = write_tree(host.home, {"program.py": PROGRAM}) / "program.py"
    assert start(host, script)[0] == f"1 {len(NOISE)}"
    host.stop_agent()
    return script


def fetches_by(host, name):
    return [record["detail"] for record in host.reports("audit", "--kind", "fetch", "--on", name)]


def preloaded(client, program, host_name="asker"):
    headers = [*client.headers, ("modcast-host-bin", host_name.encode())]
    answers = client.stream("GetSource", headers, ref="main", guess={"program": str(program)})
    return list(answers)


def test_a_known_program_needs_no_other_download(server, new_host, program):
    with Relay(server) as relay:
        relay.passes = lambda method, _: method != "GetSource" or relay.calls.count(method) == 1
        # Only the first download is let through, and the program could not start without it.
        assert start(new_host(relay), program)[0] == f"1 {len(NOISE)}"


def test_a_preload_that_is_cut_goes_on_from_there(server, new_host, program):
    with Relay(server) as relay:
        cuts = [3]  # After the list and two segments.
        relay.passes = lambda method, number: not (number in cuts and cuts.pop())
        output, size = start(new_host(relay), program, relay)
    assert (output, cuts) == (f"1 {len(NOISE)}", [])
    assert len(NOISE) < size < len(NOISE) + 20_000


def test_a_host_that_has_files_gets_no_preload(server, host, new_host, program):
    with Relay(server) as relay:
        other = new_host(relay)
        other.modcast("prefetch")
        other.stop_agent()
        host.modcast("publish", *wheels(host, 2))
        before = relay.downloaded
        output, size = start(other, program, relay)
    assert output == f"2 {len(NOISE)}"
    assert size - before < 20_000


def test_a_preload_is_what_the_program_needs_and_is_on_the_record(server, host, program):
    with Client(server) as client:
        assert preloaded(client, "/another/program.py") == []
        assert fetches_by(host, "asker") == []
        first, *segments = preloaded(client, program)
    # The files and the metadata of two; no bytecode, since none was named.
    assert (len(first.offered_trees), len(segments)) == (4, 6)
    assert fetches_by(host, "asker") == ["app 1.0, lib 1.0"]


def test_what_is_too_large_is_left_out(server, host, program):
    large = make_wheel(host.home, "app", {"app/zeros": bytes(33 << 20)}, requires=["lib"])
    host.modcast("publish", "--update", large)
    with Client(server) as client:
        preloaded(client, program)
    assert fetches_by(host, "asker") == ["app 1.0 (metadata), lib 1.0"]


def test_a_yanked_release_is_not_preloaded(server, host, program):
    host.modcast("yank", "main", "--force")
    with Client(server) as client:
        failure = client.failure("GetSource", ref="main", guess={"program": str(program)})
    assert failure.startswith("PERMISSION_DENIED")


def test_a_host_in_a_canary_preloads_its_side(server, host, program):
    host.modcast(
        "publish", "--channel", "next", make_wheel(host.home, "app", {"app.py": ""}, version="2.0")
    )
    host.modcast("promote", "next", "main", "--percent", "50")
    canary = host.report("resolve", "next")["release"]
    sides = {}
    with Client(server) as client:
        for name in "abcdefgh":
            preloaded(client, program, name)
            (detail,) = fetches_by(host, name)
            sides[detail] = client.call("Resolve", ref="main", host=name).release == canary
    assert sides == {"app 2.0": True, "app 1.0, lib 1.0": False}


def test_a_program_starts_while_its_preload_is_held_up(server, new_host, program):
    started = threading.Event()
    with Relay(server) as relay:
        first = iter([True])
        relay.before = lambda method: (
            method == "GetSource" and next(first, False) and started.wait(TIMEOUT)
        )
        assert start(new_host(relay), program)[0] == f"1 {len(NOISE)}"
        assert next(first, None) is None
        started.set()
