"""The functions, classes and instances that a program holds keep working after a swap."""

import pytest

from tests.e2e.swapping import patched, reloaded

pytestmark = pytest.mark.each_python


def swap_versions(live, source, code):
    """Run `code` on version 1 of module m, in which $ stands for the version; then swap to 2."""

    def version(number):
        lines = [line for line in source.splitlines() if f"# only {3 - number}" not in line]
        return {"m.py": "\n".join(lines).replace("$", str(number))}

    live.start(version(1), "import copy, pickle, m")
    live.run(code)
    return live.swap(version(2))


def test_instances_pass_type_checks_and_pickle(live):
    source = """
        VERSION = $
        class Base:
            def who(self): return "base$"
        class A(Base):
            def __init__(self): self.state = $
            def who(self): return "a$ " + super().who()
            def gone(self): pass  # only 1
            @property
            def p(self): return $
            @classmethod
            def c(cls): return $
            @staticmethod
            def s(): return $
            class Inner:
                V = $
        class E(Exception): pass
        def fail(): raise E
    """
    code = """
        from m import A, E
        class Mine(A): pass
        x, inner = A(), A.Inner()
        held = [x.who, A.c, A.s, Mine().who]
    """
    assert swap_versions(live, source, code) == reloaded("m")
    assert live("[f() for f in held], x.p, inner.V") == [["a2 base2", 2, 2, "a2 base2"], 2, 2]
    assert live("isinstance(x, m.A), pickle.loads(pickle.dumps(x)).state") == [True, 1]
    assert live("isinstance(failure(m.fail), E), hasattr(x, 'gone')") == [True, False]
    assert live("m.Base.__subclasses__() == [A]")


def test_enum_members_stay_the_members(live):
    source = """
        import enum
        class Color(enum.Enum):
            A = "a$"
            B = "b"
            ALIAS = "b"
            C = "c"  # only 2
            def label(self): return self.name + "$"
        class Level(enum.IntEnum):
            LOW = 1
            HIGH = 2  # only 2
        class Mode(enum.Flag):
            R = 1
            W = 2
            X = 4  # only 2
        Made = enum.Enum("Made", "P Q$")
        NAMES = {Color.A: "a"}
    """
    code = "a, low, rw, p = m.Color.A, m.Level.LOW, m.Mode.R | m.Mode.W, m.Made.P; table = {a: 1}"
    swap_versions(live, source, code)
    assert live("a is m.Color.A is m.Color('a2') is m.Color['A'] is pickle.loads(pickle.dumps(a))")
    assert live("table[m.Color.A], m.NAMES[a], a.label()") == [1, "a", "A2"]
    assert live("[c.name for c in m.Color], isinstance(m.Color.C, type(a))") == [[*"ABC"], True]
    assert live("m.Color.ALIAS is m.Color.B and low is m.Level(1) and m.Level.HIGH == 2")
    assert live("rw is m.Mode.R | m.Mode.W and m.Mode.X not in rw and p is m.Made.P")


def test_generated_classes_keep_their_identity(live):
    source = """
        import abc, collections, dataclasses, typing
        T = typing.TypeVar("T")
        Pair = collections.namedtuple("Pair", "a b", defaults=[$])
        class Named(typing.NamedTuple):
            a: int = $
        class Derived(collections.namedtuple("Derived", "a")):
            V = $
        class Shape(abc.ABC):
            @abc.abstractmethod
            def area(self): pass
        @dataclasses.dataclass(frozen=True)
        class Plain(Shape):
            a: int = $
            b: int = 0  # only 2
            def area(self): return super().area() or $
        @dataclasses.dataclass(slots=True)
        class Slotted:
            a: int = $
        class Box(typing.Generic[T]):
            __slots__ = ("item",)
            V = $
        class Options(typing.TypedDict):
            a$: int
    """
    code = """
        objects = [m.Pair(0), m.Named(), m.Derived(0), m.Plain(), m.Slotted(), m.Box[int]()]
        m.Shape.register(int)
    """
    swap_versions(live, source, code)
    assert live("[type(x) is getattr(m, type(x).__name__) for x in objects]") == [True] * 6
    assert live("[copy.deepcopy(x) == x for x in objects[:5]]") == [True] * 5
    assert live("m.Pair(0).b, m.Named().a, m.Plain().a, m.Slotted().a, objects[4].a") == [2] * 4 + [
        1
    ]
    assert live("objects[2].V, objects[3].area(), objects[3].b, objects[5].V") == [2, 2, 0, 2]
    assert live("isinstance(1, m.Shape), len(m.Shape.__subclasses__())") == [True, 1]
    assert live("type(failure(m.Shape)).__name__, [*m.Options.__annotations__]") == [
        "TypeError",
        ["a2"],
    ]


