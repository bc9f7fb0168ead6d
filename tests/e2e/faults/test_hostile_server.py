"""A stand-in server sends what the real one never would."""

import itertools
import re
from pathlib import Path

import grpc
import pytest
from google.protobuf import message_factory

from tests.e2e.encodings_by_hand import Link, Release, _number, _string, blob
from tests.e2e.rpc import Relay

pytestmark = pytest.mark.sqlite_only

SEGMENT_SIZE = 2 << 20


class Bundled(Release):
    """A release with its bundles. `roots` go in each tree beside its site."""

    def __init__(self, roots=None, **distributions):
        self._roots = roots or {}
        super().__init__(**distributions)
        self.bundles = {
            self.trees[name]: self._bundle(site) for name, site in distributions.items()
        }

    def _directory(self, entries):
        return super()._directory(entries | self._roots if "site" in entries else entries)

    def _bundle(self, site):
        listing = [{"site": site, **self._roots}]
        for node in listing:
            listing += (
                [child for _, child in sorted(node.items())] if isinstance(node, dict) else []
            )
        files = {i: node for i, node in enumerate(listing[1:]) if isinstance(node, bytes)}
        directories = [data for data in self.blobs if data.startswith(_string("modcast dir 1"))]
        header = _string("modcast bundle 1") + _number(len(directories))
        header += b"".join(_number(len(data)) + data for data in directories)
        header += _number(len(files)) + b"".join(map(_number, files))
        return len(header).to_bytes(8, "little") + header + b"".join(files.values())


class StandIn(Relay):
    """Serves `release` without checking it. What it has no answer to goes to the real server."""

    def __init__(self, server, client):
        self.release = None
        #: Give the fields of each answer, by method.
        self.answers = {"Resolve": self._resolve, "GetSource": self._get_source}
        self._methods = client.methods
        super().__init__(server)

    def _resolve(self, request):
        yield {"release": self.release.id, "manifest": self.release.blobs[-1]}

    def _get_source(self, request):
        return (segment(self.release.bundles[tree.digest]) for tree in request.trees)

    def service(self, details):
        name = details.method.rpartition("/")[2]
        if name not in self.answers:
            return super().service(details)
        method = self._methods[name]
        asked, answer = map(
            message_factory.GetMessageClass, (method.input_type, method.output_type)
        )
        return grpc.unary_stream_rpc_method_handler(
            lambda request, context: (answer(**fields) for fields in self.answers[name](request)),
            asked.FromString,
            answer.SerializeToString,
        )


def segment(data):
    return {"segment": blob(data)["compressed"]}


@pytest.fixture
def stand_in(server, client):
    with StandIn(server, client) as stand_in:
        yield stand_in


@pytest.fixture
def victim(new_host, stand_in):
    """A host that has run a sound release of the stand-in's, so its bundles are well made."""
    host = new_host(stand_in)
    stand_in.release = Bundled(sound={"sound": {"__init__.py": b"V = 1", "up": Link("..")}})
    assert host.python("import sound; print(sound.V)", "--channel", stand_in.release.id) == "1"
    return host


