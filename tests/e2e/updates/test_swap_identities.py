"""A swap never takes one definition for another, nor shows new code the globals of the old."""

import pytest

from tests.e2e.swapping import patched, reloaded

pytestmark = pytest.mark.each_python

REGISTRY = """
H = {}
def on(key):
    return lambda thing: H.__setitem__(key, thing) or thing
"""


@pytest.mark.parametrize("name", ["_", "handle"])
def test_functions_of_one_name_are_told_apart_by_their_decorators(live, name):
    def files(keys, version):
        parts = [f"@on('{key}')\ndef {name}(): return '{key}{version}'\n" for key in keys]
        return {"m.py": REGISTRY + "".join(parts)}

    live.start(files("abc", 0), "import m; held = dict(m.H)")
    for version, keys in enumerate(["cba", "xcba", "baxy", "b"], 1):
        live.swap(files(keys, version))
        assert live("[f() for f in m.H.values()]") == [f"{key}{version}" for key in keys]
    assert live("[f() for f in held.values()]") == ["a3", "b4", "c2"]


def test_functions_that_cannot_be_told_apart_stay_on_old_code(live):
    def files(keys):
        parts = [f"def f(): return '{key}'\nH['{key}'] = f\n" for key in keys]
        return {"m.py": "H = {}\n" + "".join(parts)}

    live.start(files("ab"), "import m; held = dict(m.H)")
    live.swap(files("ba"))
    assert live("[table[key]() for table in (held, m.H) for key in 'ab']") == [*"abab"]


def test_classes_of_one_name_stay_apart(live):
    def files(keys):
        parts = [f"@on('{key}')\nclass _:\n def get(self): return '{key}'\n" for key in keys]
        return {"m.py": REGISTRY + "".join(parts)}

    live.start(files("ab"), "import m; held = dict(m.H)")
    live.swap(files("ba"))
    assert live("[table[key]().get() for table in (held, m.H) for key in 'ab']") == [*"abab"]


def test_old_closure_is_not_taken_for_what_is_now_on_its_line(live):
    first = "def b():\n return lambda: 'b'\ndef a():\n return lambda: 'a'\n"
    second = "#\n#\n" + first.replace("return lambda: 'a'", "x = 0; return lambda: 'a'")
    live.start({"m.py": first}, "import m; held = m.a()")
    assert live.swap({"m.py": second}) == patched("m")
    assert live.swap({"m.py": second + "# more\n"}) == patched("m")
    assert live("held()") == "a"


def test_dropped_function_is_not_taken_for_what_is_now_on_its_line(live):
    def files(key, version):
        return {"m.py": f"{REGISTRY}@on('{key}')\ndef _(): return '{key}'\nV = {version}"}

    live.start(files("a", 1), "import m; held = m.H['a']")
    live.swap(files("b", 2))
    live.swap(files("b", 3))
    assert live("held(), m.H['b']()") == ["a", "b"]


def test_class_that_moves_needs_a_restart(live):
    error = "class Error(Exception): pass\n"
    files = {"a.py": error, "b.py": "", "m.py": "from a import Error"}
    live.start(files, "import a, b, m; held = m.Error")
    moves = [
        ("b.Error", {"a.py": "from b import Error", "b.py": error}),
        ("a.Failure", {"a.py": "class Failure(Exception): pass\nError = Failure"}),
        ("m.Error", {"a.py": "", "m.py": error}),
        ("b.Error", {"a.py": None, "b.py": error, "m.py": "from b import Error"}),
    ]
    for place, changes in moves:
        message = live.fail_to_swap(files | changes)
        assert message.startswith("RestartRequired") and f"a.Error has become {place}" in message
        assert live("held is m.Error is a.Error")
    live.swap(files | {"b.py": error, "m.py": "from b import Error"})
    assert live("m.Error is b.Error and held is a.Error")


def test_functions_called_at_import_do_not_find_old_globals(live):
    source = """
        def once():
            global made
            try:
                return made
            except NameError:
                made = V
                return made
        def optional(): return globals().get("K", 0)
        V = 1; K = 1
        R = once(), optional()
    """
    live.start({"m.py": source}, "import m")
    assert live.swap({"m.py": source.replace("V = 1; K = 1", "V = 2")}) == reloaded("m")
    assert live("m.R") == [2, 0]


def test_cycle_sees_only_what_has_been_bound_so_far(live):
    cycle = """
        import m
        from m import *
        try:
            from m import LATE as found
        except ImportError:
            found = None
        R = found, hasattr(m, "LATE"), "LATE" in globals(), EARLY
    """
    source = "EARLY = 1\nimport n\nLATE = 1"
    live.start({"m.py": source, "n.py": cycle}, "import m, n")
    live.swap({"m.py": source.replace("1", "2")})
    assert live("n.R, m.LATE, type(m) is type(sys)") == [[None, False, False, 2], 2, True]


def test_hook_that_fails_or_would_not_run_is_named(live):
    live.start({"m.py": "V = 1"}, "import m")
    for hook, cause in [
        ("def __on_swap__(old): old['absent']", "KeyError"),
        ("async def __on_swap__(old): pass", "TypeError"),
        ("def __on_swap__(old): yield", "TypeError"),
    ]:
        assert f"m.__on_swap__ raised {cause}" in live.fail_to_swap({"m.py": f"V = 2\n{hook}"})
        assert live("m.V") == 1


def test_middleware_asks_for_a_name(live):
    live.start({"m.py": "def app(): pass"}, "import m")
    for kind in ("WSGI", "ASGI"):
        message = live(f"repr(failure(lambda: modcast.{kind}Middleware(m.app)))")
        assert message.startswith("TypeError") and "module:attribute" in message


def test_new_field_that_live_instances_lack_needs_a_restart(live):
    first = "from dataclasses import *\n@dataclass\nclass D:\n a: int\n"
    second = first + " tags: list = field(default_factory=list)\n"
    live.start({"m.py": first}, "import m; held = m.D(1)")
    message = live.fail_to_swap({"m.py": second})
    assert message.startswith("RestartRequired") and "m.D lack its new attribute tags" in message
    assert live("repr(held)") == "D(a=1)"
    hook = "def __on_swap__(old): __import__('__main__').held.tags = [2]"
    live.swap({"m.py": second + hook})
    assert live("repr(held)") == "D(a=1, tags=[2])"
    live.run("del held, error")
    live.swap({"m.py": second + " more: list = field(default_factory=list)"})
    assert live("repr(m.D(1))") == "D(a=1, tags=[], more=[])"
