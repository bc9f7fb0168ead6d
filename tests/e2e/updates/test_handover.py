"""`--on-update handover` and `restart`: a new process, at the cost of no request."""

import contextlib
import socket
import threading

import pytest

from tests.bench.process import free_port
from tests.e2e.harness import TIMEOUT, wait_until
from tests.e2e.updates.service import (
    Client,
    Load,
    first_answer,
    get,
    http_load,
    publish_frameworks,
)

both_modes = pytest.mark.parametrize("mode", ["handover", "restart"])
ARRIVED = {"handover": "handed over to", "restart": "restarted on"}

# It knows nothing of modcast or of SIGTERM, and imports its pages at the first request.
MAIN = """
    import http.server, os, sys, time
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            from shop import pages
            body = pages.answer(self.path).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)
        def log_message(self, *arguments): pass
    from shop import start
    http.server.ThreadingHTTPServer(("localhost", int(sys.argv[1])), Handler).serve_forever()
"""
PAGES = """
    import os, time
    def answer(path):
        if path == "/slow":
            open("began", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
        return "%s"
"""


def shop(version, **changes):
    files = {"__init__": "", "__main__": MAIN, "start": "", "pages": PAGES % version} | changes
    return {f"shop/{name}.py": text for name, text in files.items() if text is not None}


def start_shop(host, serve, flags, **changes):
    host.publish(shop(1, **changes), "--python", host.interpreter)
    port = free_port()
    service = serve(flags, "python", "-m", "shop", str(port))
    assert first_answer(port) == (200, "1")
    return service, port


def troubles(host):
    processes = [each for report in host.reports("fleet") for each in report.get("processes", ())]
    return [each["trouble_detail"] for each in processes if "trouble" in each]


@pytest.mark.each_python
@both_modes
def test_unchanged_program_is_updated_with_no_failed_request(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode}")
    with http_load(port):
        for version in (2, 3):
            assert service.update(shop(version)).startswith(ARRIVED[mode])
            service.wait_until_alone()
            assert get(port) == (200, str(version))


BROKEN = {
    "crash": ({"start": "1 / 0"}, "exit code 1, after ZeroDivisionError at shop/start.py:1"),
    "signal": ({"start": "import os\nos.kill(os.getpid(), 9)"}, "signal 9"),
    "exit": ({"start": "raise SystemExit"}, "exit code 0"),
    "hang": ({"start": "import time\ntime.sleep(999)"}, "not ready within 2s: it did not serve on"),
    "late": ({"pages": "\nraise KeyError('secret')"}, "raised KeyError at shop/pages.py:2"),
    "syntax": ({"pages": "def ("}, "SyntaxError at shop/pages.py:1"),
    "missing": ({"pages": None}, "ModuleNotFoundError for shop.pages"),
    "late hang": ({"pages": "import time\ntime.sleep(999)"}, "not ready within 2s"),
}  # fmt: skip


@both_modes
def test_broken_release_costs_no_request_and_is_on_the_record(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode} --ready-timeout 2")
    with http_load(port):
        for changes, cause in BROKEN.values():
            said = service.update(shop(2, **changes))
            assert "did not come up" in said and cause in said
            assert get(port) == (200, "1")
        wait_until(lambda: any(cause in each for each in troubles(host)), "fleet shows it")
        assert service.update(shop(3)).startswith(ARRIVED[mode])
    service.wait_until_alone()
    assert get(port) == (200, "3")
    wait_until(lambda: not troubles(host), "fleet shows no trouble")
    records = host.reports("audit", "--kind", "swap-failed")
    assert len(records) == len(BROKEN) and "secret" not in str(records)
    assert all(any(cause in each["detail"] for each in records) for _, cause in BROKEN.values())


SIDE_THREAD = MAIN.replace("from shop import start\n", "\n").replace(
    'http.server.ThreadingHTTPServer(("localhost", int(sys.argv[1])), Handler).serve_forever()',
    """import threading
    server = http.server.ThreadingHTTPServer(("localhost", int(sys.argv[1])), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    from shop import start
    time.sleep(999)""",
)


def test_server_on_a_side_thread_takes_no_request_until_it_has_settled(host, serve):
    service, port = start_shop(host, serve, "--on-update handover", __main__=SIDE_THREAD)
    answers = set()
    with Load(lambda: answers.add(get(port))):
        crash = "import time\ntime.sleep(0.5)\n1 / 0"
        assert "did not come up" in service.update(shop(2, __main__=SIDE_THREAD, start=crash))
        assert "did not come up" in service.update(shop(2, __main__=SIDE_THREAD, pages="1 / 0"))
        assert service.update(shop(3, __main__=SIDE_THREAD)).startswith("handed over")
    assert answers == {(200, "1"), (200, "3")}


