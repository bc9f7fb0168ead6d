"""Decides whether code that ran at import time can have called some functions.

It follows the functions by name through a program's source, until nothing more is
learned: into variables, attributes, containers, arguments and results. A function that
may call one of them is followed in turn. Where it cannot tell, it takes a call for made.
"""

from __future__ import annotations

from modcast._swap import syntax
from modcast._swap.kinds import (
    MISSING,
    FunctionType,
    ModuleType,
    ast,
    is_a,
    is_dunder,
    is_enum,
    layers,
    member,
)
from modcast._swap.library import Library, holds
from modcast._swap.program import Program
from modcast._swap.source import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Arguments = dict[int | str, int]

# What a value may be, from harmless to suspect.
CLEAN = 0
REGISTRY = 1  # A library's object that was handed one of the below; a function that returns one.
OWNER = 2  # A class with a followed method, or an instance of it.
FRAGILE = 3  # The same, where Python or a library calls that method unasked.
CALLER = 4  # A followed function, or a container of them.
RESULT = 5  # What a library made of one: a wrapper, or perhaps an answer.

_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__attrs_post_init__", "model_post_init"}
# Special methods that only instances use. Any other may run when a class is made.
_INSTANCE_METHODS = {
    *(name for kind in (int, list, dict, set, property, FunctionType) for name in dir(kind)),
    "__enter__", "__exit__", "__aenter__", "__aexit__", "__aiter__", "__anext__", "__await__",
    "__next__", "__getattr__", "__missing__", "__del__", "__copy__", "__deepcopy__", "__bytes__",
    "__getstate__", "__setstate__", "__fspath__", "__html__", "__matmul__", *_CONSTRUCTORS,
} - {"__init_subclass__", "__class_getitem__", "__set_name__", "__subclasshook__"}  # fmt: skip
_LABELS = {"__name__", "__qualname__", "__doc__", "__module__"}
_REFLECTION = {"getattr", "globals", "vars", "locals", "getmembers", "attrgetter", "methodcaller"}
_OPAQUE = {"eval", "exec", "__dict__", "__subclasses__", *_REFLECTION}
# Library functions, by what they do with a function that they are given.
_INSPECTORS = {"isinstance", "issubclass", "callable", "hasattr", "len", "id", "print", "signature"}
_WRAPPERS = {
    "staticmethod", "classmethod", "property", "partial", "partialmethod", "wraps", "cache",
    "update_wrapper", "lru_cache", "cached_property", "dict", "list", "tuple", "set", "frozenset",
    "zip", "enumerate", "reversed", "next", "type", "super", "cast", "field", "dataclass",
    "contextmanager", "asynccontextmanager",
}  # fmt: skip
_RUNNERS = {
    "map", "filter", "sorted", "min", "max", "reduce", "iter", "defaultdict", "setattr", "sort",
    "sub", "submit", "starmap", "apply", "run", "start", "invoke", "send",
}  # fmt: skip
_STORES = {"append", "add", "extend", "insert", "update", "setdefault", "appendleft"}
_ACCESSORS = {"get", "items", "keys", "values", "pop", "copy", "setter", "getter", "deleter"}


