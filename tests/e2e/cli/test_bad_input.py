"""Bad input gets one clear message and a non-zero exit, and changes nothing."""

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.wheels import make_wheel

PROGRAM = ["--", "python", "-c", "import mylib; print('ran')"]


@pytest.fixture(autouse=True)
def nothing_changes(host, server):
    host.publish({"mylib.py": "V = 1"})
    # It is what a program would import if it went on without the release.
    write_tree(host.cwd, {"mylib.py": "V = 'local'"})
    before = host.reports("channels"), sorted(host.cwd.iterdir())
    yield
    assert (host.reports("channels"), sorted(host.cwd.iterdir())) == before


def commands_that_ask_the_server(host, ref="main"):
    reads = [["resolve"], ["log"], ["ls"], ["path"], ["prefetch"], ["rollback"]]
    return [
        *([*words, ref] for words in reads),
        ["cat", ref, "mylib"],
        ["diff", "main", ref],
        ["export", ref, "out"],
        ["promote", ref, "prod"],
        ["publish", host.tree({"mylib.py": "V = 2"}), "--if-at", ref],
        ["why", "mylib", "--channel", ref],
        ["run", "--channel", ref, *PROGRAM],
    ]


def test_corrupt_wheels(host):
    wheel = make_wheel(host.home, "pkg", {"pkg.py": "\n".join(f"x{i} = {i}" for i in range(999))})
    whole = wheel.read_bytes()
    middle = len(whole) // 2
    good = host.tree({"good.py": ""})
    altered = whole[:middle] + b"??" + whole[middle + 2 :]
    for damaged in (b"", b"not a zip", whole[:middle], altered):
        wheel.write_bytes(damaged)
        assert wheel.name in host.error("publish", "--update", good, wheel)


@pytest.mark.parametrize("path", ["../out.py", "pkg/../../out.py", "pkg-1.0.data/data/../../../x"])
def test_a_wheel_with_a_path_that_leaves_it(host, path):
    wheel = make_wheel(host.home / "wheels", "pkg", {"pkg/__init__.py": "", path: ""})
    message = host.error("publish", "--update", wheel)
    assert wheel.name in message and path in message
    assert list(wheel.parent.iterdir()) == [wheel]


def test_a_path_that_leaves_the_release(host):
    assert "../x" in host.error("ls", "main", "../x")
    assert "'..' is not allowed" in host.error("cat", "main", "../x")


def test_inputs_that_cannot_be_published(host):
    assert "absent" in host.error("publish", "absent")
    assert "nothing to publish" in host.error("publish", host.tree({}), "--prune")
    assert "mylib.py, line 2" in host.error("publish", host.tree({"mylib.py": "\ndef ("}))
    assert "no-python" in host.error("publish", "mylib.py", "--python", "no-python")
    assert "no spaces" in host.error("publish", "mylib.py", "--channel", "no spaces", code=2)


@pytest.mark.parametrize("ref", ["typo", "main@9", "0123456789ab", "main@x"])
def test_an_unknown_ref(host, ref):
    for command in commands_that_ask_the_server(host, ref):
        is_wrong_usage = "--channel" in command and ref == "main@x"
        assert ref in host.error(*command, code=2 if is_wrong_usage else 1), command


def test_a_wrong_token(host):
    host.modcast("prefetch")
    for command in [["status"], ["channels"], *commands_that_ask_the_server(host)]:
        message = host.error(*command, env={"MODCAST_TOKEN": "mistyped-secret"})
        assert "refused" in message and "MODCAST_TOKEN" in message, command
        assert "mistyped-secret" not in message


def test_no_server(host, server):
    server.stop()
    for command in [["status"], ["channels"], *commands_that_ask_the_server(host)]:
        assert f"cannot reach the server at {server.address}" in host.error(*command), command
    server.start()


def test_a_server_that_cannot_start(host, server):
    fresh = host.home / "data"
    junk = write_tree(host.home / "junk", {"modcast.db": "not a database" * 100, "pem": "junk"})
    token = server.token
    anywhere = ["--listen", "127.0.0.1:0"]
    for flags, words in [
        (["--data", fresh, "--listen", server.address], [server.address, "in use", "--listen"]),
        (["--data", server.data, *anywhere, "--reset-admin-token"], [f"{server.data} is in use"]),
        (["--data", fresh, "--listen", "127.0.0.1:99999"], ["99999"]),
        (["--data", fresh, *anywhere, "--tls-cert", "absent", "--tls-key", "k"], ["absent"]),
        (["--data", fresh, *anywhere, f"--tls-cert={junk}/pem", f"--tls-key={junk}/pem"], ["PEM"]),
        (["--data", junk, *anywhere], ["modcast.db", "not a database"]),
    ]:
        result = host.execute("modcast-server", *flags, check=False)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result
        assert all(word in result.stderr for word in words), result
        assert not fresh.exists()
    assert server.token == token


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("MODCAST_CHANNEL=typo", "no channel 'typo'"),
        ("MODCAST_TOKEN=wrong", "refused"),
        ("MODCAST_FETCH=some", "MODCAST_FETCH"),
        ("MODCAST_CACHE_DIR=mylib.py/cache", "no place for the cache"),
    ],
)
def test_a_failed_activation_stops_the_program(host, setting, words):
    result = host.modcast("run", "--", "env", setting, *PROGRAM[1:], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr and len(result.stderr.splitlines()) == 1
