import random
import re
from pathlib import Path

import grpc
import pytest
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from tests.e2e.encodings_by_hand import Release, blob, digest
from tests.e2e.harness import ROOT, Server, wait_until
from tests.e2e.releases import OFFLINE, SHOW, publish, refusal, token
from tests.e2e.server.tools import get, metrics

ROLES = {"read", "publish", "audit", "admin"}
ALLOWED = {
    method: roles
    for methods, roles in {
        "Resolve Watch FindSpec Predict GetSource ReadDirectories WhoAmI": ROLES,
        "ListChannels ListMoves Report": ROLES,
        "FindMissing Upload Commit": {"publish", "admin"},
        "ListHosts": {"publish", "audit", "admin"},
        "Search GetExtent ListUnused": {"audit", "admin"},
        "Yank CreateToken ListTokens RevokeToken Collect Backup": {"admin"},
    }.items()
    for method in methods.split()
}
PAGES = ["/", "/fleet", "/audit", "/diff", "/channel?name=main", "/release?ref=main", "/metrics"]
#: What each path that needs no token answers to a GET, without one and with the right role.
OTHER_PATHS = {
    "/healthz": (200, 200),
    "/livez": (200, 200),
    "/style.css": (200, 200),
    "/sign-in": (401, 404),
    "/sign-out": (401, 404),
}


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "server", "--http", "127.0.0.1:0").start()
    yield server
    server.stop()


def bearer(env):
    return [("authorization", f"Bearer {env['MODCAST_TOKEN']}")]


def outcome(client, method, headers, **fields):
    try:
        list(client.stream(method, headers=headers, **fields))
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def reflection_outcome(client, headers):
    ask = reflection_pb2_grpc.ServerReflectionStub(client.channel).ServerReflectionInfo
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    try:
        next(answers := ask(iter([request]), metadata=headers))
    except grpc.RpcError as error:
        return error.code().name
    return answers.code().name


def page_status(server, path, headers):
    return get(server, path, headers)[0]


def commit(client, headers, channel, release, blobs):
    client.call("Upload", headers=headers, blobs=map(blob, blobs))
    move = {"channel": channel, "generation": 1, "release": release.id, "action": "PUBLISH"}
    return outcome(client, "Commit", headers, move=move)


def test_what_each_role_may_do(host, server, client):
    publish(host, 1)
    assert client.methods.keys() == ALLOWED.keys()
    callers = {role: bearer(token(host, f"a-{role}", role)) for role in ROLES}
    callers |= {"none": [], "unknown": bearer({"MODCAST_TOKEN": "modcast_0"})}
    for role, headers in callers.items():
        denial = "PERMISSION_DENIED" if role in ROLES else "UNAUTHENTICATED"
        for method, roles in ALLOWED.items():
            expected = {"OK", "INVALID_ARGUMENT", "NOT_FOUND"} if role in roles else {denial}
            assert outcome(client, method, headers) in expected, (role, method)
        assert reflection_outcome(client, headers) == ("OK" if role in ROLES else denial), role
        for path, statuses in (dict.fromkeys(PAGES, (401, 200)) | OTHER_PATHS).items():
            expected = statuses[role in {"audit", "admin"}]
            assert page_status(server, path, headers) == expected, (role, path)


def test_every_path_of_the_dashboard_has_a_row():
    source = (ROOT / "server/web/dashboard.cc").read_text()
    routed = set(re.findall(r'(?:\{|path [=!]= )"(/[^"]*)"', source))
    assert routed == {path.partition("?")[0] for path in [*PAGES, *OTHER_PATHS]}


