"""What each declaration allows, and what a process that declares nothing is told."""

import pytest

from tests.e2e.harness import TIMEOUT, wait_until, write_tree
from tests.e2e.swapping import Live, patched, reloaded
from tests.e2e.wheels import make_wheel

pytestmark = pytest.mark.sqlite_only
each_python = pytest.mark.each_python


@pytest.fixture
def start(host):
    """Return a function that starts a live process, given the flags of `run` in one string."""
    started = []

    def start(flags, files, code="", **options):
        started.append(Live(host, *flags.split(), **options))
        started[-1].start(files, code)
        return started[-1]

    yield start
    for live in started:
        live.stop()


def body(version):
    return {"p/__init__.py": "", "p/m.py": f"def f(): return {version}"}


@each_python
def test_with_nothing_declared_only_what_is_not_loaded_changes(start):
    live = start("", body(1) | {"p/idle.py": "V = 1"}, "import p.m")
    assert live("sys.gettrace(), 'modcast._serving' in sys.modules") == [None, False]
    assert live.swap({"p/idle.py": "V = 2", "p/new.py": "V = 2", "q.py": ""}) == reloaded()
    live.run("import p.idle, p.new")
    assert live("p.idle.V, p.new.V") == [2, 2]
    message = live.fail_to_swap(body(2))
    assert message.startswith("RestartRequired") and "it changes p.m," in message
    assert "--patch p.m (patch='p.m')" in message and "--reload p.m (reload='p.m')" in message


SCANS = {
    "pkgutil": ("import pkgutil; list(pkgutil.iter_modules(p.__path__))", {"p/new.py": ""}),
    "top level": ("import pkgutil; list(pkgutil.iter_modules())", {"new.py": ""}),
    "listdir": ("import p.lister", {"p/new.py": ""}),
    "optional import": ("failure(lambda: __import__('new'))", {"new/__init__.py": ""}),
    "optional submodule": ("failure(lambda: __import__('p.new'))", {"p/new.py": ""}),
    "probe": ("import importlib.util; importlib.util.find_spec('p.idle')", {"p/idle.py": None}),
    "data": ("", {"p/data/x.json": "2"}),
    "top-level data": ("", {"settings.toml": "a = 2"}),
    "executed file": ("import p.executor", {"p/idle.py": "V = 2"}),
    "run module": ("import runpy; runpy.run_module('p.idle')", {"p/idle.py": "V = 2"}),
}


@pytest.mark.parametrize("name", SCANS)
def test_what_the_process_has_scanned_is_not_changed_under_it(start, name):
    files = {
        "p/idle.py": "",
        "p/data/x.json": "1",
        "settings.toml": "a = 1",
        "p/lister.py": "import os\nNAMES = os.listdir(os.path.dirname(__file__))",
        "p/executor.py": "import os\nexec(open(os.path.dirname(__file__) + '/idle.py').read())",
    }
    code, change = SCANS[name]
    live = start("", body(1) | files, f"import p\n{code}")
    assert live.fail_to_swap(change).startswith("RestartRequired")


def test_metadata_that_was_read_is_not_changed_under_it(host, start, tmp_path):
    def publish(read, unread):
        wheels = [
            make_wheel(tmp_path, name, {f"{name}.py": ""}, version=version)
            for name, version in (("read", read), ("unread", unread))
        ]
        host.modcast("publish", *wheels)

    publish("1", "1")
    live = start("", {}, "import importlib.metadata as m; m.version('Read')")
    publish("1", "2")
    assert live("modcast.refresh().reloaded") == []
    publish("2", "2")
    assert "dist-info, which this process may have read" in live("str(failure())")


def test_main_module_is_loaded_too(host):
    main = "import modcast, subprocess\nsubprocess.run(['modcast', 'promote', 'next', 'main'])\n"
    host.publish({"job.py": main + "modcast.refresh(reload='*')"})
    host.publish({"job.py": "print('new')"}, "--channel", "next")
    result = host.modcast("run", "--", "python", "-m", "job", check=False)
    assert "it changes job.py, which this process has run" in result.stderr


