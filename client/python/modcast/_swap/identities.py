"""Keeps the identities of one module's functions and classes while it runs again."""

from __future__ import annotations

import _thread
import sys

from modcast._swap import classes, syntax
from modcast._swap.bodies import find_static, is_compiled_from
from modcast._swap.classes import Classes
from modcast._swap.functions import Functions, cells_holding, end_redirect, redirect
from modcast._swap.kinds import MISSING, Any, CodeType, FunctionType, ast, is_a, is_enum, layers
from modcast._swap.source import Scope, Source
from modcast._swap.successors import Successors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from modcast._swap.rerun import Rerun
    from modcast._swap.source import Site

#: The built-in name, during a swap, of the decorator that `instrument` adds.
HOOK = "__modcast_keep__"
# These decorators fill in what a class lacks, or return another class.
_REBUILDERS = {"dataclass", "define", "frozen", "mutable", "attrs", "s", "total_ordering"}


def _last_rebuilder(scope: Scope) -> int | None:
    names = map(syntax.last_name, scope.decorators)
    return next((index for index, name in enumerate(names) if name in _REBUILDERS), None)


def instrument(source: Source, path: str) -> CodeType:
    """Compile a module so that each definition passes through HOOK before its decorators."""
    touched = []
    for number, scope in enumerate(source.scopes):
        if not scope.is_static or not isinstance(scope.node, (*syntax.FUNCTIONS, ast.ClassDef)):
            continue
        if scope.is_class and not scope.decorators:
            continue
        position = _last_rebuilder(scope) or 0 if scope.is_class else len(scope.decorators)
        line = syntax.first_line(scope.node) if position == 0 else scope.node.lineno
        hook = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(number)], [])
        for part in syntax.walk(hook):
            vars(part).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        touched.append((scope.node.decorator_list, position))
        scope.node.decorator_list.insert(position, hook)
    try:
        code: CodeType = compile(source.scopes[0].node, path, "exec", dont_inherit=True)  # type: ignore[call-overload]
        return code
    finally:
        for decorators, position in touched:
            del decorators[position]