@both_modes
def test_process_that_fails_just_after_it_was_ready_gives_way_to_the_last_good_one(
    host, serve, mode
):
    service, port = start_shop(host, serve, f"--on-update {mode}")
    start = """
        import os, threading, time
        def crash():
            while not os.path.exists("go"):
                time.sleep(0.01)
            os._exit(3)
        threading.Thread(target=crash).start()
    """
    for version in (2, 3):
        assert service.update(shop(version, start=start)).startswith(ARRIVED[mode])
    service.wait_until_alone()
    (host.cwd / "go").touch()
    service.wait_for("did not come up: it ended with exit code 3")
    assert get(port) == (200, "1")


def test_last_good_release_is_started_without_the_kept_sockets_if_it_must_be(host, serve):
    # It finds its port taken by asking the kernel, where modcast cannot answer for it.
    start = """
        import sys
        if f":{int(sys.argv[1]):04X} 00000000:0000 0A" in open("/proc/net/tcp").read():
            sys.exit(70)
    """
    service, port = start_shop(host, serve, "--on-update restart", start=start)
    assert "exit code 70" in service.update(shop(2, start=start))

    def answer():
        with contextlib.suppress(OSError):
            return get(port)

    assert wait_until(answer, "it is back") == (200, "1")


def test_rollback_after_a_failure_clears_it_and_starts_nothing(host, serve):
    service, _ = start_shop(host, serve, "--on-update handover")
    pid = service.wait_until_alone()
    service.update(shop(2, start="1 / 0"))
    wait_until(lambda: troubles(host), "fleet shows it")
    host.modcast("rollback", "main")
    wait_until(lambda: not troubles(host), "fleet shows no trouble")
    assert service.pids() == [pid]


@both_modes
def test_move_during_an_update_takes_its_place(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode}")
    with http_load(port):
        host.publish(shop(2, start="import time\nprint('stuck', flush=True)\ntime.sleep(999)"))
        service.wait_for("stuck")
        assert service.update(shop(3)).startswith(ARRIVED[mode])
    service.wait_until_alone()
    assert get(port) == (200, "3")


@both_modes
def test_request_in_flight_is_finished_by_the_old_process(host, serve, mode):
    service, port = start_shop(host, serve, f"--on-update {mode}")
    (old,), answers = service.pids(), []
    slow = threading.Thread(target=lambda: answers.append(get(port, "/slow")))
    slow.start()
    wait_until((host.cwd / "began").exists, "the request has begun")
    host.publish(shop(2))
    if mode == "handover":
        wait_until(lambda: get(port) == (200, "2"), "the new process answers")
    else:
        waiting = wait_until(lambda: unanswered_request(port), "connections wait")
        assert service.pids() == [old]
    (host.cwd / "go").touch()
    slow.join()
    assert answers == [(200, "1")]
    if mode == "restart":
        waiting.sock.settimeout(TIMEOUT)
        assert waiting.getresponse().read() == b"2"


def unanswered_request(port):
    client = Client(port)
    client.request("GET", "/")
    client.sock.settimeout(0.5)
    try:
        client.sock.recv(1, socket.MSG_PEEK)
    except TimeoutError:
        return client
    client.close()


def test_new_process_imports_nothing_that_its_release_has_dropped(host, serve):
    pages = "import sys\ndef answer(path):\n    %s\n    return str(len(sys.argv) - 1)"
    extra = "import sys\nsys.argv.append('')"
    host.publish(shop(1, pages=pages % "import shop.extra", extra=extra))
    port = free_port()
    service = serve("--on-update handover", "python", "-m", "shop", str(port))
    assert first_answer(port) == (200, "2")
    service.update(shop(1, pages=pages % "# import shop.extra", extra=extra))
    service.wait_until_alone()
    assert get(port) == (200, "1")


def test_late_imports_are_checked_even_after_an_idle_process(host, serve):
    service, port = start_shop(host, serve, "--on-update handover")
    service.update(shop(2))
    assert "did not come up" in service.update(shop(3, pages="1 / 0"))
    service.wait_until_alone()
    assert get(port) == (200, "2")


def test_addresses_behave_as_without_a_supervisor(host, serve):
    start = """
        import errno, socket, sys
        first = socket.create_server(("127.0.0.1", int(sys.argv[2])))
        try:
            socket.create_server(first.getsockname())
        except OSError as error:
            print("second:", errno.errorcode[error.errno], flush=True)
        first.close()
        socket.create_server(("127.0.0.1", int(sys.argv[2]))).close()
    """
    host.publish(shop(1, start=start))
    port, other = free_port(), free_port()
    service = serve("--on-update handover", "python", "-m", "shop", str(port), str(other))
    assert first_answer(port) == (200, "1")
    service.wait_for("second: EADDRINUSE")

    def is_refused():
        with contextlib.closing(socket.socket()) as probe:
            return probe.connect_ex(("127.0.0.1", other)) != 0

    wait_until(is_refused, "the port that it closed is closed")
    assert service.update(shop(2, start=start)).startswith("handed over")


