"""The interpreter's own environment stays behind the release, and any other is left alone."""

import pytest

from tests.e2e.harness import make_bare_python, write_tree
from tests.e2e.importer.test_activation import install_modcast
from tests.e2e.importer.twin import UV
from tests.e2e.wheels import make_wheel

pytestmark = [pytest.mark.sqlite_only, pytest.mark.each_python]

WHO = "import shared; print(shared.WHO)"


def environment(python, prefix, who, files=()):
    """Return the Python of a new virtual environment, which has its own copy of `shared`."""
    interpreter = make_bare_python(python, prefix)
    (site,) = prefix.glob("lib/python*/site-packages")
    write_tree(site, {"shared.py": f"WHO = {who!r}", **dict(files)})
    return interpreter


@pytest.fixture
def own(python, tmp_path):
    files = {
        "local.py": "",
        "editable.pth": f"{tmp_path}/checkout\nimport os; os.own_pth = 1",
        "../../../share/both/own.txt": "own",
        "../../../share/both/same.txt": "own",
        "../../../bin/own-tool": "",
        "../../../etc/tool.conf": "own",
        "../../../share/kernels/python3/kernel.json": "own",
    }
    write_tree(tmp_path / "checkout", {"edited.py": "", "inner_module.py": "WHO = 'own'"})
    return environment(python, tmp_path / "own", "own", files)


@pytest.fixture
def host(new_host, own, tmp_path):
    host = new_host(python=own)
    files = {
        "shared.py": "WHO = 'release'",
        "inner.pth": "inner",
        "inner/inner_module.py": "WHO = 'release'",
        "lib-1.0.data/data/share/both/served.txt": "served",
        "lib-1.0.data/data/share/both/same.txt": "served",
    }
    host.modcast("publish", make_wheel(tmp_path, "lib", files))
    return host


@pytest.mark.parametrize("command", [["python"], ["python", "-I"], ["./script"], ["./shell"]])
def test_the_own_environment_works_behind_the_release(host, own, command):
    code = """if True:
        import edited, inner_module, local, os, shared, site, sys, sysconfig
        print(shared.WHO, inner_module.WHO, os.own_pth, shared.__file__.startswith(sys.prefix))
        print(os.path.dirname(local.__file__) in site.getsitepackages())
        both = sys.prefix + '/share/both/'
        print({name: open(both + name).read() for name in sorted(os.listdir(both))})
        print(os.path.exists(sysconfig.get_path('scripts') + '/own-tool'))
        """
    scripts = {"script": f"#!{own}\n{code}", "shell": "#!/bin/sh\n./script"}
    write_tree(host.cwd, {name: text.encode() for name, text in scripts.items()})
    for name in scripts:
        (host.cwd / name).chmod(0o755)
    assert host.modcast("run", "--", *command, "-c", code).stdout.splitlines() == [
        "release release 1 True",
        "True",
        "{'own.txt': 'own', 'same.txt': 'served', 'served.txt': 'served'}",
        "True",
    ]
    assert sorted(path.name for path in own.parents[1].glob("share/both/*")) == [
        "own.txt",
        "same.txt",
    ]


def test_what_is_written_beside_the_own_environments_files_stays_in_the_channel(host, own):
    host.modcast("promote", "main", "other")
    prelude = "import os, sys; os.chdir(sys.prefix); "
    look = "print(open('etc/tool.conf').read(), os.listdir('share/kernels/python3'))"
    write = "open('etc/tool.conf', 'w').write('mine'); os.mkdir('share/kernels/python3/mine')"
    host.python(prelude + write)
    assert host.python(prelude + look).startswith("mine")
    assert host.python(prelude + look, "--channel", "other") == "own ['kernel.json']"
    assert host.execute(own, "-c", prelude + look).stdout == "own ['kernel.json']\n"


