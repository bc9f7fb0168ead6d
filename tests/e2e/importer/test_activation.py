"""How a Python comes to have the release, and what happens where it cannot."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.e2e.harness import BIN, ROOT, make_bare_python, write_tree
from tests.e2e.importer.twin import ON_DEMAND
from tests.e2e.wheels import make_wheel

each_python = pytest.mark.each_python

IMPORT = "import served; print(served.WHO)"
TREE = {"served.py": "WHO = 'release'", "corp/part.py": "", "json.py": "", "pkg/sub/m.py": ""}


def contents(directory, python):
    return {"tree": TREE}


def install_modcast(prefix):
    """Lay modcast out in a virtual environment, as its wheel does."""
    (site,) = prefix.glob("lib/python*/site-packages")
    shutil.copytree(BIN.parent / "share", prefix / "share", dirs_exist_ok=True)
    shutil.copytree(prefix / "share/modcast/python/modcast", site / "modcast")
    for name in "modcast.pth", "modcast.start":
        shutil.copy(ROOT / "client/python" / name, site)
    (prefix / "bin/modcast").symlink_to(BIN / "modcast")
    return site


@pytest.fixture
def equipped(python, tmp_path):
    """A Python that has modcast installed, and a local copy of `served`."""
    interpreter = make_bare_python(python, tmp_path / "equipped")
    write_tree(install_modcast(tmp_path / "equipped"), {"served.py": "WHO = 'local'"})
    return interpreter


@each_python
def test_auto_is_off_until_it_is_set(twin, equipped):
    host = twin.new_host()

    def who(*flags, **env):
        return host.execute(equipped, *flags, "-c", IMPORT, env=env).stdout.strip()

    assert [who(), who(MODCAST_AUTO=0)] == ["local", "local"]
    assert not host.cache.exists()
    assert [who(MODCAST_AUTO=1), who("-I", MODCAST_AUTO=1)] == ["release", "release"]
    write_tree(host.home, {".config/modcast/config.toml": "auto = true"})
    assert [who(), who(MODCAST_AUTO=0)] == ["release", "local"]


@each_python
def test_failed_auto_activation_stops_the_program(twin, equipped):
    env = {"MODCAST_AUTO": 1, "MODCAST_CHANNEL": "absent"}
    result = twin.new_host().execute(equipped, "-c", IMPORT, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"modcast: .*absent.*\n", result.stderr)


@each_python
def test_startup_files_run_once_where_modcast_is_installed(host, equipped, tmp_path):
    files = {"x.pth": "inner\nimport sys; print('pth')\n", "inner/real.py": "print('real')"}
    host.modcast("publish", make_wheel(tmp_path, "paths", files))
    write_tree(next(tmp_path.glob("equipped/lib/*/site-packages")), {"zz.pth": "../..\n"})
    for prefix, env in (["modcast", "run", "--"], {}), ([], {"MODCAST_AUTO": 1}):
        result = host.execute(*prefix, equipped, "-c", "import real", env=env)
        assert (result.stdout, result.stderr) == ("pth\nreal\n", "")


@each_python
def test_installed_modcast_survives_isolation(twin, equipped):
    host = twin.new_host()
    for command in (
        [equipped, "-I"],
        [equipped, "-E"],
        ["env", "PYTHONPATH=/nowhere", equipped],
        ["sh", "-c", 'unset PYTHONPATH; exec "$@"', "sh", equipped],
    ):
        assert host.modcast("run", "--", *command, "-c", IMPORT).stdout == "release\n"
    assert "because of -S" in host.error("run", "--", equipped, "-S", "-c", IMPORT)


def test_config_that_leaves_auto_off_does_not_pass_for_a_release(twin, equipped):
    host = twin.new_host()
    write_tree(host.home, {".config/modcast/config.toml": "auto = false"})
    command = ["env", "-u", "PYTHONPATH", "-u", "MODCAST_RELEASE", equipped, "-c", IMPORT]
    assert "without the release" in host.error("run", "--", *command)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("python -W ignore -X dev -S main.py", "because of -S"),
        ("./isolated", "because of -I"),
        ("env PYTHONPATH=. HOST_PYTHON -V", "env resets"),
        ("env -C / -u PYTHONPATH HOST_PYTHON -V", "env resets"),
        ("timeout -s INT 60 nice HOST_PYTHON -I -V", "because of -I"),
        ("flock ./lock HOST_PYTHON -uEc pass", "because of -E"),
        ("./python3.9 -V", "3.10 or later"),
    ],
)
def test_run_refuses_a_command_that_would_go_without(twin, command, cause):
    host = twin.full
    scripts = {"isolated": f"#!{host.interpreter} -I\n", "python3.9": ""}
    write_tree(host.cwd, {**scripts, "lock": ""})
    for name in scripts:
        (host.cwd / name).chmod(0o755)
    words = [host.interpreter if word == "HOST_PYTHON" else word for word in command.split()]
    assert cause in host.error("run", "--", *words)


@pytest.mark.parametrize(
    "prefix",
    [
        "python -Wignore::ImportWarning",
        "python -I",
        "python3 -uE",
        "env PYTHONPATH=. python",
        "env -C / -u PYTHONPATH -u MODCAST_RELEASE python",
        "timeout -s INT 60 nice python -I",
    ],
)
def test_python_on_the_path_has_the_release_however_it_is_isolated(twin, prefix):
    assert twin.full.modcast("run", "--", *prefix.split(), "-c", IMPORT, "-I").stdout == "release\n"


def test_unsupported_python_is_left_alone(twin):
    host = twin.new_host()
    write_tree(host.cwd, {"own/sitecustomize.py": "print('own')"})
    code = f"""
