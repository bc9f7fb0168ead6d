"""The rows on a new process: how soon a handover is live, and how soon a swap says it must be."""

import contextlib
import http.client
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .process import BenchError, Daemon, Environment, free_port, run, wait_until
from .product import Modcast
from .programs import PROGRAMS, WORKLOADS
from .report import progress
from .results import Verdict
from .stage import ROUND_TRIP_MS, Stage
from .wheels import download_wheels

_SETTLE_SECONDS = 0.7  # Lets the old process end, and the agent finish its background work.
_CLIENTS, _THINK_SECONDS = 2, 0.005

# The settings of the web program, served by gunicorn. Its URLs load at the first request.
_SITE = {
    "site_/__init__.py": "",
    "site_/wsgi.py": (
        PROGRAMS["web"]
        .read_text()
        .partition("django.setup()")[0]
        .replace("__name__", "'site_.urls'")
        + "from django.core.wsgi import get_wsgi_application\n"
        + "application = get_wsgi_application()\n"
    ),
    "site_/urls.py": (
        "from django.contrib import admin\nfrom django.urls import path\nfrom site_ import views\n"
        "urlpatterns = [path('', views.index), path('admin/', admin.site.urls)]\n"
    ),
    "site_/views.py": (
        "from django.http import HttpResponse\nVERSION = '$'\n"
        "def index(request):\n    return HttpResponse(VERSION)\n"
    ),
}

_DECIDING = """
import sys, time, types, modcast
sys.modules["web"] = web = types.ModuleType("web")
exec(open(sys.argv[1]).read(), vars(web))
import site_.urls
began = time.perf_counter()
try:
    modcast.refresh(sys.argv[2])
except modcast.RestartRequired:
    print(time.perf_counter() - began)
"""
# What is declared, and the channel that has the change.
_REFUSALS = {
    "undeclared": ([], "edited"),
    "a constant under --patch": (["--patch", "site_"], "edited"),
    "an undeclared importer": (["--reload", "site_.views"], "edited"),
    "another Django": (["--patch", "*"], "upgraded"),
}


def _publish_site(modcast: Modcast, version: int, channel: str, env: Environment) -> None:
    with modcast.scratch.directory() as project:
        for name, text in _SITE.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text.replace("$", str(version)))
        run(modcast.publish_command(project, "--update", "--channel", channel), env=env)


def _wheel(stage: Stage, project: str) -> Path:
    wheels = download_wheels(stage.work / "wheels", stage.python, WORKLOADS / "updates.txt")
    return next(wheel for wheel in wheels if wheel.name.startswith(project + "-"))


def _get(port: int) -> str | None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, 60)) as connection:
        try:
            connection.request("GET", "/")
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None


class _Clients:
    """Count the requests that fail, and note when each version first answered."""

    def __init__(self, port: int) -> None:
        self.first_seen: dict[str | None, float] = {}
        self.requests = self.failures = 0
        self._port, self._done = port, threading.Event()
        self._threads = [threading.Thread(target=self._run) for _ in range(_CLIENTS)]

    def _run(self) -> None:
        while not self._done.wait(_THINK_SECONDS):
            answer = _get(self._port)
            self.first_seen.setdefault(answer, time.monotonic())
            self.requests += 1
            self.failures += answer is None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        for thread in self._threads:
            thread.start()
        try:
            yield
        finally:
            self._done.set()
            for thread in self._threads:
                thread.join()


@contextlib.contextmanager
def _gunicorn(modcast: Modcast, env: Environment, *flags: str) -> Iterator[tuple[int, float]]:
    """Yields the site's port, and the seconds from its start to its first answer."""
    port = free_port()
    server = [modcast.venv.python, "-m", "gunicorn", "site_.wsgi", f"--bind=127.0.0.1:{port}"]
    command = [modcast.client, "run", "--channel", "site", *flags, "--", *server]
    with modcast.scratch.directory() as directory:
        began = time.monotonic()
        with Daemon(command, directory / "log", env) as daemon:
            daemon.wait_until(lambda: _get(port), "gunicorn answered")
            yield port, time.monotonic() - began


