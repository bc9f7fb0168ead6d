"""Certificates, and ways to talk to a server's two ports as no modcast client would."""

import contextlib
import http.client
import random
import re

from tests.e2e.harness import TIMEOUT

MIB = 1 << 20
#: For a `Client` that takes little more from the server than the test reads.
SMALL_WINDOW = ("grpc.http2.bdp_probe", 0)


def make_token(client, name, role="read", **fields):
    """Return the headers of a new token."""
    return bearer(client.call("CreateToken", token={"name": name, "role": role, **fields}).secret)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def dashboard_port(server):
    return int(re.search(r"dashboard at \S+:(\d+)", server.log.read_text())[1])


def get(server, path, headers=(), *, source="127.0.0.1"):
    """Return the status and the text of a page. `headers` may repeat a name."""
    connection = http.client.HTTPConnection(
        "127.0.0.1", dashboard_port(server), TIMEOUT, source_address=(source, 0)
    )
    with contextlib.closing(connection):
        connection.putrequest("GET", path)
        for name, value in headers:
            connection.putheader(name, value)
        connection.endheaders()
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(server):
    status, text = get(server, "/metrics", bearer(server.token))
    assert status == 200, text
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    return {name: float(value) for name, value in samples}


def publish_large_file(host, size):
    """Publish app/data, which does not compress, and return its bytes."""
    data = random.Random(0).randbytes(size)
    host.publish({"app/__init__.py": "V = 1", "app/data": data})
    return data


def make_certificate(host, name):
    certificate, key = host.home / f"{name}.pem", host.home / f"{name}.key"
    request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    host.execute(*request.split(), *names, "-out", certificate, "-keyout", key)
    return certificate, key
