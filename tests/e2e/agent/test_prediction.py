"""What a host fetches before a program asks, and what a start costs in calls."""

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.rpc import Client, Relay
from tests.e2e.wheels import make_wheel

PROGRAM = "import sys\nfor name in sys.stdin.read().split(): print(__import__(name).V)"


@pytest.fixture
def program(host):
    """A script that imports the names on its stdin, and that has imported b and then a."""
    host.publish({f"{name}.py": f"V = '{name}'" for name in "abc"})
    script = write_tree(host.home, {"program.py": PROGRAM}) / "program.py"
    with host.popen("modcast", "run", "--", host.interpreter, script) as process:
        assert process.communicate("b a")[0] == "b\na\n"
    host.wait_for_idle_agent()
    return script


def test_the_server_remembers_what_a_program_imported(host, server, program):
    other = host.modcast("token", "create", "other", "--role", "read").stdout.strip()
    with Client(server) as client:

        def predict(name, **options):
            return sorted(client.call("Predict", program=str(name), **options).likely_names)

        assert predict(program) == ["a", "b"]
        assert predict("/another/program.py") == []
        assert predict(program, headers=[("authorization", f"Bearer {other}")]) == []


@pytest.mark.parametrize(("fetch", "asks"), [("auto", 1), ("used", 0)])
def test_an_agent_asks_once_about_a_program(server, new_host, program, fetch, asks):
    with Relay(server) as relay:
        cold = new_host(relay)
        for _ in range(3):
            command = "modcast", "run", "--fetch", fetch, "--", cold.interpreter, program
            with cold.popen(*command) as process:
                assert process.communicate("c")[0] == "c\n"
        assert relay.calls.count("Predict") == asks
        assert relay.calls.count("Resolve") == 3


def test_a_guess_is_fetched_apart_from_the_rest(host, new_host, program):
    def downloads(script):
        cold = new_host()
        cold.modcast("run", "--host", script.stem, "--", cold.interpreter, script)
        cold.wait_for_idle_agent()
        records = host.reports("audit", "--kind", "fetch", "--on", script.stem)
        return sorted(record["detail"] for record in records)

    program.write_text("pass")
    unseen = write_tree(program.parent, {"unseen.py": "pass"}) / "unseen.py"
    assert downloads(unseen) == ["a, b, c"]  # All of it, in the background.
    assert downloads(program) == ["a, b", "c"]


def test_a_python_that_picks_its_own_release_hands_it_on_with_the_scripts(host):
    entry_points = "[console_scripts]\nhello = tool:main\n"
    files = {
        "tool.py": "def main(): print('hi')",
        "tool-1.0.dist-info/entry_points.txt": entry_points,
    }
    release = host.report("publish", make_wheel(host.home, "tool", files))["release"]
    code = "import os; os.system('hello; echo $MODCAST_RELEASE')"
    assert host.python(code).split() == ["hi", f"{release}:main"]