import sys
sys.version_info = (3, 9, 0)
before = sys.path[:] = ['own', *sys.path]
sys.path.insert(0, {str(BIN.parent / "share/modcast/python")!r})
import sitecustomize
print(sys.path == before, 'modcast' in sys.modules)
"""
    assert host.execute("python", "-S", "-c", code).stdout == "own\nTrue False\n"


@each_python
def test_activation_loads_little_but_modcast(twin):
    code = "import sys; print(*sys.modules)"
    added = set(twin.full.python(code).split())
    added -= set(twin.local.execute("python", "-c", code).stdout.split())
    assert {name for name in added if not name.startswith("modcast")} == {"_socket", "atexit"}


@each_python
def test_trace_says_where_each_import_came_from(twin):
    host = twin.new_host()
    command = host.python_command("import served, colorsys")
    for source in "network", "cache":
        line = host.execute(*command, env={"MODCAST_TRACE": 1}).stderr
        assert re.fullmatch(rf"modcast: served /\S+/served\.py {source} [\d.]+ ms\n", line)


def test_messages_stay_out_of_stdout_when_stderr_is_closed(twin):
    command = ["sh", "-c", 'exec python -c "$0" 2>&-', IMPORT]
    assert twin.full.modcast("run", "--", *command, env={"MODCAST_TRACE": 1}).stdout == "release\n"


@each_python
def test_why_shows_what_shadows_what(twin, equipped):
    host = twin.new_host()
    write_tree(host.cwd, {"corp/local.py": ""})

    def why(module, **options):
        report = host.report("why", module, "--python", equipped, **options)
        return [(origin["used"], origin["served"]) for origin in report["origins"]]

    assert why("served") == [(True, True), (False, False)]
    assert why("json") == [(True, False), (False, True)]
    assert why("corp") == [(True, False), (True, True)]
    assert why("corp.part") == why("pkg.sub.m") == [(True, True)]
    assert "would not find a module named 'absent'" in host.error("why", "absent")


def in_container(twin, writable):
    """Import as an arbitrary user with no home, where only `writable` can be written to."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode != 0:
        pytest.skip("a container needs root and 'unshare -m'")
    host = twin.new_host()
    with tempfile.TemporaryDirectory(dir="/tmp") as image:
        prefix = Path(image)
        prefix.chmod(0o755)
        for part in "share", "libexec":
            shutil.copytree(BIN.parent / part, prefix / part)
        (prefix / "bin").mkdir()
        shutil.copy(BIN / "modcast", prefix / "bin")
        # A PID namespace ends the agent with the program.
        script = f"""
            for place in / /tmp /var/tmp /dev/shm; do
                mountpoint -q $place || mount --bind $place $place
                mount -o remount,bind,ro $place
            done
            for place in {writable}; do mount -t tmpfs -o mode=1777 tmpfs $place; done
            exec setpriv --reuid 54321 --regid 54321 --clear-groups \
                {prefix}/bin/modcast run -- /usr/bin/python3 -c "$0"
            """
        env = dict.fromkeys(["HOME", "MODCAST_CACHE_DIR", "MODCAST_TOKEN_FILE"])
        env |= {"MODCAST_TOKEN": twin.server.token, **ON_DEMAND}
        command = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", script]
        return host.execute(*command, IMPORT, env=env, cwd="/", check=False)


def test_container_with_no_home_and_a_read_only_root(twin):
    result = in_container(twin, writable="/dev/shm")
    assert (result.stdout, result.stderr) == ("release\n", "")


def test_container_with_nowhere_to_write_names_the_setting(twin):
    result = in_container(twin, writable="")
    assert result.returncode == 1
    assert re.fullmatch(r"modcast: no place for the cache.*MODCAST_CACHE_DIR.*\n", result.stderr)


def test_cache_that_became_unreadable_is_not_taken_for_absence(twin):
    if os.geteuid() != 0:
        pytest.skip("changing user needs root")
    code = """
        import os, pkg.sub
        os.setuid(54321)
        try:
            import pkg.sub.m
        except PermissionError:
            print('denied')
        """
    assert twin.full.python(code) == "denied"


def test_program_does_not_start_without_the_sitecustomize_of_its_release(host):
    host.publish({"sitecustomize.py": "print('custom')"})
    host.modcast("run", "--", "/bin/true", env={"PATH": BIN})
    result = host.execute(*host.python_command("print('ran')", "--offline"), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "not in the cache" in result.stderr