def test_no_name_or_link_leads_outside(victim, stand_in, client, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    file = {"escaped": b"x"}
    releases = [
        Bundled(a={"a": {"..": {"..": {"..": file}}}}),
        Bundled(a={"..": file}),
        Bundled(a={"a": {"../../../escaped": b"x"}}),
        Bundled(a={"a": {f"{outside}/escaped": b"x"}}),
        Bundled(a={"a": {"..\0": file}}),
        Bundled(a={"a": {"escaped": Link(str(outside))}}),
        Bundled(a={"a": {"escaped": Link("../..")}}),
        Bundled(a={"a": {"up": Link(".."), "escaped": Link("up/..")}}),
        # Each link stays inside by itself, but the second would be made through the first.
        Bundled(a={"a": {"up": Link("..")}}, b={"a": {"up": {"escaped": Link("../..")}}}),
        Bundled({"..": file}, a={"a": {}}),
        Bundled({"data": Link(str(outside))}, a={"a.py": b""}),
        Bundled({"data": {"escaped": Link("..")}}, a={"a.py": b""}),
        Bundled({"scripts": {"../../escaped": b"x"}}, a={"a.py": b""}),
        Bundled({"data": {".modcast": file}}, a={"a.py": b""}),
        Bundled({"data": {"lib": {"python3.11": {"site-packages": file}}}}, a={"a.py": b""}),
    ]
    for number, release in enumerate(releases):
        client.call("Upload", blobs=map(blob, release.blobs))
        move = {"channel": "main", "generation": 1, "release": release.id, "action": "PUBLISH"}
        assert client.failure("Commit", move=move).startswith("INVALID_ARGUMENT"), number
        stand_in.release = release
        for command in (["prefetch", release.id], ["export", release.id, "deep/er/out"]):
            assert "cannot reach" not in victim.error(*command), number
    victim.wait_for_idle_agent()
    assert not list(outside.iterdir())
    assert not [path for path in tmp_path.rglob("escaped") if "staging" not in path.parts]
    assert not list((victim.cwd / "deep/er").iterdir())


def test_a_preload_is_verified_like_any_download(new_host, stand_in):
    release = stand_in.release = Bundled(app={"app.py": b"print('sound')"})
    tree = release.trees["app"]

    def get_source(request):
        if request.HasField("guess"):
            yield {"offered_trees": [tree]}
        yield segment(release.bundles[tree].replace(b"sound", b"wrong"))

    stand_in.answers["Predict"] = lambda request: [{"likely_names": ["app"]}]
    stand_in.answers["GetSource"] = get_source
    host = new_host(stand_in)
    (host.cwd / "main.py").write_text("import app")
    command = "run", "--channel", release.id, "--", host.interpreter, "main.py"
    result = host.modcast(*command, check=False)
    assert result.stdout == ""
    assert "app.py does not match its digest" in result.stderr


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_an_endless_or_oversized_stream_is_refused(victim, stand_in):
    release = stand_in.release = Bundled(a={"a.py": b"V = 1"})
    (bundle,) = release.bundles.values()
    zeros = itertools.repeat(segment(bytes(SEGMENT_SIZE)))

    def led_by(start):
        return itertools.chain([segment(start.ljust(SEGMENT_SIZE, b"\0"))], zeros)

    claims_4_gib = b"\x28\xb5\x2f\xfd\xa0\xff\xff\xff\xff" + blob(b"")["compressed"][9:]
    for answers, words in [
        (lambda _: led_by(bundle), "bytes follow its end"),
        (lambda _: led_by((1 << 40).to_bytes(8, "little")), "header is too large"),
        (lambda _: [{"segment": claims_4_gib}], "the limit is"),
        (lambda _: [{"segment": bytes(70 << 20)}], "larger than max"),
        (lambda _: [segment(bundle[:-1])], "ends early"),
        (lambda _: [segment(bundle[:-1] + b"2")], "a.py does not match"),
    ]:
        stand_in.answers["GetSource"] = answers
        assert words in victim.error("prefetch", release.id)
        assert words in victim.error("export", release.id, "out")
    assert not list(victim.cwd.iterdir())
    assert not list(victim.cache.glob("v1/views/**/a.py"))
    assert peak_memory(victim.agent()["pid"]) < 300 << 20

    stand_in.answers["GetSource"] = lambda _: itertools.repeat(segment(bundle))
    assert "too long" in victim.error("export", release.id, "out")
    others = (Release(a={f"{n}.py": b""}).blobs[1] for n in itertools.count())
    stand_in.answers["ReadDirectories"] = lambda _: ({"directory": data} for data in others)
    assert "not the one asked for" in victim.error("ls", release.id, "a.py")


def test_an_endless_update_of_a_cached_tree_is_refused(victim, stand_in):
    stand_in.release = Bundled(sound={"sound": {"__init__.py": b"V = 2"}})
    stand_in.answers["GetSource"] = lambda _: itertools.repeat(segment(bytes(SEGMENT_SIZE)))
    assert "too long" in victim.error("prefetch", stand_in.release.id)
