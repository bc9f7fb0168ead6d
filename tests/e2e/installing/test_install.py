"""The wheel, and pip's own build from git, in environments that cannot see the sources."""

import contextlib
import os
import platform
import shutil
import socket
import subprocess
import sys
import zipfile

import pytest

from tests.e2e.databases import shared_cluster
from tests.e2e.harness import (
    ROOT,
    TIMEOUT,
    Host,
    Server,
    make_bare_python,
    wait_for_address,
    wait_until,
    write_tree,
)
from tests.e2e.installing.old_root import OldHost

pytestmark = pytest.mark.xdist_group("install")

NO_SETTINGS = dict.fromkeys(("MODCAST_SERVER", "MODCAST_TOKEN_FILE", "MODCAST_CACHE_DIR"))


def run(*command, cwd=None):
    """Run a tool in the developer's environment, which has pip's settings and ccache's home."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextlib.contextmanager
def checkout_in(directory):
    """Yield a git repository of the sources as they are now, and then delete it."""
    checkout = directory / "checkout"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, checkout / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]):
        run(*git, *words, cwd=checkout)
    yield checkout
    shutil.rmtree(checkout)


def install(directory, requirement, base=sys.executable):
    python = make_bare_python(base, directory / "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    return python


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    with checkout_in(directory) as checkout:
        run("cmake/manylinux/build_wheel.sh", sys.prefix, directory, cwd=checkout)
    (built,) = directory.glob("*.whl")
    return built


@contextlib.contextmanager
def user_of(python, directory):
    """Yield a host that finds only the installed programs, and has no settings."""
    host = Host(directory / "home", Server(directory / "unused"), python)
    host.env.update(NO_SETTINGS, PATH=f"{python.parent}:/usr/bin:/bin")
    write_tree(host.cwd, {"project/mylib/__init__.py": "ANSWER = 42"})
    try:
        yield host
    finally:
        host.modcast("agent", "stop", check=False)


@contextlib.contextmanager
def serving(host, *flags):
    """Start the installed server, without waiting for it, and yield it and its log."""
    log = host.home / "server.log"
    with log.open("w") as file, host.popen("modcast-server", *flags, stderr=file) as process:
        try:
            yield process, log
        finally:
            process.terminate()
            process.wait(TIMEOUT)
    assert process.returncode == 0, log.read_text()


def check_installation(python, directory):
    with user_of(python, directory) as host, serving(host, "--listen", "127.0.0.1:0") as server:
        host.env["MODCAST_SERVER"] = wait_for_address(*server)
        host.env["MODCAST_TOKEN_FILE"] = host.home / ".local/share/modcast/admin.token"
        release = host.report("publish", "project/mylib")["release"]

        use = "import mylib, modcast; print(mylib.ANSWER, modcast.current().id, modcast.__file__)"
        bare = make_bare_python(python, directory / "bare")
        for command, env in [
            ([python, "-c", f"import modcast; modcast.install(); {use}"], {}),
            ([python, "-c", use], {"MODCAST_AUTO": "1"}),
            ([python, "-I", "-c", use], {"MODCAST_AUTO": "1"}),
            (["modcast", "run", "--", python, "-c", use], {}),
            (["modcast", "run", "--", bare, "-c", use], {}),
        ]:
            answer, running, package = host.execute(*command, env=env).stdout.split()
            assert (answer, running) == ("42", release)
            assert package.startswith(f"{directory}/venv/")
        assert os.readlink(f"/proc/{host.agent()['pid']}/exe").endswith("/libexec/modcast-client")

        # Being installed does not turn it on.
        plain = host.execute(python, "-c", "import mylib", check=False)
        assert "ModuleNotFoundError" in plain.stderr
        write_tree(host.home, {".config/modcast/config.toml": "auto = true"})
        assert host.execute(python, "-c", use).stdout.split()[:2] == ["42", release]

        write_tree(host.cwd, {"mylib.py": ""})
        failed = host.execute(
            python, "-c", "import mylib; print('ran')", env={"MODCAST_CHANNEL": "typo"}, check=False
        )
        assert (failed.returncode, failed.stdout) == (1, "")
        assert failed.stderr == "modcast: there is no channel 'typo'\n"


@pytest.mark.each_python
def test_one_wheel_gives_each_python_a_server_and_a_client(wheel, python, tmp_path):
    check_installation(install(tmp_path, wheel, base=python), tmp_path)


def test_pip_builds_a_server_and_a_client_from_git(tmp_path):
    with checkout_in(tmp_path) as checkout:
        python = install(tmp_path, f"git+file://{checkout}")
    check_installation(python, tmp_path)


def test_wheel_has_its_notices_and_needs_only_glibc(wheel, tmp_path):
    assert wheel.name.endswith(f".manylinux_2_17_{platform.machine()}.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "modcast/py.typed").exists()
    assert (tmp_path / "modcast.start").exists()  # From 3.18 on, a .pth file runs no code.
    assert not list(tmp_path.rglob("*.pyc"))
    (notices,) = tmp_path.rglob("NOTICES")
    assert "Apache License" in notices.read_text()
    assert "GCC RUNTIME LIBRARY EXCEPTION" in notices.read_text()
    programs = sorted(tmp_path.glob("*.data/scripts/*"))
    assert [program.name for program in programs] == ["modcast", "modcast-server"]
    (client,) = tmp_path.glob("*.data/data/libexec/modcast-client")
    for program in [*programs, client]:
        lines = run("readelf", "--dynamic", program).splitlines()
        needed = [line.split("[")[1] for line in lines if "(NEEDED)" in line]
        assert needed
        glibc = ("libc.", "libm.", "libpthread.", "libdl.", "librt.", "ld-linux")
        assert all(name.startswith(glibc) for name in needed), needed
        assert str(wheel.parent).encode() not in program.read_bytes()


def test_three_commands_work_with_no_configuration(wheel, tmp_path):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", 7411))
        except OSError:
            pytest.skip("the default port, 7411, is in use")
    with user_of(install(tmp_path, wheel), tmp_path) as host, serving(host):
        host.modcast("publish", "./mylib", cwd=host.cwd / "project")
        result = host.modcast("run", "--", "python", "-c", "import mylib; print(mylib.__file__)")
        assert result.stdout.startswith(f"{host.home}/.cache/modcast/")
        assert result.stderr == ""


def test_the_wheel_serves_from_postgresql(wheel, tmp_path):
    flags = ["--listen", "127.0.0.1:0", *shared_cluster().new_database().flags]
    with user_of(install(tmp_path, wheel), tmp_path) as host, serving(host, *flags) as server:
        host.env["MODCAST_SERVER"] = wait_for_address(*server)
        host.env["MODCAST_TOKEN_FILE"] = host.home / ".local/share/modcast/admin.token"
        host.modcast("publish", "project/mylib")
        assert host.python("import mylib; print(mylib.ANSWER)") == "42"


def test_the_wheel_works_on_glibc_2_17(wheel, tmp_path):
    with OldHost(tmp_path) as host:
        assert host.execute("getconf", "GNU_LIBC_VERSION").stdout == "glibc 2.17\n"
        host.install(wheel)
        wheels = [host.compile_wheel(glibc) for glibc in (17, 28)]

        with serving(host, "--listen", "0.0.0.0:0", "--tls-name", host.ALIAS) as server:
            port = wait_for_address(*server).partition(":")[2]
            data = host.home / ".local/share/modcast"
            host.env["MODCAST_SERVER"] = f"{host.ALIAS}:{port}"
            host.env["MODCAST_TOKEN_FILE"] = data / "admin.token"
            assert "no CA certificates" in host.error("log")
            # Where RHEL keeps the system's authorities.
            authority = (data / "tls/ca.pem").read_bytes()
            write_tree(host.root, {"etc/pki/tls/certs/ca-bundle.crt": authority})

            host.modcast("publish", *wheels)
            assert host.python("import native; print(native.GLIBC)") == "17"
            records = wait_until(
                lambda: host.reports("audit", "--kind", "import"), "the import is recorded"
            )
            assert [record["user"] for record in records] == [host.USER]
            host.stop_agent()

        database = ["--data", tmp_path / "other", "--database", shared_cluster().url]
        refused = host.execute("modcast-server", "--listen=127.0.0.1:0", *database, check=False)
        assert refused.returncode == 1
        assert "--database needs libpq 14 or later" in refused.stderr
