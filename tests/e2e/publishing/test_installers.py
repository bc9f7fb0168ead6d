"""Inputs that uv or pip made, or must fetch."""

import hashlib
import shutil

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.publishing.tools import distributions, exported, make_project, value
from tests.e2e.wheels import make_wheel

APP = {
    "app/__init__.py": "import dep\nV = dep.V\ndef main(): print('main', V)",
    "app/.libs/x": "",
    "app/old.py": "print 1",
    "app-1.0.data/scripts/tool": "#!python\nprint('tool')\n",
    "app-1.0.data/data/share/app/note.txt": "note",
}


@pytest.fixture
def wheels(installer):
    points = "[console_scripts]\napp = app:main\n"
    script = ["app-1.0.data/scripts/tool"]
    app = make_wheel(
        installer.index, "app", APP, requires=["dep"], entry_points=points, executable=script
    )
    return app, make_wheel(installer.index, "dep", {"dep.py": "V = 1"})


def release_of(host, *inputs):
    return host.report("publish", *inputs)["release"]


def test_an_environment_is_the_same_release_as_its_wheels(host, installer, wheels):
    environment = installer.make_environment(host.cwd / "my env", "app")
    (site,) = environment.glob("lib/*/site-packages")
    assert release_of(host, environment) == release_of(host, site) == release_of(host, *wheels)
    shutil.rmtree(environment)
    assert host.modcast("run", "--", "app").stdout == "main 1\n"


def test_a_target_directory_keeps_its_scripts_and_loose_files(host, installer, wheels):
    target = host.cwd / "share"
    installer.install(host.interpreter, "--target", target, "app")
    write_tree(target, {"app/local.py": "V = 2", "mine.py": "V = 3", "dep/x.txt": ""})
    host.modcast("publish", target)
    assert distributions(host) == ["app", "dep", "mine"]
    assert {"dep/x.txt", "share/app/note.txt"} < set(exported(host))
    assert [value(host, name) for name in ("app", "app.local", "mine")] == ["1", "2", "3"]
    assert host.modcast("run", "--", "sh", "-c", "app; tool").stdout == "main 1\ntool\n"


def test_metadata_that_an_upgrade_left_behind_is_named(host):
    target = host.cwd / "share"
    for version in "12":
        wheel = make_wheel(host.cwd, "p", {"p.py": f"V = {version}"}, version=version)
        shutil.unpack_archive(wheel, target, "zip")
    assert "both p-1.dist-info and p-2.dist-info; --exclude" in host.error("publish", target)
    host.modcast("publish", target, "--exclude", "p-1.dist-info")
    assert (value(host, "p"), distributions(host)) == ("2", ["p"])


def test_a_project_is_built(host, installer):
    project = make_project(host.cwd / "proj", "V = 1")
    host.modcast("publish", "proj")
    assert (value(host, "proj"), distributions(host)) == ("1", ["proj"])
    (project / "src/proj.py").unlink()
    failed = host.modcast("publish", "proj/pyproject.toml", check=False)
    assert failed.returncode == 1 and f"{installer.name} failed" in failed.stderr
    assert "src/proj.py" in failed.stderr


def test_an_editable_install_is_followed(host, installer):
    project = make_project(host.cwd / "my proj", "V = 1")
    environment = installer.make_environment(host.cwd / "env", "--editable", project)
    (project / "src/proj.py").write_text("V = 2")
    host.modcast("publish", environment)
    shutil.rmtree(project)
    assert value(host, "proj") == "2"
    assert "my proj has lost its directory" in host.error("publish", environment)


@pytest.mark.parametrize("stub", ["proj.egg-link", "easy-install.pth"])
def test_a_path_of_this_machine_is_refused(host, stub):
    tree = host.tree({stub: "/home/me/proj\n", "m.py": ""})
    assert stub in host.error("publish", tree)
    host.modcast("publish", tree, "--exclude", stub)
    assert exported(host) == ["m.py"]


def test_requirements_are_the_same_release_as_their_wheels(host, installer, wheels):
    write_tree(host.cwd, {"requirements.txt": "-r more/base.txt\n", "more/base.txt": "app # x\n"})
    assert release_of(host, "requirements.txt", "--exclude=old.py") == release_of(host, *wheels)
    (host.cwd / "requirements.txt").write_text("absent-thing\n")
    failed = host.modcast("publish", "requirements.txt", check=False)
    assert failed.returncode == 1 and "absent-thing" in failed.stderr


def test_requirements_are_never_taken_from_a_stale_cache(host, installer):
    (host.cwd / "requirements.txt").write_text("./proj\ndep\n")
    project = make_project(host.cwd / "proj", "")
    for version in "12":
        (project / "src/proj.py").write_text(f"V = {version}")
        make_wheel(installer.index, "dep", {"dep.py": f"V = {version}"})
        host.modcast("publish", "requirements.txt")
        assert (value(host, "proj"), value(host, "dep")) == (version, version)


def test_a_lock_file_is_followed_and_its_hashes_checked(host, installer, wheels):
    lock = 'lock-version = "1.0"\ncreated-by = "test"\n'
    for wheel in wheels:
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        lock += f'[[packages]]\nname = "{wheel.name[:3]}"\nversion = "1.0"\n'
        lock += f'wheels = [{{path = "../index/{wheel.name}", hashes.sha256 = "{digest}"}}]\n'
    (host.cwd / "pylock.toml").write_text(lock)
    make_wheel(installer.index, "dep", {"dep.py": "V = 2"}, version="2.0")
    assert release_of(host, "pylock.toml") == release_of(host, *wheels)
    make_wheel(installer.index, "dep", {"dep.py": "V = 3"})
    failed = host.modcast("publish", "pylock.toml", check=False)
    assert failed.returncode == 1 and digest in failed.stderr


def test_each_python_gets_the_version_resolved_for_it(host, new_host, installer, bare_python):
    for version in "12":
        make_wheel(installer.index, "p", {"p.py": f"V = {version}"}, version=version)
    lines = "p==1; python_version < '3.12'\np==2; python_version >= '3.12'\n"
    (host.cwd / "requirements.txt").write_text(lines)
    pythons = [bare_python("3.10"), bare_python("3.15")]
    host.modcast("publish", "requirements.txt", *(f"--python={python}" for python in pythons))
    assert [value(new_host(python=python), "p") for python in pythons] == ["1", "2"]


def test_without_an_installer_the_error_says_so(host):
    (host.cwd / "requirements.txt").write_text("p\n")
    path = host.env["PATH"].removesuffix(":/usr/bin:/bin")
    assert "needs uv or pip" in host.error("publish", "requirements.txt", env={"PATH": path})
