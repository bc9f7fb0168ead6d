"""Where settings come from, and the ways to reach a server."""

import codecs
import signal

import pytest

from tests.e2e.harness import Server, write_tree
from tests.e2e.server.tools import make_certificate

UNSET = dict.fromkeys(("MODCAST_SERVER", "MODCAST_TOKEN_FILE", "MODCAST_CACHE_DIR"))


def configure(host, content):
    return write_tree(host.home / ".config/modcast", {"config.toml": content}) / "config.toml"


def test_a_flag_wins_over_the_environment_which_wins_over_the_file(host):
    def channel(*flags, **env):
        return host.report("status", *flags, env=env)["channel"]

    assert channel() == "main"
    configure(host, 'channel = "file"')
    assert channel() == "file"
    assert "set, but empty" in host.error("resolve", env={"MODCAST_CHANNEL": ""})
    elsewhere = write_tree(host.home / "xdg", {"modcast/config.toml": 'channel = "xdg"'})
    assert channel(XDG_CONFIG_HOME=elsewhere) == "xdg"
    assert channel(MODCAST_CHANNEL="env") == "env"
    assert channel("--channel", "flag", MODCAST_CHANNEL="env") == "flag"
    assert host.report("--channel", "first", "status")["channel"] == "first"


def test_the_nearest_token_wins_in_either_form(host, server):
    configure(host, 'token = "wrong"')
    host.modcast("status")
    host.modcast("status", "--token-file", server.token_file, env={"MODCAST_TOKEN": "wrong"})
    configure(host, 'token_file = "absent"')
    host.modcast("status", env={"MODCAST_TOKEN_FILE": None, "MODCAST_TOKEN": server.token})


def test_a_program_runs_from_a_config_file_alone(host, server):
    host.publish({"a.py": ""}, "--channel", "prod")
    file = configure(
        host,
        f"""
        # As for cron.
        server = "{server.address}"
        token_file = "token"  # Beside this file.
        cache_dir = "~/cache"
        channel = 'prod'
        offline = false
        inherit = 1
        """,
    )
    file.with_name("token").write_text(server.token)
    assert host.python("import a; print(a.__file__)", env=UNSET).startswith(f"{host.cache}/")


def test_relative_paths_hold_after_a_change_of_directory(host, server):
    host.publish({"a.py": ""})
    (host.cwd / "token").write_text(server.token)
    child = "cd / && python -c 'import a; print(a.__file__)'"
    flags = ["--token-file", "token", "--cache-dir", "../cache"]
    assert host.modcast("run", *flags, "--", "sh", "-c", child).stdout.startswith(f"{host.cache}/")


def test_files_are_read_as_editors_save_them(host, server):
    for content in [
        b'channel = "prod"',
        b'# A comment\r\nchannel = "prod"\r\n\r\n',
        codecs.BOM_UTF8 + b'channel = "prod"\r\n',
        b'\tChannel = " prod "  \n# caf\xc3\xa9',
    ]:
        configure(host, content)
        assert host.report("status")["channel"] == "prod", content
    for content in (b"", b"\n", b"# Nothing yet", codecs.BOM_UTF8):
        configure(host, content)
        assert host.report("status")["channel"] == "main", content
    secret = server.token.encode()
    for content in (secret, secret + b"\r\n", b" " + secret + b"\n\n", codecs.BOM_UTF8 + secret):
        (host.cwd / "token").write_bytes(content)
        assert host.report("status", "--token-file", "token")["ok"]


def test_a_bad_config_file_is_named_and_not_quoted(host):
    for content, words in [
        ('channel = "a"\ntoken = s3cret\n', "line 2"),
        ('token = "s3cret\n', "line 1"),
        ('token = "s3cret"\ntoken = "s3cret"\n', "line 2"),
        ('token = "s3cret"'.encode("utf-16"), "UTF-8"),
        (b'token = "s3cret" # caf\xe9\n', "UTF-8"),
        ('chanel = "prod"', "no setting 'chanel'"),
        ('[modcast]\nchannel = "prod"', "'modcast'"),
        ('fetch = "some"', "auto, used and all"),
        ('server = "a:b:c"', "a:b:c"),
    ]:
        file = configure(host, content)
        message = host.error("resolve", env={"MODCAST_SERVER": None})
        assert str(file) in message and words in message, message
        assert "s3cret" not in message
    file.unlink()


def test_a_bad_variable_is_named(host):
    for name, value in {
        "MODCAST_SERVER": "127.0.0.1:port",
        "MODCAST_OFFLINE": "maybe",
        "MODCAST_FETCH": "some",
        "MODCAST_CHANNEL": "a b",
        "MODCAST_AGENT_IDLE": "soon",
    }.items():
        assert name in host.error("resolve", env={name: value})
    assert "absent" in host.error("status", "--token-file", "absent")
    (host.cwd / "token").write_text("two\nlines\n")
    assert "one token" in host.error("status", "--token-file", "token")


def test_the_local_admin_token_goes_to_no_other_server(host, server):
    write_tree(host.home, {".local/share/modcast/admin.token": server.token})
    assert "there is no token" in host.error("status", env={"MODCAST_TOKEN_FILE": None})


def test_an_address_may_be_spelled_in_several_ways(host, server):
    port = server.address.partition(":")[2]
    for address in (f"http://{server.address}/", f" LOCALHOST:{port} ", f"{server.address},"):
        assert host.report("status", "--server", address)["ok"]


def test_tls(host, server):
    certificate, key = make_certificate(host, "ours")
    other_certificate, other_key = make_certificate(host, "theirs")
    flags = ["--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key"]
    for wrong, words in [(other_key, "key is not that of"), (certificate, "key is not in PEM")]:
        assert words in host.execute("modcast-server", *flags, wrong, check=False).stderr
    server.stop()
    server.flags = ("--tls-cert", certificate, "--tls-key", key)
    server.start()
    assert "https://" in host.error("status")

    host.env["MODCAST_SERVER"] = f"https://{server.address}"
    assert "TLS failed" in host.error("status")
    assert "TLS failed" in host.error("status", "--ca-file", other_certificate)
    host.env["MODCAST_CA_FILE"] = certificate
    other_name = host.env["MODCAST_SERVER"].replace("127.0.0.1", "localhost")
    assert "TLS failed" in host.error("status", "--server", other_name)
    host.publish({"a.py": "V = 1"})
    assert host.python("import a; print(a.V)") == "1"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP], ids=["gone", "hung"])
def test_the_next_server_takes_over(host, server, tmp_path, how):
    host.publish({"a.py": "V = 1", "b.py": "V = 2"})
    host.modcast("backup", "copy.db")
    spare = Server(tmp_path / "spare").restore(host.cwd / "copy.db").start()
    try:
        host.env.update(MODCAST_SERVER=f"{server.address},{spare.address}", MODCAST_FETCH="used")
        assert host.python("import a; print(a.V)") == "1"
        server.process.send_signal(how)
        if how == signal.SIGTERM:
            server.process.wait()
        result = host.execute(*host.python_command("import b; print(b.V)"))
        assert (result.stdout, result.stderr) == ("2\n", "")
    finally:
        spare.stop()


@pytest.mark.parametrize("flag", ["--fetch", "--cache-size", "--channel", "--server"])
def test_a_bad_value_of_a_flag_is_wrong_usage_and_names_the_flag(host, flag):
    assert host.error("run", flag, "a b", "--", "true", code=2).startswith(f"modcast: {flag}: ")
