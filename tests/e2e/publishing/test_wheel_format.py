import random
import shutil
import zipfile

import pytest

from tests.e2e.publishing.tools import distributions, exported, value
from tests.e2e.wheels import make_wheel


@pytest.fixture
def wheel(tmp_path):
    return lambda name, files, **options: make_wheel(tmp_path / "dist", name, files, **options)


def test_new_bytes_under_an_old_wheel_name_are_served(host, wheel):
    for version in "12":
        host.modcast("publish", wheel("p", {"p.py": f"V = {version}"}))
        assert value(host, "p") == version


def test_import_names_come_from_the_files(host, wheel):
    host.modcast("publish", wheel("my_tools", {"alpha/__init__.py": "V = 1", "beta.py": "V = 2"}))
    assert (value(host, "alpha"), value(host, "beta")) == ("1", "2")
    failed = host.execute(*host.python_command("import my_tools"), check=False)
    assert "ModuleNotFoundError: No module named 'my_tools'" in failed.stderr


def test_data_directories_are_spread_as_pip_does(host, wheel):
    files = {
        "p-1.0.data/purelib/p/__init__.py": "",
        "p-1.0.data/platlib/p/x.py": "V = 'x'",
        "p-1.0.data/scripts/tool": "#!python\nimport p.x; print(p.x.V)\n",
        "p-1.0.data/scripts/shell": "#!/bin/sh -e\necho shell\n",
        "p-1.0.data/data/bin/extra": "#!/bin/sh\necho extra\n",
        "p-1.0.data/data/share/p/note.txt": "note",
        "p-1.0.data/headers/p.h": "header",
    }
    points = "[console_scripts]\nentry = p.x:V.upper [extra]\n"
    host.modcast("publish", wheel("p", files, entry_points=points))
    assert value(host, "p.x") == "x"
    for script, out in {"tool": "x\n", "shell": "shell\n", "extra": "extra\n"}.items():
        assert host.modcast("run", "--", script).stdout == out
    assert host.modcast("run", "--", "entry", check=False).stderr == "X\n"
    code = """
        import importlib.metadata, pathlib, p
        prefix = pathlib.Path(p.__file__).parents[4]
        print((prefix / "share/p/note.txt").read_text(), (prefix / "include/p/p.h").read_text())
        print(*(f.read_text() for f in importlib.metadata.files("p") if f.name == "note.txt"))
    """
    assert host.python(code) == "note header\nnote"


def test_only_a_python_shebang_is_rewritten(host, wheel):
    kept = ["#!/opt/python-tools/bash", "#!/usr/bin/env ipython", "#!/usr/bin/python2"]
    rewritten = ["#!pythonw", "#!python\r", "#!/usr/bin/env python", "#!/v/bin/python3.14t -u"]
    files = {f"p-1.0.data/scripts/{i}": f"{line}\nx\n" for i, line in enumerate(kept + rewritten)}
    host.modcast("publish", wheel("p", files))
    host.modcast("export", "main", "out")
    found = [(host.cwd / f"out/bin/{i}").read_text() for i in range(len(files))]
    assert found == [f"{line}\nx\n" for line in kept + ["#!/usr/bin/env python3"] * 4]


def test_exec_bits_odd_names_and_a_true_record(host, wheel):
    odd = ["p/a b.txt", 'p/c,"d".txt', "p/é語.txt", "p/.hidden", "p/back\\slash", "p/-n"]
    files = {"p/__init__.py": "", "p/run": "", "./p//dot": "", "p/__pycache__/x.pyc": ""}
    files.update({name: name for name in odd})
    gone = "p/gone.c,sha256=AAAA,3\np/run,md5=wrong,99\n"
    host.modcast("publish", wheel("p", files, executable=["p/run"], extra_record=gone))
    code = """
        import importlib.metadata, os, p
        files = [f for f in importlib.metadata.files("p") if f.parts[0] == "p"]
        assert all(f.size == len(f.read_binary()) for f in files)
        print(sorted(map(str, files)), [f.name for f in files if os.access(f.locate(), os.X_OK)])
    """
    assert host.python(code) == f"{sorted([*odd, 'p/__init__.py', 'p/run', 'p/dot'])} ['run']"


