"""Swaps whose plan is easy to get wrong, and what a failed or stuck one leaves behind."""

import pytest

from tests.e2e.harness import TIMEOUT
from tests.e2e.swapping import patched, reloaded
from tests.e2e.updates.test_swap_patching import publisher
from tests.e2e.wheels import make_wheel


def version(files, number):
    return {path: text.replace("$", str(number)) for path, text in files.items()}


def test_module_that_finishes_importing_during_a_swap_is_patched(live):
    source = "import __main__\n__main__.began.set()\n__main__.go.wait()\ndef f(): return %d"
    live.start({"m.py": source % 1})
    live.publish({"m.py": source % 2})
    # The import goes on only once the swap has planned, and is waiting for it.
    live.run("""
        import threading, time
        began, go = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["m"]).start()
        began.wait()
        time.sleep = lambda seconds, sleep=time.sleep: go.set() or sleep(seconds)
        swap = modcast.refresh()
    """)
    assert live("swap.patched, sys.modules['m'].f()") == [["m"], 2]


def test_failed_swap_keeps_only_libraries_that_saw_nothing_of_it(live, tmp_path):
    same = [
        make_wheel(tmp_path, "user", {"user/__init__.py": "from base import V", "user/x.py": ""}),
        make_wheel(tmp_path, "apart", {"apart.py": ""}),
    ]

    def publish(number, source):
        base = make_wheel(tmp_path, "base", {"base.py": f"V = {number}"}, version=f"{number}.0")
        live.host.modcast("publish", live.host.tree({"m.py": source}), base, *same, "--prune")

    publish(1, "")
    live.host.modcast("prefetch")  # Only a library that is laid out can be seen to be the same.
    live.start({}, "import m")
    publish(2, "import user.x, apart\n1 / 0")
    assert "ZeroDivisionError" in live("str(failure())")
    assert live("'apart' in sys.modules")
    live.run("import user.x")
    assert live("user.V, user.x.__name__") == [1, "user.x"]


def test_failed_swap_puts_cached_properties_back(live):
    source = "import functools\nclass C:\n @functools.cached_property\n def items(s): return []\n"
    live.start({"m.py": source}, "import m\nc = m.C()\nc.items.append(1)")
    assert "ZeroDivisionError" in live.fail_to_swap({"m.py": source + "1 / 0"})
    assert live("c.items") == [1]


def test_holds_give_up_on_a_swap_that_waits_for_their_lock(live):
    live.start({"m.py": "V = 1"})
    live.run("""
        import asyncio, m, threading
        began, locks = threading.Event(), [threading.Lock(), threading.Lock()]
        async def in_task():
            async with modcast.hold(): pass
        def work(lock, enter):
            began.wait()
            events.put(str(failure(enter)))
            lock.release()
        for lock, enter in zip(locks, [modcast.hold().__enter__, lambda: asyncio.run(in_task())]):
            lock.acquire()
            threading.Thread(target=work, args=[lock, enter]).start()
    """)
    live.publish({"m.py": "from __main__ import *\nbegan.set()\nwith locks[0], locks[1]: V = 2"})
    assert live("modcast.refresh(timeout=0).reloaded, m.V") == [["m"], 2]
    for _ in range(2):
        assert "hold() waited 2 s for a swap" in live("events.get()")


COMPUTED = {
    "helper": "def load(n): return import_module(n)\nX = load('r').V",
    "far_helper": "from loader import load\nX = load(chr(114)).V",
    "sum": "N = 'pk'\nX = import_module(N + '.s').V",
    "format": "X = import_module('%s.s' % 'pk').V",
    "relative": "X = import_module('.s', 'pk').V",
    "keyword": "X = import_module(name='r').V",
    "mapped": "X = next(map(import_module, ['r'])).V",
    "attribute": "import pkgutil\nX = pkgutil.resolve_name('pk.s.V')",
}


