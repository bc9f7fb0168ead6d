"""Real web servers under constant load, while their code is swapped again and again.

SWAP_TEST_SWAPS=200 gives the full run.
"""

import contextlib
import http.client
import json
import os
import re
import statistics
import textwrap
import threading

import pytest

from tests.e2e.harness import TIMEOUT, wait_until, write_tree
from tests.e2e.updates.service import publish_frameworks

SWAPS = int(os.environ.get("SWAP_TEST_SWAPS", "24"))
CLIENTS = 4

# An answer takes its version from a function, then from a constant, and then from a
# class. Most releases change them all, and must run again; some only change a body.
LOGIC = """
    import dataclasses, enum, gc, os, sys
    from shop import rates
    class Kind(enum.Enum):
        ONLY = "$rerun"
    @dataclasses.dataclass
    class Answer:
        version: int = $rerun
    def begin():
        return [$version, rates.RATE]
    def end(begun, measure):
        if measure:
            gc.collect()
        return {
            "patched": [begun[0], $version],
            "rerun": [begun[1], rates.RATE, Answer().version, int(Kind.ONLY.value)],
            "pid": os.getpid(),
            "blocks": sys.getallocatedblocks() if measure else 0,
        }
"""
COMMON = {"shop/__init__.py": "", "shop/rates.py": "RATE = $rerun", "shop/logic.py": LOGIC}

FLASK = {
    "shop/web.py": """
        import time, flask
        from shop.logic import begin, end
        app = flask.Flask(__name__)
        @app.route("/")
        def index():
            begun = begin()
            time.sleep(0.002)
            return end(begun, flask.request.query_string)
    """
}
DJANGO = {
    "shop/settings.py": "SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = 'x', ['*'], 'shop.urls'",
    "shop/urls.py": """
        from django.urls import path
        from shop import views
        urlpatterns = [path("", views.index)]
    """,
    "shop/views.py": """
        import time
        from django.http import JsonResponse
        from shop import logic
        def index(request):
            begun = logic.begin()
            time.sleep(0.002)
            return JsonResponse(logic.end(begun, request.GET))
    """,
    "shop/wsgi.py": """
        import os
        from django.core.wsgi import get_wsgi_application
        os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
        application = get_wsgi_application()
    """,
}
ASYNCIO = {
    "shop/web.py": """
        import asyncio, json
        from shop import logic
        async def app(scope, receive, send):
            begun = logic.begin()
            await asyncio.sleep(0.002)
            await send({"type": "http.response.start", "status": 200, "headers": []})
            body = json.dumps(logic.end(begun, scope["query_string"])).encode()
            await send({"type": "http.response.body", "body": body})
    """
}
SERVERS = {
    "flask": (
        FLASK,
        "WSGIMiddleware('shop.web:app')",
        "-c|import entry, werkzeug; werkzeug.run_simple('127.0.0.1', 0, entry.app, threaded=True)",
    ),
    "django": (
        DJANGO,
        "WSGIMiddleware('shop.wsgi:application')",
        "-m|gunicorn|entry:app|--bind=127.0.0.1:0|--workers=2|--threads=2|--preload",
    ),
    "asyncio": (
        ASYNCIO,
        "ASGIMiddleware('shop.web:app')",
        "-m|uvicorn|entry:app|--port=0|--lifespan=off|--no-access-log",
    ),
}


def get(port, path="/"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, TIMEOUT)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200
        return json.load(response)


@contextlib.contextmanager
def constant_load(port):
    """Yield the newest version that each worker has answered with, and the faults seen."""
    versions, faults, done = {}, [], threading.Event()

    def client():
        while not done.is_set():
            try:
                answer = get(port)
                version = answer["patched"][0]
                assert answer["patched"] == [version] * 2, answer
                assert answer["rerun"] == [last_rerun(version)] * 4, answer
                versions[answer["pid"]] = max(version, versions.get(answer["pid"], 0))
            except Exception as error:
                faults.append(error)
                return

    clients = [threading.Thread(target=client) for _ in range(CLIENTS)]
    for thread in clients:
        thread.start()
    try:
        yield versions, faults
    finally:
        done.set()
        for thread in clients:
            thread.join()


def last_rerun(version):
    return version - version % 2


@pytest.mark.parametrize("name", SERVERS)
def test_server_under_load_never_fails_mixes_or_grows(host, name):
    files, middleware, arguments = SERVERS[name]

    def publish(version):
        tree = {path: textwrap.dedent(text) for path, text in (COMMON | files).items()}
        for word, number in (("$version", version), ("$rerun", last_rerun(version))):
            tree = {path: text.replace(word, str(number)) for path, text in tree.items()}
        host.publish(tree, "--update")

    publish_frameworks(host)
    publish(0)
    write_tree(host.cwd, {"entry.py": f"import modcast\napp = modcast.{middleware}"})
    # Django holds its table of URLs, so the modules that make it are not declared.
    declared = "--reload=shop.rates,shop.logic" if name == "django" else "--reload=shop"
    command = [
        "modcast",
        "run",
        "--on-update=swap",
        declared,
        "--",
        "python",
        *arguments.split("|"),
    ]
    log = host.home / "log"
    with log.open("w") as output, host.popen(*command, stdout=output, stderr=output) as server:
        try:

            def listening():
                assert server.poll() is None, log.read_text()
                return re.search(r"http://127\.0\.0\.1:([1-9]\d*)\D", log.read_text())

            port = int(wait_until(listening, "it listens")[1])
            blocks = []
            with constant_load(port) as (versions, faults):
                workers = 2 if name == "django" else 1
                for version in range(SWAPS + 1):
                    if version:
                        publish(version)
                    wanted = [version] * workers
                    wait_until(lambda: faults or [*versions.values()] == wanted, "it swaps")  # noqa: B023
                    assert not faults, log.read_text()[-3000:]
                    if version >= SWAPS // 3 and version % 2:
                        blocks.append(get(port, "/?measure=1")["blocks"])
            assert not faults
        finally:
            server.terminate()
    assert log.read_text().count("(1 patched, 0 run again)") >= SWAPS // 2
    half = len(blocks) // 2
    growth = (statistics.median(blocks[half:]) - statistics.median(blocks[:half])) / (2 * half)
    print(f"{name}: {growth:.1f} more blocks of memory a swap, of {blocks[-1]}")
    # Requests in flight make a few thousand blocks of noise. One kept plan is far more.
    assert growth < 20 + 3000 / (2 * half), blocks
