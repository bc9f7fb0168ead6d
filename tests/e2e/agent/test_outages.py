import random
import threading

import grpc
import pytest

from tests.e2e.harness import TIMEOUT, write_tree
from tests.e2e.releases import SHOW, publish
from tests.e2e.rpc import Relay
from tests.e2e.wheels import make_wheel


def test_an_outage_inside_a_pth_file_stops_the_program(host, server):
    hook = make_wheel(host.home, "hook", {"hook.pth": "import os; __import__(os.environ['WANT'])"})
    host.publish({"app.py": "V = 1", "late.py": ""}, hook)
    host.env["MODCAST_FETCH"] = "used"
    assert host.python(SHOW, env={"WANT": "app"}) == "1"
    server.stop()
    command = host.python_command("print('ran')")
    result = host.execute(*command, env={"WANT": "late"}, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot import late" in result.stderr.splitlines()[-1]


def test_another_module_named_modcast_does_not_defeat_activation(host):
    publish(host, "served")
    impostor = write_tree(host.home / "impostor", {"modcast.py": "raise SystemExit('impostor')"})
    script = f'PYTHONPATH={impostor}:$PYTHONPATH python -c "{SHOW}"'
    assert host.modcast("run", "--", "sh", "-c", script).stdout == "served\n"


@pytest.mark.parametrize("addresses", [1, 3])
@pytest.mark.parametrize("answered", ["first", "second"])
def test_a_slow_try_goes_on_beside_the_next(host, new_host, server, relay, addresses, answered):
    publish(host, 1)
    user = new_host(relay)
    user.env["MODCAST_SERVER"] = ",".join([relay.address] * addresses)
    assert user.python(SHOW) == "1"
    publish(host, 2)
    tries = []
    retried, done = threading.Event(), threading.Event()

    def hold(method):
        """Let one try through, and that only once there are two."""
        if method == "Resolve":
            tries.append(method)
            place = {1: "first", 2: "second"}.get(len(tries))
            if place == "second":
                retried.set()
            (retried if place == answered else done).wait(TIMEOUT)

    relay.before = hold
    try:
        result = user.execute(*user.python_command(SHOW))
    finally:
        retried.set()
        done.set()
    assert (result.stdout, result.stderr) == ("2\n", "")


class CuttingRelay(Relay):
    """Ends each download after two segments."""

    def service(self, details):
        handler = super().service(details)

        def cut(requests, context):
            for count, answer in enumerate(handler.stream_stream(requests, context)):
                if count == 2:
                    self.downloaded -= len(answer)
                    context.abort(grpc.StatusCode.UNAVAILABLE, "cut")
                yield answer

        return grpc.stream_stream_rpc_method_handler(cut)


def test_a_download_that_is_cut_resumes(host, new_host, server):
    data = random.Random(1).randbytes(6_000_000)
    host.publish({"app/__init__.py": "V = 1", "app/data": data})
    with CuttingRelay(server) as relay:
        user = new_host(relay)
        assert user.python(SHOW, "--fetch", "used") == "1"
        assert relay.calls.count("GetSource") > 2
        assert len(data) < relay.downloaded < len(data) + 10_000
    assert next(user.cache.glob("v1/views/*/lib/*/*/app/data")).read_bytes() == data
