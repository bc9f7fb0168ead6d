"""The API as other gRPC clients see it, with the errors that its comments promise."""

import base64
import json
import random

import pytest

from tests.e2e.encodings_by_hand import Link, Release, blob, digest
from tests.e2e.harness import EXTRA
from tests.e2e.rpc import grpc
from tests.e2e.wheels import make_wheel

MIB = 1 << 20
SOURCE = "NAME = 'é'\n".encode()
PACKAGE = {"a/__init__.py": "", "a/b.py": SOURCE, "space/c.py": ""}


def upload(client, release):
    client.call("Upload", blobs=[blob(data) for data in release.blobs])
    return release.id


def move(release, generation=1, **fields):
    defaults = {"channel": "main", "action": "PUBLISH"}
    return {**defaults, "generation": generation, "release": release, **fields}


def read(client, **request):
    return b"".join(piece.data for piece in client.stream("GetSource", ref="main", **request))


def test_grpcurl_finds_and_reads_a_module(host, server):
    program = EXTRA / "grpcurl/bin/grpcurl"
    if not program.exists():
        pytest.skip("grpcurl is not in build/extra; ./dev test needs micromamba")
    release = host.publish(PACKAGE)["release"]

    def grpcurl(method, request, token=server.token):
        header = ["-H", f"authorization: Bearer {token}"] if token else []
        words = ["-plaintext", *header, "-d", json.dumps(request), server.address, method]
        return host.execute(program, *words, check=False)

    request = {"ref": "main", "name": "a.b"}
    spec = json.loads(grpcurl("modcast.v1.Modules/FindSpec", request).stdout)
    assert (spec["release"], spec["kind"], spec["origin"]) == (release, "MODULE", "a/b.py")
    source = json.loads(grpcurl("modcast.v1.Modules/GetSource", request).stdout)
    assert base64.b64decode(source["data"]) == SOURCE
    resolved = json.loads(grpcurl("modcast.v1.Modules/Resolve", {"ref": "main"}).stdout)
    assert resolved["release"] == release
    assert "NotFound" in grpcurl("modcast.v1.Modules/FindSpec", {**request, "name": "z"}).stderr
    assert "Unauthenticated" in grpcurl("modcast.v1.Modules/FindSpec", request, None).stderr


def test_find_spec_describes_each_kind_of_module(host, client):
    release = host.publish(PACKAGE)["release"]
    for name, expected in {
        "a.b": ("MODULE", "a/b.py", [], digest(SOURCE).hex(), len(SOURCE)),
        "a": ("PACKAGE", "a/__init__.py", ["a"], digest(b"").hex(), 0),
        "space": ("NAMESPACE_PACKAGE", "", ["space"], "", 0),
    }.items():
        for ref in ("main", "main@1", release, release[:12]):
            spec = client.call("FindSpec", ref=ref, name=name)
            assert spec.release == release
            kind = spec.Kind.Name(spec.kind)
            assert (kind, spec.origin, spec.search_locations, spec.digest, spec.size) == expected


def test_get_source_streams_files_of_any_size(host, client):
    large = random.Random(0).randbytes(5 * MIB + 1)
    host.publish({**PACKAGE, "a/large.bin": large})
    assert read(client, name="a.b") == SOURCE
    assert read(client, name="a") == b""
    assert read(client, path="a/large.bin") == large


def test_resolve_gives_the_manifest_only_to_those_who_lack_it(host, client):
    release = host.publish(PACKAGE, "-m", "First")["release"]
    answer = client.call("Resolve", ref="main")
    assert answer.release == digest(answer.manifest).hex() == release
    made = answer.move
    assert (made.generation, made.message, made.identity) == (1, "First", "admin")
    assert client.call("Resolve", ref="main", known_release=release).manifest == b""
    assert not client.call("Resolve", ref=release).HasField("move")


