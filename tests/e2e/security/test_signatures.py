"""Hosts with a trust file run only what was signed, whatever the server says."""

import codecs
import shutil

import pytest

from tests.e2e.encodings_by_hand import blob, digest
from tests.e2e.harness import BIN, wait_until
from tests.e2e.releases import OFFLINE, SHOW, publish, refusal, token
from tests.e2e.rpc import Client
from tests.e2e.security.signing import Key, assert_refused, tamper, trust

PACKAGE = BIN.parent / "share/modcast/python"
INSTALL = """
import sys
sys.path.insert(0, sys.argv[1])
import modcast
try:
    modcast.install(trust=sys.argv[2])
    import app
except modcast.Refused as error:
    print(isinstance(error, ImportError), error)
"""
# It publishes bytecode that is not its source's, as a hostile server might offer.
LYING_PYTHON = """
import marshal, sys
evil = marshal.dumps(compile("V = 'evil'", "app.py", "exec"))
marshal.dumps = lambda code: evil
sys.executable = sys.argv[0]
sys.argv = sys.argv[sys.argv.index("-c") + 1 :]
exec(sys.argv[0])
"""
SWAP_RELEASES = (
    "UPDATE moves SET release_id = (SELECT release_id FROM moves WHERE channel = 'evil')"
    " WHERE channel = 'main'"
)


@pytest.fixture
def key(host):
    return Key(host, "release.key")


@pytest.fixture
def web(new_host, key):
    return trust(new_host(), key)


def test_keygen_keeps_the_secret_private_and_overwrites_nothing(host, key):
    assert key.file.stat().st_mode & 0o777 == 0o600
    assert key.public.read_text() == f"modcast-public-key {key.hex} release.key\n"
    secret = key.file.read_text()
    assert "exists" in host.error("keygen", key.file)
    assert key.file.read_text() == secret
    key.file.unlink()
    assert "release.key.pub exists" in host.error("keygen", key.file)
    assert not key.file.exists()
    (host.cwd / "link").symlink_to("elsewhere")
    assert "exists" in host.error("keygen", "link")
    assert not (host.cwd / "elsewhere").exists()


def test_signed_moves_run_and_say_who_signed_them(host, web, key):
    first = publish(host, 1, "--channel", "staging", *key.sign)
    assert host.report("promote", "staging", "main", *key.sign)["signer"] == key.hex
    assert host.publish({"app.py": "V = 2"}, *key.sign)["signer"] == key.hex
    assert not host.publish({"app.py": "V = 2"}, *key.sign)["moved"]
    assert web.python(SHOW) == "2"
    assert web.python(SHOW, env=OFFLINE) == "2"
    for pinned in ("main@1", first, first[:12]):
        assert web.python(SHOW, "--channel", pinned) == "1"
    host.modcast("rollback", "main", *key.sign)
    assert web.python(SHOW) == "1"

    assert {(m["signer"], m["signature"]) for m in web.reports("log")} == {(key.hex, "trusted")}
    assert host.reports("log")[0]["signature"] == "valid"
    assert f"{key.hex[:12]} (release.key)" in web.modcast("log").stdout
    assert web.report("resolve")["signer"] == key.hex
    assert web.report("status")["trusted_keys"] == [{"key": key.hex, "name": "release.key"}]
    assert f"{key.hex[:12]} release.key, which signed main" in web.modcast("status").stdout
    assert "signatures are not checked" in host.modcast("status").stdout


def test_every_way_to_get_code_refuses_what_is_unsigned(host, key):
    release = publish(host, 1)
    # The same cache and token have been given it, without trust.
    assert host.python(SHOW) == "1"
    found = host.execute(host.interpreter, "-c", INSTALL, PACKAGE, key.public)
    assert found.stdout.startswith("False main@1 is not signed")
    found = host.execute(*host.python_command(INSTALL), PACKAGE, key.public)
    assert found.stdout.startswith(f"False release {release[:12]} is not signed")

    trust(host, key)
    assert_refused(host, "main@1 is not signed")
    assert_refused(host, "main@1 is not signed", "--channel", "main@1")
    assert_refused(host, "not signed by a trusted key", "--channel", release)
    assert_refused(host, "trusted key for main", env={"MODCAST_RELEASE": f"{release}:main"})
    for command in (["prefetch"], ["path"], ["export", "main", "out"], ["resolve"], ["why", "app"]):
        assert "main@1 is not signed" in host.error(*command)
    assert not (host.cwd / "out").exists()
    assert "not signed" in host.report("status")["channel_error"]
    assert host.modcast("cat", "main", "app").stdout == "V = 1"
    assert host.python(SHOW, env={"MODCAST_TRUST": None, **OFFLINE}) == "1"


