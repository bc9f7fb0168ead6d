"""Whose address the audit log shows."""

import re

import pytest

from tests.e2e.harness import wait_until
from tests.e2e.server.tools import bearer, get

pytestmark = pytest.mark.sqlite_only

OWN = r"127\.0\.0\.1:\d+"


def forwarded(*values):
    return [("x-forwarded-for", value) for value in values]


def peer_of_a_call(client, server, name, *values):
    headers = bearer(server.token) + forwarded(*values)
    client.call("CreateToken", headers=headers, token={"name": name, "role": "read"})
    page = client.call("Search", filter={"kind": "token"}, newest_first=True, limit=1)
    return page.entries[0].record.peer


@pytest.mark.parametrize("flags", [["--trusted-proxy=fd00::/8", "--trusted-proxy=127.0.0.0/31"]])
def test_a_trusted_proxy_is_believed_in_what_it_appended(host, server, client):
    for number, (values, expected) in enumerate(
        [
            (["192.0.2.1"], r"192\.0\.2\.1"),
            (["192.0.2.66, 192.0.2.1"], r"192\.0\.2\.1"),
            (["192.0.2.66", "192.0.2.67,192.0.2.1:4000"], r"192\.0\.2\.1"),
            (["::ffff:192.0.2.1"], r"192\.0\.2\.1"),
            (["2001:DB8::1"], r"\[2001:db8::1\]"),
            (["192.0.2.66", "unknown"], OWN),
            (["192.0.2.66,"], OWN),
            ([], OWN),
        ]
    ):
        assert re.fullmatch(expected, peer_of_a_call(client, server, f"t{number}", *values)), values

    headers = bearer("wrong") + forwarded("192.0.2.66", "192.0.2.1")
    for source in ("127.0.0.1", "127.0.0.2"):
        assert get(server, "/", headers, source=source)[0] == 401

    def refused():
        peers = {r["peer"].partition(":")[0] for r in host.reports("audit", "--kind", "denied")}
        return len(peers) == 2 and peers

    assert wait_until(refused, "both are recorded") == {"192.0.2.1", "127.0.0.2"}


@pytest.mark.parametrize("flags", [[], ["--trusted-proxy", "127.0.0.2"]])
def test_no_other_peer_is_believed(server, client):
    assert re.fullmatch(OWN, peer_of_a_call(client, server, "forger", "192.0.2.66"))


def test_a_malformed_network_is_refused(host):
    for network in ("proxy.example.org", "10.0.0.0/33", "10.0.0.0/", "::/129", "10.0.0/8"):
        flags = ["--listen", "127.0.0.1:0", "--trusted-proxy", network]
        result = host.execute("modcast-server", *flags, check=False)
        assert result.returncode == 1 and f"'{network}' is not a network" in result.stderr