def test_reads_fail_as_their_comments_say(host, client):
    foreign = make_wheel(host.home, "foreign", {"foreign.py": ""}, tag="cp311-cp311-win_amd64")
    host.modcast("publish", host.tree(PACKAGE), foreign)
    linux = {"extension_suffix": ".cpython-311-x86_64-linux-gnu.so", "glibc": "2.36"}
    unknown = digest(b"unknown")
    cases = [
        ("FindSpec", {"name": "a.absent"}, "NOT_FOUND", "a.absent"),
        ("FindSpec", {"name": "a.b.c"}, "NOT_FOUND", "a.b.c"),
        ("FindSpec", {"name": "a..b"}, "INVALID_ARGUMENT", "a..b"),
        ("FindSpec", {"name": ""}, "INVALID_ARGUMENT", "module name"),
        ("FindSpec", {"name": "foreign", "interpreter": linux}, "FAILED_PRECONDITION", "foreign"),
        ("GetSource", {"name": "foreign", "interpreter": linux}, "FAILED_PRECONDITION", "foreign"),
        ("GetSource", {"name": "absent"}, "NOT_FOUND", "absent"),
        ("GetSource", {"path": "a/absent"}, "NOT_FOUND", "a/absent"),
        ("GetSource", {"name": "space"}, "FAILED_PRECONDITION", "namespace"),
        ("GetSource", {"path": "a"}, "FAILED_PRECONDITION", "directory"),
        ("GetSource", {}, "INVALID_ARGUMENT", "exactly one"),
        ("GetSource", {"name": "a", "path": "a/b.py"}, "INVALID_ARGUMENT", "exactly one"),
        ("GetSource", {"trees": [{"digest": unknown}]}, "NOT_FOUND", "no tree"),
        ("GetSource", {"trees": [{"digest": b"short"}]}, "INVALID_ARGUMENT", "digest"),
        ("ReadDirectories", {"locations": [{"tree": unknown}]}, "NOT_FOUND", "no tree"),
    ]
    for method in ("Resolve", "Watch", "FindSpec", "GetSource", "ReadDirectories"):
        name = {"name": "a"} if method in ("FindSpec", "GetSource") else {}
        cases += [
            (method, {"ref": "typo", **name}, "NOT_FOUND", "no channel 'typo'"),
            (method, {"ref": "main@2", **name}, "NOT_FOUND", "no move main@2"),
            (method, {"ref": unknown.hex(), **name}, "NOT_FOUND", "no release"),
            (method, {"ref": "main@0", **name}, "INVALID_ARGUMENT", "main@0"),
            (method, {"ref": "", **name}, "INVALID_ARGUMENT", "channel name"),
        ]
    for method, fields, code, words in cases:
        failure = client.failure(method, **{"ref": "main", **fields})
        assert failure.startswith(code) and words in failure, (method, fields, failure)
    assert client.failure("ListMoves", channel="typo").startswith("NOT_FOUND")
    assert client.failure("ListMoves", channel="main", limit=-1).startswith("INVALID_ARGUMENT")


def test_a_tree_is_given_only_under_a_ref_that_holds_it(client):
    first, second = Release(a={"a.py": b"1"}), Release(a={"a.py": b"2"})
    client.call("Commit", move=move(upload(client, first)))
    client.call("Commit", move=move(upload(client, second), 2))
    tree = first.trees["a"]
    site = client.call("ReadDirectories", ref="main@1", locations=[{"tree": tree, "path": "site"}])
    assert site.directory == first.blobs[1]
    for method, fields in [
        ("ReadDirectories", {"ref": "main@1", "locations": [{"tree": tree, "path": "absent"}]}),
        ("ReadDirectories", {"ref": "main", "locations": [{"tree": tree}]}),
        ("GetSource", {"ref": "main", "trees": [{"digest": tree}]}),
    ]:
        assert client.failure(method, **fields).startswith("NOT_FOUND")


def test_watchers_get_each_move_and_do_not_hold_up_a_stop(host, server, client):
    first = host.publish({"a.py": "1"})["release"]
    watchers = [client.stream("Watch", ref="main") for _ in range(50)]

    def next_moves():
        return {(answer.move.generation, answer.release) for answer in map(next, watchers)}

    assert next_moves() == {(1, first)}
    host.publish({"a.py": "other"}, "--channel", "other")
    second = host.publish({"a.py": "2"})["release"]
    assert next_moves() == {(2, second)}
    watchers.pop().cancel()
    host.modcast("rollback", "main")
    assert next_moves() == {(3, first)}
    server.stop()
    for watcher in watchers:
        with pytest.raises(grpc.RpcError) as caught:
            next(watcher)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE


def test_health_needs_no_token(client):
    for service in ("", "modcast.v1.Modules", "modcast.v1.Channels"):
        assert client.health(service) == "SERVING"


def test_every_method_needs_the_token(server, client):
    assert {"FindSpec", "GetSource", "Resolve", "Watch", "Upload", "Commit"} <= set(client.methods)
    for value in (None, "Bearer", "Bearer wrong", f"Bearer {server.token[:-1]}", server.token):
        headers = [("authorization", value)] if value else []
        for method in client.methods:
            assert client.failure(method, headers=headers).startswith("UNAUTHENTICATED"), method
    assert client.call("WhoAmI").role == "admin"


def test_any_client_can_publish(host, client):
    whole = b"#" * MIB + b"\nVALUE = 7\n"
    chunks = [whole[:MIB], whole[MIB:]]
    release = Release(a={"a.py": whole})
    digests = [digest(data) for data in release.blobs]
    assert client.call("FindMissing", digests=digests).digests == digests
    client.call("Upload", blobs=[blob(data) for data in [*chunks, *release.blobs[1:]]])
    assert client.call("FindMissing", digests=digests).digests == [digest(whole)]
    assert client.failure("Commit", move=move(release.id)).startswith("FAILED_PRECONDITION")
    assert client.failure("Resolve", ref=release.id).startswith("NOT_FOUND")

    client.call("Upload", blobs=[{"digest": digest(whole), "chunks": map(digest, chunks)}])
    for _ in range(2):
        client.call("Commit", move=move(release.id, message="why", identity="someone"))
    (made,) = client.stream("ListMoves", channel="main")
    assert (made.release, made.message, made.identity) == (release.id, "why", "admin")
    assert host.python("import a; print(a.VALUE)") == "7"


