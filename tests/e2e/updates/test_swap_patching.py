"""When a change to a function's body is patched, and when its module must run again."""

# ruff: noqa: E501

import pytest

from tests.bench.wheels import download_wheels
from tests.e2e.harness import ROOT
from tests.e2e.swapping import Live, patched

# In each, `f` returns the version, and X is something that import-time code got from it.
CALLED_AT_IMPORT = {
    "directly": "X = f()",
    "helper": "def g(): return f()\nX = g()",
    "alias": "g = f\nX = g()",
    "table": "T = {'a': f}\nX = T['a']()",
    "loop": "T = [f]\nfor g in T:\n X = g()",
    "comprehension": "X = [g() for g in (f,)][0]",
    "argument": "def apply(g): return g()\nX = apply(f)",
    "default": "def g(x=f()): return x\nX = g()",
    "lambda": "X = (lambda: f())()",
    "decorator": "def now(g): return g()\n@now\ndef X(): return f()",
    "factory": "def when(a):\n def run(g): return g()\n return run\n@when(1)\ndef X(): return f()",
    "wrapper": "def w(g):\n def h(): return g()\n return h\nk = w(f)\nX = k()",
    "registry": "R = []\ndef add(g): R.append(g)\nadd(f)\ndef run(): return R[0]()\nX = run()",
    "object": "class R:\n def add(s, g): s.g = g\n def run(s): return s.g()\nr = R()\nr.add(f)\nX = r.run()",
    "returned": "def get(): return f\nX = get()()",
    "constructor": "class A:\n def __init__(s): s.x = f()\nX = A().x",
    "inherited": "class A:\n def __init__(s): s.x = s.m()\nclass B(A):\n def m(s): return f()\nX = B().x",
    "classmethod": "class A:\n def __init__(s): s.x = f()\n @classmethod\n def m(c): return c()\nX = A.m().x",
    "property": "class A:\n @property\n def p(s): return f()\nX = A().p",
    "operator": "class A:\n def __add__(s, o): return f()\nX = A() + 1",
    "class_body": "class A:\n x = f()\nX = A.x",
    "subclass": "class A:\n def __init_subclass__(c): c.x = f()\nclass B(A): pass\nX = B.x",
    "metaclass": "class M(type):\n def __init__(c, *a): c.x = f()\nclass A(metaclass=M): pass\nX = A.x",
    "enum": "import enum\nclass E(enum.Enum):\n A = 0\n def __init__(s, v): s.x = f()\nX = E.A.x",
    "dataclass": "import dataclasses as d\n@d.dataclass\nclass A:\n x: int = d.field(default_factory=f)\nX = A().x",
    "globals": "X = globals()['f']()",
    "getattr": "import sys\nX = getattr(sys.modules[__name__], 'F'.lower())()",
    "eval": "X = eval('f()')",
    "map": "X = list(map(f, [0]))[0]",
    "partial": "import functools\nX = functools.partial(f)()",
    "library": "import re\nX = int(re.sub('a', lambda m: str(f()), 'a'))",
    "encoder": "import json\nclass E(json.JSONEncoder):\n def default(s, o): return f()\nX = int(json.dumps(..., cls=E))",
    "thread": "import threading\nR = []\nt = threading.Thread(target=lambda: R.append(f()))\nt.start()\nt.join()\nX = R[0]",
    "setattr": "class A: pass\nfor n in 'g':\n setattr(A, n, f)\nX = A.g()",
    "resolve_name": "import pkgutil\nX = pkgutil.resolve_name(__name__ + ':f')()",
    "methodcaller": "import operator, sys\nX = operator.methodcaller('F'.lower())(sys.modules[__name__])",
    "singledispatch": "import functools\ng = functools.singledispatch(id)\ng.register(int, f)\nX = g(0)",
    "capture": "match [f]:\n case [g]: X = g()",
    "visitor": "import ast\nclass V(ast.NodeVisitor):\n def visit_Module(s, n): return f()\nX = V().visit(ast.parse(''))",
    "exit_stack": "import contextlib\nR = []\nwith contextlib.ExitStack() as s:\n s.callback(lambda: R.append(f()))\nX = R[0]",
    "pool": "from concurrent.futures import ThreadPoolExecutor as P\nwith P() as p:\n X = p.submit(f).result()",
    "condition": "X = 1\nif f() == 2:\n X = 2",
}  # fmt: skip

