"""Lets a module start afresh while other threads still find all its names."""

from __future__ import annotations

import builtins
from _collections_abc import MutableMapping

from modcast._swap import syntax
from modcast._swap.kinds import MISSING, ast
from modcast._swap.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Base = MutableMapping[str, Any]
else:
    Base = MutableMapping


class FreshGlobals(Base):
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
        self._stale.pop(name, None)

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