def test_a_malformed_upload_stores_nothing(client):
    good, held = blob(b"good"), blob(b"held")
    client.call("Upload", blobs=[held])
    for bad, code in [
        ({**blob(b"one"), "digest": digest(b"another")}, "INVALID_ARGUMENT"),
        ({**blob(b"one"), "digest": b"short"}, "INVALID_ARGUMENT"),
        ({"digest": digest(b"one"), "compressed": b"one"}, "INVALID_ARGUMENT"),
        ({**blob(b"one"), "compressed": blob(b"one")["compressed"][:-1]}, "INVALID_ARGUMENT"),
        ({"digest": digest(b"")}, "INVALID_ARGUMENT"),
        ({**blob(b"held"), "chunks": [held["digest"]]}, "INVALID_ARGUMENT"),
        (blob(bytes(MIB + 1)), "INVALID_ARGUMENT"),
        ({"digest": digest(b"heldheld"), "chunks": [held["digest"]] * 2}, "INVALID_ARGUMENT"),
        ({"digest": digest(b"one"), "chunks": [digest(b"absent")]}, "FAILED_PRECONDITION"),
    ]:
        assert client.failure("Upload", blobs=[good, bad]).startswith(code), bad["digest"]
    assert client.call("FindMissing", digests=[good["digest"]]).digests == [good["digest"]]
    assert client.failure("FindMissing", digests=[b"short"]).startswith("INVALID_ARGUMENT")


def test_a_malformed_release_is_never_created(client):
    for release, words in [
        (Release(a={"a": {"..": {"b.py": b""}}}), "'..'"),
        (Release(a={"a": {"b/c.py": b""}}), "b/c.py"),
        (Release(a={"a": {"link": Link("../../../outside")}}), "link"),
        (Release(a={"a": {"link": Link("/outside")}}), "link"),
        (Release(a={"x.py": b"1"}, b={"x.py": b"2"}), "x.py"),
        (Release(b={"b.py": b""}, a={"a.py": b""}), "not sorted"),
    ]:
        failure = client.failure("Commit", move=move(upload(client, release)))
        assert failure.startswith("INVALID_ARGUMENT") and words in failure, failure
        assert client.failure("Resolve", ref=release.id).startswith("NOT_FOUND")
    client.call("Upload", blobs=[blob(b"not a manifest")])
    for manifest, code in [(b"not a manifest", "INVALID_ARGUMENT"), (b"?", "FAILED_PRECONDITION")]:
        assert client.failure("Commit", move=move(digest(manifest).hex())).startswith(code)
    assert list(client.stream("ListChannels")) == []


def test_a_malformed_or_late_move_is_not_made(client):
    first, second = (upload(client, Release(a={"a.py": text})) for text in (b"1", b"2"))
    client.call("Commit", move=move(first))
    for fields in [
        {"channel": "no spaces"},
        {"generation": 0},
        {"release": second[:12]},
        {"action": "ACTION_UNSPECIFIED"},
        {"canary_release": first},
        {"canary_percent": 10},
        {"canary_release": first, "canary_percent": 100},
        {"message": "m" * 4097},
        {"signature": b"s" * 96},
        {"signature": b"s" * 1025},
    ]:
        failure = client.failure("Commit", move={**move(second, 2), **fields})
        assert failure.startswith("INVALID_ARGUMENT"), (fields, failure)
    for generation in (1, 3):
        assert client.failure("Commit", move=move(second, generation)).startswith("ABORTED")
    assert [made.release for made in client.stream("ListChannels")] == [first]
    assert client.failure("Resolve", ref=second).startswith("NOT_FOUND")


def test_a_canary_takes_a_stable_share_of_hosts(host, client):
    stable, canary = (upload(client, Release(a={"a.py": b"V = %d" % v})) for v in (1, 2))
    names = [f"node{i}" for i in range(200)]

    def hosts_on_canary(generation, percent):
        state = move(stable, generation, canary_release=canary, canary_percent=percent)
        client.call("Commit", move=state)
        return {n for n in names if client.call("Resolve", ref="main", host=n).release == canary}

    few, many = hosts_on_canary(1, 10), hosts_on_canary(2, 50)
    assert few < many
    assert 5 <= len(few) <= 35 and 75 <= len(many) <= 125
    assert client.call("Resolve", ref="main").release == stable
    assert host.python("import a; print(a.V)", "--host", min(many)) == "2"
    assert host.python("import a; print(a.V)", "--host", min(set(names) - many)) == "1"
    assert f"50% on {canary[:12]}" in host.modcast("channels").stdout
    assert "canary_percent" not in host.report("rollback", "main")
