import os

import pytest

from tests.e2e.publishing.tools import distributions, exported, value

USED = {"MODCAST_FETCH": "used"}


def test_a_file_a_package_and_a_directory(host):
    tree = host.tree({"one.py": "V = 1", "pkg/__init__.py": "V = 2", "lib/three.py": "V = 3"})
    (tree / "lib/pyproject.toml").write_text("[tool.ruff]\n# [project]\n")
    host.modcast("publish", "../one.py", ".", "../lib/", cwd=tree / "pkg")
    assert [value(host, name) for name in ("one", "pkg", "three")] == ["1", "2", "3"]


def test_what_is_no_input_is_refused_by_name(host):
    tree = host.tree({"a.zip": "", "my.pkg/__init__.py": "", "empty/.keep": ""})
    os.mkfifo(tree / "pipe")
    for name, message in {
        "a.zip": "an input is a directory, a wheel",
        "my.pkg": "no package can be named",
        "empty": "nothing to publish",
        "pipe": "neither a file nor a directory",
        "absent": "No such file",
    }.items():
        error = host.error("publish", name, cwd=tree)
        assert name in error and message in error


def test_a_tree_is_cut_into_distributions(host):
    paths = "m.py m.prod.py p/__init__.py p/ext/x.py corp/a.py corp/b/__init__.py corp/c/d.py"
    host.publish(dict.fromkeys([*paths.split(), "static/a.css", "README.md"], ""))
    expected = ["README.md", "corp.a", "corp.b", "corp.c.d", "m", "m.prod.py", "p", "static"]
    assert distributions(host) == expected


@pytest.mark.parametrize("path", ["top.txt", "conf/app.yaml", "libx.so", "lib/libx.so"])
def test_code_finds_the_other_files_of_its_tree_on_an_empty_cache(host, path):
    source = f"V = open(__path__[0] + '/../{path}').read()"
    host.publish({"p/__init__.py": source, "conf/settings.py": "", path: "found"})
    assert value(host, "p", env=USED) == "found"


def test_what_is_left_out_is_counted_and_can_be_changed(host):
    kept = ["p/__init__.py", "p/tests/data/a.bin", "p/x.log"]
    hidden = [".env", "p/.conf/a.toml", "p/.conf/secret", "p/__pycache__/x.pyc", "env/pyvenv.cfg"]
    tree = host.tree(dict.fromkeys(kept + hidden, ""))
    assert host.report("publish", tree)["left_out"] == 4
    assert exported(host) == kept
    flags = ["--include=.env", "--include=.conf/*.toml", "--exclude=*.log", "--exclude=tests/data/"]
    said = host.modcast("publish", tree, *flags, "--exclude=tset").stderr
    assert exported(host) == [".env", "p/.conf/a.toml", "p/__init__.py"]
    assert [line for line in said.splitlines() if "matched" in line] == [
        "--exclude tset matched nothing"
    ]


def test_a_syntax_error_names_its_file_and_line(host):
    tree = host.tree({"src/p/__init__.py": "V = 1", "src/p/bad.py": "x = 1\n\ndef f(:\n"})
    for given in ("src", "src/p", "src/p/bad.py"):
        assert " src/p/bad.py, line 3: " in host.error("publish", given, cwd=tree)
    assert host.reports("channels") == []
    host.modcast("publish", tree / "src", "--allow-syntax-errors")
    assert value(host, "p") == "1"


def test_syntax_is_checked_for_each_python(host, bare_python):
    tree = host.tree({"m.py": "type V = int"})
    flags = [f"--python={bare_python(version)}" for version in ("3.15", "3.10")]
    host.modcast("publish", tree, flags[0])
    assert "python3.10" in host.error("publish", tree, *flags)


def test_symlinks_inside_the_tree_are_kept(host):
    tree = host.tree({"p/__init__.py": "", "q/__init__.py": "", "q/real.py": "V = 1"})
    links = {"p/near.py": "../q/real.py", "p/far.py": tree / "q/real.py", "p/chain.py": "near.py"}
    for path, target in {**links, "p/sub": "../q/", "p/dangling": "absent"}.items():
        (tree / path).symlink_to(target)
    host.modcast("publish", tree)
    code = """
        import os, p.near, p.far, p.chain, p.sub.real
        print(p.near.V + p.far.V + p.chain.V + p.sub.real.V, os.readlink(p.far.__file__))
    """
    assert host.python(code, env=USED) == "4 ../q/real.py"


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("../../outside", "outside the input"),
        ("{}/outside", "outside the input"),
        ("../.hidden", "which is left out"),
        ("link", "cannot follow"),
    ],
)
def test_a_symlink_to_what_is_not_published_is_refused(host, target, message):
    root = host.tree({"outside": "", "src/.hidden": "", "src/p/__init__.py": ""})
    (root / "src/p/link").symlink_to(target.format(root))
    error = host.error("publish", root / "src")
    assert "src/p/link" in error and message in error
    host.modcast("publish", root / "src", "--exclude", "link")
    assert exported(host) == ["p/__init__.py"]