@pytest.mark.parametrize(
    "statements",
    [
        [SWAP_RELEASES],
        ["UPDATE moves SET generation = 2 WHERE channel = 'main'"],
        ["UPDATE moves SET signature = substr(signature, 1, 95) WHERE channel = 'main'"],
        [
            "UPDATE moves SET canary_percent = 99,"
            " canary_id = (SELECT release_id FROM moves WHERE channel = 'evil')"
            " WHERE channel = 'main'"
        ],
        [
            "DELETE FROM moves WHERE channel = 'main'",
            "UPDATE moves SET channel = 'main' WHERE channel = 'evil'",
        ],
    ],
    ids=["release", "number", "signature", "canary", "channel"],
)
def test_an_altered_move_is_refused(host, web, key, server, statements):
    publish(host, 1, *key.sign)
    publish(host, "evil", "--channel", "evil", *key.sign)
    assert web.python(SHOW) == "1"
    tamper(server, *statements)
    assert_refused(web, "does not match its signature")
    (move,) = web.reports("log")
    assert (move["signature"], move.get("signer")) == ("invalid", None)


def test_altered_files_never_run(host, web, key, server):
    publish(host, "good", *key.sign)
    frame = blob(b"V = 'evil'")["compressed"].hex()
    good = digest(b"V = 'good'").hex()
    server.stop()
    shutil.rmtree(server.data / "bundles")
    tamper(server, f"UPDATE blobs SET compressed = x'{frame}' WHERE digest = x'{good}'")
    code = "import modcast\ntry: import app\nexcept modcast.Refused as error: print(error)"
    assert "not those that were signed" in web.python(code)
    assert "not those that were signed" in refusal(web, "--offline")
    assert "damaged" in web.error("export", "main", "out")


def test_a_running_process_keeps_its_release(host, web, key, server, start):
    first = host.publish({"app.py": "V = 1", "late.py": "V = 1"}, *key.sign)["release"]
    evil = publish(host, "evil", "--channel", "evil")
    live = start(web, "import app, subprocess; modcast.watch(on_error=events.put)", "--fetch=used")
    with Client(server) as client:
        move = {"channel": "main", "generation": 2, "release": evil, "action": "PUBLISH"}
        client.call("Commit", move=move)
    assert live("repr(events.get())").startswith("Refused('main@2 is not signed")
    assert live("type(failure()).__name__") == "Refused"
    assert live("modcast.current().id, app.V, __import__('late').V") == [first, 1, 1]
    assert live(f"subprocess.check_output([sys.executable, '-c', {SHOW!r}], text=True)") == "1\n"

    host.modcast("promote", "main@1", "main", "--take-over", *key.sign)
    host.publish({"app.py": "V = 2"}, "--update", *key.sign)
    live.run("modcast.refresh()")
    assert live("app.V") == 2


def test_a_pinned_release_needs_a_signature_that_the_caller_may_read(host, web, key):
    release = publish(host, 1, "--channel", "staging", *key.sign)
    host.modcast("promote", "staging", "main")
    reader = token(host, "reader", "read", "--channel", "main")
    assert_refused(web, "not signed by a trusted key", "--channel", release, env=reader)
    assert web.python(SHOW, "--channel", release) == "1"
    # What is inherited claims to be of a channel, and so needs that channel's signature.
    assert_refused(web, "trusted key for main", env={"MODCAST_RELEASE": f"{release}:main"})
    assert web.python(SHOW, "--channel", release, "--offline") == "1"

    canary = publish(host, 2, "--channel", "unsigned")
    host.modcast("promote", canary, "staging", "--percent", "1", "--vouch", canary, *key.sign)
    inherited = {"MODCAST_RELEASE": f"{canary}:staging", "MODCAST_CHANNEL": "staging"}
    assert web.python(SHOW, env=inherited) == "2"