# In each, `x()` reaches `f`, but only after the import.
NOT_CALLED_AT_IMPORT = {
    "helper": "def x(): return f()",
    "table": "T = {'a': f}\nN = len(T)\nx = T['a']",
    "registry": "R = {}\ndef add(g):\n R[g.__name__] = g\n return g\n@add\ndef x(): return f()",
    "wrapper": "import functools\ndef w(g):\n @functools.wraps(g)\n def h(): return g()\n return h\n@w\ndef x(): return f()",
    "method": "class A:\n def __init__(s): pass\n def m(s): return f()\nx = A().m",
    "namesake": "import os\nP = os.environ.get('P')\nclass A:\n def get(s): return f()\ndef x(): return A().get()",
    "main": "x = f\nif __name__ == '__main__':\n f()",
    "other_call": "def g(): return 0\nY = g()\nx = f",
    "cache": "import functools\n@functools.cache\ndef x(): return f()",
    "cached_property": "import functools\nclass A:\n @functools.cached_property\n def p(s): return f()\nR = []\ndef x():\n R.append(A())\n return R[0].p",
    "at_exit": "import atexit\natexit.register(f)\nx = f",
}  # fmt: skip


def modules(cases, version):
    """Return each case with `f` in the same module, and with `f` in another."""
    f = f"def f(*_): return {version}\n"
    files = {}
    for name, code in cases.items():
        files[f"near_{name}.py"] = f + code
        files[f"far_{name}.py"] = f"from f_{name} import f\n{code}"
        files[f"f_{name}.py"] = f
    return files


def users(cases):
    return [f"{where}_{name}" for name in cases for where in ("near", "far")]


@pytest.mark.each_python
def test_no_value_from_import_time_stays_old(live):
    names = users(CALLED_AT_IMPORT)
    live.start(modules(CALLED_AT_IMPORT, 1), f"import {', '.join(names)}")
    live.swap(modules(CALLED_AT_IMPORT, 2))
    stale = live(f"[name for name in {names} if sys.modules[name].X != 2]")
    assert not stale, " ".join(stale)


@pytest.mark.each_python
def test_function_that_import_called_is_never_patched(host):
    old = modules(CALLED_AT_IMPORT, 1)
    live = Live(host, "--patch", "*")
    live.start(old, f"import {', '.join(users(CALLED_AT_IMPORT))}")
    for path, text in modules(CALLED_AT_IMPORT, 2).items():
        if text != old[path]:
            assert "ran during the import of" in live.fail_to_swap(old | {path: text}), path
    live.stop()


@pytest.mark.each_python
def test_function_that_import_did_not_call_is_patched(live):
    names = users(NOT_CALLED_AT_IMPORT)
    live.start(modules(NOT_CALLED_AT_IMPORT, 1), f"held = {{n: __import__(n).x for n in {names}}}")
    assert live("{name: x() for name, x in held.items()}") == dict.fromkeys(names, 1)
    assert live.swap(modules(NOT_CALLED_AT_IMPORT, 2))["reloaded"] == []
    assert live("{name: x() for name, x in held.items()}") == dict.fromkeys(names, 2)


def test_only_caches_that_could_be_stale_are_cleared(live):
    source = """
        import functools
        @functools.cache
        def connection(): return object()
        def f(): return %d
    """
    code = "import functools, m\nmine = functools.cache(lambda: m.f())\nc = m.connection(); mine()"
    live.start({"m.py": source % 1}, code)
    assert live.swap({"m.py": source % 2}) == patched("m")
    assert live("mine(), m.connection() is c") == [2, True]