WEB = """
    import time
    def wsgi(environ, start_response):
        time.sleep(0.003)
        start_response("200 OK", [("Content-Length", "1")])
        return [b"%(version)d"]
    async def asgi(scope, receive, send):
        if scope["type"] == "http":
            headers = [(b"content-length", b"1")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": b"%(version)d"})
"""
ENTRY = """
    import modcast
    wsgi, asgi = modcast.WSGIMiddleware("web:wsgi"), modcast.ASGIMiddleware("web:asgi")
"""
# It serves on a side thread, and first makes sure that its port is free.
CHERRY = """
    import sys, cherrypy, web
    cherrypy.tree.graft(web.wsgi)
    cherrypy.config.update({"server.socket_port": int(sys.argv[1]), "environment": "production"})
    cherrypy.engine.signals.subscribe()
    cherrypy.engine.start()
    cherrypy.engine.block()
"""
SERVERS = {
    "gunicorn": "gunicorn {}:wsgi --bind 127.0.0.1:PORT --workers 2",
    "gunicorn-threads": "gunicorn {}:wsgi --bind 127.0.0.1:PORT --threads 4 --preload",
    "gunicorn-gevent": "gunicorn {}:wsgi --bind 127.0.0.1:PORT --worker-class gevent",
    "gunicorn-unix": "gunicorn {}:wsgi --bind unix:web.sock",
    "gunicorn-reuse": "gunicorn {}:wsgi --bind 127.0.0.1:PORT --workers 2 --reuse-port",
    "uvicorn": "uvicorn {}:asgi --port PORT --loop asyncio --no-access-log",
    "uvicorn-uvloop": "uvicorn {}:asgi --port PORT --loop uvloop --no-access-log",
    "uvicorn-unix": "uvicorn {}:asgi --uds web.sock --loop uvloop --no-access-log",
    "uvicorn-workers": "uvicorn {}:asgi --port PORT --workers 2 --no-access-log",
    "cherrypy": "python -m cherry PORT",
    "waitress": "waitress-serve --listen 127.0.0.1:PORT {}:wsgi",
}
KEEP_ALIVE = ["gunicorn-threads", "gunicorn-gevent", "uvicorn", "uvicorn-uvloop", "waitress"]


def web(version):
    return {"web.py": WEB % {"version": version}, "entry.py": ENTRY, "cherry.py": CHERRY}


@pytest.mark.parametrize(
    ("server_name", "mode", "module"),
    [(name, "handover", "web") for name in SERVERS]
    + [(name, "restart", "web") for name in ("gunicorn-unix", "uvicorn-uvloop", "cherrypy")]
    + [(name, "handover", "entry") for name in KEEP_ALIVE]
    + [("uvicorn", "restart", "entry")],
)
@pytest.mark.sqlite_only
def test_real_server_loses_no_request(host, serve, server_name, mode, module):
    publish_frameworks(host)
    host.publish(web(1), "--update")
    port = free_port()
    command = SERVERS[server_name].format(module).replace("PORT", str(port)).split()
    address = host.cwd / "web.sock" if server_name.endswith("unix") else port
    service = serve(f"--on-update {mode}", *command)
    assert first_answer(address) == (200, "1")
    assert service.update(web(2)).startswith(
        ARRIVED[mode]
    )  # With no client to show that it serves.
    with http_load(address, keep_alive=module == "entry"):
        assert service.update(web(3)).startswith(ARRIVED[mode])
        service.wait_until_alone()
    assert get(address) == (200, "3")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("mode", ["handover", "swap"])
def test_broken_release_never_reaches_a_server_that_keeps_replacing_its_workers(host, serve, mode):
    publish_frameworks(host)
    host.publish(web(1), "--update")
    port = free_port()
    command = SERVERS["gunicorn"].format("web").replace("PORT", str(port)).split()
    service = serve(f"--on-update {mode} --patch web", *command, "--max-requests", "3")
    assert first_answer(port) == (200, "1")
    with http_load(port):
        for version in range(2, 7):
            short = host.publish({"web.py": f"{version} / 0"}, "--update")["release"][:12]
            ends = f"{short} did not come up", f"{short} needs a restart: a process that shares"
            service.wait_for(*ends)
    assert "swapped to" not in service.log and get(port) == (200, "1")
