"""The shipped HAProxy configuration, running on loopback in front of real servers."""

import asyncio
import contextlib
import os
import socket
import ssl
import subprocess
import threading
import urllib.request

from tests.e2e.harness import ROOT, TIMEOUT, Server, wait_until

DEPLOY = ROOT / "deploy"
HAPROXY = "/usr/sbin/haproxy"
# Each process has a loopback network of its own, so its ports need not be chosen.
NETWORK = f"127.{64 + os.getpid() // 256 % 64}.{os.getpid() % 256}"
GRPC_PORT, HTTP_PORT = 7421, 7422


def make_certificate(directory, address):
    """Return the files of a self-signed certificate and its key, named as HAProxy finds them."""
    certificate, key = directory / f"{address}.pem", directory / f"{address}.pem.key"
    request = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    names = ["-subj", f"/CN={address}", "-addext", f"subjectAltName=IP:{address}"]
    command = [*request.split(), *names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def fetch(url, context=None, **headers):
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    with opener.open(urllib.request.Request(url, headers=headers), timeout=TIMEOUT) as answer:
        return answer.read().decode()


def backend(directory, number, *flags, database="sqlite"):
    """Return the server, not yet started, that a balancer knows by this number."""
    address = f"{NETWORK}.{number}"
    behind = ["--http", f"{address}:{HTTP_PORT}", "--trusted-proxy", "127.0.0.1/32"]
    server = Server(directory / f"server{number}", *behind, *flags, database=database)
    server.address = f"{address}:{GRPC_PORT}"
    return server


class Balancer:
    """Stands in for a server, to a `Host` that trusts `certificate`."""

    def __init__(self, directory, servers, **settings):
        self.host = f"{NETWORK}.100"
        self.address = f"https://{self.host}:{GRPC_PORT}"
        self.token_file = servers[0].token_file
        self.certificate, _ = make_certificate(directory, self.host)
        self.configuration = DEPLOY / "haproxy.cfg"
        self.log = directory / "haproxy.log"
        self.env = {
            "PROXY_CERT": self.certificate,
            "PROXY_NOT_ROOT": 1,
            "PROXY_LISTEN": f"{self.host}:{GRPC_PORT}",
            "PROXY_DASHBOARD": f"{self.host}:{HTTP_PORT}",
            "PROXY_GRPC_PORT": GRPC_PORT,
            "PROXY_HTTP_PORT": HTTP_PORT,
            "PROXY_CONNECTIONS": 400,
            **{f"PROXY_SERVER_{n}": s.address.split(":")[0] for n, s in enumerate(servers, 1)},
            **settings,
        }

    def tls(self, protocol):
        context = ssl.create_default_context(cafile=self.certificate)
        context.set_alpn_protocols([protocol])
        return context

    def is_up(self, number):
        """Whether calls go to that server, by the last word of the log on it."""
        log, name = self.log.read_text(), f"calls/server{number} is "
        return log.rfind(name + "UP") >= log.rfind(name + "DOWN")

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.host, HTTP_PORT)) == 0

    def __enter__(self):
        env = {name: str(value) for name, value in self.env.items()}
        command = [HAPROXY, "-db", "-f", self.configuration]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        wait_until(self._listens, "HAProxy listens")
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(TIMEOUT)


class Tunnel:
    """Stands in for a server without TLS, and reaches a balancer from the address `source`."""

    def __init__(self, balancer, source):
        self.token_file = balancer.token_file
        self.token = self.token_file.read_text().strip()
        self._far = dict(
            host=balancer.host, port=GRPC_PORT, ssl=balancer.tls("h2"), local_addr=(source, 0)
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._closed = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()])

    async def _serve(self):
        await asyncio.start_server(self._join, sock=self._listener)
        await asyncio.to_thread(self._closed.wait)

    async def _join(self, near_reader, near_writer):
        async def copy(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError):
                while data := await reader.read(1 << 16):
                    writer.write(data)
                    await writer.drain()

        with contextlib.closing(near_writer), contextlib.suppress(asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(**self._far)
            await asyncio.gather(copy(near_reader, far_writer), copy(far_reader, near_writer))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._thread.join()
        self._listener.close()