def test_zip64_and_stored_members(host, wheel, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    path = wheel("p", {"p/__init__.py": "V = 'deflated' * 1"})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("p/empty/", "")
        archive.writestr("p/stored.py", "V = 'stored' * 1")
    assert b"PK\x06\x06" in path.read_bytes()
    host.modcast("publish", path)
    assert (value(host, "p"), value(host, "p.stored")) == ("deflated", "stored")


def test_a_syntax_error_in_a_wheel_shows_only_on_import(host, wheel):
    host.modcast("publish", wheel("p", {"p/__init__.py": "V = 1", "p/old.py": "print 1"}))
    assert value(host, "p") == "1"
    assert "SyntaxError" in host.execute(*host.python_command("import p.old"), check=False).stderr


def test_a_renamed_wheel_and_a_directory_of_wheels(host, wheel):
    renamed = shutil.move(wheel("My.Dist-X", {"x.py": ""}), host.cwd / "download (1).WHL")
    house = wheel("b", {"b.py": ""}).parent
    (house / "b-1.0.tar.gz").touch()
    host.modcast("publish", renamed, house)
    assert distributions(host) == ["b", "my-dist-x"]
    assert [path for path in exported(host) if "/" not in path] == ["b.py", "x.py"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"../up.py": ""}, "../up.py: the path leads out"),
        ({"/abs.py": ""}, "/abs.py: the path leads out"),
        ({"p-1.0.data/other/x": ""}, "a .data directory holds only"),
        ({"q-1.0.dist-info/METADATA": ""}, "one .dist-info directory, but this has 2"),
        ({"p-1.0.dist-info/METADATA": "Name: p"}, "lacks a Name or a Version"),
        ({"p-1.0.dist-info/WHEEL": "Wheel-Version: 2.0"}, "Wheel-Version 2.0"),
        ({"p-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = p"}, "'x = p'"),
        ({"a": "", "a/b": ""}, "a is both a file and a directory"),
        ({"p.pth": "/home/me/src"}, "p.pth: it names /home/me/src"),
    ],
)
def test_a_malformed_wheel_is_refused_by_name(host, wheel, files, message):
    error = host.error("publish", wheel("p", files))
    assert "p-1.0-py3-none-any.whl" in error and message in error
    assert host.reports("channels") == []


def test_a_damaged_archive_is_refused(host, wheel):
    path = wheel("p", {})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("p.py", "V = 1")
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(b"V = 1", b"V = 2")):
        path.write_bytes(damaged)
        assert "damaged" in host.error("publish", path)


def test_a_flipped_bit_is_refused_or_harmless(host, wheel):
    path = wheel("p", {"p.py": "V = 1\n" * 50_000})
    whole = path.read_bytes()
    release = host.modcast("publish", path).stdout
    generator = random.Random(1)
    for at in generator.sample(range(len(whole)), 60):
        flipped = whole[at] ^ 0x80
        path.write_bytes(whole[:at] + bytes([flipped]) + whole[at + 1 :])
        result = host.modcast("publish", path, check=False)
        assert (result.returncode, result.stdout) in ((0, release), (1, "")), at


def test_each_python_takes_its_best_wheel(host, new_host, wheel, bare_python):
    tags = ["py3-none-any", "cp310-cp310-win_amd64", "cp311-abi3-manylinux_2_17_{}"]
    tags += ["cp315-cp315-manylinux_2_17_{}", "cp315-cp315-manylinux_2_999_{}"]
    machine = host.execute("uname", "-m").stdout.strip()
    wheels = [wheel("p", {"p.py": f"V = {i}"}, tag=t.format(machine)) for i, t in enumerate(tags)]
    old, new = (new_host(python=bare_python(version)) for version in ("3.10", "3.15"))
    host.modcast("publish", *wheels)
    assert (value(old, "p"), value(new, "p")) == ("0", "3")
    host.modcast("publish", *wheels[1:3], "--prune")
    assert value(new, "p") == "2"
    error = old.execute(*old.python_command("import p"), check=False).stderr
    for tag in ("cp310-cp310-win_amd64", "cp311-abi3-manylinux_2_17", "wants cp310-cp310-"):
        assert tag in error