@pytest.mark.parametrize(
    ("glob", "fits"),
    [
        ("p", 1),
        ("p.m", 1),
        ("*", 1),
        ("p.*", 1),
        ("*.?", 1),
        ("q, p.m ,", 1),
        ("p.m2", 0),
        ("m", 0),
    ],
)
def test_glob_names_modules_and_all_below_them(start, glob, fits):
    live = start("", body(1), "import p.m", env={"MODCAST_PATCH": glob})
    live.publish(body(2))
    assert live("failure() is None, p.m.f()") == [bool(fits), 1 + fits]


def test_declarations_come_from_flags_the_config_file_and_keywords(host, start):
    host.publish(body(1))
    assert "does not name modules" in host.error("run", "--patch", "p/m.py", "--", "true", code=2)
    code = "import os, modcast; print(os.environ['MODCAST_PATCH'])"
    assert host.python(code, "--patch", "a", "--patch", "b.c") == "a,b.c"

    live = start("", body(1), "modcast.install(patch=['q', 'p']); import p.m")
    assert live.swap(body(2)) == patched("p.m")
    assert live("type(failure(lambda: modcast.refresh(patch=[sys]))).__name__") == "TypeError"
    live = start("", body(1), "modcast.watch(events.put, events.put, patch='p'); import p.m")
    live.publish(body(3))
    assert live(f"events.get(timeout={TIMEOUT / 2}).patched") == ["p.m"]
    live.stop()

    write_tree(
        host.home, {".config/modcast/config.toml": '\ufeffPatch = ["q", " p "]\r\n'.encode()}
    )
    live = start("", body(1), "import p.m")
    assert live.swap(body(4)) == patched("p.m")


@each_python
def test_function_with_no_record_is_not_patched(start):
    live = start("", body(1), "import p.m")
    live.publish(body(2))
    assert "no record of what ran in p.m" in live(
        "str(failure(lambda: modcast.refresh(patch='p')))"
    )
    assert live("modcast.refresh(reload='p').reloaded, p.m.f()") == [["p.m"], 2]
    assert live.fail_to_swap(body(3)).startswith("RestartRequired")  # That was for one call.


def test_debugger_spoils_the_record_before_python_3_12(start):
    live = start("--patch p", body(1), "sys.settrace(lambda *_: None); import p.m")
    live.publish(body(2))
    assert live("failure() is None") == live("sys.version_info >= (3, 12)")


def test_patch_does_not_allow_running_again(start):
    live = start("--patch p", body(1), "import p.m")
    message = live.fail_to_swap({"p/m.py": "def f(): return 2\nV = 2"})
    assert "p.m would have to run again" in message and "--reload p.m" in message


LOOPS = {
    "loop": "while m.work(m.SET_UP) == 1: tick()",
    "function": """
def serve():
    for _ in range(2):
        m.work(0)
        tick()
serve()""",
    "reconnecting": """
while refs:
    m.SET_UP = m.set_up()
    while m.work(0) == 1:
        tick()""",
    "header": """
for _ in iter(lambda limit=m.set_up(): bool(refs), False):
    m.work(0)
    tick()""",
    "task": """
async def serve():
    while m.work(0) == 1:
        await asyncio.to_thread(tick)
asyncio.run(serve())""",
}


