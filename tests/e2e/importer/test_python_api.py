"""`install`, `current`, `use` and the errors, in a Python that `modcast run` did not start."""

import textwrap

import pytest

from tests.e2e.harness import BIN

PRELUDE = f"""
import os, subprocess, sys
sys.path.append("{BIN.parent}/share/modcast/python")
import modcast

def failure(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return error
    raise AssertionError("it did not fail")

def state():
    return list(sys.path), list(sys.meta_path), list(sys.path_hooks), dict(os.environ)
"""


@pytest.fixture
def releases(host):
    return [host.publish({"p/__init__.py": "", "p/m.py": f"V = {v}"})["release"] for v in (1, 2)]


def check(host, code, **options):
    """Run `code`, whose assertions must hold."""
    result = host.execute(host.interpreter, "-c", PRELUDE + textwrap.dedent(code), **options)
    assert result.stderr == ""


@pytest.mark.each_python
def test_install_is_idempotent_and_reaches_children(host, releases):
    first = releases[0]
    check(
        host,
        f"""
        assert modcast.current() is None
        assert isinstance(failure(__import__, "p"), ModuleNotFoundError)
        release = modcast.install("main@1")
        assert release == modcast.current() == modcast.Release("{first}", "main", False)
        import p.m
        assert p.m.V == 1

        before = state()
        for ref in (None, "main@1", "{first[:12]}"):
            assert modcast.install(ref) == release
        assert "already runs 'main@1'" in str(failure(modcast.install, "main"))
        assert state() == before

        child = [sys.executable, "-c", "import p.m; print(p.m.V)"]
        assert subprocess.check_output(child) == b"1\\n"
        """,
    )


def test_keywords_win_over_the_environment(host, server, releases):
    check(
        host,
        f"""
        from pathlib import Path
        assert isinstance(failure(modcast.install, sever="typo"), TypeError)
        file = Path("{server.token_file}")
        release = modcast.install("{releases[1]}", token_file=file, offline=False)
        assert release.channel is None
        import p.m
        assert p.m.V == 2
        """,
        env={"MODCAST_TOKEN": "wrong", "MODCAST_OFFLINE": "1", "MODCAST_CHANNEL": "typo"},
    )


@pytest.mark.each_python
def test_use_leaves_the_process_as_it_was(host, releases):
    check(
        host,
        """
        before = state()
        for number in (1, 2, 1):
            with modcast.use(f"main@{number}") as release:
                import p.m
                assert (p.m.V, modcast.current()) == (number, release)
                assert type(failure(modcast.use("main").__enter__)) is modcast.Error
            assert (modcast.current(), state()) == (None, before)
            assert isinstance(failure(__import__, "p.m"), ModuleNotFoundError)

        def raise_inside():
            with modcast.use("main"):
                raise KeyError
        assert isinstance(failure(raise_inside), KeyError)
        assert (modcast.current(), state()) == (None, before)
        """,
    )


def test_a_failed_install_says_which_way_and_changes_nothing(host, server, releases):
    expect = """
        before = state()
        error = failure(modcast.install, {})
        assert type(error) is modcast.{}, repr(error)
        assert isinstance(error, modcast.Error) and not isinstance(error, ImportError)
        assert (modcast.current(), state()) == (None, before)
    """
    check(host, expect.format("'typo'", "Error"))
    check(host, expect.format("fetch='some'", "Error"))
    check(host, expect.format("token='wrong'", "Refused"))
    server.stop()
    check(host, expect.format("'main'", "Unreachable"))
