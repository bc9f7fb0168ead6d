"""A command under `modcast run --on-update`, and clients that keep it busy."""

import contextlib
import http.client
import os
import socket
import threading

from tests.bench.wheels import download_wheels
from tests.e2e.harness import ROOT, TIMEOUT, wait_until, write_tree


def publish_frameworks(host):
    requirements = ROOT / "tests/e2e/updates/requirements.txt"
    wheels = download_wheels(ROOT / "build/bench/wheels", host.interpreter, requirements)
    host.modcast("publish", *wheels, "--python", host.interpreter)


def pinned_wheels(host, pins):
    """Return the wheels of requirements that are separated by spaces."""
    file = write_tree(host.home, {"pins.txt": pins.replace(" ", "\n")}) / "pins.txt"
    return download_wheels(ROOT / "build/bench/wheels", requirements=file)


class Client(http.client.HTTPConnection):
    """Speaks to a port on loopback, or to the path of a Unix socket."""

    def __init__(self, address):
        super().__init__("127.0.0.1", address if isinstance(address, int) else 80, TIMEOUT)
        self._address = address

    def connect(self):
        if isinstance(self._address, int):
            return super().connect()
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self._address))

    def get(self, path):
        self.request("GET", path)
        response = self.getresponse()
        return response.status, response.read().decode()


def get(address, path="/"):
    with contextlib.closing(Client(address)) as client:
        return client.get(path)


def first_answer(address, path="/"):
    def answer():
        with contextlib.suppress(ConnectionRefusedError, FileNotFoundError):
            return get(address, path)

    return wait_until(answer, "it answers")


class Load:
    """Calls `request` on several threads, until it ends. Then none may have failed."""

    def __init__(self, request, threads=3):
        self.count, self.faults = 0, []
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=[request]) for _ in range(threads)]

    def _run(self, request):
        while not self._done.wait(0.002):
            try:
                request()
                self.count += 1
            except Exception as error:
                self.faults.append(repr(error))

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        if kind is None:
            assert self.count and not self.faults, (self.count, len(self.faults), self.faults[:3])


def http_load(address, path="/", keep_alive=False):
    clients = threading.local()

    def request():
        if keep_alive and not hasattr(clients, "own"):
            clients.own = Client(address)
        status, body = clients.own.get(path) if keep_alive else get(address, path)
        assert status == 200, (status, body)

    return Load(request)


class Service:
    def __init__(self, host, flags, command, wrapper=(), **options):
        self.host = host
        self._log = host.home / f"service{id(self)}.log"
        with self._log.open("w") as output:
            streams = {"stdout": output, "stderr": output} | options
            self.process = host.popen(*wrapper, "modcast", "run", *flags, "--", *command, **streams)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, *texts, after=0):
        """Return the first line that has one of `texts`, of those from offset `after` on."""

        def found():
            has_ended = self.process.poll() is not None
            lines = [
                line for line in self.log[after:].splitlines() if any(t in line for t in texts)
            ]
            assert lines or not has_ended, self.log[-4000:]
            return lines

        try:
            return wait_until(found, f"it says {texts}")[0]
        except AssertionError as error:
            raise AssertionError(self.log[-4000:]) from error

    def update(self, files):
        """Publish a source tree, and return what the supervisor says came of it."""
        offset = len(self.log)
        flags = ["--update", "--allow-syntax-errors", "--python", self.host.interpreter]
        short = self.host.publish(files, *flags)["release"][:12]
        ends = [
            f"over to {short}",
            f"restarted on {short}",
            f"swapped to {short}",
            f"{short} did not",
        ]
        return self.wait_for(*ends, after=offset).partition("modcast: ")[2]

    def pids(self):
        """Return the supervisor's children, less the agent and its watchdog."""
        pid = self.process.pid
        with open(f"/proc/{pid}/task/{pid}/children") as listed:
            children = list(map(int, listed.read().split()))

        def is_command(child):
            with contextlib.suppress(ProcessLookupError):
                return os.getsid(child) == os.getsid(pid)

        return list(filter(is_command, children))

    def wait_until_alone(self):
        return wait_until(lambda: len(pids := self.pids()) == 1 and pids, "one process is left")[0]

    def stop(self):
        self.process.terminate()
        try:
            self.process.communicate(timeout=TIMEOUT)
        finally:
            self.process.kill()
