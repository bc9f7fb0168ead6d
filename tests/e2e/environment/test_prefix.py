"""Under `modcast run`, the release is the program's virtual environment."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import BIN, TIMEOUT, Server, make_bare_python, wait_until, write_tree
from tests.e2e.importer.twin import UV
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.sqlite_only
each_python = pytest.mark.each_python

DESCRIBE = """
import os, site, sys, sysconfig, lib, app
def inside(path):
    return os.path.relpath(path, sys.prefix)
print(sys.prefix == sys.exec_prefix != sys.base_prefix, inside(os.path.dirname(sys.executable)))
print([inside(sysconfig.get_path(name)) for name in ('purelib', 'platlib', 'scripts', 'data')])
print(inside(site.getsitepackages()[0]), inside(lib.__file__), inside(app.__file__))
print(os.path.exists(sys.prefix + '/pyvenv.cfg'), open(sys.prefix + '/share/lib/a.txt').read())
real = tuple(map(os.path.realpath, site.getsitepackages()))
print(os.path.realpath(lib.__file__).startswith(real))
"""
TOOL = """
    def main():
        import inspect, sys
        print(len(inspect.stack()), sys.argv[0] == sys.prefix + '/bin/tool', sys.argv[1:])
    """


def contents(directory, python):
    files = {"lib/__init__.py": TOOL, "lib-1.0.data/data/share/lib/a.txt": "data"}
    files["lib-1.0.data/data/lib/libz.txt"] = ""
    wheel = make_wheel(directory, "lib", files, entry_points="[console_scripts]\ntool = lib:main")
    return {"wheels": [wheel], "tree": {"app.py": "V = 1"}, "fetch": "auto"}


@each_python
@pytest.mark.parametrize(
    "command",
    [
        "python main.py",
        "python -I main.py",
        "timeout 60 python3 -E main.py",
        "sh -c 'env -i \"$(command -v python)\" -I main.py'",
        "sh -c 'PYTHONPATH=other:$PYTHONPATH python main.py'",
        "sh -c 'python -O main.py'",
    ],
)
def test_sys_site_and_sysconfig_name_the_release(twin, command):
    files = {"main.py": DESCRIBE, "other/sitecustomize.py": "import app"}
    status, out, errors = twin.run(*shlex.split(command), files=files)
    assert (status, errors) == (0, "")
    assert out.startswith("True bin\n") and out.endswith("True data\nTrue")


@each_python
def test_a_child_with_no_variables_has_the_same_environment(twin):
    code = """
        import subprocess, sys
        report = 'import os, sys, app; print(sys.prefix, [v for v in os.environ if v[0] != "L"])'
        out = subprocess.check_output([sys.executable, '-I', '-c', report], env={}, text=True)
        print(out.replace(sys.prefix, 'same'))
        """
    assert twin.output(code) == "same []"


@each_python
def test_a_script_is_the_real_one(twin):
    assert twin.run("tool", "a b") == (0, "2 True ['a b']", "")
    assert twin.run("sh", "-c", 'env -i "$(command -v tool)"') == (0, "2 True []", "")


def test_the_environment_can_be_activated(twin):
    script = """
        bin=$(dirname "$(command -v python)") PATH=/usr/bin:/bin
        . "$bin/activate" && tool && [ "$VIRTUAL_ENV/bin" = "$bin" ] && deactivate && echo $PATH
        """
    assert twin.run("sh", "-c", script) == (0, "2 True []\n/usr/bin:/bin", "")


def test_installers_list_the_projects_and_their_files(twin):
    assert twin.run(UV, "pip", "list", "-q", "--no-cache", "--format", "freeze")[1] == "lib==1.0"
    code = "import importlib.metadata as m; print(*sorted(str(f) for f in m.files('lib'))[:3])"
    assert twin.output(code) == "../../../bin/tool ../../../share/lib/a.txt ../../libz.txt"


def test_a_script_that_has_not_arrived_is_fetched_through_any_link(twin):
    script = 'ln -s "$(command -v tool)" alias; env -i ./alias x'
    host = twin.new_host()
    assert host.modcast("run", "--fetch", "used", "--", "sh", "-c", script).stdout == (
        "2 True ['x']\n"
    )


def test_scripts_start_from_a_cache_with_an_awkward_path(twin):
    host = twin.new_host()
    host.env["MODCAST_CACHE_DIR"] = host.home / "it's a cache"
    assert host.modcast("run", "--", "tool").stdout == "2 True []\n"


@pytest.mark.parametrize("token", ["MODCAST_TOKEN_FILE", "MODCAST_TOKEN"])
def test_imports_with_no_variables_are_fetched_and_recorded(host, server, token):
    release = host.publish({"late.py": "V = 1"})["release"]
    host.publish({"late.py": "V = 2"})
    if token == "MODCAST_TOKEN":
        host.env |= {"MODCAST_TOKEN_FILE": None, "MODCAST_TOKEN": server.token}
    script = 'env -i "$(command -v python)" -I -c "import late; print(late.V)"'
    run = ["run", "--channel", "main@1", "--fetch", "used", "--", "sh", "-c", script]
    assert host.modcast(*run).stdout == "1\n"
    search = ["audit", "--kind", "import", "--module", "late"]
    records = wait_until(lambda: host.reports(*search), "it is recorded")
    assert [record["release"] for record in records] == [release]
    files = [path for path in host.cache.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not [path for path in files if server.token.encode() in path.read_bytes()]


def test_a_token_that_the_agent_keeps_goes_to_its_own_server(host, server, tmp_path):
    other = Server(tmp_path / "other").start()
    try:
        servers = [
            {
                "MODCAST_SERVER": each.address,
                "MODCAST_TOKEN": each.token,
                "MODCAST_TOKEN_FILE": None,
            }
            for each in (server, other)
        ]
        for env in servers:
            release = host.publish({"late.py": "V = 1"}, env=env)["release"]
        # By its id, a release has one view for both.
        run = ["run", "--channel", release, "--fetch", "used", "--", "sh", "-c"]
        child = 'env -i "$(command -v python)" -uc "print(); input(); import late; print(late.V)"'
        with host.popen("modcast", *run, child, env=servers[0]) as process:
            process.stdout.readline()
            host.modcast(*run, "python -c pass", env=servers[1])
            assert process.communicate("\n", timeout=TIMEOUT) == ("1\n", "")
    finally:
        other.stop()


def test_a_later_job_does_not_take_the_settings_of_paths_interpreter_away(host, server):
    host.publish({"a.py": ""})
    python = host.modcast("path", "--interpreter").stdout.strip()
    token = write_tree(host.cwd, {"job.token": server.token}) / "job.token"
    host.python("import a", env={"MODCAST_TOKEN_FILE": token})
    token.unlink()
    host.stop_agent()
    subprocess.run([python, "-c", "import a"], env={}, check=True, timeout=TIMEOUT)


def test_a_view_whose_start_up_file_was_deleted_gets_it_again(host):
    host.publish({"a.py": ""})
    (Path(host.report("path")["path"]) / "0-modcast.pth").unlink()
    script = "python -c 'import a, modcast; print(modcast.current().channel)'"
    assert host.modcast("run", "--", "sh", "-c", script).stdout == "main\n"


def test_a_view_stays_while_a_shell_runs_in_it(twin):
    host = twin.new_host()
    script = "modcast cache clean 2>/dev/null && tool"
    assert host.modcast("run", "--", "sh", "-c", script).stdout == "2 True []\n"


def test_the_saved_token_goes_to_no_other_server(host):
    host.publish({"a.py": ""})
    python = host.modcast("path", "--interpreter").stdout.strip()
    env = {"MODCAST_SERVER": "127.0.0.1:1", "MODCAST_TOKEN_FILE": None}
    result = host.execute(python, "-c", "import a", env=env, check=False)
    assert result.returncode == 1
    assert "there is no token for 127.0.0.1:1" in result.stderr


@each_python
def test_path_gives_an_interpreter_that_stays_on_its_release(host):
    host.publish({"a.py": "V = 1"})
    host.publish({"a.py": "V = 7"}, "--channel", "other")
    python = host.modcast("path", "--interpreter", "--link", ".venv").stdout.strip()
    assert python == f"{host.cwd}/.venv/bin/python"
    host.publish({"a.py": "V = 2"})
    host.modcast("cache", "clean")
    command = [python, "-c", "import a, sys; print(a.V, a.__file__.startswith(sys.prefix))"]
    assert subprocess.check_output(command, env={}, text=True, timeout=TIMEOUT) == "1 True\n"
    assert host.execute(*command, env={"MODCAST_CHANNEL": "other"}).stdout == "1 True\n"
    shell = ["run", "--channel", "other", "--", "sh", "-c", '"$@"', "sh"]
    assert host.modcast(*shell, *command).stdout == "1 True\n"
    host.modcast("path", "--interpreter", "--link", ".venv")
    assert host.execute(*command).stdout == "2 True\n"


@each_python
def test_a_child_that_is_given_another_channel_runs_nothing_of_its_parents(host):
    for channel in "main", "other":
        files = {"a.py": f"V = {channel!r}", f"{channel}.pth": f"import os; os.{channel} = 1"}
        host.publish(files, "--channel", channel)
    code = """
        import os, subprocess, sys
        report = 'import a, os, sys; print(a.V, hasattr(os, "main"), os.other, '
        report += 'a.__file__.startswith(sys.prefix), os.environ["VIRTUAL_ENV"] == sys.prefix)'
        os.environ['MODCAST_CHANNEL'] = 'other'
        subprocess.run([sys.executable, '-c', report])
        """
    assert host.python(code) == "other False 1 True True"


def test_a_swap_takes_the_prefix_along(host, start):
    host.publish({"a.py": "V = 1"})
    live = start(host, "import a, os, shutil, sysconfig; first = sys.prefix")
    live.swap({"a.py": "V = 2"})
    prefix = live("sys.prefix")
    assert prefix != live("first")
    assert live("a.__file__") == live("sysconfig.get_path('purelib')") + "/a.py"
    assert live("sys.executable") == live("shutil.which('python')") == f"{prefix}/bin/python"


def test_a_python_whose_libraries_are_in_lib64_imports_through_the_finder(host, tmp_path):
    """Red Hat's Pythons put both lib64 and lib on the path."""
    base = Path(host.execute("python", "-c", "import sys; print(sys.base_prefix)").stdout.strip())
    home = write_tree(tmp_path / "home", {})
    for name in "lib", "lib64":
        (home / name).symlink_to(base / "lib")
    host.publish({"a.py": "", "x.pth": "inner", "inner/b.py": ""})
    code = """if True:
        import a, b, sys
        print(type(a.__loader__).__name__, type(b.__loader__).__name__)
        print([path.split('/site-packages')[1] for path in sys.path if path.startswith(sys.prefix)])
        """
    env = {"PYTHONHOME": home, "PYTHONPLATLIBDIR": "lib64", "MODCAST_FETCH": "used"}
    result = host.modcast("run", "--", "sh", "-c", 'python -c "$0"', code, env=env)
    assert result.stdout == "ReleaseLoader ReleaseLoader\n['', '/inner']\n"


def test_a_view_whose_modcast_has_gone_does_not_run_unrecorded(host):
    host.publish({"a.py": ""})
    copy = host.home / "installation"
    for part in "libexec", "share":
        shutil.copytree(BIN.parent / part, copy / part)
    shutil.copy(BIN / "modcast", write_tree(copy / "bin", {}))
    python = host.execute(copy / "bin/modcast", "path", "--interpreter").stdout.strip()
    shutil.rmtree(copy / "share")
    result = host.execute(python, "-c", "import a; print('ran')", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"modcast: activation failed: .*\n", result.stderr)


def test_a_python_newer_than_any_that_was_tested_is_refused(host, python, tmp_path):
    host.publish({"a.py": ""})
    newer = make_bare_python(python, tmp_path / "newer")
    pretend = "import _imp; _imp.extension_suffixes = lambda: ['.cpython-318-%s-linux-gnu.so']"
    (site,) = tmp_path.glob("newer/lib/*/site-packages")
    write_tree(site, {"newer.pth": pretend % os.uname().machine})
    message = host.error("run", "--", newer, "-c", "print('ran')")
    assert "is Python 3.18, and this modcast works with 3.10 to 3.15" in message