def test_a_publisher_keeps_to_its_channels_and_distributions(host):
    host.publish({"ours.py": "V = 1", "theirs.py": "V = 1"}, "--channel", "staging")
    ci = token(host, "ci", "publish", "--channel", "stag*", "--distribution", "our*")

    def refused(files, *flags):
        return host.error("publish", host.tree(files), "--channel", "staging", *flags, env=ci)

    host.publish({"ours.py": "V = 2"}, "--update", "--channel", "staging", env=ci)
    assert "not theirs" in refused({"theirs.py": "V = 2"}, "--update")
    assert "not theirs" in refused({"ours.py": "V = 3"}, "--prune")
    assert "not added" in refused({"added.py": ""}, "--update")
    assert "not the channel prod" in host.error("promote", "staging", "prod", env=ci)
    host.publish({"theirs.py": "V = 2"}, "--update", "--channel", "staging")
    assert "not theirs" in host.error("rollback", "staging", env=ci)
    assert "not theirs" in host.error("promote", "staging@1", "staging", "--percent", "5", env=ci)
    assert len(host.reports("log", "staging")) == 3


def test_a_limited_reader_reaches_no_other_release(host, server, client):
    shared = random.Random(1).randbytes(5000)
    private = Release(app={"app": {"data": shared, "key": b"private"}})
    public = Release(app={"app": {"data": shared}})
    for channel, release in {"private": private, "main": public}.items():
        assert commit(client, None, channel, release, release.blobs) == "OK"
    env = token(host, "reader", "read", "--channel", "main")
    reader = bearer(env)
    assert [move["channel"] for move in host.reports("channels", env=env)] == ["main"]
    assert outcome(client, "ListMoves", reader, channel="private") == "PERMISSION_DENIED"
    assert outcome(client, "Resolve", reader, ref=public.id) == "OK"
    tree = private.trees["app"]
    reads = {
        "Resolve": {},
        "Watch": {},
        "FindSpec": {"name": "app"},
        "GetSource": {"path": "app/key"},
        "ReadDirectories": {"locations": [{"tree": tree}]},
    }
    assert reads.keys() == {
        name
        for name, method in client.methods.items()
        if "read" in ALLOWED[name] and "ref" in method.input_type.fields_by_name
    }
    for method, fields in reads.items():
        for ref in ("private", "private@1"):
            assert outcome(client, method, reader, ref=ref, **fields) == "PERMISSION_DENIED"
        for ref in (private.id, private.id[:12]):
            assert outcome(client, method, reader, ref=ref, **fields) == "NOT_FOUND"
    assert outcome(client, "GetSource", reader, ref="main", trees=[{"digest": tree}]) == "NOT_FOUND"
    elsewhere = {"ref": "main", "locations": [{"tree": tree}]}
    assert outcome(client, "ReadDirectories", reader, **elsewhere) == "NOT_FOUND"
    assert page_status(server, f"/release?ref={private.id}&path=app/key", reader) == 401
    # The roles that see pages and the log cannot be limited, so no limit is there to get round.
    for role in ("audit", "admin"):
        limited = {"name": "limited", "role": role, "channels": ["main"]}
        assert outcome(client, "CreateToken", None, token=limited) == "INVALID_ARGUMENT"

    def download(headers, base):
        trees = [{"digest": public.trees["app"], "base": base}]
        return client.call("GetSource", headers=headers, ref="main", trees=trees).segment

    assert len(download(None, tree)) < len(shared)
    assert download(reader, tree) == download(reader, b"")


def test_a_publisher_cannot_claim_a_file_by_its_digest(host, client):
    key = b"private"
    private = Release(app={"app": {"key": key}})
    assert commit(client, None, "private", private, private.blobs) == "OK"
    ci = bearer(token(host, "ci", "publish", "--channel", "ci*"))
    absent = "FAILED_PRECONDITION"
    digests = [digest(data) for data in private.blobs]
    assert client.call("FindMissing", headers=ci, digests=digests).digests == digests
    whole = {"digest": digest(key), "chunks": [digest(key)]}
    assert outcome(client, "Upload", ci, blobs=[whole]) == absent
    assert commit(client, ci, "ci", private, []) == absent
    assert commit(client, ci, "ci", private, private.blobs[-1:]) == absent
    assert commit(client, ci, "ci", private, private.blobs[1:]) == absent
    renamed = Release(mine={"mine": {"copy": key}})
    assert commit(client, ci, "ci", renamed, renamed.blobs[1:]) == absent

    # Files that have the bytes of the directories and of the manifest.
    decoy = Release(mine={"mine": {str(n): data for n, data in enumerate(private.blobs[1:])}})
    assert commit(client, ci, "ci-decoy", decoy, decoy.blobs) == "OK"
    assert commit(client, ci, "ci", private, []) == absent
    assert outcome(client, "Resolve", ci, ref=private.id) == "NOT_FOUND"
    assert client.call("FindMissing", headers=ci, digests=digests).digests == [digest(key)]
    assert commit(client, ci, "ci", renamed, renamed.blobs) == "OK"


