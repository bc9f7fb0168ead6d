"""The guide's three ways to give Dask's workers the driver's release.

In each, the channel moves after the driver has its release and before any worker starts.
"""

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.manual.recipes import Job, Shop, blocks, commands

pytestmark = [pytest.mark.sqlite_only, pytest.mark.xdist_group("recipes")]

DRIVER = """
import sys
from distributed import Client, LocalCluster
from shop.work import edition

if __name__ == "__main__":
    input("waiting\\n")
    exec({connect!r})
    editions = [edition(), client.run_on_scheduler(edition), client.submit(edition).result()]
    client.restart()
    print("editions:", *editions, client.submit(edition).result(), flush=True)
    client.shutdown()
"""
ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
LOOPBACK_FLAGS = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0"


@pytest.fixture
def shop(host):
    shop = Shop(host, ["dask-jobqueue"], {})
    shop.publish(1)
    host.env["TMPDIR"] = host.cwd
    return shop


def editions_after_a_move(host, shop, command, connect, env=None):
    """Return those of the driver, the scheduler, a worker, and a restarted worker."""
    write_tree(host.cwd, {"driver.py": DRIVER.format(connect=connect)})
    with Job(host, command, env) as driver:
        driver.wait_for("waiting")
        shop.publish(2)
        driver.say("go")
        editions = driver.wait_for("editions: (.*)\n")[1]
        driver.wait_until(lambda: driver.process.poll() == 0, "it ends well")
    return editions


def test_a_local_cluster(host, shop):
    connect = f"client = Client(LocalCluster(n_workers=1, **{ON_LOOPBACK}))"
    assert editions_after_a_move(host, shop, commands("Dask")[0], connect) == "1 1 1 1"


def test_a_cluster_on_several_hosts(host, new_host, shop):
    _, resolve, scheduler, worker, driver = commands("Dask")
    env = {"release": host.execute("bash", "-c", f'{resolve}; printf %s "$release"').stdout}
    shop.publish(3)
    other = new_host()
    other.cwd = other.env["TMPDIR"] = host.cwd
    with (
        Job(host, f"{scheduler} {LOOPBACK_FLAGS} --port 0", env),
        Job(other, f"{worker} {LOOPBACK_FLAGS}", env),
    ):
        connect = "client = Client(scheduler_file=sys.argv[1])"
        assert editions_after_a_move(host, shop, driver, connect, env) == "1 1 1 1"


def test_workers_from_a_job_queue(host, new_host, shop):
    """Two scripts stand in for Slurm. A job gets another host's environment."""
    (recipe,) = blocks("Dask", "python")
    node = " ".join(f"{name}={value}" for name, value in new_host().env.items())
    slurm = {
        "sbatch": f'#!/bin/sh\nenv -i {node} bash -c "$(cat "$1")" >>job.log 2>&1 &\necho $!\n',
        "scancel": '#!/bin/sh\nkill "$1"\n',
    }
    stand_ins = write_tree(host.home / "slurm", slurm)
    for program in stand_ins.iterdir():
        program.chmod(0o755)
    env = {
        "PATH": f"{stand_ins}:{host.env['PATH']}",
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": ON_LOOPBACK,
        "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": LOOPBACK_FLAGS.split(),
    }
    connect = f"{recipe}cluster.scale(1)\nclient = Client(cluster)"
    assert editions_after_a_move(host, shop, commands("Dask")[0], connect, env) == "1 1 1 1"