@pytest.mark.each_python
def test_value_from_a_computed_import_does_not_stay_old(live):
    head = "from importlib import import_module\n"
    files = {f"by_{name}.py": head + code for name, code in COMPUTED.items()}
    files |= {"loader.py": head + "def load(n): return import_module(n)", "pk/__init__.py": ""}
    values = {"r.py": "V = $", "pk/s.py": "V = $"}
    live.start(files | version(values, 1), f"all = [__import__('by_' + n) for n in {[*COMPUTED]}]")
    live.swap(version(values, 2))
    assert live("[m.__name__ for m in all if m.X != 2]") == []


def test_computed_import_does_not_stand_in_the_way_of_a_patch(live):
    files = {"app.py": "VIEWS = [__import__(n).f for n in ['v']]", "v.py": "def f(): return $"}
    live.start(version(files, 1), "import app")
    assert live.swap(version(files, 2) | {"unused.py": ""}) == patched("v")
    assert live("app.VIEWS[0]()") == 2


@pytest.mark.parametrize(
    ("registry", "store", "fetch"),
    [
        ("H = []", "reg.H.append(f)", "reg.H[-1]"),
        ("H = {}\ndef add(g): H[0] = g", "reg.add(f)", "reg.H[0]"),
        ("hook = None\ndef run(): return hook()", "reg.hook = f", "reg.run"),
    ],
)
def test_function_called_through_another_modules_registry_runs_again(live, registry, store, fetch):
    files = {
        "reg.py": registry,
        "p.py": f"import reg\ndef f(): return $\n{store}",
        "c.py": f"import reg\nX = {fetch}()",
    }
    live.start(version(files, 1), "import p")
    assert live.swap(version(files, 2)) == patched("p")
    live.run("import c")
    live.swap(version(files, 3))
    assert live("c.X") == 3


def test_watcher_outlives_any_exception_and_says_where_it_came_from(live):
    live.start({"m.py": "V = 1"})
    live.run("""
        import m, types
        sys.stderr = types.SimpleNamespace(write=events.put, flush=lambda: None)
        modcast.watch(on_swap=lambda swap: sys.exit(m.V))
    """)
    next_line = f"events.get(timeout={TIMEOUT / 2})"
    for number, kind in enumerate(["KeyboardInterrupt", "GeneratorExit"], 2):
        live.publish({"m.py": f"V = 0\nraise {kind}"})
        line = live(next_line)
        assert f"m raised {kind}" in line and line.endswith("/m.py:2)\n")
        live.publish({"m.py": f"V = {number}"})
        assert f"raised SystemExit({number})" in live(next_line)


def test_table_built_by_an_importer_follows_removals_and_failures(live):
    table = "import orders\nHANDLERS = {f.__name__: f for f in orders.HANDLERS}"
    live.start(
        {"table.py": table, "orders.py": "def a(): pass\ndef b(): pass\nHANDLERS = [a, b]"},
        "import table",
    )
    live.fail_to_swap({"orders.py": "def c(): pass\nHANDLERS = [c, None]"})
    assert live("list(table.HANDLERS)") == ["a", "b"]
    assert live.swap({"orders.py": "def a(): pass\nHANDLERS = [a]"}) == reloaded("orders", "table")
    assert live("list(table.HANDLERS)") == ["a"]


def test_view_of_an_app_that_finds_its_blueprints_by_name_is_patched(live):
    files = {
        "web/__init__.py": """
            from importlib import import_module
            from flask import Flask
            def create_app(names):
                app = Flask(__name__)
                for name in names:
                    app.register_blueprint(import_module(name).pages)
                return app
        """,
        "web/pages.py": "from flask import Blueprint\npages = Blueprint('pages', __name__)",
        "web/views.py": "from web.pages import pages\n@pages.get('/')\ndef index(): return '$'",
        "web/wsgi.py": "from web import create_app\napp = create_app(['web.views'])",
    }
    flask = "flask werkzeug jinja2 markupsafe itsdangerous click blinker"
    publish = publisher(live.host, flask, files)
    publish(1)
    live.start({}, "from web.wsgi import app")
    publish(2)
    assert live("modcast.refresh().reloaded, app.test_client().get('/').text") == [[], "2"]
