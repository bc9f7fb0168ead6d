"""The guide's commands for uWSGI, as a wheel in the release and as Debian's program."""

import contextlib
import signal
import socket
from pathlib import Path

import pytest

from tests.bench.process import free_port
from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.manual.recipes import Job, Shop, commands

pytestmark = [pytest.mark.sqlite_only, pytest.mark.xdist_group("recipes")]

SITE = {
    "shop/wsgi.py": """
        import os
        from shop.work import edition

        def application(environ, start_response):
            start_response("200 OK", [])
            return [b"%d %d" % (edition(), os.getpid())]
        """
}


@pytest.fixture(params=["wheel", "debian"])
def site(request, host):
    """The project, which is published, the command that serves it, and its port."""
    as_wheel, from_debian = commands("uWSGI")
    is_wheel = request.param == "wheel"
    if not is_wheel and not Path("/usr/lib/uwsgi/plugins/python3_plugin.so").exists():
        pytest.skip("uwsgi-plugin-python3 is not installed")
    shop, port = Shop(host, ["pyuwsgi"] if is_wheel else [], SITE), free_port()
    shop.publish(1)
    return shop, (as_wheel if is_wheel else from_debian).replace(":8000", f":{port}"), port


def ask_every_worker(uwsgi, port):
    """Return the edition that each of the four workers answers with, by its pid."""

    def answers():
        with contextlib.suppress(ConnectionError), contextlib.ExitStack() as stack:
            connections = [
                stack.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT))
                for _ in range(4)
            ]
            # Half a request keeps a worker waiting, so the next goes to another.
            for connection in connections:
                connection.sendall(b"GET / HTTP/1.0\r\n")
            found = {}
            for connection in reversed(connections):
                connection.sendall(b"\r\n")
                with connection.makefile() as reply:
                    edition, pid = map(int, reply.read().split()[-2:])
                found[pid] = edition
            return len(found) == 4 and found

    return uwsgi.wait_until(answers, "four workers answer")


def editions(uwsgi, port):
    return set(ask_every_worker(uwsgi, port).values())


def reload(uwsgi):
    uwsgi.process.send_signal(signal.SIGHUP)
    uwsgi.wait_for(r"\(RE\)spawned uWSGI master")


def test_it_follows_the_channel_after_a_reload_and_outlives_a_broken_release(host, site):
    shop, command, port = site
    with Job(host, command) as uwsgi:
        assert editions(uwsgi, port) == {1}
        reload(uwsgi)
        assert editions(uwsgi, port) == {1}
        shop.publish(2)
        assert uwsgi.wait_for("restarted on|did not come up")[0] == "restarted on"
        assert editions(uwsgi, port) == {2}
        shop.publish(3, source="raise RuntimeError")
        uwsgi.wait_for("did not come up.*RuntimeError")
        assert editions(uwsgi, port) == {2}


def test_without_updates_it_keeps_its_release_through_a_reload(host, site):
    shop, command, port = site
    with Job(host, command.replace("--on-update restart", "")) as uwsgi:
        ask_every_worker(uwsgi, port)
        shop.publish(2)
        reload(uwsgi)
        workers = ask_every_worker(uwsgi, port)
        assert set(workers.values()) == {1}

    def importers():
        return {record["pid"] for record in host.reports("audit", "--module", "shop.edition")}

    wait_until(lambda: workers.keys() <= importers(), "each worker has its own audit record")
