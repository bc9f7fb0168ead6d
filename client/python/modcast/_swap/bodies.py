"""Finds which function bodies differ between two versions of a module, and patches them."""

from __future__ import annotations

from modcast._inspection import nested_code
from modcast._swap import syntax
from modcast._swap.functions import KIND_FLAGS, Functions
from modcast._swap.kinds import MISSING, Any, CellType, CodeType, FunctionType, is_a, member
from modcast._swap.loaded import Loaded
from modcast._swap.source import Scope, Source

_BEHAVIOUR = (
    "co_code", "co_names", "co_varnames", "co_freevars", "co_cellvars", "co_flags",
    "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_exceptiontable",
)  # fmt: skip


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _behaviour(code: CodeType) -> list[object]:
    """Return what a code object does itself, wherever in its file it is."""
    constants = [
        constant.co_name if isinstance(constant, CodeType) else (constant, repr(constant))
        for constant in code.co_consts
    ]
    return [constants, *(getattr(code, field, None) for field in _BEHAVIOUR)]


def _differs(old: CodeType, new: CodeType) -> bool:
    """Whether two functions' code does different things, leaving aside the functions in it."""
    unnamed = [[each for each in _nested(code) if each.co_name[0] == "<"] for code in (old, new)]
    return _behaviour(old) != _behaviour(new) or any(map(_differs, *unnamed))


def changed_functions(old: Source, new: Source) -> set[Scope]:
    """Return the functions of `old` that `new` lacks, or has with another body.

    Unlike a `Patch`, this takes versions that differ in more than their bodies.
    """
    if old is new:
        return set()
    after = {s.site: code for code in nested_code(new.compiled()) if (s := new.scope_of(code))}
    before = {s: code for code in nested_code(old.compiled()) if (s := old.scope_of(code))}
    return {s for s, code in before.items() if s.site not in after or _differs(code, after[s.site])}


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


def is_compiled_from(code: CodeType, source: Source) -> bool:
    """Whether `code` is of this version of its file. A name and a line mean nothing otherwise."""
    return code.co_filename == source.path or code in nested_code(source.compiled())


def find_static(namespace: dict[str, Any], qualname: str) -> Any:
    """Return what a module has under a dotted name, or MISSING."""
    first, *rest = qualname.split(".")
    value = namespace.get(first, MISSING)
    for name in rest:
        value = member(value, name)
    return value


class Patch:
    """The new code for a module in which nothing but function bodies changed."""

    def __init__(self, loaded: Loaded, old: Source, new: Source) -> None:
        self._loaded = loaded
        self._old = old
        self._new = new
        self._pairs: dict[tuple[str, int], list[tuple[CodeType, CodeType]]] = {}
        self._targets: list[tuple[FunctionType, CodeType]] = []
        #: The functions, in the old source, that now do something else.
        self.changed: set[Scope] = set()
        #: False if more than bodies changed.
        self.is_enough = old.differs_only_in_bodies(new)
        if self.is_enough:
            self._pair_nested(old.compiled(), new.compiled(), None)

    def _pair_nested(self, old: CodeType, new: CodeType, owner: Scope | None) -> None:
        olds, news = _nested(old), _nested(new)
        if [code.co_name for code in olds] != [code.co_name for code in news]:
            self.is_enough = False  # The compiler merged equal lambdas in just one of them.
            return
        for before, after in zip(olds, news, strict=True):
            scope = self._old.scope_of(before)
            if scope is not None and (before.co_flags ^ after.co_flags) & KIND_FLAGS:
                self.is_enough = False  # Decorators treat a generator differently.
            self._pairs.setdefault(_key(before), []).append((before, after))
            # Comprehensions, lambdas and classes belong to the function that they are in.
            if scope is None or scope.name == "<lambda>":
                scope = owner
            if scope is None or _behaviour(before) == _behaviour(after):
                self._pair_nested(before, after, scope)
            else:
                self.changed.add(scope)

    def aim(self, functions: list[FunctionType]) -> None:
        """Choose, among the module's live functions, those to patch."""
        self._targets = []
        for function in functions:
            code = function.__code__
            if not code.co_filename.endswith("/" + self._loaded.path):
                continue
            pairs = self._pairs.get(_key(code), [])
            if len(pairs) > 1:
                pairs = [pair for pair in pairs if pair[0] == code]
            if not pairs or pairs[0][0].co_freevars != code.co_freevars:
                continue
            if pairs[0][0] == code or is_compiled_from(code, self._old):
                self._targets.append((function, pairs[0][1]))
        # A method that starts to use `super()` needs its class.
        for function, code in self._targets:
            gained = set(code.co_freevars) - set(function.__code__.co_freevars)
            if gained and (gained != {"__class__"} or not is_a(self._class_of(function), type)):
                self.is_enough = False

    def _class_of(self, function: FunctionType) -> Any:
        scope = self._old.scope_of(function.__code__)
        if scope is None or scope.parent is None or not scope.is_static:
            return None
        return find_static(self._loaded.globals, scope.parent.qualname)

    def apply(self, functions: Functions) -> None:
        for function, code in self._targets:
            if code.co_freevars == function.__code__.co_freevars:
                functions.journal.assign(function, "__code__", code)
                continue
            cells = dict(
                zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            )
            cells.setdefault("__class__", CellType(self._class_of(function)))
            closure = tuple(cells[name] for name in code.co_freevars)
            functions.forward(function, functions.copy(function, code, closure))
        # From Python 3.13 on, `inspect` finds a class's source by this number.
        for old, new in zip(self._old.static_classes(), self._new.static_classes(), strict=True):
            cls = find_static(self._loaded.globals, old.qualname)
            if is_a(cls, type) and vars(cls).get("__firstlineno__") == syntax.first_line(old.node):
                functions.journal.assign(cls, "__firstlineno__", syntax.first_line(new.node))
