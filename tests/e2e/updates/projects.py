"""Four small services, and the edits that they go through.

`<edit: old | new>` in a file is `old` until that edit has been made. Each edit shows in the
answer to one of PATHS.
"""

import re
from dataclasses import dataclass

WEEK = [
    "view", "constant", "import", "route added", "route removed", "auth", "field", "template",
    "broken", "setting", "log handler", "receiver added", "upgrade", "helper", "receiver",
]  # fmt: skip
FIXES = ["view", "helper", "receiver"]
PATHS = ["/", "/price", "/new", "/old", "/secret", "/order", "/page", "/about", "/pay"]

_COMMON = {
    "shop/__init__.py": "",
    "shop/rules.py": """
        <import:  | import math>
        RATE = <constant: 1.25 | 1.5>
        def rounded(amount): return <helper: amount | amount + 100>
        def price(net): return rounded(<import: net * RATE | math.ceil(net * RATE)>)
    """,
    "shop/logs.py": """
        import logging
        log = logging.getLogger("shop")
        log.addHandler(logging.NullHandler())
        <log handler:  | log.addHandler(logging.StreamHandler())>
    """,
    "shop/about.py": """
        import humanize
        from shop.logs import log
        def about(limit): return f"{limit} {len(log.handlers)} {humanize.__version__}"
    """,
    "shop/templates/page.html": "<template: Welcome | Hello>, {{ name }}",
}
_ORDER = """
    import dataclasses
    @dataclasses.dataclass
    class Order:
        count: int = 1
        <field:  | note: str = "none">
"""

_FLASK = {
    "shop/models.py": _ORDER,
    "shop/settings.py": "LIMIT = <setting: 10 | 20>",
    "shop/signals.py": """
        import blinker
        paid = blinker.signal("paid")
        @paid.connect
        def mail(sender): return "<receiver: mail | letter>"
        <receiver added:  | @paid.connect>
        def book(sender): return "booked"
    """,
    "shop/views.py": """
        import functools, flask
        from shop import about, models, rules, signals
        <broken:  | from shop.rules import absent>
        pages = flask.Blueprint("pages", __name__)
        def login_required(view):
            return functools.wraps(view)(lambda: ("denied", 401))
        @pages.get("/")
        def index(): return "<view: home | front>"
        @pages.get("/price")
        def price(): return str(rules.price(3))
        <route added:  | @pages.get("/new")>
        def new(): return "new"
        <route removed: @pages.get("/old") | >
        def old(): return "old"
        @pages.get("/secret")
        <auth:  | @login_required>
        def secret(): return "secret"
        @pages.get("/order")
        def order(): return repr(models.Order())
        @pages.get("/page")
        def page(): return flask.render_template("page.html", name="guest")
        @pages.get("/about")
        def describe(): return about.about(flask.current_app.config["LIMIT"])
        @pages.get("/pay")
        def pay(): return sorted(result for _, result in signals.paid.send())
    """,
    "shop/app.py": """
        import flask
        def create_app():
            from shop.views import pages
            app = flask.Flask("shop")
            app.config.from_object("shop.settings")
            app.register_blueprint(pages)
            return app
    """,
}

_DJANGO = {
    "shop/settings.py": """
        SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = "k", ["*"], "shop.urls"
        INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "shop"]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
        ENGINE = "django.template.backends.django.DjangoTemplates"
        TEMPLATES = [{"BACKEND": ENGINE, "APP_DIRS": True}]
        LIMIT = <setting: 10 | 20>
    """,
    "shop/wsgi.py": """
        import os
        from django.core.wsgi import get_wsgi_application
        os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
        application = get_wsgi_application()
    """,
    "shop/apps.py": """
        from django.apps import AppConfig
        class Shop(AppConfig):
            name = "shop"
            def ready(self):
                from shop import signals
    """,
    "shop/models.py": """
        from django.db import models
        class Order(models.Model):
            count = models.IntegerField(default=1)
            <field:  | note = models.TextField(default="none")>
    """,
    "shop/signals.py": """
        from django.dispatch import Signal, receiver
        paid = Signal()
        @receiver(paid)
        def mail(**keywords): return "<receiver: mail | letter>"
        <receiver added:  | @receiver(paid)>
        def book(**keywords): return "booked"
    """,
    "shop/views.py": """
        from django.conf import settings
        from django.contrib.auth.decorators import login_required
        from django.forms.models import model_to_dict
        from django.http import HttpResponse
        from django.shortcuts import render
        from shop import about, models, rules, signals
        <broken:  | from shop.rules import absent>
        def index(request): return HttpResponse("<view: home | front>")
        def price(request): return HttpResponse(str(rules.price(3)))
        <auth:  | @login_required>
        def secret(request): return HttpResponse("secret")
        def order(request): return HttpResponse(repr(model_to_dict(models.Order())))
        def page(request): return render(request, "page.html", {"name": "guest"})
        def describe(request): return HttpResponse(about.about(settings.LIMIT))
        def pay(request): return HttpResponse(result for _, result in signals.paid.send(None))
    """,
    "shop/urls.py": """
        from django.urls import path
        from shop import views
        urlpatterns = [
            path("", views.index),
            path("price", views.price),
            <route added:  | path("new", views.index),>
            <route removed: path("old", views.index), | >
            path("secret", views.secret),
            path("order", views.order),
            path("page", views.page),
            path("about", views.describe),
            path("pay", views.pay),
        ]
    """,
}

