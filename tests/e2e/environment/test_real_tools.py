"""Tools that others wrote, and that failed where a release only resembled an environment."""

import os
from pathlib import Path

import pytest

from tests.e2e.harness import make_bare_python, write_tree
from tests.e2e.wheels import download_wheels

# The release is large, so one worker makes it and runs them all.
pytestmark = [pytest.mark.sqlite_only, pytest.mark.xdist_group("real tools")]

NOTES = """
    import flask, os, sqlite3
    app = flask.Flask(__name__)
    os.makedirs(app.instance_path, exist_ok=True)
    with sqlite3.connect(app.instance_path + '/notes.db') as db:
        db.execute('create table if not exists notes (text)')
        db.execute('insert into notes values (1)')
        print(*db.execute('select count(*) from notes').fetchone())
    """


def contents(directory, python):
    return {
        "wheels": download_wheels(python, Path(__file__).with_name("tools.txt")),
        "tree": {"notes/__init__.py": NOTES, "pricing.py": "V = 'release'"},
        "fetch": "auto",
    }


def test_flask_keeps_its_instance_folder_through_a_publish_and_a_cleaning(twin):
    host = twin.new_host()
    host.modcast("promote", "main", "notes")
    host.env["MODCAST_CHANNEL"] = "notes"
    counts = [host.python("import notes")]
    host.publish({"unrelated.py": ""}, "--update")
    counts.append(host.python("import notes"))
    host.wait_for_idle_agent()
    host.modcast("cache", "clean")
    counts.append(host.python("import notes"))
    local = [twin.local.execute("python", "-c", "import notes").stdout.strip() for _ in counts]
    assert counts == local == ["1", "2", "3"]


def test_opentelemetrys_wrapper_keeps_the_release(twin, tmp_path):
    command = ["opentelemetry-instrument", "python", "-c", "import pricing; print(pricing.V)"]
    assert twin.run(*command) == (0, "release", "")
    python = make_bare_python(twin.python, tmp_path / "stale")
    write_tree(next(tmp_path.glob("stale/lib/*/site-packages")), {"pricing.py": "V = 'local'"})
    assert twin.full.modcast("run", "--python", python, "--", *command).stdout == "release\n"


def test_jupyter_finds_another_projects_extension(twin):
    code = """
        import glob, os
        from jupyter_core.paths import jupyter_path
        for directory in jupyter_path('labextensions'):
            for file in glob.glob(directory + '/*/*/package.json'):
                print(os.path.relpath(file, directory))
        """
    assert twin.output(code) == "@jupyter-widgets/jupyterlab-manager/package.json"


def test_a_module_runs_the_program_that_its_wheel_has(twin):
    status, version, _ = twin.run("python", "-m", "ninja", "--version")
    assert status == 0
    assert twin.run("ninja", "--version") == (0, version, "")


def test_coverage_counts_no_served_code(twin):
    script = "coverage run mine.py && coverage report"
    _, report, _ = twin.run("sh", "-c", script, files={"mine.py": "import pricing, markupsafe"})
    assert [line.split()[0] for line in report.splitlines()[2::2]] == ["mine.py", "TOTAL"]


def test_a_directory_that_a_pth_file_computes_is_imported_from(twin):
    assert twin.output("import cmeel_example as e; print(e.cmeel_add(3, 4))") == "7"


def test_alembics_templates_arrive_writable(twin):
    script = "cd $(mktemp -d -p .) && alembic init m >/dev/null && stat -c '%a %n' m/env.py"
    assert twin.run("sh", "-c", script) == (0, "644 m/env.py", "")


def test_collectstatic_follows_a_rollback(twin):
    host = twin.new_host()
    host.modcast("promote", "main", "shop")
    host.env["MODCAST_CHANNEL"] = "shop"
    settings = """
        SECRET_KEY, STATIC_URL, STATIC_ROOT = 'key', '/static/', 'collected'
        INSTALLED_APPS = ['django.contrib.staticfiles', 'shop']
        """
    write_tree(host.cwd, {"settings.py": settings})
    collected = host.cwd / "collected/app.js"

    def collect():
        if collected.exists():
            # Django goes by whole seconds, so the last collection is put in the one before.
            before = collected.stat().st_mtime - 1
            for file in [collected, *host.cache.glob("*/views/*/lib/*/*/shop/static/app.js")]:
                os.utime(file, (min(before, file.stat().st_mtime - 1),) * 2)
        command = "python -m django collectstatic --noinput --settings settings"
        host.modcast("run", "--", *command.split())
        return collected.read_text()

    for version in "good", "bad":
        host.publish({"shop/__init__.py": "", "shop/static/app.js": version}, "--update")
        assert collect() == version
    host.modcast("rollback", "shop")
    assert collect() == "good"
