"""Real frameworks go through a week of edits under load, beside a new process of each release.

UPDATE_TEST_WEEK=all makes every edit to every project. Otherwise each gets a sample.
"""

import itertools
import os
import re
import subprocess

import pytest

from tests.bench.process import free_port
from tests.e2e.harness import wait_until, write_tree
from tests.e2e.updates.projects import FIXES, PATHS, PROJECTS, TASK_GATEWAY, WEEK
from tests.e2e.updates.service import (
    Load,
    first_answer,
    get,
    pinned_wheels,
    publish_frameworks,
)

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def broker(tmp_path):
    """Return a function that gives the URL of a new, empty Redis database."""
    port, numbers = free_port(), itertools.count()
    command = f"redis-server --bind 127.0.0.1 --port {port} --databases 99 --save".split()
    with subprocess.Popen([*command, ""], cwd=tmp_path, stdout=subprocess.PIPE) as redis:
        assert any(b"Ready to accept" in line for line in redis.stdout)
        yield lambda: f"redis://127.0.0.1:{port}/{next(numbers)}"
        redis.terminate()


class Deployment:
    def __init__(self, host, serve, broker, name):
        self._host, self._serve, self._broker = host, serve, broker
        self._name, self.project = name, PROJECTS[name]
        self.edits = set()
        publish_frameworks(host)
        self.publish()

    def publish(self):
        version = "4.10.0" if "upgrade" in self.edits else "4.9.0"
        inputs = [self._host.tree(self.project.tree(self.edits))]
        inputs += pinned_wheels(self._host, f"humanize=={version}")
        return self._host.report("publish", *inputs, "--update")["release"][:12]

    def start(self, flags):
        port, env = free_port(), {"BROKER": self._broker(), "C_FORCE_ROOT": "1"}
        command = self.project.command.replace("PORT", str(port)).split()
        service = self._serve(flags, *command, env=env)
        service.port, service.gateway = port, None
        if self._name == "celery":
            write_tree(self._host.cwd, {"gateway.py": TASK_GATEWAY})
            service.gateway = self._serve("", "python", "gateway.py", str(port), env=env)
        assert first_answer(port)[0] == 200, service.log
        return service


def answers(service):
    return {path: get(service.port, path) for path in PATHS}


def constant_load(service):
    paths = itertools.cycle(["/", "/price", "/order", "/page", "/about", "/pay"])

    def request():
        status, body = get(service.port, path := next(paths))
        assert status == 200, (path, status, body)

    return Load(request, threads=2)


def refusals_of(service, release, processes):
    """Wait until each process has swapped to a release or said why not."""
    pattern = re.compile(f"modcast: (swapped to|release|cannot swap to) {release}")
    wait_until(lambda: len(pattern.findall(service.log)) >= processes, "each has had its say")
    return [verb for verb in pattern.findall(service.log) if verb != "swapped to"]


@pytest.mark.parametrize("name", PROJECTS)
def test_week_of_edits(host, serve, broker, name):
    sample = {*WEEK[list(PROJECTS).index(name) :: 5], "broken"}
    week = [each for each in WEEK if each in sample or os.environ.get("UPDATE_TEST_WEEK") == "all"]
    deployment = Deployment(host, serve, broker, name)
    service = deployment.start("--on-update handover")
    fresh = deployment.start("--on-update swap")
    expected = answers(fresh)
    with constant_load(service) as load:
        for edit in week:
            deployment.edits.add(edit)
            release = deployment.publish()
            outcome = service.wait_for(f"over to {release}", f"{release} did not come up")
            assert ("did not come up" in outcome) == (edit == "broken"), service.log
            is_refused = refusals_of(fresh, release, deployment.project.processes)
            before, swapped = expected, answers(fresh)
            if edit == "broken":
                deployment.edits.remove(edit)
                host.modcast("rollback", "main")
            else:
                for each in filter(None, [fresh, fresh.gateway]):
                    each.stop()
                fresh = deployment.start("--on-update swap")
                expected = answers(fresh)
                assert expected != before, edit
            assert swapped == (before if is_refused else expected), edit
            service.wait_until_alone()
            assert answers(service) == expected, edit
    print(f"{name}: {len(week)} edits, {load.count} requests")


@pytest.mark.parametrize("name", PROJECTS)
def test_everyday_fix_goes_live_in_place(host, serve, broker, name):
    deployment = Deployment(host, serve, broker, name)
    service = deployment.start("--on-update handover --patch shop")
    with constant_load(service):
        # This process starts under load, as most do.
        deployment.edits.add("constant")
        service.wait_for(f"handed over to {deployment.publish()}")
        pid = service.wait_until_alone()
        for edit in FIXES:
            deployment.edits.add(edit)
            release = deployment.publish()
            assert "swapped to" in service.wait_for(release), service.log
    assert service.pids() == [pid]
    assert answers(service) == answers(deployment.start(""))