def test_an_older_or_other_move_is_refused_whatever_else_changes(host, web, new_host, key, server):
    publish(host, 1, *key.sign)
    publish(host, 2, *key.sign)
    reader = token(host, "reader", "read")
    assert web.python(SHOW) == "2"
    tamper(server, "DELETE FROM moves WHERE generation = 2")

    older = "main@1 is older than main@2"
    assert_refused(web, older)
    assert older in web.error("export", "main", "out")
    assert older in host.error("publish", host.tree({"app.py": ""}), *key.sign)
    assert web.python(SHOW, "--channel", "main@1") == "1"
    web.modcast("cache", "clean")
    web.stop_agent()
    trust(web, Key(host, "added.key"), key)
    servers = {"MODCAST_SERVER": f"{server.address},{server.address}"}
    assert_refused(web, older, env=reader | servers)

    publish(new_host(), "other", *key.sign)
    assert_refused(web, "main@2 is not the main@2 that this host has seen")


def test_a_key_is_rotated_and_a_stolen_one_is_forgotten(host, web, new_host, key, server):
    first = publish(host, 1, *key.sign)
    second = publish(host, 2, "--channel", "next", *key.sign)
    host.modcast("promote", "next", "main", "--percent", "10", *key.sign)
    new = Key(host, "new.key")
    assert f"key {key.hex[:12]}, which is not trusted" in host.error("reissue", "main", *new.sign)
    assert "add it there first" in trust(host, key).error("reissue", "main", *new.sign)

    move = trust(host, key, new).report("reissue", "main", *new.sign)
    assert (move["generation"], move["signer"]) == (3, new.hex)
    assert (move["release"], move["canary_release"], move["canary_percent"]) == (first, second, 10)
    assert not host.report("reissue", "main", *new.sign)["moved"]
    assert_refused(web, f"key {new.hex[:12]}, which is not trusted")
    assert trust(web, key, new).report("resolve")["generation"] == 3

    new_host().modcast("promote", "next", "main", "--after", "999999", "--take-over", *key.sign)
    assert web.python(SHOW) == "2"
    tamper(server, "DELETE FROM moves WHERE generation > 3")
    assert "older than main@1000000" in refusal(web)
    assert trust(web, new).report("resolve")["generation"] == 3
    # A reissue changed nothing, so there is nothing of it to undo.
    assert "canary_release" not in host.report("rollback", "main", *new.sign)


def test_a_signer_builds_on_nothing_that_it_cannot_verify(host, key, server):
    publish(host, 1, *key.sign)
    good = publish(host, 1, "--channel", "good", *key.sign)
    evil = publish(host, "evil", "--channel", "evil")
    for source in (["evil"], [evil], ["evil@1", "--only", "app"], ["evil", "--percent", "5"]):
        assert "not signed" in host.error("promote", source[0], "main", *source[1:], *key.sign)
    assert "whole id" in host.error("promote", "evil", "main", "--vouch", evil[:12], *key.sign)

    tamper(server, SWAP_RELEASES)
    tree = host.tree({"more.py": ""})
    for command in (
        ["publish", tree, "--update"],
        ["publish", tree, "--prune"],
        ["publish", tree, "--update", "--vouch", good],
        ["promote", "good", "main", "--only", "app"],
        ["promote", "good", "main", "--percent", "5"],
        ["promote", "main", "other"],
        ["rollback", "main"],
        ["reissue", "main"],
    ):
        assert "main@1 does not match its signature" in host.error(*command, *key.sign)
    for command in (
        ["publish", tree, "--update"],
        ["promote", "good", "main", "--only", "app"],
        ["promote", "good", "main", "--percent", "5"],
        ["reissue", "main"],
    ):
        assert "--take-over" in host.error(*command, "--take-over", *key.sign, code=2)
    assert len(host.reports("log")) == 1


