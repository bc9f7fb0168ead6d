"""Help, suggestions and completion, the last in real shells on a terminal."""

import os
import pty
import re
import select
import subprocess

import pytest

from tests.e2e.harness import BIN, TIMEOUT

pytestmark = pytest.mark.sqlite_only


def test_help_shows_the_common_settings_once_and_how_run_is_used(host):
    assert len(re.findall(r"\[MODCAST_", host.modcast("help", "settings").stdout)) == 10
    assert "modcast run [OPTIONS] -- COMMAND" in host.modcast("help", "run").stdout
    assert "__complete" not in host.modcast("help").stdout


def test_help_and_completion_work_when_the_settings_do_not(host):
    wrong = {"MODCAST_FETCH": "sometimes"}
    assert "MODCAST_FETCH" in host.error("channels", env=wrong)
    for words in [["help", "status"], ["completion", "bash"], ["__complete", "--", "pub"]]:
        assert host.modcast(*words, env=wrong).stdout


def test_a_slip_gets_a_suggestion_and_another_word_none(host):
    for typed, meant in [
        ("pubish src", "publish"),
        ("Status", "status"),
        ("roll prod", "rollback"),
        ("agent sotp", "stop"),
        ("help tokn", "token"),
        ("help token craete", "create"),
        ("run --chanel=prod -- true", "--channel"),
        ("--sever x status", "--server"),
        ("promote --percnt 5 a b", "--percent"),
        ("install", None),
        ("ls --zzz", None),
    ]:
        error = host.error(*typed.split(), code=2)
        assert re.findall(r"did you mean '(.*?)'", error) == ([meant] if meant else []), typed


def test_a_setting_does_not_pass_for_a_filter(host):
    for command in ("audit", "fleet"):
        for flag in ("--host", "--channel"):
            assert "use --on HOST or --release REF" in host.error(command, flag, "a", code=2)


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc -i", "source <(modcast completion bash)"),
        ("zsh -fi", "autoload -U compinit; compinit -uD; source <(modcast completion zsh)"),
        ("fish --no-config -i", "modcast completion fish | source"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_tab_completes_commands_flags_values_and_files(tmp_path, shell, setup):
    # It stands in for every command but the two of completion, to show the line that was run.
    (tmp_path / "modcast").write_text(
        f'#!/bin/sh\ncase "$1 $2" in __complete*|completion\\ *sh) exec {BIN}/modcast "$@";; esac\n'
        'echo "<ran $*>"\n'
    )
    (tmp_path / "modcast").chmod(0o755)
    (tmp_path / "requirements.txt").touch()
    env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path), "TERM": "xterm"}
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", *shell.split()]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=tmp_path
    ) as process:

        def ran(line):
            os.write(ours, line.encode() + b"\n")
            shown = b""
            while not (found := re.search(rb"<ran (.*)>", shown)):
                assert select.select([ours], [], [], TIMEOUT)[0], shown
                shown += os.read(ours, 4096)
            return found[1].decode()

        try:
            assert ran(f"{setup}; modcast ready") == "ready"
            for typed, completed in [
                ("rollb\t", "rollback"),
                ("--server x tok\trev\t", "--server x token revoke"),
                ("help cac\tve\t", "help cache verify"),
                ("run --on-u\than\t", "run --on-update handover"),
                ("run --on-update=han\t", "run --on-update=handover"),
                ("publish --sign=req\t", "publish --sign=requirements.txt"),
                ("publish --dry\treq\t", "publish --dry-run requirements.txt"),
                ("run -- cat req\t", "run -- cat requirements.txt"),
            ]:
                assert ran("modcast " + typed) == completed
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
