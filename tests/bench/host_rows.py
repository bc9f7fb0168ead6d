"""The rows on what one host pays: to activate, and to start many processes at once."""

import os
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from .measure import medians_in_turns
from .process import BenchError, Environment, run
from .programs import Venv
from .report import progress
from .results import Verdict
from .stage import ROUND_TRIP_MS, Stage

_PTH_FILE = Path(__file__).parents[2] / "client" / "python" / "modcast.pth"
# A socket's path is short, so it is named from its directory.
_ASK = """import _socket, os
os.chdir({!r})
agent = _socket.socket(_socket.AF_UNIX)
if agent.connect_ex("agent.sock") or not agent.send({!r}) or b"site=" not in agent.recv(1 << 16):
    os._exit(1)
"""


def activation(stage: Stage) -> list[Verdict]:
    modcast = stage.modcast
    with (
        stage.scratch.directory() as directory,
        modcast.host(modcast.route(ROUND_TRIP_MS)) as env,
    ):
        progress("activation")
        bare = Venv.create(directory / "bare", stage.python)
        equipped = Venv.create(directory / "equipped", stage.python)
        _install_modcast(stage.binaries, equipped)
        auto = {**env, "MODCAST_AUTO": "1"}
        modcast.fetch_everything(env)
        probe = "import modcast; print(modcast.current().stale)"
        if run([equipped.python, "-c", probe], env=auto) != "False":
            raise BenchError("MODCAST_AUTO=1 did not give the channel's present release")
        asking = _only_asking(Venv.create(directory / "asking", stage.python), env)
        ours, theirs, floor = medians_in_turns(
            [
                lambda: _do_nothing(equipped, auto),
                lambda: _do_nothing(bare, env),
                lambda: _do_nothing(asking, env),
            ],
            3 * stage.warm_runs,
        )
    detail = f"{ours * 1e3:.1f} ms; bare: {theirs * 1e3:.1f} ms; only asking: {floor / theirs:.2f}x"
    title = f"Activation, {ROUND_TRIP_MS} ms"
    return [Verdict.at_most(title, ours / theirs, 1.3, "the bare interpreter", detail)]


def _install_modcast(binaries: Path, venv: Venv) -> None:
    """Lays it out as pip does its wheel."""
    shutil.copytree(binaries.parent / "share", venv.root / "share")
    shutil.copytree(venv.root / "share/modcast/python/modcast", venv.site_packages / "modcast")
    shutil.copy(_PTH_FILE, venv.site_packages)
    (venv.root / "bin" / "modcast").symlink_to(binaries / "modcast")
    run([venv.python, "-m", "compileall", "-q", venv.site_packages])


def _only_asking(venv: Venv, env: Environment) -> Venv:
    """Has it ask the agent for the release as it starts, and do nothing with the answer."""
    describe = (
        "import _imp, importlib.util as u; "
        "print(_imp.extension_suffixes()[0], int.from_bytes(u.MAGIC_NUMBER, 'little'))"
    )
    suffix, magic = run([venv.python, "-c", describe]).split()
    fields = [
        "protocol=2",
        "op=attach",
        "cwd=/",
        f"suffix={suffix}",
        f"magic={magic}",
        "optimize=0",
        f"glibc={platform.libc_ver()[1]}",
        f"python={venv.python}",
    ]
    fields += [f"env={name}={value}" for name, value in env.items()]
    request = "\0".join([*fields, "", ""]).encode()
    (venv.site_packages / "ask.pth").write_text("import ask\n")
    (venv.site_packages / "ask.py").write_text(_ASK.format(env["MODCAST_CACHE_DIR"], request))
    run([venv.python, "-m", "compileall", "-q", venv.site_packages])
    return venv


def _do_nothing(venv: Venv, env: Environment) -> None:
    """Not through `run`: beside so short a time, its own cost would flatter the ratio."""
    pid = os.posix_spawn(venv.python, [venv.python, "-c", "pass"], env)
    if os.waitpid(pid, 0)[1]:
        raise BenchError(f"`{venv.python} -c pass` failed")


def crowd(stage: Stage) -> list[Verdict]:
    title = f"{stage.sizes.crowd} cold processes at once"
    # By default the rest of the release follows, which could hide a small program fetched twice.
    smallest = min(stage.programs, key=lambda program: _wheel_bytes(stage, program))
    return [
        _crowd_verdict(title, stage, list(stage.programs), {}),
        _crowd_verdict(f"{title}, on demand only", stage, [smallest], {"MODCAST_FETCH": "used"}),
    ]


def _wheel_bytes(stage: Stage, program: Path) -> int:
    return sum(wheel.stat().st_size for wheel in stage.artefacts.wheels_imported_by(program))


def _crowd_verdict(title: str, stage: Stage, programs: list[Path], extra: Environment) -> Verdict:
    fetched = {}
    for program in programs:
        progress(f"{title}: {program.stem}")
        stage.modcast.introduce(program)
        fetched[program.stem] = [
            _bytes_fetched(stage, program, count, extra) for count in (stage.sizes.crowd, 1)
        ]
    ratios = {name: many / one for name, (many, one) in fetched.items()}
    worst = max(ratios, key=ratios.__getitem__)
    many, one = fetched[worst]
    detail = f"worst: {worst} {many / 1e6:.2f} MB; one: {one / 1e6:.2f} MB"
    return Verdict.at_most(title, geometric_mean(ratios.values()), 1.1, "one's bytes", detail)


def _bytes_fetched(stage: Stage, program: Path, processes: int, extra: Environment) -> int:
    """All that reaches a cold host, until its agent has no more to do."""
    modcast = stage.modcast
    port = modcast.route(ROUND_TRIP_MS)
    before = stage.link.traffic(port)
    with modcast.host(port) as env, ThreadPoolExecutor(processes) as pool:
        list(pool.map(modcast.run, [program] * processes, [{**env, **extra}] * processes))
        modcast.await_idle(env)
    return stage.link.traffic(port).down - before.down