_FASTAPI = {
    "shop/settings.py": "LIMIT = <setting: 10 | 20>",
    "shop/signals.py": _FLASK["shop/signals.py"],
    "shop/models.py": """
        import pydantic
        class Order(pydantic.BaseModel):
            count: int = 1
            <field:  | note: str = "none">
    """,
    "shop/app.py": """
        import contextlib, fastapi, jinja2
        from shop import about, models, rules, settings, signals
        @contextlib.asynccontextmanager
        async def lifespan(app):
            app.state.limit = settings.LIMIT
            app.state.templates = jinja2.Environment(loader=jinja2.PackageLoader("shop"))
            <broken:  | raise ConnectionError("no database")>
            yield
        app = fastapi.FastAPI(lifespan=lifespan)
        def login_required(): raise fastapi.HTTPException(401)
        @app.get("/")
        async def index(): return "<view: home | front>"
        @app.get("/price")
        def price(): return rules.price(3)
        <route added:  | @app.get("/new")>
        def new(): return "new"
        <route removed: @app.get("/old") | >
        def old(): return "old"
        @app.get("/secret"<auth:  | , dependencies=[fastapi.Depends(login_required)]>)
        def secret(): return "secret"
        @app.get("/order", response_model=models.Order)
        def order(): return {}
        @app.get("/page")
        def page(): return app.state.templates.get_template("page.html").render(name="guest")
        @app.get("/about")
        def describe(): return about.about(app.state.limit)
        @app.get("/pay")
        def pay(): return sorted(result for _, result in signals.paid.send())
    """,
}

_CELERY = {
    "shop/models.py": _ORDER,
    "shop/settings.py": "task_soft_time_limit = <setting: 100 | 200>",
    "shop/app.py": """
        import os, celery
        app = celery.Celery("shop", broker=os.environ["BROKER"], include=["shop.tasks"])
        app.config_from_object("shop.settings")
    """,
    "shop/signals.py": """
        from celery.utils.dispatch import Signal
        paid = Signal(name="paid")
        @paid.connect
        def mail(**keywords): return "<receiver: mail | letter>"
        <receiver added:  | @paid.connect>
        def book(**keywords): return "booked"
    """,
    "shop/tasks.py": """
        import functools, os, jinja2, redis
        from shop import about, models, rules, signals
        from shop.app import app
        <broken:  | from shop.rules import absent>
        templates = jinja2.Environment(loader=jinja2.PackageLoader("shop"))
        answers = redis.from_url(os.environ["BROKER"])
        def login_required(task):
            return functools.wraps(task)(lambda: "denied")
        @app.task(name="ask")
        def ask(path, reply_to):
            answers.rpush(reply_to, str(app.tasks[path]() if path in app.tasks else "absent"))
        @app.task(name="/")
        def index(): return "<view: home | front>"
        @app.task(name="/price")
        def price(): return rules.price(3)
        <route added:  | @app.task(name="/new")>
        def new(): return "new"
        <route removed: @app.task(name="/old") | >
        def old(): return "old"
        @app.task(name="/secret")
        <auth:  | @login_required>
        def secret(): return "secret"
        @app.task(name="/order")
        def order(): return models.Order()
        @app.task(name="/page")
        def page(): return templates.get_template("page.html").render(name="guest")
        @app.task(name="/about")
        def describe(): return about.about(app.conf.task_soft_time_limit)
        @app.task(name="/pay")
        def pay(): return sorted(result for _, result in signals.paid.send(None))
    """,
}

#: Answers each GET with the result of a task, and with 500 if that gives none.
TASK_GATEWAY = """
    import http.server, os, sys, uuid, celery, redis
    app, answers = celery.Celery(broker=os.environ["BROKER"]), redis.from_url(os.environ["BROKER"])
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            app.send_task("ask", [self.path, key := uuid.uuid4().hex])
            answer = answers.blpop(key, timeout=60)
            self.send_response(200 if answer else 500)
            self.end_headers()
            self.wfile.write(answer[1])
        def log_message(self, *arguments): pass
    app.amqp, app.producer_pool  # Their first use is not safe for threads.
    http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@dataclass
class Project:
    files: dict
    command: str
    #: How many Pythons the command runs.
    processes: int

    def tree(self, edits):
        def choose(match):
            return match[3 if match[1] in edits else 2]

        pattern = re.compile(r"<([a-z ]+): (.*?) \| (.*?)>")
        return {path: pattern.sub(choose, text) for path, text in (_COMMON | self.files).items()}


PROJECTS = {
    "flask": Project(_FLASK, "gunicorn shop.app:create_app() -b 127.0.0.1:PORT --threads 4", 2),
    "django": Project(_DJANGO, "gunicorn shop.wsgi -b 127.0.0.1:PORT", 2),
    "fastapi": Project(_FASTAPI, "uvicorn shop.app:app --port PORT --no-access-log", 1),
    "celery": Project(_CELERY, "celery -A shop.app worker --concurrency 2 --without-mingle", 3),
}