def test_a_token_expires(host):
    publish(host, 1)
    soon = token(host, "soon", "read", "--expires", "1d")
    later = token(host, "later", "read", "--expires", "90d")
    assert "expires" in host.modcast("status", env=soon).stderr
    assert host.modcast("status", env=later).stderr == ""
    brief = token(host, "brief", "read", "--expires", "1s")
    wait_until(lambda: host.modcast("resolve", env=brief, check=False).returncode, "it expires")
    assert "'brief' expired" in refusal(host, env=brief)
    states = {entry["name"]: entry["state"] for entry in host.reports("token", "list")}
    assert states == {"admin": "active", "brief": "expired", "later": "active", "soon": "active"}


def test_the_warning_comes_two_weeks_before_a_token_expires(host, server):
    for name, days in {"soon": 13, "later": 15, "gone": 1}.items():
        env = token(host, name, "read", "--expires", f"{days}d")
        assert ("expires" in host.modcast("status", env=env).stderr) == (days < 14)
    host.modcast("token", "revoke", "gone")
    assert metrics(server)["modcast_tokens_expiring"] == 1


def test_expiry_ends_an_idle_stream(host, client):
    publish(host, 1)
    env = token(host, "brief", "read", "--expires", "2s")
    with pytest.raises(grpc.RpcError, match="'brief' expired"):
        list(client.stream("Watch", headers=bearer(env), ref="main"))


def test_no_process_has_a_token_in_its_arguments(host, start):
    publish(host, 1)
    env = token(host, "hosts", "read")
    host.stop_agent()
    live = start(host, "", env=env)
    for pid in (live.process.pid, host.agent()["pid"]):
        assert env["MODCAST_TOKEN"] not in Path(f"/proc/{pid}/cmdline").read_text()


def test_revoking_ends_streams_and_is_remembered(host, server, client, start):
    publish(host, 1)
    env = token(host, "leaver", "audit")
    live = start(host, "", "--fetch", "all", env=env)
    streams = [
        client.stream("Watch", headers=bearer(env), ref="main"),
        client.stream("Search", headers=bearer(env), follow=True),
    ]
    for stream in streams:
        next(stream)
    host.modcast("token", "revoke", "leaver")
    for stream in streams:
        with pytest.raises(grpc.RpcError, match="has been revoked"):
            list(stream)
    assert page_status(server, "/", bearer(env)) == 401
    assert "has been revoked" in refusal(host, env=env)
    assert live("__import__('app').V") == 1
    assert host.python(SHOW) == "1"

    secret = env["MODCAST_TOKEN"]
    said = [
        host.error("token", "revoke", secret),
        host.error("resolve", env=env | {"MODCAST_TOKEN": secret + "0"}),
        host.modcast("status", env=env, check=False).stdout,
        host.modcast("token", "list", "--json").stdout,
        host.modcast("audit", "--json").stdout,
    ]
    host.stop_agent()
    server.stop()
    assert "has been revoked" in refusal(host, env=env)
    assert "has been revoked" in refusal(host, env=env | OFFLINE)
    kept = [server.log, *server.data.glob("*.db*"), *host.cache.rglob("*")]
    for each in (secret, server.token):
        assert [text for text in said if each in text] == []
        assert [
            path for path in kept if path.is_file() and each.encode() in path.read_bytes()
        ] == []
