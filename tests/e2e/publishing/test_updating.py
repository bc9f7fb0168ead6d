import pytest

from tests.e2e.publishing.tools import distributions, exported, value
from tests.e2e.wheels import make_wheel


def test_children_of_a_namespace_are_updated_apart(host):
    host.publish({"corp/a/__init__.py": "V = 1", "corp/a/old.py": "", "corp/b.py": "V = 1"})
    change = {"corp/a/__init__.py": "V = 2", "corp/notes.txt": "", "corp.txt": ""}
    assert "would drop corp.b" in host.error("publish", host.tree(change))
    host.publish(change, "--update")
    assert (value(host, "corp.a"), value(host, "corp.b")) == ("2", "1")
    assert exported(host) == sorted([*change, "corp/b.py"])
    host.modcast("publish", "--update", "--remove", "corp")
    assert distributions(host) == ["corp.txt"]


PACKAGE = ["corp/__init__.py", "corp/a.py", "corp/gone.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (PACKAGE, ["corp/a.py"]),
        (PACKAGE[1:], PACKAGE[:2]),
        (["corp.py", "corp/app.yaml"], ["corp.py"]),
        (["corp.py"], ["corp/app.yaml"]),
    ],
)
def test_an_update_that_only_shares_a_name_must_be_asked_for(host, before, after):
    host.publish(dict.fromkeys(before, ""))
    tree = host.tree(dict.fromkeys(after, ""))
    assert "add --remove corp" in host.error("publish", tree, "--update")
    host.modcast("publish", tree, "--update", "--remove", "corp")
    assert exported(host) == after


def test_a_module_may_become_a_package_or_a_wheel(host):
    host.publish({"p.py": "V = 1"})
    host.publish({"p/__init__.py": "V = 2"}, "--update")
    assert exported(host) == ["p/__init__.py"]
    host.modcast("publish", make_wheel(host.cwd, "p", {"p.py": "V = 3", "q.py": ""}), "--update")
    assert value(host, "p") == "3"
    assert "would drop q.py" in host.error("publish", host.tree({"p.py": ""}), "--update")


def test_an_update_keeps_other_platforms_but_not_an_earlier_build(host):
    windows = make_wheel(host.cwd, "p", {"p.py": "V = 0"}, tag="cp311-cp311-win_amd64")
    host.modcast("publish", windows, make_wheel(host.cwd, "p", {"p.py": "V = 1"}))
    rebuilt = make_wheel(host.cwd, "p", {"p.py": "V = 2"}, tag="py2.py3-none-any")
    assert "p for cp311-cp311-win_amd64" in host.error("publish", rebuilt)
    host.modcast("publish", rebuilt, "--update")
    assert (value(host, "p"), distributions(host)) == ("2", ["p", "p"])
