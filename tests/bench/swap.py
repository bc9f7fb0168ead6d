"""The swap rows: how soon a watching Django process has new code, and how long holds wait."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from .process import BenchError, Environment, run
from .product import Modcast
from .programs import PROGRAMS
from .report import progress
from .results import Verdict
from .stage import ROUND_TRIP_MS, Stage

_SETTLE_SECONDS = 0.7  # Lets the agent finish what the last swap left for the background.

_PROJECT = {
    "shop/__init__.py": "",
    "shop/urls.py": (
        "from django.urls import path\nfrom shop import views\n\n"
        "urlpatterns = [path('', views.index)]\n"
    ),
    "shop/views.py": (
        "from django.http import HttpResponse\n\n\n"
        "def index(request):\n    return HttpResponse('{version}')\n"
    ),
}

# It is the web program, and then asks a view for its version a thousand times a second.
# Its pause is its latest answer, from a byte on stdin until just after the swap: so that counts
# waits for the GIL while the swap is planned and tidied up, too.
_WATCHING = """
import json, os, select, sys, time, types
import modcast

sys.modules["web"] = web = types.ModuleType("web")
exec(open(sys.argv[1]).read(), vars(web))
from django.urls import resolve

view = resolve("/", "shop.urls").func
modcast.watch()
last, answered, pause = None, None, 0
while True:
    due = time.monotonic() + 0.001
    time.sleep(0.001)
    with modcast.hold():
        version = int(view(None).content)
    now = time.monotonic()
    pause = max(pause, now - due)
    if version != last:
        last, answered = version, now
    elif answered and now > answered + 0.1:
        print(json.dumps([version, answered, pause]), flush=True)
        answered = None
    elif not answered and select.select([0], [], [], 0)[0] and os.read(0, 1):
        pause = 0
"""


def swaps(stage: Stage) -> list[Verdict]:
    """Times swaps, in turns with starts of the web program on the same warm host."""
    modcast, runs = stage.modcast, min(stage.warm_runs, 15)
    starts, delays, pauses = [], [], []
    with (
        modcast.scratch.directory() as project,
        modcast.host(modcast.route(ROUND_TRIP_MS)) as env,
    ):
        promote = [modcast.client, "promote", "next", "main"]
        run([modcast.client, "promote", "main", "next"], env=env)
        _publish(modcast, project, 0, env)
        run(promote, env=env)
        run([modcast.client, "prefetch", "--python", modcast.venv.python], env=env)
        command = [*modcast.launcher, "-c", _WATCHING, PROGRAMS["web"]]
        declared = {**env, "MODCAST_PATCH": "shop"}
        with subprocess.Popen(
            command, env=declared, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                _await_version(process, 0)
                for version in range(1, runs + 1):
                    _publish(modcast, project, version, env)
                    time.sleep(_SETTLE_SECONDS)
                    began = time.monotonic()
                    modcast.run(PROGRAMS["web"], env)
                    starts.append(time.monotonic() - began)
                    time.sleep(_SETTLE_SECONDS)
                    print(file=process.stdin, flush=True)
                    began = time.monotonic()
                    run(promote, env=env)
                    answered, pause = _await_version(process, version)
                    delays.append(answered - began)
                    pauses.append(pause)
                    progress(f"swap: {delays[-1]:.3f} s, pause {pause:.4f} s")
            finally:
                process.kill()
    start, delay, pause = map(statistics.median, (starts, delays, pauses))

    def verdict(row: str, seconds: float, at_least: int) -> Verdict:
        detail = f"{seconds * 1000:.1f} ms; the web program starts in {start * 1000:.0f} ms"
        return Verdict.at_least(row, start / seconds, at_least, "faster", detail)

    return [
        verdict(
            f"Swap: a declared patch, from promote to the new code answering, {ROUND_TRIP_MS} ms",
            delay,
            10,
        ),
        verdict("Swap: the pause that a hold sees", pause, 20),
    ]


def _publish(modcast: Modcast, project: Path, version: int, env: Environment) -> None:
    for name, text in _PROJECT.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text.format(version=version))
    run(modcast.publish_command(project, "--update", "--channel", "next"), env=env)


def _await_version(process: "subprocess.Popen[str]", wanted: int) -> tuple[float, float]:
    """Returns when the process first answered with a version, and its longest wait for a hold."""
    for line in process.stdout or ():
        if line.startswith("[") and (report := json.loads(line))[0] == wanted:
            return report[1], report[2]
    raise BenchError(f"the watching process ended before it had version {wanted}")