class Reach:
    def __init__(self, program: Program, library: Library, functions: Iterable[Scope]) -> None:
        self._program = program
        self._library = library
        # By global name, by ".attribute", or by (scope, local name).
        self._levels: dict[object, int] = {}
        self._properties: set[str] = set()
        self._inherited: set[str] = set()
        self._words = set(_OPAQUE)
        self._active: set[Scope] = set()
        #: The functions that may call those given, and those themselves.
        self.callers: set[Scope] = set()
        #: The modules whose import may have called one.
        self.modules: set[str] = set()
        #: The names of the containers, objects and variables that one may have been put in.
        self.stores: set[str] = set()
        self._learned = True
        for scope in functions:
            self._calls(scope)
        while self._learned:
            self._learned = False
            for scope in program.scopes:
                if scope in self._active or not self._words.isdisjoint(scope.words):
                    for statement in scope.body:
                        self._value(scope, statement)

    def _raise(self, key: Any, level: int) -> None:
        if level > self._levels.get(key, CLEAN):
            self._levels[key] = level
            self._learned = True
            if isinstance(key, str):
                self._words.add(key.lstrip("."))
            else:
                self._active.update(key[0].family())

    def _key(self, scope: Scope, name: str) -> object:
        binder = self._program.binder(scope, name)
        return name if binder is None else "." + name if binder.is_class else (binder, name)

    def _calls(self, scope: Scope) -> None:
        """Note that running `scope` may run a followed function."""
        while scope.is_class and scope.parent is not None:
            scope = scope.parent
        if scope.parent is None:
            self.modules.add(scope.module)
        elif scope not in self.callers:
            self.callers.add(scope)
            self._learned = True
            self._active.add(scope.parent)
            if scope.name != "<lambda>":
                self._raise(self._key(scope.parent, scope.name), CALLER)
            if scope.parent.is_class:
                self._method_calls(scope.parent, scope.name, bool(scope.decorators))
            elif scope.name == "__getattr__":
                self._calls(scope.parent)

    def _method_calls(self, owner: Scope, name: str, is_decorated: bool) -> None:
        assert owner.parent is not None
        cls = self._program.live_class(owner)
        stored = MISSING if cls is MISSING else member(cls, name)
        is_method = callable(stored) or is_a(stored, (classmethod, staticmethod))
        is_property = is_decorated and not is_method
        if is_property:
            self._properties.add(name)
        level = FRAGILE if is_dunder(name) or is_property or is_decorated else OWNER
        self._raise(self._key(owner.parent, owner.name), CALLER if name in _CONSTRUCTORS else level)
        if is_dunder(name) and name not in _INSTANCE_METHODS:
            self._calls(owner)
        if cls is MISSING:
            return
        if (is_enum(cls) and name.startswith("_")) or (is_decorated and _is_used_up(cls, name)):
            self._calls(owner)
        for user in self._library.users_of(cls, name, is_property):
            if (key := f"{owner.qualname}.{user}") not in self._inherited:
                self._inherited |= {key, user}
                self._raise("." + user, CALLER)
                self._method_calls(owner, user, not is_a(member(cls, user), FunctionType))

    def _value(self, scope: Scope, node: ast.AST) -> int:
        """Return the level of an expression, and note what evaluating it, or a statement, does."""
        match node:
            case ast.Name(name):
                level = self._levels.get(self._key(scope, name), CLEAN)
                return max(level, self._levels.get(name, CLEAN)) if scope.is_class else level
            case ast.Attribute(base, name):
                return self._attribute(scope, base, name)
            case ast.Subscript(base, index):
                self._value(scope, index)
                return self._value(scope, base)
            case ast.Call(function, positional, keywords):
                arguments: Arguments = dict(enumerate(self._value(scope, a) for a in positional))
                arguments |= {each.arg or "**": self._value(scope, each.value) for each in keywords}
                return self._reflect(scope, node) or self._call(scope, function, arguments)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.ClassDef():
                return self._definition(scope, scope.inner[node])
            case ast.Assign(targets, value):
                return self._bind(scope, targets, self._value(scope, value))
            case ast.AnnAssign(target, _, ast.AST() as value) | ast.AugAssign(target, _, value):
                return self._bind(scope, [target], self._value(scope, value))
            case ast.NamedExpr(target, value):
                return self._bind(scope, [target], self._value(scope, value))
            case (
                ast.For(target, value)
                | ast.AsyncFor(target, value)
                | ast.comprehension(target, value)
            ):
                self._bind(scope, [target], self._value(scope, value))
            case ast.withitem(value, ast.AST() as target):
                self._bind(scope, [target], min(self._value(scope, value), CALLER))
            case (
                ast.Return(ast.AST() as value)
                | ast.Yield(ast.AST() as value)
                | ast.YieldFrom(value)
            ):
                self._returns(scope, self._value(scope, value))
            case ast.alias(name, str(alias)):
                self._raise(self._key(scope, alias), self._levels.get(name, CLEAN))
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.Match(test):
                if self._value(scope, test) == RESULT:
                    self._calls(scope)
        return max((self._value(scope, part) for part in syntax.children(node)), default=CLEAN)

    def _returns(self, scope: Scope, level: int) -> None:
        self._raise((scope, "return"), level)
        if level and scope.parent is not None:
            # Its callers know it by its own name, or by any that it is assigned to.
            self._raise(self._key(scope.parent, scope.name), REGISTRY)
            self._active.add(scope.parent)
            if scope.parent.is_class and (scope.decorators or is_dunder(scope.name)):
                self._raise("." + scope.name, level)  # A property hands it out.
                if is_dunder(scope.name):
                    self._calls(scope)

    def _attribute(self, scope: Scope, base: ast.expr, name: str) -> int:
        program = self._program
        level = self._value(scope, base)
        if name in _LABELS:
            return CLEAN
        owner = program.resolve(scope, base)
        is_foreign = owner is not MISSING and not program.owns(owner)
        if name in self._properties and (not is_foreign or name in self._inherited):
            self._calls(scope)
        if name == "__dict__" and not is_foreign:
            return CALLER
        if level in (OWNER, FRAGILE) or is_a(owner, type):
            level = REGISTRY if level > OWNER else CLEAN
        if is_foreign and not program.owns(member(owner, name)):
            return max(level, min(self._levels.get("." + name, CLEAN), REGISTRY))
        if owner is MISSING or is_a(owner, ModuleType):
            level = max(level, self._levels.get(name, CLEAN))
        return max(level, self._levels.get("." + name, CLEAN))

    def _bind(self, scope: Scope, targets: Iterable[ast.AST], level: int) -> int:
        for target in targets if level else ():
            match target:
                case ast.Name(name):
                    self._raise(self._key(scope, name), level)
                    if name in scope.globals:
                        self.stores.add(name)
                    if scope.is_class and scope.parent is not None and level >= CALLER:
                        # It may be a field's default, which making an instance calls.
                        self._raise(self._key(scope.parent, scope.name), FRAGILE)
                case ast.Attribute(_, name):
                    self._raise("." + name, level)
                    self.stores.add(name)
                    if is_a(self._program.resolve(scope, target.value), ModuleType):
                        self._raise(name, level)
                case ast.Subscript(base) | ast.Call(ast.Attribute(base)):
                    if level > REGISTRY and syntax.last_name(base) in scope.parameters:
                        self._calls(scope)  # It is lost from sight in the caller's container.
                    self._put_in(scope, base, level)
                case _:
                    self._bind(scope, syntax.children(target), level)
            if level == RESULT and isinstance(target, ast.Name | ast.Attribute):
                live = self._program.resolve(scope, target)
                if scope.parent is None if live is MISSING else not holds(live, self._program.owns):
                    self._calls(scope)
        return level

    def _put_in(self, scope: Scope, container: ast.expr, level: int) -> None:
        if isinstance(container, ast.Name):
            self.stores.add(container.id)
        self._bind(scope, [container], level)

    def _definition(self, scope: Scope, inner: Scope) -> int:
        node = inner.node
        level = CLEAN
        if isinstance(node, ast.ClassDef):
            level = min(max((self._value(scope, b) for b in node.bases), default=CLEAN), CALLER)
            if any(self._value(scope, keyword.value) > REGISTRY for keyword in node.keywords):
                self._calls(scope)
            level = max(level, self._levels.get(self._key(scope, inner.name), CLEAN))
        else:
            defaults = self._value(scope, node.args)  # type: ignore[attr-defined]
            for name in inner.parameters:
                self._raise((inner, name), min(defaults, CALLER))
            is_maker = self._levels.get((inner, "return"), CLEAN) > REGISTRY
            level = CALLER if inner in self.callers or is_maker else CLEAN
        for decorator in reversed(inner.decorators):
            made = self._call(scope, decorator, {0: level})
            level = max(level, made if level or made == CALLER else CLEAN)
        if inner.name == "<lambda>" or not (inner.decorators or inner.is_class):
            return level
        if inner.is_class:
            level = min(level, max(self._levels.get(self._key(scope, inner.name), CLEAN), OWNER))
        self._bind(scope, [ast.Name(inner.name)], level)
        return CLEAN

    def _reflect(self, scope: Scope, call: ast.Call) -> int:
        """Return the level of what a call that looks names up may find."""
        name = "" if isinstance(call.func, ast.Call) else syntax.last_name(call.func)
        if name in ("eval", "exec") and isinstance(call.func, ast.Name):
            self._calls(scope)
        match name, call.args:
            case "getattr", [base, ast.Constant(str(attribute)), *_]:
                return self._attribute(scope, base, attribute)
            case (("getattr" | "vars" | "getmembers"), [base, *_]):
                owner = self._program.resolve(scope, base)
                return CALLER if owner is MISSING or self._program.owns(owner) else CLEAN
            case "__subclasses__", _:
                return FRAGILE
        return CALLER if name in _REFLECTION else CLEAN

    def _call(self, scope: Scope, callee: ast.expr, arguments: Arguments) -> int:
        call = _Call(self._program, scope, callee, arguments)
        level = self._value(scope, callee)
        held = CLEAN if call.receiver is None else self._value(scope, call.receiver)
        result = CLEAN
        for definition in call.entered:
            self._pass(definition, arguments)
            result = max(result, self._levels.get((definition, "return"), CLEAN))
        if not (call.given or level or held):
            return result

        may_be_container = call.receiver is not None and not (call.is_own and call.is_resolved)
        if may_be_container and call.name in _STORES | _ACCESSORS:
            if call.name in _STORES and call.receiver is not None:
                self._bind(scope, [ast.Subscript(call.receiver, call.receiver)], call.given)
            if not call.is_own and (held != RESULT or call.is_resolved):
                return max(held, call.given)
        is_variable = not call.is_resolved and call.receiver is None
        is_followed = level > max(held, REGISTRY) and not call.is_decorating
        if not (call.is_own or is_variable or is_followed):
            return self._library_call(scope, call, held)

        is_lost = call.given > REGISTRY and not call.entered and not is_a(call.live, type)
        if level >= FRAGILE or is_lost or (call.is_own and held not in (CLEAN, OWNER)):
            self._calls(scope)
        return max(result, min(level, OWNER), CLEAN if call.entered else call.given)

    def _pass(self, definition: Scope, arguments: Arguments) -> None:
        names = [name for name in definition.parameters if name not in ("self", "cls")]
        is_exact = not definition.node.args.vararg and "**" not in arguments  # type: ignore[attr-defined]
        for position, level in arguments.items():
            receivers = [position] if position in names else names
            if is_exact and isinstance(position, int) and len(arguments) > 1:
                receivers = names[max(position - 1, 0) : position + 1] or names
            for name in receivers:
                self._raise((definition, name), level)

    def _library_call(self, scope: Scope, call: _Call, held: int) -> int:
        """Return the level of a library's answer. `held` is that of the object that is asked."""
        name = call.name
        if not held and name in _INSPECTORS | _REFLECTION:
            return CLEAN
        if not held and name in _WRAPPERS:
            return call.given
        functions = [position for position, level in call.arguments.items() if level >= CALLER]
        owner = MISSING if call.receiver is None else self._program.resolve(scope, call.receiver)
        if held == CALLER or (held == RESULT and not layers(call.live)):
            is_called = name != "register"
        elif name in _RUNNERS:
            is_called = bool(functions) or held in (REGISTRY, RESULT)
        elif call.is_decorating:
            is_called = bool(functions) and self._library.decorator_calls(call.live)
        else:
            is_called = bool(functions) and self._library.calls(call.live, functions)
        if is_called:
            self._calls(scope)
        if call.given and call.receiver is not None and not is_a(owner, (ModuleType, type)):
            self._put_in(scope, call.receiver, REGISTRY)
        return RESULT if call.given > REGISTRY or held else CLEAN


