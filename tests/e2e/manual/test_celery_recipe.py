"""The guide's commands for Celery, with Redis as the broker."""

import pytest

from tests.bench.process import free_port
from tests.e2e.manual.recipes import Job, Shop, commands

pytestmark = [pytest.mark.sqlite_only, pytest.mark.xdist_group("recipes")]

TASKS = {
    "shop/tasks.py": """
        import celery
        from shop.work import edition

        app = celery.Celery()
        app.conf.worker_concurrency = 2

        @app.task
        def tick(sender):
            print(f"sent by {sender} and run by {edition()}")

        @app.task
        def slow():
            print("the slow task began")
            open("gate").read()
            print(f"the slow task ended on {edition()}")

        app.add_periodic_task(0.5, tick.s(edition()))
        """
}


@pytest.fixture
def broker(host):
    port = free_port()
    with Job(host, f"redis-server --bind 127.0.0.1 --port {port} --save ''") as redis:
        redis.wait_for("Ready to accept")
        host.env["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{port}"
        yield


def test_both_follow_the_channel_and_a_running_task_finishes(host, broker):
    start_worker, start_beat = commands("Celery")
    shop = Shop(host, ["celery[redis]"], TASKS)
    shop.publish(1)
    host.execute("mkfifo", "gate")
    with Job(host, start_worker) as worker, Job(host, start_beat):
        worker.wait_for("sent by 1 and run by 1")
        host.python("from shop.tasks import slow; slow.delay()", "--channel", "prod")
        worker.wait_for("the slow task began")
        shop.publish(2)
        worker.wait_for("Warm shutdown")
        worker.wait_for("sent by 2 and run by 2")
        host.execute("sh", "-c", ": > gate")
        assert worker.wait_for(r"the slow task ended on (\d)")[1] == "1"