@each_python
@pytest.mark.parametrize("loop", LOOPS)
def test_main_loop_is_not_start_up_but_what_came_before_it_is(host, loop):
    source = "def set_up(): return %d\ndef work(_): return %d"
    host.publish({"m.py": source % (1, 1)})
    host.publish({"m.py": source % (2, 1)}, "--channel", "a")
    host.publish({"m.py": source % (1, 2)}, "--channel", "b")
    code = """
import asyncio, m, modcast
refs = ["a", "b"]
def tick():
    try:
        print(modcast.refresh(refs.pop(0)).patched)
    except modcast.RestartRequired as error:
        print(error)
"""
    if "set_up" not in LOOPS[loop]:
        code += "for attempt in range(2):\n    m.SET_UP = m.set_up()\n"
    refused, swapped = host.python(code + LOOPS[loop], "--patch", "m").splitlines()
    assert "m.set_up ran during start-up" in refused and swapped == "['m']"


def test_start_up_that_is_too_long_to_trace_leaves_no_record(host):
    host.publish({"m.py": "def load(): return 1"})
    host.publish({"m.py": "def load(): return 2"}, "--channel", "next")
    code = "import m, modcast\n[(lambda: 0)() for _ in range(1_100_000)]\nx = m.load()\n"
    command = host.python_command(code + "modcast.refresh('next')", "--patch", "m")
    assert "RestartRequired" in host.execute(*command, check=False).stderr