FRAMEWORKS = {
    "site_/__init__.py": "",
    "site_/app.py": """
        from flask import Blueprint, Flask
        app = Flask(__name__)
        pages = Blueprint("pages", __name__)
        @app.route("/")
        def index(): return "index $"
        @app.get("/other")
        def other(): return "other"
        @pages.route("/page")
        def page(): return "page $"
        app.register_blueprint(pages)
        import site_.more
    """,
    "site_/more.py": """
        from site_.app import app
        @app.route("/more")
        def more(): return "more $"
    """,
    "tables.py": """
        from sqlalchemy import Column, Integer
        from sqlalchemy.ext.hybrid import hybrid_property
        from sqlalchemy.orm import validates
        from tables_base import Base
        class User(Base):
            __tablename__ = "users"
            id = Column(Integer, primary_key=True)
            def greet(self): return "user $"
            def __repr__(self): return "repr $"
            @hybrid_property
            def more(self): return self.id + $
            @validates("id")
            def check(self, key, value): return value * $
    """,
    "tables_base.py": "from sqlalchemy.orm import DeclarativeBase\nclass Base(DeclarativeBase): pass",
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models
        class Item(models.Model):
            def __str__(self): return "item $"
        class Part(models.Model):
            item = models.ForeignKey(Item, models.CASCADE)
    """,
    "shop/admin.py": """
        from django.contrib import admin
        from shop.models import Item, Part
        @admin.register(Item)
        class ItemAdmin(admin.ModelAdmin):
            def get_queryset(self, request): return "queryset $"
            @admin.display(description="Label")
            def label(self, item): return "label $"
        class PartAdmin(admin.ModelAdmin):
            def has_add_permission(self, request): return $
        admin.site.register(Part, PartAdmin)
    """,
    "shop/views.py": """
        from django.http import HttpResponse
        from django.views import View
        from django.views.decorators.http import require_GET
        @require_GET
        def index(request): return HttpResponse("view $")
        class Page(View):
            def get(self, request): return HttpResponse("class $")
    """,
    "shop/urls.py": """
        from django.contrib import admin
        from django.urls import path
        from shop import views
        urlpatterns = [path("", views.index), path("page", views.Page.as_view())]
        urlpatterns += [path("admin/", admin.site.urls)]
    """,
}


def publisher(host, projects, files):
    """Publish these wheels, and return a function that publishes a version of `files`."""
    wheels = download_wheels(ROOT / "build/bench/wheels")
    wanted = [*projects.split(), "django", "asgiref", "sqlparse", "sqlalchemy", "typing_extensions"]
    host.modcast("publish", *(w for w in wheels if w.name.split("-")[0].lower() in wanted))
    return lambda version: host.publish(
        {path: text.replace("$", str(version)) for path, text in files.items()}, "--update"
    )


def test_modules_that_cannot_run_twice_are_patched(live):
    flask = "flask werkzeug jinja2 markupsafe itsdangerous click blinker"
    publish = publisher(live.host, flask, FRAMEWORKS)
    publish(1)
    live.start(
        {},
        """
        import django, django.conf, django.test, site_.app, tables
        apps = ["shop", *(f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes"))]
        django.conf.settings.configure(
            ROOT_URLCONF="shop.urls", ALLOWED_HOSTS=["*"], SECRET_KEY="x", INSTALLED_APPS=apps
        )
        django.setup()
        from django.contrib.admin import site
        from shop.models import Item, Part
        flask, user = site_.app.app.test_client(), tables.User(id=0)
        def answers():
            item_admin = site._registry[Item]
            return [
                *(flask.get(path).text for path in ("/", "/page", "/more")),
                *(django.test.Client().get(path).text for path in ("/", "/page")),
                str(Item()), item_admin.get_queryset(None), item_admin.label(None),
                site._registry[Part].has_add_permission(None),
                user.greet(), repr(user), user.more, tables.User(id=1).id,
            ]
    """,
    )
    assert {str(answer)[-1] for answer in live("answers()")} == {"1"}
    publish(2)
    live.run("swap = modcast.refresh()")
    assert live("swap.reloaded") == []
    assert {str(answer)[-1] for answer in live("answers()")} == {"2"}


def test_frameworks_classes_run_again_or_are_put_back(live):
    files = {
        "schema.py": """
            import pydantic
            class Order(pydantic.BaseModel):
                count: int = $
        """,
        "shop/__init__.py": "",
        "shop/models.py": """
            from django.db import models
            class Size(models.TextChoices):
                SMALL = "s", "small $"
            class Item(models.Model):
                count = models.IntegerField(default=$)
        """,
        **{name: FRAMEWORKS[name].replace("$", "1") for name in ("tables.py", "tables_base.py")},
    }
    pydantic = "pydantic pydantic_core annotated_types typing_inspection"
    publish = publisher(live.host, pydantic, files)
    publish(1)
    live.start(
        {},
        """
        import django, django.conf, tables
        django.conf.settings.configure(INSTALLED_APPS=["shop"])
        django.setup()
        from schema import Order
        from shop.models import Item, Size
        order, small = Order(), Size.SMALL
    """,
    )
    state = "Order().count, order.model_dump(), small.label, Item().count, tables.User(id=3).more"
    publish(2)
    live.run("modcast.refresh()")
    assert live(state) == [2, {"count": 1}, "small 2", 2, 4]
    files["tables.py"] = files["tables.py"].replace(
        "from sqlalchemy import", "from sqlalchemy import Text,"
    )
    publish(3)
    assert "Table 'users' is already defined" in live("str(failure())")
    assert live(state) == [2, {"count": 1}, "small 2", 2, 4]
