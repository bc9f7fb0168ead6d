"""The recipe for Ray in docs/guides/frameworks.md. It is too heavy for the end-to-end tests."""

import secrets
import sys
import tempfile
from pathlib import Path

import pytest

from tests.compat import network
from tests.e2e.harness import Host, Server, make_bare_python, write_tree
from tests.e2e.manual.recipes import Job, Shop, blocks, commands

pytestmark = pytest.mark.skipif(
    not network.is_shut_off(), reason="Ray runs only in a network namespace with just loopback"
)

KEEP_TO_ITSELF = {
    "RAY_USAGE_STATS_ENABLED": 0,
    # With this off, it takes the loopback address and looks for no other.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
}
# Without this file, it asks the clouds' metadata addresses where it is.
NO_CLOUD = {"ray_bootstrap_config.yaml": "provider: {type: local}"}
SMALL_NODE = "--num-cpus 2 --object-store-memory 100000000 --include-dashboard false"
WORK = """
from shop.work import edition

@ray.remote
class Actor:
    def edition(self):
        return edition()

input("waiting\\n")
task, actor = ray.remote(edition), Actor.remote()
print("editions:", edition(), *ray.get([task.remote(), actor.edition.remote()]))
"""


@pytest.fixture
def hosts():
    """A node and a driver's user, with a cache each."""
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray") as directory:
        scratch = Path(directory)
        python = make_bare_python(sys.executable, scratch / "python")
        server = Server(scratch / "server").start()
        hosts = [Host(scratch / name, server, python) for name in ("node", "driver")]
        shared = {"RAY_TMPDIR": scratch, "RAY_AUTH_TOKEN": secrets.token_hex()}
        for host in hosts:
            host.env |= KEEP_TO_ITSELF | shared | {"RAY_ADDRESS": "127.0.0.1:6379"}
            write_tree(host.home, NO_CLOUD)
        yield hosts
        for host in hosts:
            host.modcast("agent", "stop", check=False)
        server.stop()


def test_workers_run_the_release_of_their_driver(hosts):
    node, user = hosts
    (start_node,), (recipe,) = commands("Ray"), blocks("Ray", "python")
    write_tree(user.cwd, {"recipe.py": recipe + WORK, "plain.py": "import ray\nray.init()" + WORK})
    shop = Shop(user, ["ray"], {})

    def editions_after_a_move(script, number):
        """Return those of the driver, a task and an actor."""
        with Job(user, f"modcast run --channel prod -- python -u {script}") as driver:
            driver.wait_for("waiting")
            shop.publish(number)
            driver.say("go")
            return driver.wait_for("editions: (.*)\n")[1]

    shop.publish(1)
    with Job(node, f"{start_node} {SMALL_NODE}", {"PYTHONUNBUFFERED": 1}) as head:
        head.wait_for("Ray runtime started")
        shop.publish(2)
        assert editions_after_a_move("recipe.py", 3) == "2 2 2"
        assert editions_after_a_move("recipe.py", 4) == "3 3 3"
        assert editions_after_a_move("plain.py", 5) == "4 1 1"