ENDLESS = {
    "while": "def run(stop):\n while not stop.wait(0.01):\n  SEEN.add(%d)",
    "for": "def run(stop):\n for _ in iter(lambda: stop.wait(0.01), True):\n  SEEN.add(%d)",
    "generator": "def run(stop): SEEN.add(next(IDS))\n"
    "def ids():\n while True:\n  yield %d\nIDS = ids()",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_function_that_never_returns_is_not_patched(start, name):
    source = "SEEN = set()\n" + ENDLESS[name]
    code = """
        import m, threading
        with modcast.hold(): pass
        threading.Thread(target=m.run, args=[threading.Event()], daemon=True).start()
    """
    live = start("--patch m", {"m.py": source % 1}, code)
    wait_until(lambda: live("len(m.SEEN)"), "it runs")
    assert "is running a loop" in live.fail_to_swap({"m.py": source % 2})


LAZY = "_c = None\ndef get():\n global _c\n if _c is None:\n  _c = %s\n return _c"
# In each, `app.get()` gives a value that the old `rules` made after start-up.
KEPT = {
    "global": {"app.py": "import rules\n" + LAZY % "rules.make()"},
    "class attribute": {
        "app.py": """
            import rules
            class One:
                _it = None
                @classmethod
                def get(cls):
                    if cls._it is None:
                        cls._it = rules.make()
                    return cls._it
            get = One.get
        """
    },
    "or": {
        "app.py": "import rules\nc = 0\ndef get():\n global c\n c = c or rules.make()\n return c"
    },
    "a framework's cached property": {
        "app.py": """
            import rules
            class cached_property:
                def __init__(self, func): self.func = func
                def __get__(self, it, _): return vars(it).setdefault("total", self.func(it))
            class A:
                @cached_property
                def total(self): return rules.make()
            ONE = []
            def get(): return ONE[0].total if ONE else ONE.append(A()) or get()
        """
    },
    "constructor's helper": {
        "rules.py": "class A:\n def __init__(s): s.set_up()\n def set_up(s): s.v = $",
        "app.py": "import rules\nALL = []\ndef get():\n ALL.append(rules.A())\n return ALL[0].v",
    },
    "registry's cache": {
        "rules.py": "import app\ndef make(): return $\napp.H[0] = make",
        "app.py": "import functools\nH = {}\n@functools.cache\ndef get(): return H[0]()",
    },
    "base's cached property": {
        "rules.py": "import app\nclass B(app.A):\n def rate(s): return $\napp.ALL.append(B())",
        "app.py": """
            import functools
            ALL = []
            class A:
                @functools.cached_property
                def total(self): return self.rate()
            def get(): return ALL[0].total
        """,
    },
}


@pytest.mark.parametrize("flags", ["--patch *", "--reload *"])
@pytest.mark.parametrize("name", KEPT)
def test_value_made_on_first_use_does_not_stay_old(start, name, flags):
    files = {"rules.py": "def make(): return $"} | KEPT[name]
    old, new = ({k: v.replace("$", version) for k, v in files.items()} for version in "12")
    live = start(flags, old, "import app, rules\nwith modcast.hold(): app.get()")
    live.publish(new)
    refusal = live("type(failure()).__name__")
    assert [refusal, live("app.get()")] in (["RestartRequired", 1], ["NoneType", 2])


def test_value_that_an_instance_made_on_first_use_is_seen(start):
    source = """
        def make(): return %d
        class A:
            _c = None
            def get(self):
                if self._c is None:
                    self._c = make()
                return self._c
    """
    live = start("--patch m", {"m.py": source % 1}, "import m\nwith modcast.hold(): a = m.A()")
    assert live.swap({"m.py": source % 2}) == patched("m")
    assert live("a.get()") == 2
    assert "A.get keeps what the old code made" in live.fail_to_swap({"m.py": source % 3})


def test_class_that_gains_a_method_gains_its_abstract_base(live):
    live.start({"m.py": "class C: pass"}, "import m; from collections.abc import Sized")
    assert not live("isinstance(m.C(), Sized)")
    live.swap({"m.py": "class C:\n def __len__(self): return 0"})
    assert live("isinstance(m.C(), Sized)")


def test_value_taken_through_a_package_or_by_the_program_is_seen(host, start):
    files = {
        "pkg/__init__.py": "from pkg.rules import Config",
        "pkg/rules.py": "RATE = 1\nclass Config:\n RATE = RATE",
        "app.py": "from pkg import Config\nX = Config.RATE",
    }
    live = start("--reload pkg.rules", files, "import app")
    message = live.fail_to_swap({"pkg/rules.py": files["pkg/rules.py"].replace("1", "2")})
    assert "app would have to run again" in message
    code = "import modcast, pkg.rules\nlimit = 2 * pkg.rules.RATE\nmodcast.refresh('main@1')"
    result = host.execute(*host.python_command(code, "--reload", "pkg"), check=False)
    assert "holds pkg.rules.RATE" in result.stderr


IMPORTERS = {
    "from rules import RATE": "it holds RATE of rules",
    "from rules import *": "it holds * of rules",
    "import rules\nX = rules.RATE": "its import used rules",
    "from rules import rate\nX = rate()": "its import",
    "import rules as r\ndef get(): return r.RATE\nX = get()": "",
    "def get():\n import rules\n return rules.RATE\nX = get()": "",
    "import rules\nclass A:\n RATE = rules.RATE": "its import used rules",
    "import rules\ndef get(): return rules.RATE": None,
    "from rules import rate\ndef get(): return rate()": None,
}


@pytest.mark.parametrize("flags", ["--reload rules", ""], ids=["recorded", "hook"])
@pytest.mark.parametrize("importer", IMPORTERS)
def test_undeclared_importer_must_have_taken_nothing(start, flags, importer):
    rules = "RATE = %d\ndef rate(): return RATE\n" + ("" if flags else "def __on_swap__(old): pass")
    live = start(flags, {"rules.py": rules % 1, "user.py": importer}, "import user")
    if (reason := IMPORTERS[importer]) is None:
        assert live.swap({"rules.py": rules % 2}) == reloaded("rules")
        assert live("user.get()") == 2
    else:
        message = live.fail_to_swap({"rules.py": rules % 2})
        assert f"user would have to run again, since {reason}" in message
        assert "--reload user" in message


@each_python
@pytest.mark.parametrize(
    ("holding", "name"),
    [("from m import N", "N"), ("box = [m.UNSET]", "UNSET"), ("get = m.TABLE.get", "TABLE")],
)
def test_value_that_the_program_holds_is_not_replaced(live, holding, name):
    source = "import logging\nLOG = logging.getLogger('m')\nN = %d\nUNSET = object()\nTABLE = {}\n"
    live.start({"m.py": source % 1}, "import m")
    assert live.swap({"m.py": source % 2}) == reloaded("m")
    live.run(holding)
    assert f"holds m.{name}, which would be replaced" in live.fail_to_swap({"m.py": source % 3})
    assert live("m.N") == 2
    carry = f"def __on_swap__(old): globals()['{name}'] = old['{name}']"
    assert live.swap({"m.py": source % 3 + carry}) == reloaded("m")


def test_globals_that_start_up_set_are_not_dropped(host):
    source = "V = %d\nengine = None\ndef init():\n    global engine\n    engine = 'up'"
    host.publish({"db.py": source % 1})
    host.publish({"db.py": source % 2}, "--channel", "next")
    code = "import db, modcast\ndb.init()\nmodcast.refresh('next')"
    result = host.execute(*host.python_command(code, "--reload", "db"), check=False)
    assert "db.init set globals during start-up" in result.stderr


def test_undo_goes_on_past_a_step_that_raises(live):
    live.start({"a.py": "V = 1", "m.py": "import a\nclass A:\n V = 1"}, "import a, m")
    # The new code breaks what would put the class back.
    sabotage = "import modcast._swap.classes as c\nc._set_contents = None\n1 / 0"
    message = live.fail_to_swap(
        {"a.py": "V = 2", "m.py": f"import a\nclass A:\n V = 2\n{sabotage}"}
    )
    assert message.startswith("RestartRequired") and "undoing it raised TypeError" in message
    assert live("a.V") == 1


def test_holds_never_wait_for_a_plan(live):
    live.start(body(1) | {"late.py": ""}, "import p.m")
    live.publish(body(2))
    # An import comes between the plan and the pause, so the swap has to plan again.
    live.run("""
        from modcast._hold import hold_lock
        from modcast._swap import transaction
        real, was_blocking = transaction.Plan, []
        def plan(*arguments):
            was_blocking.append(hold_lock._is_blocking)
            made = real(*arguments)
            __import__("late")
            return made
        transaction.Plan = plan
    """)
    assert live("modcast.refresh().patched, was_blocking") == [["p.m"], [False, False]]


def test_refresh_goes_to_a_given_ref_and_children_follow(start):
    live = start("--patch p", body(1), "import p.m, subprocess")
    first, second = live("modcast.current().id"), live.publish(body(2))
    live.publish(body(3))
    child = (
        "subprocess.check_output([sys.executable, '-c', 'import p.m; print(p.m.f())'], text=True)"
    )
    for ref, version in [("main@2", 2), (first[:12].upper(), 1), (second, 2), (None, 3)]:
        live.run(f"modcast.refresh({ref!r})")
        assert live(f"p.m.f(), int({child})") == [version, version]
    assert live("modcast.refresh('main'), modcast.current().channel") == [None, "main"]
    for ref in ("nowhere", " "):
        assert live(f"type(failure(lambda: modcast.refresh({ref!r}))).__name__") == "Error"


def test_every_view_that_a_process_has_used_is_kept(start):
    files = {"lib/__init__.py": "DATA = __path__[0] + '/d.txt'", "lib/d.txt": "hello"}
    live = start("", files | {"app.py": "V = 0"}, "import lib, os")
    for version in (1, 2):
        live.swap({"app.py": f"V = {version}"})
    live.run("if os.fork(): os._exit(0)")  # Its child has the same paths.
    live.process.wait(TIMEOUT)
    live.host.publish({"unused.py": ""}, "--channel", "other")
    live.host.modcast("prefetch", "other")
    views = live.host.cache / "v1/views"

    def cleaned():
        live.host.modcast("cache", "clean")
        return len(list(views.iterdir())) < 4

    wait_until(cleaned, "the view that nobody uses has gone")
    assert live("open(lib.DATA).read()") == "hello"
