"""A swap answers as a new process does, or is refused with nothing changed."""

import json
import re
import textwrap
from dataclasses import dataclass, field

import pytest

from tests.e2e.harness import write_tree
from tests.e2e.updates.service import pinned_wheels, publish_frameworks

PROGRAM = """
import json, subprocess, sys, modcast
%s
def look():
    with modcast.hold():
        return repr(answer())
before, refusal = look(), None
if sys.argv[1:]:
    subprocess.run(["modcast", "promote", "next", "main"], check=True, capture_output=True)
    try:
        modcast.refresh()
    except modcast.RestartRequired as error:
        refusal = str(error)
print(json.dumps([before, refusal, look()]), flush=True)
__import__("os")._exit(0)
"""
DJANGO = """
    import os, django, django.test
    os.environ["DJANGO_SETTINGS_MODULE"] = "conf"
"""
SETTINGS = "SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = 'k', ['*'], 'urls'\n"
URLS = "from django.http import HttpResponse\nfrom django.urls import path\n"


@dataclass
class Case:
    """`{old|new}` in a file or a requirement gives its two versions."""

    program: str
    files: dict = field(default_factory=dict)
    requirements: str = ""
    #: What comes of it when all is declared: "" for a swap, or words of the refusal.
    declared: str | None = None