class _Call:
    """What a call's source says of where it goes."""

    def __init__(
        self, program: Program, scope: Scope, callee: ast.expr, arguments: Arguments
    ) -> None:
        self.arguments = arguments
        self.given = max(arguments.values(), default=CLEAN)
        #: In `factory(...)(function)`, the rest describes the factory.
        self.is_decorating = False
        if isinstance(callee, ast.Call) and list(arguments) == [0]:
            self.is_decorating = syntax.last_name(callee) != "partial"
            callee = callee.func if self.is_decorating else callee
        self.name = "" if isinstance(callee, ast.Call) else syntax.last_name(callee)
        self.receiver = callee.value if isinstance(callee, ast.Attribute) else None
        self.live = program.resolve(scope, callee)
        self.is_resolved = self.live is not MISSING
        #: The program's own functions that it may enter.
        self.entered = program.definitions(self.name, self.live)
        self.is_own = program.owns(self.live) if self.is_resolved else bool(self.entered)
        if self.is_decorating:
            self.entered = [s for one in self.entered for s in one.family()[1:] if s.is_function]


def _is_used_up(cls: type, name: str) -> bool:
    """Whether a metaclass has put what a method returned in the method's place."""
    for each in (family := [cls]):
        family += type.__subclasses__(each)
        stored = vars(each).get(name)
        is_result = stored is not None and not layers(stored) and not callable(stored)
        if is_result and not holds(stored, lambda function: function.__name__ == name):
            return True
    return False