def test_registries_hold_the_objects_that_the_module_has(live):
    source = """
        import dataclasses, functools
        FOUND = []
        def register(thing):
            FOUND.append(thing)
            return thing
        class Meta(type):
            def __new__(meta, name, bases, namespace, tag=None):
                return register(super().__new__(meta, name, bases, {**namespace, "tag": tag}))
        class Plugin:
            def __init_subclass__(cls): register(cls)
        class A(metaclass=Meta, tag=$): pass
        class B(Plugin): pass
        @dataclasses.dataclass
        class C(Plugin):
            a: int = $
        @register
        class D: pass
        @register
        def f(): return $
        @functools.singledispatch
        def show(x): return "any$"
        @show.register
        def _(x: int): return "int$"
    """
    swap_versions(live, source, "held = list(m.FOUND); show = m.show")
    assert live("m.FOUND == held == [m.A, m.B, m.C, m.D, m.f]")
    assert live("m.A.tag, m.C().a, held[4](), show(1), show('')") == [2, 2, 2, "int2", "any2"]


def test_decorated_functions_are_wholly_new(live):
    source = """
        import functools
        def decorate(function):
            a, b = "a", "b"  # only 1
            x, y, z = "x", "y", "z"  # only 2
            @functools.wraps(function)
            def wrapper():
                return a + b + function()  # only 1
                return x + y + z + function()  # only 2
            return wrapper
        @decorate
        def f(): return "$"
        @decorate  # only 2
        def gains(): return "$"
        @decorate  # only 1
        def loses(): return "$"
        @functools.lru_cache
        def cached(): return $
        def make(n): return lambda: n
        made = make($)
        short = lambda: $
        def becomes_generator():
            return [$]  # only 1
            yield $  # only 2
        def first(): return "first"
        def second(): return "second"
        chosen = first  # only 1
        chosen = second  # only 2
    """
    code = "from m import *; assert (f(), cached()) == ('ab1', 1)"
    swap_versions(live, source, code)
    names = ["f", "gains", "loses", "cached", "made", "short"]
    for prefix in ("", "m."):
        calls = ", ".join(f"{prefix}{name}()" for name in names)
        assert live(calls) == ["xyz2", "xyz2", "2", 2, 2, 2]
    assert live("list(becomes_generator()), first(), m.chosen()") == [[2], "first", "second"]


def test_method_that_starts_to_use_super_is_patched(live):
    source = """
        class Base:
            def who(self): return "base"
        class A(Base):
            def who(self, end="!"):
                return "a"  # only 1
                return super().who() + end  # only 2
    """
    assert swap_versions(live, source, "who = m.A().who") == patched("m")
    assert live("who(), m.A().who('?')") == ["base!", "base?"]
    assert live.swap({"m.py": live.files["m.py"].replace("+ end", "* 2")}) == patched("m")
    assert live("who()") == "basebase"


def test_class_that_cannot_keep_its_identity_needs_a_restart(live):
    first = "import collections, enum\nV = 1\n"
    classes = {
        "slots": ("class A:\n __slots__ = ('a',)", "class A:\n __slots__ = ('a', 'b')"),
        "metaclass": ("class B: pass", "class M(type): pass\nclass B(metaclass=M): pass"),
        "layout": ("class C(list): pass", "class C(dict): pass"),
        "fields": (
            "D = collections.namedtuple('D', 'a')",
            "D = collections.namedtuple('D', 'a b')",
        ),
        "value": ("class E(enum.IntEnum):\n X = 1", "class E(enum.IntEnum):\n X = 2"),
    }
    live.start({"m.py": first + "\n".join(old for old, _ in classes.values())}, "import m")
    for reason in classes:
        parts = [versions[key == reason] for key, versions in classes.items()]
        message = live.fail_to_swap({"m.py": first.replace("1", "2") + "\n".join(parts)})
        assert message.startswith("RestartRequired") and reason in message
        assert live("m.V, m.C(), m.D._fields, m.E.X.value") == [1, [], ["a"], 1]


def test_unusual_definitions_follow(live):
    source = """
        import asyncio, contextlib, enum, functools
        class A:
            @functools.cached_property
            def cached(self): return $
            def __private(self): return $
            def bound(self): return self.__private
        class Planet(enum.Enum):
            EARTH = (0, $)
            def __init__(self, _, mass):
                super().__init__()
                self.mass = mass
        @contextlib.contextmanager
        def manager(): yield $
        async def coroutine(): return $
        try:
            def optional(): return $
        except ImportError:
            def optional(): return 0
        LOOPED = []
        for i in range(2):
            def looped(i=i): return i, $
            LOOPED.append(looped)
    """
    swap_versions(
        live,
        source,
        "from m import *; a = A(); a.cached; b, e = a.bound(), Planet.EARTH; LOOPED = LOOPED[:]",
    )
    assert live("a.cached, b(), e.mass, optional()") == [2] * 4
    assert live("manager().__enter__(), asyncio.run(coroutine())") == [2, 2]
    assert live("[f() for f in LOOPED + m.LOOPED]") == [[0, 2], [1, 2]] * 2