CASES = {
    "attribute of a held command": Case(
        """
        import click
        cli = click.command("cli")(lambda: "ran")
        def answer(): return cli([], standalone_mode=False)
        """,
        requirements="click==8.1.{7|8}",
        declared="needs a restart",
    ),
    "sentinel in a compiled template": Case(
        """
        import jinja2
        page = jinja2.Environment().from_string("{% if is_admin %}admin{% else %}guest{% endif %}")
        answer = page.render
        """,
        requirements="jinja2==3.1.{5|6} markupsafe==3.0.2",
        declared="",
    ),
    "class attribute set by first use": Case(
        """
        from pygments.lexers import get_lexer_by_name
        lexer = get_lexer_by_name("python")
        def answer(): return len(list(lexer.get_tokens("x = 1")))
        """,
        requirements="pygments==2.19.{0|1}",
        declared="",
    ),
    "class attribute that a metaclass caches": Case(
        "import m\nheld = m.Lexer()\ndef answer(): return held.tokens, m.V",
        {
            "m.py": """
                V = {1|2}
                class Meta(type):
                    def __call__(cls):
                        cls.tokens = "compiled"
                        return super().__call__()
                class Lexer(metaclass=Meta): pass
            """
        },
        declared="m.Lexer.tokens was set later",
    ),
    "sentinel in a compiled template of a module that runs again": Case(
        """
        import engine
        page = engine.compile_page()
        def answer(): return page(engine.lookup("is_admin")), engine.V
        """,
        {
            "engine.py": """
                V = {1|2}
                missing = object()
                def lookup(name): return missing
                def compile_page():
                    return eval("lambda x: 'guest' if x is m else 'admin'", dict(m=missing))
            """
        },
        declared="holds engine.missing",
    ),
    "registry of a class factory": Case(
        """
        import jsonschema
        def answer():
            V = jsonschema.Draft202012Validator
            return jsonschema.validators.validator_for(V.META_SCHEMA) is V
        """,
        requirements="jsonschema==4.24.{0|1} attrs==25.3.0 referencing==0.36.2 rpds_py==0.25.1",
        declared="",
    ),
    "routes and settings": Case(
        DJANGO
        + """
    django.setup()
    def answer():
        return django.test.Client().get("/old").status_code, django.conf.settings.LIMIT
        """,
        {
            "conf.py": SETTINGS + "LIMIT = {1|2}",
            "urls.py": URLS + "urlpatterns = [path('{old|new}', lambda request: HttpResponse())]",
        },
        declared="holds",
    ),
    "template": Case(
        """
        from werkzeug.test import Client
        client = Client(modcast.WSGIMiddleware("shop.wsgi:app"))
        def answer(): return client.get("/", buffered=True).text
        """,
        {
            "shop/__init__.py": "",
            "shop/templates/page.html": "{one|two}",
            "shop/wsgi.py": """
                import flask
                app = flask.Flask(__name__)
                app.get("/")(lambda: flask.render_template("page.html"))
            """,
        },
        declared="page.html, which this process may have read",
    ),
    "log handler": Case(
        "import logs\ndef answer(): return len(logs.log.handlers)",
        {
            "conf.py": "TAX = {10|20}",
            "logs.py": """
                import logging, conf
                log = logging.getLogger("shop")
                log.addHandler(logging.StreamHandler())
            """,
        },
    ),
    "log handler of a release that cannot be swapped to": Case(
        "import views\ndef answer(): return views.app.test_client().get('/').text",
        {
            "core.py": "import flask\napp = flask.Flask('shop')",
            "logs.py": """
                import logging
                log = logging.getLogger("audit")
                log.addHandler(logging.{Stream|Null}Handler())
            """,
            "views.py": """
                from core import app
                from logs import log
                @app.get("/")
                def index(): return str(log.handlers)
            """,
        },
    ),
    "receiver": Case(
        """
        import django.conf; django.conf.settings.configure()
        import sig, receivers
        def answer(): return [result for _, result in sig.paid.send(None)]
        """,
        {
            "sig.py": "from django.dispatch import Signal\npaid = Signal()",
            "receivers.py": """
                from django.dispatch import receiver
                from sig import paid
                {@receiver(paid)|}
                def mail(**keywords): return "mail sent"
            """,
        },
    ),
    "lifespan of a new application": Case(
        """
        from asgi import TestClient
        client = TestClient(modcast.ASGIMiddleware("web:app")).__enter__()
        def answer(): return client.get("/").text
        """,
        {
            "conf.py": "TAX = {10|20}",
            "web.py": """
                import contextlib, fastapi, conf
                @contextlib.asynccontextmanager
                async def lifespan(app):
                    app.state.pool = "connected"
                    yield
                app = fastapi.FastAPI(lifespan=lifespan)
                @app.get("/")
                def index(request: fastapi.Request): return [request.app.state.pool, conf.TAX]
            """,
        },
        declared="holds web.app",
    ),
    "decorator on a held application": Case(
        "import web\nheld = web.app.test_client()\ndef answer(): return held.get('/').status_code",
        {
            "web.py": """
                import flask
                app = flask.Flask("shop")
                def login_required(view): return lambda: ("denied", 401)
                @app.get("/")
                {|@login_required}
                def secret(): return "the secret"
            """
        },
        declared="holds web.app",
    ),
    "attribute of an instance made by first use": Case(
        "import api\ndef answer(): return api.client().get()",
        {
            "api.py": """
                class Client:
                    def __init__(self): self.base = "v1"{|; self.timeout = 5}
                    def get(self): return self.base{|, self.timeout}
                _client = None
                def client():
                    global _client
                    if _client is None:
                        _client = Client()
                    return _client
            """
        },
        declared="",
    ),
    "tasks": Case(
        """
        import tasks
        def answer(): return {n: t.max_retries for n, t in tasks.app.tasks.items() if n[0] == "t"}
        """,
        {
            "core.py": "import celery\napp = celery.Celery('shop', broker='memory://')",
            "tasks.py": """
                from core import app
                @app.task(max_retries={3|9})
                def charge(): pass
                @app.task
                def {old|new}(): pass
            """,
        },
    ),
    "global that a function binds": Case(
        "import lib\ndef answer(): return lib.loads('[1]'), lib.VERSION",
        {
            "lib.py": """
                VERSION = {1|2}
                def _set_up():
                    global loads
                    from json import loads
                _set_up()
            """
        },
        declared="",
    ),
    "attribute of a middleware": Case(
        DJANGO
        + """
    django.setup()
    client = django.test.Client()
    def answer(): return client.get("/").headers.get("Tag")
        """,
        {
            "conf.py": SETTINGS + "MIDDLEWARE = ['mw.Stamp']",
            "urls.py": URLS + "urlpatterns = [path('', lambda request: HttpResponse())]",
            "mw.py": """
                class Stamp:
                    def __init__(self, inner): self.inner = inner{|; self.tag = "v2"}
                    def __call__(self, request):
                        response = self.inner(request){|; response["Tag"] = self.tag}
                        return response
            """,
        },
        declared="mw.Stamp lack its new attribute tag",
    ),
    "metaclass from a decorator": Case(
        "import m\nheld = m.A()\ndef answer(): return held.V, type(held) is m.A, type(m.A)",
        {
            "m.py": """
                import abc, six
                @six.add_metaclass(abc.ABCMeta)
                class A:
                    V = {1|2}
            """
        },
        declared="",
    ),
    "lifespan's body": Case(
        """
        import web
        from asgi import TestClient
        client = TestClient(web.app).__enter__()
        def answer(): return client.get("/").text
        """,
        {
            "web.py": """
                import contextlib, fastapi
                def connect(): return "pool {1|2}"
                @contextlib.asynccontextmanager
                async def lifespan(app):
                    app.state.pool = connect()
                    yield
                app = fastapi.FastAPI(lifespan=lifespan)
                @app.get("/")
                def index(request: fastapi.Request): return request.app.state.pool
            """
        },
        declared="web.connect ran during start-up",
    ),
}
for _where, _start in {"program": "django.setup()", "module": "import wsgi"}.items():
    CASES[f"ready() called by the {_where}"] = Case(
        DJANGO + f"\n    {_start}\n    def answer(): return os.environ['READY']",
        {
            "conf.py": "INSTALLED_APPS = ['shop']",
            "wsgi.py": "import django\ndjango.setup()",
            "shop/__init__.py": "",
            "shop/apps.py": """
                import os, django.apps
                class Shop(django.apps.AppConfig):
                    name = "shop"
                    def ready(self): os.environ["READY"] = "{1|2}"
            """,
        },
        declared="shop.apps.Shop.ready",
    )

