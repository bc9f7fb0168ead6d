"""Lets a module start afresh while other threads still find all its names."""

from __future__ import annotations

import _thread
import builtins
import sys
from _collections_abc import Callable, Iterator, MutableMapping

from modcast._swap import syntax
from modcast._swap.kinds import MISSING, Any, ModuleType, ast
from modcast._swap.source import Source


class FreshGlobals(MutableMapping[str, Any]):
    """A module's globals, less the `stale` ones that this run has not yet bound."""

    def __init__(
        self, real: dict[str, Any], stale: dict[str, Any], bind: Callable[[str, Any], Any]
    ) -> None:
        self._real = real
        self._stale = stale
        self._bind = bind

    def is_stale(self, name: str) -> bool:
        # A function with a `global` statement writes past this mapping.
        return name in self._stale and self._stale[name] is self._real.get(name, MISSING)

    def mark_bound(self, name: str) -> None:
        self._stale.pop(name, None)

    def release(self) -> None:
        """Let go of the old globals, since a traceback may keep this."""
        self._stale.clear()
        self._bind = lambda name, value: value

    def __contains__(self, name: Any) -> bool:
        return name in self._real and not self.is_stale(name)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self._real[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self._real[name] if name in self else default

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def copy(self) -> dict[str, Any]:
        return dict(self)

    def __setitem__(self, name: str, value: Any) -> None:
        self._real[name] = self._bind(name, value)
        self.mark_bound(name)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        del self._real[name]

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in list(self._real) if name in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)


class FreshLocals(FreshGlobals):
    """The same, as the locals of the module's own frame, which fall back on its globals."""

    #: Whether `globals()` may give a FreshGlobals.
    disguise = False

    def __getitem__(self, name: str) -> Any:
        if name == "globals" and self.disguise and name not in self:
            return lambda: FreshGlobals(self._real, self._stale, self._bind)
        if not self.is_stale(name):
            return self._real[name]
        if name in vars(builtins):
            return vars(builtins)[name]
        raise NameError(f"name {name!r} is not defined", name=name)


# The thread that is running each module, by the module's id, and what that thread may see.
_runs: dict[int, tuple[int, FreshGlobals]] = {}


class _RunningModule(ModuleType):
    """Has no stale attributes for the thread that runs it, as in a cycle of imports."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        thread, fresh = _runs.get(id(self), (None, None))
        if fresh is None or thread != _thread.get_ident() or not fresh.is_stale(name):
            return ModuleType.__getattribute__(self, name)
        if (submodule := sys.modules.get(f"{self.__name__}.{name}")) is not None:
            return submodule
        if "__getattr__" in fresh:
            return fresh["__getattr__"](name)
        raise AttributeError(
            f"partially initialized module {self.__name__!r} has no attribute {name!r}"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        ModuleType.__setattr__(self, name, value)
        if run := _runs.get(id(self)):
            run[1].mark_bound(name)


def hide_stale_attributes(module: Any, fresh: FreshGlobals) -> None:
    """Have this thread see only `fresh` in the module, until `show_all_attributes`."""
    if type(module) is ModuleType:
        _runs[id(module)] = _thread.get_ident(), fresh
        module.__class__ = _RunningModule


def show_all_attributes(module: Any) -> None:
    _runs.pop(id(module), None)
    if type(module) is _RunningModule:  # It may have chosen a class of its own.
        ModuleType.__setattr__(module, "__class__", ModuleType)


def for_star_import(module: Any) -> Any:
    """Return what `import *` is to read, since it lists a module's real dictionary."""
    _, fresh = _runs.get(id(module), (None, None))
    if fresh is None or "__all__" in fresh:
        return module
    bound_so_far = ModuleType(module.__name__)
    vars(bound_so_far).update(fresh)
    return bound_so_far


def probed_names(old: Source, new: Source) -> set[str]:
    """Return the globals that functions of `new` may test for or bind, and its top level does not.

    Functions use the real dictionary, so these must really go before the module runs.
    """
    top = new.scopes[0]
    probing = [scope for scope in new.scopes[1:] if scope.words & {"NameError", "globals"}]
    names = set().union(*(s.words for s in probing), *(s.globals for s in new.scopes[1:]))
    names -= top.bound | top.imported
    if "*" in top.imported:  # It may bind any of the others.
        names &= old.scopes[0].bound.union(*(scope.globals for scope in old.scopes))
    return names


def only_looks_into_globals(source: Source) -> bool:
    """Whether no `globals()` at the top level is kept or passed on, so that any mapping will do."""
    nodes = source.scopes[0].nodes
    calls = {n for n in nodes if isinstance(n, ast.Call) and syntax.last_name(n) == "globals"}
    for node in nodes if calls else ():
        if isinstance(node, ast.Attribute | ast.Subscript | ast.Compare | ast.For):
            calls.difference_update(syntax.children(node))
    return not calls


def unseen_bindings(old: Source, new: Source, names: set[str]) -> set[str]:
    """Return those of `names` that `new` may have bound again to the same object, unseen."""
    declared = set().union(*(scope.globals for scope in new.scopes))
    bound = declared & (new.scopes[0].bound | new.scopes[0].imported)
    inner = set().union(*(scope.words for scope in new.scopes[1:]))
    top = new.scopes[0].words
    if (
        not only_looks_into_globals(new)
        or "globals" in inner
        or {"modules", "__name__"} <= top | inner
        or top & {"global_enum", "_convert_"}
    ):
        bound |= names - old.scopes[0].bound - old.scopes[0].imported
    return names & bound
