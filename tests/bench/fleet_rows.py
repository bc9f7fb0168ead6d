"""The rows in which many hosts, each on its own connection, load a server over loopback."""

import contextlib
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from ..e2e.databases import Cluster
from .estate import Estate, load_command, start_estate
from .nginx import start_nginx
from .process import BASE_ENV, BenchError, run
from .report import progress
from .results import Verdict
from .stage import Stage

_EMPTY_CALLS_EACH_HOST = 3
_MOST_BYTES_EACH_HOST = 200_000


def bundles(stage: Stage) -> list[Verdict]:
    modcast, hosts = stage.modcast, stage.sizes.crowd
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(stage.scratch.directory()) / "bundles"
        load = load_command(stage.binaries, modcast.port, modcast.token_file)
        run([*load, "save-bundles", f"--file={file}"])
        size = file.stat().st_size
        urls = []
        for _ in os.sched_getaffinity(0):  # One nginx for each core, as it has workers.
            directory = stack.enter_context(stage.scratch.directory())
            urls.append(stack.enter_context(start_nginx(directory, stage.link)).offer(file, None))
        ours, theirs = [], []
        for _ in range(stage.runs):
            theirs.append(_download([urls[host % len(urls)] for host in range(hosts)], size))
            ours.append(float(run([*load, "bundles", f"--count={hosts}", f"--file={file}"])))
            progress(f"bundles: {ours[-1]:.2f} s; nginx: {theirs[-1]:.2f} s")
    rate, their_rate = (hosts * size / median(times) for times in (ours, theirs))
    detail = f"{rate / 1e9:.2f} GB/s; nginx: {their_rate / 1e9:.2f}; {size / 1e6:.0f} MB each"
    title = f"Server: bundles to {hosts} cold hosts"
    return [Verdict.at_least(title, rate / their_rate, 0.5, "nginx", detail)]


def _download(urls: Sequence[str], size: int) -> float:
    """Seconds to get all at once. Only the kernel touches the bytes, so Python costs little."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def drain(url: str) -> int:
        buffer = bytearray(256 << 10)
        with opener.open(url) as response:
            return sum(iter(lambda: response.readinto(buffer), 0))

    began = time.perf_counter()
    with ThreadPoolExecutor(len(urls)) as pool:
        sizes = set(pool.map(drain, urls))
    if sizes != {size}:
        raise BenchError(f"nginx sent {min(sizes)} of {size} bytes")
    return time.perf_counter() - began


def fleet(stage: Stage) -> list[Verdict]:
    verdicts = _fleet_on(stage, "SQLite")
    with Cluster(fsync="on") as cluster:
        return verdicts + _fleet_on(stage, "PostgreSQL", "--database", cluster.url)


def _fleet_on(stage: Stage, database: str, *flags: str) -> list[Verdict]:
    hosts, turns = stage.sizes.fleet, stage.sizes.turns
    title = f"Fleet of {hosts:,} on {database}"
    progress(title)
    calls = _EMPTY_CALLS_EACH_HOST * hosts
    with (
        stage.scratch.directory() as directory,
        start_estate(stage.binaries, directory / "data", directory, *flags) as estate,
    ):
        for release in range(2):
            estate.advance(release, programs=0)
        # Before the fleet comes and after it has gone, since its pings would slow these calls.
        empty = [estate.load("empty", calls)[0] for _ in range(turns // 2 + 1)]
        alone = estate.server.memory().now
        delays = []
        with _watching(estate, hosts) as times_told:
            next(times_told)
            for turn in range(turns):
                began = time.monotonic()
                estate.modcast("promote", f"prod@{turn % 2 + 1}", "prod")
                delays.append(next(times_told) - began)
            each = (estate.server.memory().peak - alone) / hosts
        empty += [estate.load("empty", calls)[0] for _ in range(turns // 2)]
    ours, theirs = median(delays), median(empty)
    return [
        Verdict.at_most(
            f"{title}: all told of a move",
            ours / theirs,
            1,
            f"{calls:,} empty calls",
            f"{ours * 1e3:.0f} ms; the calls: {theirs * 1e3:.0f} ms",
        ),
        Verdict.at_most(
            f"{title}: server memory for each",
            each / _MOST_BYTES_EACH_HOST,
            1,
            f"{_MOST_BYTES_EACH_HOST // 1000} kB",
            f"{each / 1e3:.0f} kB",
        ),
    ]


@contextlib.contextmanager
def _watching(estate: Estate, hosts: int) -> Iterator[Iterator[float]]:
    """Yields the monotonic times at which all had the channel's state: at first, then each move."""
    load = load_command(estate.binaries, estate.port, estate.token_file)
    command = [*load, "watch", f"--count={hosts}"]
    with subprocess.Popen(command, env=BASE_ENV, stdout=subprocess.PIPE, text=True) as watchers:

        def times() -> Iterator[float]:
            yield from map(float, watchers.stdout or ())
            raise BenchError("the watching hosts lost the server")

        try:
            yield times()
        finally:
            watchers.kill()
