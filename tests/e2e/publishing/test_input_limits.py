"""Input past a limit is refused at once, with little memory, disk or processor to do it in."""

import os
import struct
import zipfile

import pytest

from tests.e2e.publishing.tools import exported
from tests.e2e.wheels import make_wheel

GIB = 1 << 30
CAPS = ["prlimit", f"--data={256 << 20}", f"--fsize={8 << 20}", "--cpu=5"]


def refusal(host, path):
    result = host.execute(*CAPS, "modcast", "publish", path, check=False, timeout=30)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result
    assert host.reports("channels") == []
    return result.stderr


def wheel_with(host, members, alter=lambda entries: None):
    """Return a wheel whose directory says what `alter` makes of the entries for `members`."""
    path = make_wheel(host.home, "p", {})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        alter([archive.getinfo(name) for name in members])
    return path


def declaring(size):
    def alter(entries):
        for entry in entries:
            entry.file_size = size

    return alter


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def test_a_good_wheel_is_published_under_the_same_caps(host):
    host.execute(*CAPS, "modcast", "publish", wheel_with(host, {"p.py": "V = 1"}))
    assert "p.py" in exported(host)


def test_a_member_that_inflates_past_what_it_declares(host):
    wheel = wheel_with(host, {"bomb": bytes(32 << 20)}, declaring(10))
    assert "bomb: it is longer than it says" in refusal(host, wheel)


def test_members_that_share_their_bytes(host):
    wheel = make_wheel(host.home, "p", {"bomb": bytes(1 << 20)})
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("p.py", "")
        archive.filelist += [archive.getinfo("bomb")] * 1000
    assert "members overlap" in refusal(host, wheel)


def test_members_that_declare_more_than_the_limits(host):
    one = wheel_with(host, {"big": ""}, declaring(8 * GIB + 1))
    assert "big: it is larger than the limit of 8 GiB" in refusal(host, one)
    several = wheel_with(host, dict.fromkeys("abcde", ""), declaring(7 * GIB))
    assert "more than the limit of 32 GiB for a wheel" in refusal(host, several)


@pytest.mark.parametrize(
    ("count", "words"), [(2_000_001, "more than 2000000 files"), (1, "archive is damaged")]
)
def test_a_vast_directory_of_members(host, count, words):
    wheel = host.home / "p-1-py3-none-any.whl"
    sparse(wheel, 4 * GIB)
    with wheel.open("ab") as file:
        file.write(struct.pack("<4sQ12x4Q", b"PK\6\6", 44, count, count, 4 * GIB, 0))
        file.write(struct.pack("<4s4xQI", b"PK\6\7", 4 * GIB, 1) + b"PK\5\6" + bytes(18))
    assert words in refusal(host, wheel)


def test_a_file_over_the_limit(host):
    tree = host.tree({"p/__init__.py": ""})
    sparse(tree / "p/big.py", 8 * GIB + 1)
    for path in (tree, tree / "p/big.py"):
        assert "big.py: it is larger than the limit of 8 GiB" in refusal(host, path)


def test_a_path_or_a_name_that_is_too_long(host):
    path = "/".join(["d" * 200] * 11)
    assert "longer than 2048 bytes" in refusal(host, host.tree({path: ""}))
    assert "longer than 2048 bytes" in refusal(host, wheel_with(host, {path: ""}))
    assert "longer than 255 bytes" in refusal(host, wheel_with(host, {"n" * 256: ""}))


def test_a_pipe_or_a_device_as_an_input(host):
    wheels = host.tree({})
    os.mkfifo(wheels / "p-1-py3-none-any.whl")
    for path in (wheels / "p-1-py3-none-any.whl", "/dev/zero"):
        assert f"{path} is neither a file nor a directory" in refusal(host, path)
    assert "any.whl is not a regular file" in refusal(host, wheels)


def test_a_pipe_in_a_tree_is_left_out_and_a_link_to_a_device_is_refused(host):
    tree = host.tree({"p.py": ""})
    (tree / "endless.py").symlink_to("/dev/zero")
    assert "endless.py points to /dev/zero, outside the input" in refusal(host, tree)
    (tree / "endless.py").unlink()
    os.mkfifo(tree / "pipe.py")
    assert "pipe.py" in host.execute(*CAPS, "modcast", "publish", tree).stderr
    assert exported(host) == ["p.py"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (os.mkfifo, "is not a regular file"),
        (lambda path: path.symlink_to("/dev/zero"), "is not a regular file"),
        (lambda path: sparse(path, GIB), "is larger than the limit of 64 MiB"),
    ],
    ids=["pipe", "device", "vast"],
)
def test_a_record_that_cannot_be_read(host, make, words):
    tree = host.tree({"p-1.dist-info/METADATA": "Name: p\nVersion: 1\n"})
    make(tree / "p-1.dist-info/RECORD")
    assert f"RECORD {words}" in refusal(host, tree)


def test_pipes_named_like_project_files_are_not_waited_for(host):
    info = "p-1.dist-info"
    tree = host.tree(
        {"p.py": "", f"{info}/METADATA": "Name: p\nVersion: 1\n", f"{info}/RECORD": "p.py,,\n"}
    )
    os.mkfifo(tree / "pyproject.toml")
    os.mkfifo(tree / info / "direct_url.json")
    assert "Left out 2 paths" in host.modcast("publish", tree, timeout=30).stderr


def test_tags_that_multiply(host):
    choices = ".".join("abcdefghijklmnop")
    lines = f"Tag: {choices}-{choices}-{choices}\n" * 10_000
    wheel = make_wheel(host.home, "p", {"p-1.0.dist-info/WHEEL": lines})
    assert "more than 4096 tags" in refusal(host, wheel)
