"""How a publish changes a channel, and what it uploads."""

import random

from tests.e2e.wheels import make_wheel


def names(host):
    return [distribution["name"] for distribution in host.reports("ls", "main")]


def test_publish_prints_the_id_and_says_the_rest(host):
    tree = host.tree({"a.py": "", ".env": "secret"})
    result = host.modcast("publish", tree, "--channel", "team/dev")
    release = host.report("resolve", "team/dev")["release"]
    assert result.stdout == f"{release}\n"
    assert f"Published team/dev@1 as {release[:12]} (1 distribution, " in result.stderr
    assert "Left out 1 path" in result.stderr
    assert "Nothing changed" in host.modcast("publish", tree, "--channel", "team/dev").stderr


def test_a_distribution_is_dropped_only_on_request(host):
    host.publish({"a.py": "", "b.py": "", "c.py": ""})
    only_a = host.tree({"a.py": "V = 2"})
    message = host.error("publish", only_a)
    assert "would drop b, c" in message and "--prune" in message
    host.modcast("publish", only_a, "--update")
    assert names(host) == ["a", "b", "c"]
    assert host.python("import a, b, c; print(a.V)") == "2"
    assert "'typo'" in host.error("publish", "--update", "--remove", "typo")
    assert "both" in host.error("publish", only_a, "--update", "--remove", "a")
    removal = host.report("publish", "--update", "--remove", "b")
    assert removal["changes"] == [{"change": "removed", "distribution": "b"}]
    assert names(host) == ["a", "c"]
    assert host.report("publish", only_a, "--prune")["generation"] == 4
    assert names(host) == ["a"]


def test_a_dry_run_shows_the_difference_and_changes_nothing(host):
    host.publish({"p/__init__.py": "", "p/m.py": "1"})
    tree = host.tree({"p/__init__.py": "", "p/m.py": "2", "q.py": ""})
    assert host.modcast("publish", tree, "--dry-run").stdout == "~ p\n    ~ p/m.py\n+ q\n"
    dry = host.report("publish", tree, "--dry-run")
    assert not dry["moved"] and "generation" not in dry
    assert "no release" in host.error("resolve", dry["release"])
    real = host.report("publish", tree)
    assert real["generation"] == 2 and real["uploaded_bytes"] > 0


def test_if_at_moves_only_from_that_place(host):
    trees = [host.tree({"a.py": str(number)}) for number in range(3)]
    first = host.report("publish", trees[0])["release"]
    host.modcast("publish", trees[1], "--if-at", first[:12])
    assert "is at main@2" in host.error("publish", trees[2], "--if-at", first)
    host.modcast("rollback", "main")
    # The same release, but a later move.
    assert "is at main@3" in host.error("publish", trees[2], "--if-at", "main@1")
    assert "is new" in host.error("publish", trees[2], "--if-at", "main", "--channel", "other")

    racers = [host.popen("modcast", "publish", tree, "--if-at", "main@3") for tree in trees[1:]]
    messages = [racer.communicate()[1] for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0, 1], messages
    assert host.report("resolve")["generation"] == 4


def test_only_what_the_server_lacks_is_uploaded_or_moved(host, new_host):
    noise = random.Random(0)
    files = {f"p/m{i}.py": f"V = {{'a', 'b', '{noise.randbytes(4000).hex()}'}}" for i in range(50)}
    files["p/__init__.py"] = ""
    first = host.publish(files)
    assert first["uploaded_bytes"] > 50 * 4000

    again = new_host().publish(files)
    assert (again["release"], again["generation"]) == (first["release"], 1)
    assert (again["uploaded_bytes"], again["moved"]) == (0, False)

    changed = host.publish({**files, "p/m7.py": "V = 7"})
    assert 0 < changed["uploaded_bytes"] < first["uploaded_bytes"] / 20
    assert host.python("import p.m7, p.m8; print(p.m7.V, len(p.m8.V))") == "7 3"


def test_a_listing_larger_than_a_grpc_message(host):
    files = {f"big/data/{number:0100}.txt": b"%d" % number for number in range(70_000)}
    wheel = make_wheel(host.home, "big", {"big/__init__.py": "", **files})
    release = host.report("publish", wheel)["release"]
    assert host.report("log")["release"] == release
    assert len(host.modcast("ls", "main", "big/data").stdout.split()) == 70_000
    assert host.modcast("cat", "main", max(files)).stdout == "69999"
    count = "import big, os; print(len(os.listdir(big.__path__[0] + '/data')))"
    assert host.python(count) == "70000"
    host.stop_agent()
    assert host.report("audit", "--kind", "import", "--release", release)["modules"] == ["big"]
    assert host.report("audit", "--kind", "publish")["release"] == release