class Identities:
    """Pairs what a module's new run defines with what its last run did."""

    def __init__(self, rerun: Rerun, functions: Functions, classes: Classes) -> None:
        self._loaded = loaded = rerun.loaded
        self._old, self._new = rerun.sources
        self._functions = functions
        self._classes = classes
        self._before = loaded.globals.copy()
        self._old_scopes = {scope.site: scope for scope in self._old.scopes}
        self._successors = Successors(*rerun.sources)
        self._old_classes = {
            scope.qualname: cls
            for scope in self._old.static_classes()
            if is_a(cls := find_static(self._before, scope.qualname), type)
            if cls.__qualname__ == scope.qualname
        }
        self._members = self._before | {
            f"{qualname}.{name}": value
            for qualname, cls in self._old_classes.items()
            for name, value in vars(cls).items()
        }
        self._held: dict[Site, list[FunctionType]] = {}
        for function in rerun.live:
            code = function.__code__
            scope = self._old.scope_of(code)
            is_ours = code.co_filename.endswith("/" + loaded.path)
            if scope and scope.is_static and is_ours and is_compiled_from(code, self._old):
                self._held.setdefault(scope.site, []).append(function)
        self._defined: dict[Site, FunctionType] = {}
        self._fresh_names = self._new.scopes[0].bound | self._new.scopes[0].imported
        self._fresh_names -= self._before.keys()
        # The classes whose decorators may yet give them the metaclass that they had.
        self._unfinished: set[Scope] = set()
        self._guarded: list[tuple[FunctionType, FunctionType]] = []

    def keep(self, number: int, value: Any) -> Any:
        """Return the object that is to stand for the new source's definition `number`."""
        scope = self._new.scopes[number]
        if scope.is_class:
            is_due = scope in self._unfinished or _last_rebuilder(scope) is not None
            return self._keep_class(self._old_class(scope), value) if is_due else value
        self._defined[scope.site] = value
        before = self._successors.old_of.get(scope)
        if before is None or value.__closure__ or not _can_stand_for(before, scope):
            return value
        held = [f for f in self._held.get(before.site, ()) if f.__closure__ is None]
        if not held:
            return value
        bound = layers(find_static(self._before, scope.qualname))
        old = next((function for function in held if function in bound), held[0])
        former = self._functions.copy(old, old.__code__, None)
        self._functions.become(old, value)
        self._defined[scope.site] = old
        self._guard(scope, old, former, value)
        return old

    def _old_class(self, scope: Scope) -> Any:
        """Return the class that a class statement of the new source is to keep, or None."""
        if self._successors.is_reused(scope.qualname):
            before = self._successors.old_of.get(scope)
            # The name leads only to the last of those that had it.
            if before is None or (before.qualname, before.site[1] + 1) in self._old_scopes:
                return None
        return self._old_classes.get(scope.qualname)

    def _guard(
        self, scope: Scope, kept: FunctionType, old: FunctionType, new: FunctionType
    ) -> None:
        """Keep other threads on the old code until the names that the new code needs are bound."""
        namespace, fresh = self._loaded.globals, self._fresh_names
        plain = {"staticmethod", "classmethod", "property", "setter"}
        if (
            fresh <= namespace.keys()
            or not any(fresh & inner.words for inner in scope.family())
            or not plain.issuperset(map(syntax.last_name, scope.decorators))
            or len(sys._current_frames()) == 1
        ):
            return
        swapper = _thread.get_ident()

        def choose(*arguments: object, **keywords: object) -> object:
            return (new if _thread.get_ident() == swapper else old)(*arguments, **keywords)

        vars(kept)["__wrapped__"] = new
        redirect(kept, choose, new)
        self._guarded.append((kept, new))

    def _keep_class(self, old: Any, new: Any) -> Any:
        if old is None or new is old or not is_a(new, type) or old in new.__mro__:
            return new
        self._classes.transplant(old, new)
        return old

    def build_class(
        self, build: Any, body: FunctionType, name: str, *bases: Any, **keywords: Any
    ) -> Any:
        """Stand in for `build`, which is `__build_class__`, in this module's class statements."""
        line = body.__code__.co_firstlineno
        scope = next(
            (s for s in self._new.scopes if s.name == name and syntax.first_line(s.node) == line),
            None,
        )
        old = self._old_class(scope) if scope and scope.is_static else None
        if scope is None or old is None or scope.in_loop:
            return build(body, name, *bases, **keywords)
        chosen = keywords.pop("metaclass", type)
        is_rebuilt = _last_rebuilder(scope) is not None

        def metaclass_for(bases: tuple[type, ...]) -> Any:
            meta = chosen
            for base in bases if isinstance(chosen, type) else ():
                meta = type(base) if issubclass(type(base), meta) else meta
            return meta

        def prepare(name: str, bases: tuple[type, ...], **keywords: Any) -> Any:
            meta = metaclass_for(bases)
            return meta.__prepare__(name, bases, **keywords) if hasattr(meta, "__prepare__") else {}

        def create(name: str, bases: tuple[type, ...], namespace: Any, **keywords: Any) -> Any:
            meta, cell = metaclass_for(bases), namespace.get("__classcell__")
            # Refilling shows hooks the class that stays. But until a rebuilder has run,
            # the class would lack methods; and an enumeration makes its own members.
            refill = meta is type(old) and not is_enum(old)
            refill = refill and not any(old in base.__mro__ for base in bases)
            if refill and is_rebuilt:
                same_slots = ("__slots__" in namespace) == ("__slots__" in vars(old))
                refill = same_slots and classes.is_observed(meta, bases)
            if refill:
                made = self._classes.call_metaclass(old, name, bases, namespace, keywords)
            else:
                made = meta(name, bases, namespace, **keywords)
            if scope.decorators and meta is not type(old):
                self._unfinished.add(scope)
            elif not is_rebuilt and (made := self._keep_class(old, made)) is old and cell:
                cell.cell_contents = old
            return made

        vars(create)["__prepare__"] = prepare
        return build(body, name, *bases, metaclass=create, **keywords)

    def bind(self, name: str, value: Any) -> Any:
        """Return what to bind a global to: a named tuple or enumeration keeps its identity too.

        Any other factory may have put the class that it made in a registry.
        """
        old = MISSING if self._successors.is_reused(name) else self._before.get(name, MISSING)
        if is_a(old, type) and is_a(value, type) and value not in self._classes.kept:
            names = [(cls.__module__, cls.__qualname__) for cls in (old, value)]
            made_here = names[0][0] in (self._loaded.name, "types", "abc")
            is_plain = made_here and (issubclass(value, tuple) or is_enum(value))
            if is_plain and names[0] == names[1] and old not in self._classes.kept:
                return self._keep_class(old, value)
        return value

    def release_guards(self) -> None:
        while self._guarded:
            kept, new = self._guarded.pop()
            end_redirect(kept, new)
            vars(kept).pop("__wrapped__", None)

    def finish(self, live: list[FunctionType]) -> None:
        """Send the old functions that were not kept to their successors."""
        for function in live:  # Those of a module that could not be instrumented.
            scope = self._new.scope_of(function.__code__)
            if scope is not None and scope.is_static:
                self._defined.setdefault(scope.site, function)
        done = set(self._defined.values())
        for scope in self._old.scopes:
            if scope.runs_on_import:
                for name in scope.bound:
                    self._forward_binding(scope, name, done)
        for site, held in self._held.items():
            successor = self._successors.new_of.get(self._old_scopes[site])
            new = self._defined.get(successor.site) if successor else None
            if new is None:
                continue
            for old in held:
                if old in done:
                    continue
                if not self._old_scopes[site].in_loop:
                    self._functions.follow(old, new)
                elif _signature(old.__code__) == _signature(new.__code__):
                    self._functions.journal.assign(old, "__code__", new.__code__)

    def _forward_binding(self, scope: Scope, name: str, done: set[FunctionType]) -> None:
        """Send what a name was bound to, if it was made for that name, to what it is bound to."""
        qualname = f"{scope.qualname}.{name}".lstrip(".")
        if self._successors.is_reused(qualname):
            return
        old = self._members.get(qualname, MISSING)
        new = find_static(self._loaded.globals, qualname)
        if not is_a(old, FunctionType) or old in done or new is MISSING or not callable(new):
            return
        definition = self._old_scopes.get((qualname, 0))
        held = self._held.get((qualname, 0), ())
        successor = self._successors.new_of.get(definition) if definition else None
        if old in held and successor and self._defined.get(successor.site) is new:
            return  # It can simply take the new code.
        is_ours = definition is not None and (old in held or old.__qualname__ == qualname)
        is_made = "<locals>" in getattr(old.__code__, "co_qualname", old.__qualname__)
        is_made = is_made or old.__closure__ is not None or old.__name__ == "<lambda>"
        if not is_ours and not (is_made and (definition or _is_made_by_assignment(scope, name))):
            return
        if _leads_to(new, old) or any(value is old for value in self._loaded.globals.values()):
            return
        self._functions.forward(old, new)
        done.add(old)


def _can_stand_for(old: Scope, new: Scope) -> bool:
    # One that gains a decorator must lead its holders to the decorated version.
    return not (old.in_loop or new.in_loop) and (bool(old.decorators) or not new.decorators)


def _signature(code: CodeType) -> object:
    return code.co_freevars, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _is_made_by_assignment(scope: Scope, name: str) -> bool:
    return any(
        isinstance(node.value, ast.Lambda | ast.Call) and syntax.last_name(target) == name
        for node in scope.nodes
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
    )


def _leads_to(new: Any, old: FunctionType) -> bool:
    """Whether `new` wraps `old`, so that `old` must not call it."""
    return any(layer is old or cells_holding(layer, old) for layer in layers(new))
