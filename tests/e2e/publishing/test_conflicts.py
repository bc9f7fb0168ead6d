from tests.e2e.publishing.tools import distributions, value
from tests.e2e.wheels import make_wheel


def test_different_bytes_at_one_path_need_a_winner(host):
    wheels = [make_wheel(host.cwd, name, {"z/__init__.py": f"V = '{name}'"}) for name in "abc"]
    error = host.error("publish", *wheels[:2])
    assert all(word in error for word in (wheels[0].name, wheels[1].name, "z/__init__.py"))
    for winner, spelling in (("c", "c"), ("b", wheels[1]), ("a", "A")):
        host.modcast("publish", *wheels, "--prefer", spelling)
        assert value(host, "z") == winner


def test_identical_files_merge_and_survive_a_removal(host):
    files = {name: {"z/__init__.py": "", f"z/{name}.py": f"V = '{name}'"} for name in "ab"}
    host.modcast("publish", *(make_wheel(host.cwd, name, files[name]) for name in files))
    assert (value(host, "z.a"), value(host, "z.b")) == ("a", "b")
    host.modcast("publish", "--update", "--remove", "a")
    assert value(host, "z.b") == "b"
    assert host.python("import os, z; print(sorted(os.listdir(z.__path__[0])))") == (
        "['__init__.py', 'b.py']"
    )


def test_an_update_that_conflicts_with_the_channel_is_refused(host):
    a, b = (make_wheel(host.cwd, name, {"z.py": f"V = '{name}'"}) for name in "ab")
    host.modcast("publish", a)
    for flags in ([], ["--dry-run"]):
        error = host.error("publish", b, "--update", *flags)
        assert "a 1.0 and b 1.0 have different contents at z.py" in error
    assert value(host, "z") == "a"


def test_source_trees_merge_file_by_file(host):
    first = host.tree({"p/__init__.py": "V = 1", "p/one.py": "V = 'one'"})
    second = host.tree({"p/__init__.py": "V = 2", "p/two.py": "V = 'two'"})
    third = host.tree({"p/__init__.py": "V = 3"})
    error = host.error("publish", first, second)
    assert all(word in error for word in (str(first), str(second), "p/__init__.py"))
    host.modcast("publish", first, second, third, "--prefer", f"{third}/")
    assert [value(host, name) for name in ("p", "p.one", "p.two")] == ["3", "one", "two"]


def test_a_source_tree_named_like_a_wheel_is_no_variant_of_it(host):
    wheel = make_wheel(host.cwd, "p", {"p/__init__.py": "V = 'wheel'"})
    tree = host.tree({"p/__init__.py": "V = 'patched'"})
    assert "have one name" in host.error("publish", wheel, "p", cwd=tree)
    for winner, spelling in (("patched", "p"), ("wheel", wheel)):
        host.modcast("publish", wheel, "p", "--prefer", spelling, cwd=tree)
        assert (value(host, "p"), distributions(host)) == (winner, ["p"])


def test_two_versions_for_the_same_hosts_need_a_winner(host):
    old = make_wheel(host.cwd, "p", {"p.py": "V = 1"}, tag="py2.py3-none-any")
    new = make_wheel(host.cwd, "p", {"p.py": "V = 2"}, version="2.0")
    error = host.error("publish", old, new)
    assert "p 1.0" in error and "p 2.0" in error
    host.modcast("publish", old, new, new, "--prefer", new)
    assert (value(host, "p"), distributions(host)) == ("2", ["p"])