def handovers(stage: Stage) -> list[Verdict]:
    """Times handovers, in turns with starts of the same command beside the same load."""
    modcast, starts, delays = stage.modcast, [], []
    with modcast.host(modcast.route(ROUND_TRIP_MS)) as env:
        promote = [modcast.client, "promote", "next-site", "site"]
        run([modcast.client, "promote", "main", "next-site"], env=env)
        server = _wheel(stage, "gunicorn")
        run(modcast.publish_command(server, "--update", "--channel", "next-site"), env=env)
        _publish_site(modcast, 0, "next-site", env)
        run(promote, env=env)
        modcast.fetch_everything({**env, "MODCAST_CHANNEL": "site"})
        with (
            _gunicorn(modcast, env, "--on-update", "handover") as (port, _),
            (clients := _Clients(port)).running(),
        ):
            for version in range(1, min(stage.warm_runs, 15) + 1):
                _publish_site(modcast, version, "next-site", env)
                with _gunicorn(modcast, env) as (_, seconds):
                    starts.append(seconds)
                time.sleep(_SETTLE_SECONDS)
                began = time.monotonic()
                run(promote, env=env)
                wait_until(lambda: str(version) in clients.first_seen, "the handover")  # noqa: B023
                delays.append(clients.first_seen[str(version)] - began)
                progress(f"handover: {delays[-1]:.3f} s; its own start: {starts[-1]:.3f} s")
                time.sleep(2 * _SETTLE_SECONDS)
    start, delay = statistics.median(starts), statistics.median(delays)
    detail = (
        f"{delay * 1000:.0f} ms; its own start: {start * 1000:.0f} ms; "
        f"{clients.failures} of {clients.requests} requests failed"
    )
    holds = delay / start <= 1.2 and not clients.failures
    row = f"Handover under load: from promote to the new code answering, {ROUND_TRIP_MS} ms"
    return [Verdict(row, delay / start, "<= 1.2x its own start, no failure", holds, detail)]


def refusals(stage: Stage) -> list[Verdict]:
    """Times the first `refresh` of new processes, in turns with starts of the web program."""
    modcast = stage.modcast
    starts: list[float] = []
    times: dict[str, list[float]] = {name: [] for name in _REFUSALS}
    with modcast.host(modcast.route(ROUND_TRIP_MS)) as env:
        run([modcast.client, "promote", "main", "running"], env=env)
        _publish_site(modcast, 0, "running", env)
        for channel in ("edited", "upgraded"):
            run([modcast.client, "promote", "running", channel], env=env)
        _publish_site(modcast, 1, "edited", env)
        upgrade = _wheel(stage, "django")
        run(modcast.publish_command(upgrade, "--update", "--channel", "upgraded"), env=env)
        for channel in ("edited", "upgraded", "running"):
            modcast.fetch_everything(running := {**env, "MODCAST_CHANNEL": channel})
        for _ in range(min(stage.warm_runs, 15)):
            began = time.monotonic()
            modcast.run(PROGRAMS["web"], running)
            starts.append(time.monotonic() - began)
            for name, (flags, channel) in _REFUSALS.items():
                python = [modcast.venv.python, "-c", _DECIDING, PROGRAMS["web"], channel]
                lines = run([modcast.client, "run", *flags, "--", *python], env=running).split()
                if len(lines) != 2:
                    raise BenchError(f"the swap with {name} was not refused")
                times[name].append(float(lines[1]))
    start, medians = statistics.median(starts), {k: statistics.median(v) for k, v in times.items()}
    detail = "; ".join(f"{name}: {seconds * 1000:.1f} ms" for name, seconds in medians.items())
    row = "Swap: deciding that a change needs a new process, at worst"
    return [Verdict.at_most(row, max(medians.values()) / start, 0.1, "a start", detail)]