# Just enough of a server to run a lifespan and a request.
ASGI = """
    import asyncio, types
    class TestClient:
        def __init__(self, app):
            self.app, self.loop = app, asyncio.new_event_loop()
        def call(self, scope, request, last):
            inbox, outbox = asyncio.Queue(), asyncio.Queue()
            inbox.put_nowait({"type": request})
            task = self.loop.create_task(self.app(scope, inbox.get, outbox.put))
            while (message := self.loop.run_until_complete(outbox.get()))["type"] != last:
                pass
            return task, message
        def __enter__(self):
            start = "lifespan.startup"
            self.lifespan = self.call({"type": "lifespan"}, start, start + ".complete")
            return self
        def get(self, path):
            scope = dict(type="http", method="GET", path=path, headers=[], query_string=b"")
            task, message = self.call(scope, "http.request", "http.response.body")
            self.loop.run_until_complete(task)
            return types.SimpleNamespace(text=message["body"].decode())
"""


def versions(text):
    """Return the two texts that `{old|new}` stands for."""
    pattern = re.compile(r"\{([^{}|\n]*)\|([^{}\n]*)\}")
    return [pattern.sub(lambda match, side=side: match[side], text) for side in (1, 2)]


def publish_both(host, case):
    if not case.requirements:
        publish_frameworks(host)
        host.modcast("promote", "main", "next")
    for side, channel in enumerate(["main", "next"]):
        if case.requirements:
            wheels = pinned_wheels(host, versions(case.requirements)[side])
            host.modcast("publish", *wheels, "--channel", channel)
        else:
            files = {path: versions(text)[side] for path, text in case.files.items()}
            host.publish(files, "--update", "--channel", channel)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sqlite_only
def test_swap_is_right_or_refused(host, name):
    case = CASES[name]
    publish_both(host, case)
    write_tree(host.cwd, {"main.py": PROGRAM % textwrap.dedent(case.program), "asgi.py": ASGI})

    def run(flags, *arguments):
        result = host.modcast("run", *flags, "--", "python", "main.py", *arguments)
        return json.loads(result.stdout.splitlines()[-1])

    expected = run(["--channel", "next"])[0]
    before, refusal, after = run([], "swap")
    assert refusal and after == before
    if case.declared is None:
        return
    for flag in ("--patch", "--reload"):
        host.modcast("promote", "main@1" if case.requirements else "main@2", "main")
        before, refusal, after = run([flag, "*"], "swap")
        assert after == (before if refusal else expected), (flag, refusal)
    assert case.declared in refusal if case.declared else refusal is None, refusal
