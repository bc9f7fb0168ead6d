"""Clears the `functools` caches that could hold answers of old code."""

from __future__ import annotations

import sys

from modcast._swap.heap import Heap, instances_of
from modcast._swap.journal import Journal
from modcast._swap.kinds import FunctionType, ModuleType, ast, attributes, is_a, layers
from modcast._swap.source import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any


def calls_what_it_is_given(scope: Scope) -> bool:
    """Whether a function calls something that its source does not name."""
    return any(
        isinstance(node.func, ast.Subscript | ast.Call)
        or (isinstance(node.func, ast.Name) and node.func.id in inner.bound)
        for inner in scope.family()
        for node in inner.nodes
        if isinstance(node, ast.Call)
    )


def uses_modules(function: FunctionType, modules: set[str], seen: set[FunctionType]) -> bool:
    """Whether a function that is not served names something from `modules`, directly or not."""
    seen.add(function)
    for code in (codes := [function.__code__]):
        codes += [each for each in code.co_consts if isinstance(each, type(code))]
        for name in code.co_names:
            value: Any = function.__globals__.get(name)
            if is_a(value, ModuleType):
                prefix = f"{attributes(value).get('__name__')}."
                if any(f"{module}.".startswith(prefix) for module in modules):
                    return True
            elif (
                value if is_a(value, (type, FunctionType)) else type(value)
            ).__module__ in modules:
                return True
            for inner in layers(value):
                if inner.__module__ in modules:
                    return True
                is_near = inner.__globals__ is function.__globals__ and inner not in seen
                if is_near and uses_modules(inner, modules, seen):
                    return True
    return False


class Caches:
    """The caches of the functions that `is_stale` picks."""

    def __init__(
        self, heap: Heap, classes: Iterable[type], is_stale: Callable[[FunctionType], bool]
    ) -> None:
        self._wrappers = [cache for cache in heap.caches if any(map(is_stale, layers(cache)))]
        cached_property = getattr(sys.modules.get("functools"), "cached_property", ())
        self._properties: dict[type, set[str]] = {}
        for cls in classes:
            names = {
                name
                for name, value in vars(cls).items()
                if is_a(value, cached_property) and any(map(is_stale, layers(value)))
            }
            for each in (family := [cls] if names else []):
                family += type.__subclasses__(each)
                self._properties.setdefault(each, set()).update(names)

    def clear_functions(self) -> None:
        for cache in self._wrappers:
            cache.cache_clear()

    def clear(self, journal: Journal) -> None:
        self.clear_functions()
        # This scan cannot be made earlier, since instances come and go.
        for instance in instances_of(self._properties) if self._properties else ():
            for name in self._properties[type(instance)]:
                journal.remove(attributes(instance), name)