@pytest.mark.parametrize("flags", [[], ["--relocatable"]])
def test_a_script_that_an_installer_made_for_an_awkward_path_gets_the_release(
    host, python, tmp_path, flags
):
    prefix = tmp_path / "with space"
    host.execute(UV, "venv", "--no-cache", "--python", python, *flags, prefix)
    files = {"tool.py": f"def main(): {WHO}", "shared.py": "WHO = 'local'"}
    wheel = make_wheel(tmp_path, "tool", files, entry_points="[console_scripts]\ntool = tool:main")
    host.execute(UV, "pip", "install", "--offline", "--no-cache", "--python", prefix, wheel)
    assert (prefix / "bin/tool").read_text().startswith("#!/bin/sh")
    assert host.modcast("run", "--", prefix / "bin/tool").stdout == "release\n"


def test_a_link_to_an_interpreter_is_that_interpreter(host, python, tmp_path):
    link = write_tree(tmp_path / "local/bin", {}) / "python3"
    link.symlink_to(python.resolve())
    code = "import sys, shared; print(sys.base_prefix, sys.prefix)"
    (answer,) = {
        host.modcast("run", "--", name, *flags, "-c", code).stdout
        for name in (link, python.resolve())
        for flags in ([], ["-I"])
    }
    assert answer.startswith(f"{python.resolve().parents[1]} ")


def test_a_scripts_first_line_chooses_the_interpreter(host, python, tmp_path):
    other = environment(python, tmp_path / "other", "other", {"only_there.py": ""})
    script = write_tree(host.cwd, {"script": f"#!{other}\nimport only_there; {WHO}"}) / "script"
    script.chmod(0o755)
    assert host.modcast("run", "--", "timeout", "60", script).stdout == "release\n"
    shell = ["--python", other, "--", "sh", "-c", script]
    assert host.modcast("run", *shell).stdout == "release\n"


def test_a_named_python_is_the_one_that_plain_python_means(host, python, tmp_path):
    other = environment(python, tmp_path / "other", "other", {"only_there.py": ""})
    code = f"import only_there; {WHO}"
    script = write_tree(host.cwd, {"script": f"#!/usr/bin/env python3\n{code}"}) / "script"
    script.chmod(0o755)
    for command in ["python", "-c", code], ["nice", "python3", "-c", code], [script]:
        assert host.modcast("run", "--python", other, "--", *command).stdout == "release\n"
    for command in "python", "true":
        assert "/absent" in host.error("run", "--python", "/absent", "--", command)


def test_another_environment_is_untouched(host, python, tmp_path):
    other = environment(python, tmp_path / "other", "other")
    report = f"{WHO}; import sys; print(sys.prefix, sys.path, sorted(sys.modules))"
    alone = host.execute(other, "-c", report).stdout
    assert alone.startswith("other\n")
    spawn = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    for parent in ["python", "-c", spawn], ["sh", "-c", '"$@"', "sh"]:
        assert host.modcast("run", "--", *parent, other, "-c", report).stdout == alone


def test_a_base_interpreter_gets_the_release_and_still_says_where_it_is(host, python):
    code = f"{WHO}; import sys; print(sys.prefix == sys.base_prefix)"
    command = ["sh", "-c", '"$@"', "sh", python.resolve(), "-c", code]
    assert host.modcast("run", "--", *command).stdout == "release\nTrue\n"
    nested = ["modcast", "run", "--channel", "main", "--", *command[4:]]
    assert host.modcast("run", "--", *nested).stdout == "release\nFalse\n"


def test_an_environment_that_a_served_program_makes_outlasts_the_release(host):
    host.modcast("run", "--", "sh", "-c", "python -m venv --without-pip made")
    host.modcast("cache", "clean")
    code = "import sys, importlib.util as u; print(sys.prefix, u.find_spec('shared'))"
    assert host.execute("made/bin/python", "-c", code).stdout == f"{host.cwd}/made None\n"


def test_install_and_auto_leave_the_prefix_alone(host, own):
    install_modcast(own.parents[1])
    report = f"{WHO}; import sys; print(sys.prefix)"
    child = f"import subprocess; subprocess.run([sys.executable, '-c', {report!r}])"
    expected = f"release\n{own.parents[1]}\n" * 2
    code = f"{report}; sys.stdout.flush(); {child}"
    assert host.execute(own, "-c", f"import modcast; modcast.install(); {code}").stdout == expected
    assert host.execute(own, "-c", code, env={"MODCAST_AUTO": 1}).stdout == expected
