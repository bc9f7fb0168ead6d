"""The modules that `reach` reads closely, and what their names stand for right now."""

from __future__ import annotations

import builtins

from modcast._swap.bodies import find_static
from modcast._swap.kinds import (
    MISSING,
    FunctionType,
    ModuleType,
    ast,
    attributes,
    is_a,
    layers,
    member,
)
from modcast._swap.loaded import Loaded
from modcast._swap.source import Scope, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Program:
    """A team's own modules. All others are libraries."""

    def __init__(self, loaded: dict[str, Loaded], sources: list[Source]) -> None:
        self._globals = {source.name: loaded[source.name].globals for source in sources}
        self._namespaces = set(map(id, self._globals.values()))
        self.scopes = [scope for source in sources for scope in source.scopes]
        self.by_name: dict[str, list[Scope]] = {}
        for scope in self.scopes:
            self.by_name.setdefault(scope.name, []).append(scope)

    def owns(self, value: Any) -> bool:
        """Whether this is one of its modules, functions or classes, or an instance."""
        if is_a(value, ModuleType):
            return id(attributes(value)) in self._namespaces
        if any(id(layer.__globals__) in self._namespaces for layer in layers(value)):
            return True
        if is_a(value, FunctionType):
            return False
        cls = value if is_a(value, type) else type(value)
        return any(vars(base).get("__module__") in self._globals for base in cls.__mro__)

    @staticmethod
    def binder(scope: Scope, name: str) -> Scope | None:
        """Return the function or class body whose variable `name` is; None for a global."""
        each: Scope | None = scope
        while each is not None and each.parent is not None and name not in each.globals:
            if name in each.bound and (each is scope or each.is_function):
                return each
            each = each.parent
        return None

    def live_class(self, scope: Scope) -> Any:
        cls = find_static(self._globals[scope.module], scope.qualname)
        return cls if scope.is_static and is_a(cls, type) else MISSING

    def resolve(self, scope: Scope, node: ast.AST) -> Any:
        """Return what a dotted name holds now, or MISSING if that cannot be told."""
        if isinstance(node, ast.Attribute):
            owner = self.resolve(scope, node.value)
            return MISSING if owner is MISSING else member(owner, node.attr)
        if not isinstance(node, ast.Name):
            return MISSING
        if (binder := self.binder(scope, node.id)) is None:
            return self._globals[scope.module].get(node.id, vars(builtins).get(node.id, MISSING))
        cls = self.live_class(binder) if binder.is_class else MISSING
        return MISSING if cls is MISSING else member(cls, node.id)

    def definitions(self, name: str, live: Any) -> list[Scope]:
        """Return the functions that calling `name`, which now holds `live`, may enter."""
        if live is not MISSING and not self.owns(live):
            return []
        if is_a(live, type):
            live = member(live, "__init__")
        elif live is not MISSING and not layers(live):
            live = member(type(live), "__call__")
        codes = [layer.__code__ for layer in layers(live)]
        found = [
            scope
            for code in codes
            for scope in self.by_name.get(code.co_name, ())
            if scope.is_function and scope.node.lineno >= code.co_firstlineno  # type: ignore[attr-defined]
            if getattr(code, "co_qualname", scope.qualname).replace(".<locals>", "")
            == scope.qualname
        ]
        if live is not MISSING:
            return found
        for scope in self.by_name.get(name, ()) if name else ():
            inner = [each for each in scope.inner.values() if each.name == "__init__"]
            found += inner if scope.is_class else [scope]
        return found
