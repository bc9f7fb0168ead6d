"""Whatever looks for a file of the release finds it, on an empty cache too."""

import subprocess

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.importer.twin import on_disk
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.sqlite_only

PRELUDE = """
import app, ctypes, glob, os, pathlib, runpy, shutil, sqlite3, subprocess, sys
site = os.path.dirname(os.path.dirname(app.__file__))
def output(*command, **options):
    return subprocess.check_output(command, text=True, **options).strip()
"""


def contents(directory, python):
    directory.mkdir(parents=True)
    library = directory / "libanswer.so"
    source = "int answer(void) { return 42; }"
    subprocess.run(["cc", "-shared", "-o", library, "-xc", "-"], input=source.encode(), check=True)
    native = {
        "vendor/lib/libanswer.so.1": library.read_bytes(),
        "native-1.0.data/data/lib/libanswer.so": library.read_bytes(),
        "native-1.0.data/data/share/native/a.txt": "shared",
        "native-1.0.data/scripts/shell-tool": "#!/bin/sh\necho shell",
    }
    tucked = {
        "tucked.pth": "import sys, os, sysconfig as c; "
        "sys.path.append(c.get_path('purelib') + '/tucked.prefix/lib')",
    }
    return {
        "wheels": [
            make_wheel(directory, "native", native, executable=list(native)[-1:]),
            make_wheel(directory, "hook", tucked),
            make_wheel(directory, "away", {"tucked.prefix/lib/tucked_away.py": "V = 'away'"}),
        ],
        "tree": {"app/__init__.py": "", "jobs/task.py": "NAME = 'task'", "jobs/q.sql": "select"},
        "fetch": "auto",
    }


LOOKS = {
    "open(site + '/jobs/q.sql').read()": "select",
    "open(os.fsencode(site + '/app/../jobs/q.sql')).read()": "select",
    "os.chdir(site + '/app') or open('../jobs/q.sql').read()": "select",
    "os.chdir(site) or open('jobs/q.sql').read()": "select",
    "os.path.isfile(site + '/jobs/q.sql'), os.path.exists(site + '/absent')": "True False",
    "os.access(site + '/jobs/q.sql', os.R_OK)": "True",
    "pathlib.Path(sys.prefix, 'share/native').is_dir()": "True",
    "[name for name in sorted(os.listdir(site)) if '.' not in name and name[0] != '_']": (
        "['app', 'jobs', 'vendor']"
    ),
    "sum(len(glob.glob(path + '/vendor/lib/lib*.so*')) for path in sys.path)": "1",
    "sum(name == 'a.txt' for _, _, names in os.walk(sys.prefix + '/share') for name in names)": "1",
    "runpy.run_path(site + '/jobs/task.py')['NAME']": "task",
    "sys.path.append(site + '/jobs') or __import__('task').NAME": "task",
    "__import__('tucked_away').V": "away",
    "ctypes.CDLL(site + '/vendor/lib/libanswer.so.1').answer()": "42",
    "ctypes.CDLL(sys.prefix + '/lib/libanswer.so').answer()": "42",
    "open(shutil.which('shell-tool')).read().split()[-1]": "shell",
    "output('cat', site + '/jobs/q.sql')": "select",
    "output('sh', '-c', 'cat \"$(dirname \"$(command -v python)\")\"/../share/native/*')": "shared",
    "output('cat', 'jobs/q.sql', cwd=site, env={})": "select",
    "os.system('shell-tool')": "shell\n0",
}


@pytest.mark.parametrize("look", LOOKS)
def test_a_look_finds_what_has_not_arrived(twin, look):
    assert twin.output(f"{PRELUDE}print({look})") == LOOKS[look]


@pytest.mark.each_python
def test_each_python_has_its_questions_and_reads_seen(twin):
    looks = "pathlib.Path(site, 'jobs').exists(), pathlib.Path(site, 'vendor/lib').is_dir(), "
    looks += "pathlib.Path(sys.prefix, 'share/native/a.txt').read_text()"
    assert twin.output(f"{PRELUDE}print({looks})") == "True True shared"


def test_a_command_that_is_not_python_gets_the_whole_release(twin):
    script = 'cd "$(dirname "$(command -v python)")/.." && cat share/native/* lib/*/*/jobs/q.sql'
    assert twin.run("sh", "-c", script) == (0, "sharedselect", "")


def test_the_wrapped_functions_pass_for_the_real_ones(twin):
    code = """
        import inspect, os, pickle, traceback
        print(os.stat in os.supports_dir_fd, os.stat.__name__, inspect.signature(os.lstat))
        print(pickle.loads(pickle.dumps(os.stat))('/').st_ino == os.stat(path='/').st_ino)
        try:
            os.stat('absent')
        except OSError as error:
            print(error, len(traceback.extract_tb(error.__traceback__)))
        """
    assert twin.output(code).endswith("'absent' 1")


def test_a_look_fetches_only_what_it_leads_to(twin):
    host = twin.new_host()
    code = f"{PRELUDE}os.stat(site + '/jobs'); shutil.which('ls'); output('true')"
    code += "; os.path.exists(sys.prefix + '/conda-meta'); os.listdir(sys.prefix + '/var')"
    host.python(code, "--fetch", "used")
    assert "jobs" in on_disk(host)
    assert "vendor" not in on_disk(host)


def test_nothing_is_watched_once_the_release_has_arrived(twin, start):
    host = twin.new_host()
    live = start(host, "import os, posix")
    wait_until(lambda: live("(os.path.exists('/'), os.stat is posix.stat)[1]"), "it has arrived")
    assert "vendor" in on_disk(host)
    code = "import sys; print(getattr(sys.modules.get('modcast._file_guard'), '_hook', None))"
    assert host.python(code) == "None"


def test_in_an_outage_a_look_is_no_absence_and_a_child_still_starts(host, server):
    host.publish({"app/__init__.py": "", "jobs/task.py": ""})
    host.python("import app", "--fetch", "used")
    server.stop()
    code = """
        import app, modcast, os, subprocess
        subprocess.run(['true'], check=True)
        try:
            os.path.exists(app.__path__[0] + '/../jobs')
        except modcast.Unreachable:
            print('unreachable')
        """
    result = host.execute(*host.python_command(code, "--offline"))
    assert result.stdout == "unreachable\n"
    assert "a child process may miss part of the release" in result.stderr
    result = host.modcast("run", "--offline", "--", "echo", "ran")
    assert result.stdout == "ran\n"
    assert "part of the release is missing" in result.stderr
