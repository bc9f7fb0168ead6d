"""What a program writes under its prefix is kept, and stays in its channel."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import Server, wait_until, write_tree
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.sqlite_only

PRELUDE = """
import app, lib, os, sys
from pathlib import Path
files = [Path(app.__path__[0], 'rate'), Path(lib.__path__[0], 'ca'), Path(sys.prefix, 'share/doc')]
"""
READ = PRELUDE + "print(*[file.read_text() for file in files])"
# The same size and time, as `cp -p` of an edited copy leaves them.
EDIT = f"""{PRELUDE}
for file in files:
    before = file.stat()
    file.write_text('edit')
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
"""
SERVED = "good good good"


@pytest.fixture
def publish(host, tmp_path):
    """Return a function that publishes a release with the same wheel and the same `app`."""
    files = {"lib/__init__.py": "", "lib/ca": "good", "lib-1.0.data/data/share/doc": "good"}
    wheel = make_wheel(tmp_path, "lib", files, entry_points="[console_scripts]\ntool = lib:main")

    def publish(number, *more, channel="main"):
        tree = {"app/__init__.py": "", "app/rate": "good", "number.py": f"N = {number}"}
        return host.publish(tree, wheel, *more, "--channel", channel)["release"]

    return publish


def saved(host):
    """Return the texts of the files that were saved from the cache, by their names."""
    state = host.home / ".local/state/modcast"
    found = [path for path in state.glob("*/written/**/*") if path.is_file()]
    return {path.name: path.read_text() for path in found}


def test_var_lasts_from_release_to_release_of_one_channel(host, publish):
    code = """
        import os, sys
        os.makedirs(sys.prefix + '/var/app', exist_ok=True)
        with open(sys.prefix + '/var/app/count', 'a') as file:
            print(file.write('x') and file.tell())
        """
    publish(1)
    assert host.python(code) == "1"
    publish(2)
    assert host.python(code) == "2"
    host.stop_agent()
    shutil.rmtree(host.cache)
    assert host.python(code, "--channel", "main@1") == "3"
    release = publish(2, channel="main/var")
    assert [host.python(code, "--channel", ref) for ref in ("main/var", release)] == ["1", "1"]
    assert (host.home / ".local/state/modcast/main/var/app/count").read_text() == "xxx"
    shutil.rmtree(host.home / ".local/state/modcast/main/var")
    assert [host.python(code, "--channel", "main@1") for _ in "12"] == ["1", "2"]
    host.python(code, env={"MODCAST_STATE_DIR": "elsewhere"})
    assert (host.cwd / "elsewhere/main/var/app/count").read_text() == "x"


def test_one_name_on_two_stores_is_two_channels(host, server, tmp_path):
    code = "import a, sys; print(open(sys.prefix + '/var/db', 'a').tell(), "
    code += "open(a.__file__ + '.log', 'a').tell()); "
    code += "[open(name, 'a').write('x') for name in (sys.prefix + '/var/db', a.__file__ + '.log')]"
    host.publish({"a.py": ""})
    assert host.python(code) == "0 0"
    host.modcast("backup", "backup.db")
    other = Server(tmp_path / "other").start()
    copy = Server(tmp_path / "copy").restore(host.cwd / "backup.db").start()
    try:
        there = {"MODCAST_SERVER": other.address, "MODCAST_TOKEN_FILE": other.token_file}
        host.publish({"a.py": ""}, env=there)
        assert host.python(code, env=there) == "0 0"
        assert host.python(code, env={"MODCAST_SERVER": copy.address}) == "1 1"
        assert host.python(code, "--offline", env=there) == "1 1"
    finally:
        other.stop()
        copy.stop()


def test_a_wheels_var_fills_only_what_the_channel_lacks(host, tmp_path):
    code = "import sys, pathlib; f = pathlib.Path(sys.prefix, 'var/db'); print(f.read_text()); "
    for version in "12":
        files = {"lib.py": "", f"lib-{version}.data/data/var/db": f"seed {version}"}
        host.modcast("publish", make_wheel(tmp_path, "lib", files, version=version))
        expected = {"1": "seed 1", "2": "mine"}[version]
        assert host.python(code + "f.write_text('mine')") == expected


@pytest.mark.parametrize("order", ["staging prod", "prod staging"])
def test_nothing_that_is_written_reaches_another_channel(host, publish, order):
    for channel in order.split():
        publish(1, channel=channel)
        assert host.python(READ, "--channel", channel) == SERVED
    generate = "for place in lib.__path__[0], app.__path__[0], app.__path__[0] + '/..':\n"
    generate += "    Path(place, 'generated.py').touch()\n"
    generate += "import importlib; importlib.invalidate_caches()\n"
    generate += "import generated, app.generated, lib.generated"
    host.python(EDIT + generate, "--channel", "staging")
    assert host.python(READ, "--channel", "staging") == "edit edit edit"
    find = "from importlib.util import find_spec as find\n"
    find += "print(find('generated'), find('app.generated'), find('lib.generated'))"
    publish(1, channel="later")
    for channel in "prod", "later":
        assert host.python(f"{READ}\n{find}", "--channel", channel) == f"{SERVED}\nNone None None"


def test_a_generated_module_is_not_recorded_as_served(host, publish):
    publish(1)
    host.python(PRELUDE + "Path(lib.__path__[0], 'made.py').touch(); import lib.made")
    (record,) = wait_until(lambda: host.reports("audit", "--kind", "shadowed"), "it is recorded")
    assert "lib/made.py" in str(record)
    host.stop_agent()
    assert host.reports("audit", "--kind", "import", "--module", "lib")
    assert not host.reports("audit", "--kind", "import", "--module", "lib.made")


@pytest.mark.parametrize("move", ["source", "wheel", "rollback", "restart"])
def test_an_altered_file_does_not_pass_into_the_next_release(host, publish, tmp_path, move):
    publish(1)
    host.python(READ)
    publish(2)
    host.python(EDIT + "Path(lib.__path__[0], 'added').write_text('mine')")
    if move == "rollback":
        host.modcast("rollback", "main")
    else:
        publish(3, *([make_wheel(tmp_path, "more", {"more.py": ""})] if move == "wheel" else []))
    if move == "restart":
        host.stop_agent()
    assert host.python(READ) == SERVED
    host.wait_for_idle_agent()
    host.modcast("cache", "clean")
    assert saved(host) == {"rate": "edit", "ca": "edit", "doc": "edit", "added": "mine"}


def test_what_an_outgoing_process_alters_does_not_last(host, publish, start):
    publish(1)
    live = start(host, PRELUDE)
    publish(2)
    assert host.python(READ) == SERVED
    live.run(EDIT)
    live.process.communicate()
    wait_until(lambda: host.python(READ) == SERVED, "the files are put back")


def test_an_installer_cannot_leave_one_version_under_the_name_of_another(host, tmp_path):
    wheels = [make_wheel(tmp_path, "lib", {"lib/__init__.py": f"V = {v}"}, version=v) for v in "12"]
    host.modcast("publish", wheels[0])
    extra = make_wheel(tmp_path, "extra", {"extra/__init__.py": ""})
    pip = [sys.executable, "-m", "pip", "--python", host.report("path")["python"]]
    host.execute(*pip, "install", "--no-index", wheels[1], extra)
    code = "import lib, extra, importlib.metadata as m; "
    code += "print(lib.V, open(lib.__file__).read(), sorted(d.version for d in m.distributions()))"
    result = host.execute(*host.python_command(code))
    assert result.stdout == "1 V = 1 ['1', '1.0']\n"
    assert "lib had been changed on this host" in result.stderr
    assert saved(host)["__init__.py"] == "V = 2"


def test_a_module_that_was_altered_and_kept_its_size_is_put_back(host):
    host.publish({"a.py": "V = 1"})
    file = Path(host.python("import a; print(a.__file__)"))
    file.write_text("V = 2")
    assert host.python("import a; print(a.V, open(a.__file__).read())") == "1 V = 1"
    assert saved(host) == {"a.py": "V = 2"}


def test_a_swap_does_not_take_an_altered_file_along(host, publish, start):
    publish(1)
    live = start(host, EDIT)
    publish(2)
    live.run("modcast.refresh()" + PRELUDE)
    assert live("[file.read_text() for file in files]") == SERVED.split()


def test_verify_repairs_what_was_altered_and_leaves_what_was_added(host, publish):
    publish(1)
    host.python(EDIT + "Path(lib.__path__[0], 'db').write_text('mine')")
    host.modcast("cache", "verify")
    assert host.python(READ + "; print(Path(lib.__path__[0], 'db').read_text())") == (
        f"{SERVED}\nmine"
    )
    assert saved(host) == dict.fromkeys(["rate", "ca", "doc"], "edit")


def test_cleaning_saves_what_was_written_and_nothing_else(host, publish):
    publish(1)
    host.modcast("run", "--", "sh", "-c", "python -m compileall -q $VIRTUAL_ENV/lib/*/site-*/app")
    host.wait_for_idle_agent()
    assert host.report("cache", "clean")["saved_files"] == 0
    places = {
        "at-top": ".",
        "in-bin": "bin",
        "tool": "bin",
        "in-share": "share",
        "in-site": "lib/python3*/site-packages",
        "in-app": "lib/python3*/site-packages/app",
        "in-lib": "lib/python3*/site-packages/lib",
    }
    prefix = Path(host.report("path")["prefix"])
    for name, place in places.items():
        directory = prefix if place == "." else next(prefix.glob(place))
        (directory / name).write_text(name)
    host.wait_for_idle_agent()
    message = host.modcast("cache", "clean").stderr
    assert f"Saved 7 files that programs wrote, in {host.home}/.local/state/modcast" in message
    assert not prefix.exists()
    assert saved(host) == {name: name for name in places}


def test_what_cannot_be_saved_is_not_deleted(host, publish):
    publish(1)
    host.python(PRELUDE + "Path(sys.prefix, 'notes').write_text('mine')")
    host.wait_for_idle_agent()
    blocked = write_tree(host.home / ".local/state/modcast/main", {"written": ""}) / "written"
    assert str(blocked) in host.error("cache", "clean")
    assert not list(host.cache.glob("v1/views/*"))
    blocked.unlink()
    host.stop_agent()
    host.modcast("cache", "clean")
    assert saved(host) == {"notes": "mine"}


def test_what_was_written_in_a_view_of_the_first_version_is_saved(host, publish):
    publish(1)
    host.modcast("agent", "start")
    view = host.cache / "v1/views/0123456789ab-0123456789abcdef0123"
    write_tree(view, {"lib/python3.11/site-packages/a.py": "", "var/app/notes.db": "rows"})
    (view / "lib/python3.11/site-packages/a.py").chmod(0o444)
    assert host.report("cache", "clean")["saved_files"] == 1
    assert (host.cache / "state/written" / view.name / "var/app/notes.db").read_text() == "rows"


def test_files_that_a_move_brings_are_newer_than_all_before(host, tmp_path):
    code = "import app, lib, os; print(*(os.stat(m.__file__).st_mtime_ns for m in (app, lib)))"
    clock = tmp_path / "clock"

    def now():
        clock.touch()
        return clock.stat().st_mtime_ns

    for version in "12":
        wheel = make_wheel(tmp_path, "lib", {"lib.py": f"V = {version}"}, version=version)
        host.publish({"app.py": f"V = {version}"}, wheel)
        host.python(code)
    before = now()
    host.modcast("rollback", "main")
    times = host.python(code)
    assert min(map(int, times.split())) >= before
    host.stop_agent()
    host.python(code, "--channel", "main@2")
    assert host.python(code) == times


def test_modes_are_those_of_an_installation(host, publish):
    publish(1)
    code = "paths = files + [files[0].parent, Path(sys.prefix, 'bin/tool')]\n"
    code += "print(*(oct(path.stat().st_mode)[-3:] for path in paths))"
    assert host.python(PRELUDE + code) == "644 644 644 755 755"
    assert os.stat(host.home / ".local/state/modcast/main").st_mode & 0o777 == 0o700