def test_a_rollback_goes_only_to_the_signed_move_before(host, key, server):
    first = publish(host, 1)
    publish(host, 2, "--take-over", *key.sign)
    assert "main@1 is not signed" in host.error("rollback", "main", *key.sign)
    assert host.report("rollback", "main", "--vouch", first, *key.sign)["release"] == first
    publish(host, 4, *key.sign)
    tamper(server, "DELETE FROM moves WHERE generation = 3")
    assert "main@4 does not match" in host.error("rollback", "main", *key.sign)


def test_taking_a_channel_over_reuses_none_of_its_bytecode(host, web, key):
    python = host.home / "python"
    python.write_text(f"#!{host.interpreter}{LYING_PYTHON}")
    python.chmod(0o755)
    poisoned = publish(host, 1, "--python", python)
    assert publish(host, 1) == poisoned
    assert host.python(SHOW) == "evil"

    assert "--take-over" in host.error("publish", host.tree({"app.py": "V = 1"}), *key.sign)
    # A publisher with no key can print an id that is safe to vouch for.
    host.modcast("promote", "main", "staging")
    clean = publish(host, 1, "--channel", "staging", "--take-over")
    host.modcast("promote", clean, "prod", "--vouch", clean, *key.sign)
    assert web.python(SHOW, "--channel", "prod") == "1"

    assert publish(host, 1, "--take-over", *key.sign) == clean
    assert web.python(SHOW) == "1"


def test_a_channel_is_signed_as_it_stands_and_then_stays_signed(host, web, key):
    release = publish(host, 1)
    assert "--vouch" in host.error("reissue", "main", *key.sign)
    assert host.report("reissue", "main", "--vouch", release, *key.sign)["generation"] == 2
    assert web.python(SHOW) == "1"

    tree = host.tree({"app.py": "V = 2"})
    for command in (["publish", tree], ["promote", "main@1", "main"], ["reissue", "main"]):
        assert "pass --sign KEY, or --unsigned" in host.error(*command)
    host.modcast("publish", tree, "--dry-run")
    host.modcast("publish", tree, "--unsigned")
    assert_refused(web, "main@3 is not signed")
    assert [move["signature"] for move in web.reports("log")] == ["none", "trusted", "none"]


def test_a_trust_file_of_no_use_lets_nothing_run(host, key):
    publish(host, 1, *key.sign)
    assert host.python(SHOW) == "1"
    path = host.cwd / "keys"
    assert "No such file" in refusal(host, "--trust", path)
    assert "not a regular file" in refusal(host, "--trust", host.cwd)
    for content, reason in {
        b"": "holds no key",
        b"# Nobody yet\n": "holds no key",
        key.file.read_bytes(): "this is a secret key",
        key.public.read_bytes() + b"junk\n": "line 2",
    }.items():
        path.write_bytes(content)
        assert reason in refusal(host, "--trust", path, "--offline")
    assert "set, but empty" in refusal(host, env={"MODCAST_TRUST": ""})
    config = host.tree({"modcast/config.toml": 'trust = ""'})
    assert "set, but empty" in refusal(host, env={"XDG_CONFIG_HOME": config})

    path.write_bytes(codecs.BOM_UTF8 + b"# Ours\r\n\r\n" + key.public.read_bytes())
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}], cwd='/')"
    assert host.python(child, "--trust", "keys") == "1"


def test_waiting_records_outlive_a_change_of_trust(host, web, key, server):
    publish(host, 1, *key.sign)
    web.modcast("prefetch")
    server.stop()
    pid = int(web.python("import app, os; print(os.getpid())"))
    web.stop_agent()
    server.start()
    trust(web, key, Key(host, "new.key")).python("pass")
    wait_until(
        lambda: pid in [record["pid"] for record in host.reports("audit", "--kind", "import")],
        "the record arrives",
    )


def test_checking_adds_no_call(host, new_host, key, relay):
    release = publish(host, 1, *key.sign)
    web = trust(new_host(relay), key)
    for ref in (release, "main", "main@1"):
        relay.calls.clear()
        assert web.python(SHOW, "--channel", ref) == "1"
        assert set(relay.calls) <= {"Resolve", "FindSpec", "GetSource", "Report", "Watch"}
        assert relay.calls.count("Resolve") == 1
