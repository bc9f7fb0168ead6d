"""The certificates that a server makes, is given, and changes while it serves."""

import socket
import ssl
import stat
import time

import pytest

from tests.e2e.harness import TIMEOUT, Server, wait_until
from tests.e2e.server.tools import dashboard_port, get, make_certificate, metrics

pytestmark = pytest.mark.sqlite_only

ANYWHERE = "0.0.0.0:0"


@pytest.fixture
def start_server(tmp_path):
    """Return a function that starts a server, on the same data each time."""
    server = Server(tmp_path / "public")

    def start(listen, *flags):
        if server.process:
            server.stop()
        server.address, server.flags = listen, flags
        return server.start()

    yield start
    server.stop()


def ports(server):
    return [int(server.address.partition(":")[2]), dashboard_port(server)]


def presented(port, trusted, name="127.0.0.1"):
    """Return the certificate that a strict client, which asks for `name`, is shown."""
    context = ssl.create_default_context(cafile=trusted)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2", "http/1.1"])
    with (
        socket.create_connection(("127.0.0.1", port), TIMEOUT) as plain,
        context.wrap_socket(plain, server_hostname=name) as secure,
    ):
        return secure.getpeercert()


def titles(server, trusted):
    return {presented(port, trusted)["subject"][0][0][1] for port in ports(server)}


def test_a_public_listener_gets_a_certificate_that_lasts_through_restarts(new_host, start_server):
    server = start_server(ANYWHERE, "--http", ANYWHERE)
    authority = server.data / "tls/ca.pem"
    assert f"copy {authority} to each client, and set MODCAST_CA_FILE" in server.log.read_text()
    for file in authority.parent.iterdir():
        is_secret = "PRIVATE KEY" in file.read_text()
        assert is_secret == (file != authority) == (stat.S_IMODE(file.stat().st_mode) == 0o600)
    for port in ports(server):
        for name in ("127.0.0.1", "localhost", socket.gethostname()):
            presented(port, authority, name)
        with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
            presented(port, authority, "code.example.org")

    trusted = server.log.with_name("copied.pem")
    trusted.write_bytes(authority.read_bytes())
    start_server(ANYWHERE, "--tls-name", "Code.example.org", "--tls-name", "2001:db8::1")
    for name in ("code.example.org", "2001:db8::1"):
        presented(int(server.address.partition(":")[2]), trusted, name)
    host = new_host(server)
    assert "https://" in host.error("status")
    host.env["MODCAST_SERVER"] = f"https://{server.address}"
    assert "TLS failed" in host.error("status")
    host.env["MODCAST_CA_FILE"] = trusted
    host.publish({"a.py": "V = 1"})
    assert host.python("import a; print(a.V)") == "1"


def test_a_certificate_near_its_end_is_renewed_by_the_same_authority(host, start_server):
    server = start_server(ANYWHERE, "--http", ANYWHERE)
    tls = server.data / "tls"
    authority = (tls / "ca.pem").read_bytes()

    def days_left():
        ends = (presented(port, tls / "ca.pem")["notAfter"] for port in ports(server))
        return {round((ssl.cert_time_to_seconds(end) - time.time()) / 86400) for end in ends}

    def age_to(days):
        own = tls / "server.key"
        x509, request = ["openssl", "x509", "-copy_extensions", "copy"], host.home / "request"
        host.execute(*x509, "-x509toreq", "-in", own, "-key", own, "-out", request)
        aged = host.execute(*x509, "-req", "-in", request, "-CA", tls / "ca.key", "-days", days)
        (tls / "aged").write_text(own.read_text().partition("-----BEGIN CERT")[0] + aged.stdout)
        (tls / "aged").replace(own)

    age_to("31")
    wait_until(lambda: days_left() == {31}, "both ports show that one")
    age_to("29")
    wait_until(lambda: days_left() == {90}, "both ports show a new one")
    assert (tls / "ca.pem").read_bytes() == authority


def test_plain_text_needs_loopback_or_the_flag(new_host, start_server):
    server = start_server(ANYWHERE, "--http", ANYWHERE, "--plaintext")
    assert new_host(server).report("status")["ok"] and get(server, "/livez")[0] == 200
    assert not (server.data / "tls").exists()
    start_server("127.0.0.1:0", "--http", ANYWHERE)
    assert new_host(server).report("status")["ok"]
    presented(dashboard_port(server), server.data / "tls/ca.pem")
    start_server(ANYWHERE, "--http", "127.0.0.1:0")
    assert metrics(server)["modcast_certificate_expiry_timestamp_seconds"] > 0


def test_a_given_certificate_is_reloaded_only_when_it_is_sound(host, start_server):
    (old, old_key), (new, new_key) = (make_certificate(host, name) for name in ("old", "new"))
    trusted = host.home / "both.pem"
    trusted.write_text(old.read_text() + new.read_text())
    flags = ["--http", "127.0.0.1:0", "--tls-cert", old, "--tls-key", old_key]
    server = start_server("127.0.0.1:0", *flags)

    def keeps_the_old_one(reason):
        wait_until(lambda: reason in server.log.read_text(), "the server says why")
        assert titles(server, trusted) == {"old"}

    old_key.write_text(new_key.read_text())
    keeps_the_old_one("the key is not that of")
    old.write_text(new.read_text() + trusted.read_text()[:200])
    keeps_the_old_one("cut short")
    old.write_bytes(b"\xef\xbb\xbf" + new.read_bytes().replace(b"\n", b" \r\n"))
    wait_until(lambda: titles(server, trusted) == {"new"}, "both ports show the new one")


def test_the_hosts_openssl_configuration_is_not_read(new_host, start_server, tmp_path, monkeypatch):
    # It is for the host's own OpenSSL, which may have providers that the programs lack.
    (tmp_path / "openssl.cnf").write_text(
        "openssl_conf = init\n"
        "[init]\nalg_section = algorithms\n"
        "[algorithms]\ndefault_properties = fips=yes\n"
    )
    monkeypatch.setenv("OPENSSL_CONF", str(tmp_path / "openssl.cnf"))
    server = start_server(ANYWHERE)
    host = new_host(server)
    host.env["OPENSSL_CONF"] = tmp_path / "openssl.cnf"
    host.env["MODCAST_CA_FILE"] = server.data / "tls/ca.pem"
    host.env["MODCAST_SERVER"] = f"https://{server.address}"
    host.publish({"tax.py": "RATE = 1"})
    assert host.python("import tax; print(tax.RATE)") == "1"
