"""Clears the `functools` caches that could hold answers of old code."""

from __future__ import annotations

import sys

from modcast._agent import INTERPRETER
from modcast._call_history import ran_during_import
from modcast._inspection import nested_code
from modcast._swap.heap import Heap, instances_of, with_subclasses
from modcast._swap.imports import Graph
from modcast._swap.journal import Journal
from modcast._swap.kinds import Any, FunctionType, attributes, is_a, is_dunder, layers
from modcast._swap.loaded import top_of
from modcast._swap.source import Scope

_LIBRARIES = (INTERPRETER.rsplit("/", 2)[0] + "/lib", sys.base_prefix + "/lib")


def _names_in(function: FunctionType) -> set[str]:
    return {n for code in nested_code(function.__code__) for n in code.co_names + code.co_freevars}


def _called_as(qualname: str) -> str:
    """Return the name by which code gets at a function: for `__init__`, its class's."""
    owner, _, name = qualname.rpartition(".")
    return owner.rpartition(".")[2] if is_dunder(name) and owner else name


def _functions_in(value: Any) -> list[FunctionType]:
    items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else []
    return layers(value) + [item for item in list(items) if type(item) is FunctionType]


def _find_stale(heap: Heap, namespaces: list[dict[str, Any]], names: set[str]) -> set[FunctionType]:
    """Return the functions that have one of `names`, or name one that does, and so on."""
    others = {function: _names_in(function) for function in heap.functions_of(*namespaces)}
    tables = [(key, _functions_in(v)) for each in namespaces for key, v in each.copy().items()]
    stale: set[FunctionType] = set()
    while found := [f for f, used in others.items() if used & names or f.__code__.co_name in names]:
        stale.update(found)
        names = names | {_called_as(function.__qualname__) for function in found}
        names |= {key for key, functions in tables if not stale.isdisjoint(functions)}
        others = {function: used for function, used in others.items() if function not in stale}
    return stale


class Caches:
    """The caches that may lead to a patched function, or to a module that runs again."""

    def __init__(
        self, heap: Heap, graph: Graph, patched: dict[str, set[Scope]], reruns: set[str]
    ) -> None:
        self._wrappers: list[Any] = []
        self._properties: dict[type, set[str]] = {}
        if not patched and not reruns:
            return
        # A base class or a registry can call a module that it does not import.
        tops = set(map(top_of, {*patched, *reruns}))
        libraries, tops = tops - graph.source_tops, tops | graph.source_tops
        namespaces = [
            graph.loaded[name].globals
            for name, source in graph.sources.items()
            if top_of(name) in tops or (libraries and source.mentions(*libraries))
        ]
        caches = [(c, layers(c)) for c in heap.caches()]
        homes = {id(f.__globals__): f for _, functions in caches for f in functions[-1:]}
        namespaces += [
            function.__globals__
            for function in homes.values()
            if function.__globals__.get("__name__") not in graph.loaded
            and not function.__code__.co_filename.startswith(_LIBRARIES)
        ]
        properties = [
            (cls, name, layers(value))
            for namespace in namespaces
            for cls in list(namespace.values())
            if is_a(cls, type) and cls.__module__ == namespace.get("__name__")
            for name, value in vars(cls).items()
            if type(value).__name__ == "cached_property"  # Frameworks have their own.
        ]
        if not properties and homes.keys().isdisjoint(map(id, namespaces)):
            return
        scopes = [scope for changed in patched.values() for scope in changed]
        names = {name for scope in scopes for name in (scope.name, _called_as(scope.qualname))}
        names |= {key for name in reruns for key in graph.loaded[name].globals}
        stale = _find_stale(heap, namespaces, {name for name in names if not is_dunder(name)})
        # With no arguments and a value from before, it is a singleton that others hold.
        stale -= {f for f in stale if not f.__code__.co_argcount and ran_during_import(f.__code__)}
        stale.update(heap.functions_of(*(graph.loaded[name].globals for name in reruns)))
        self._wrappers = [cache for cache, functions in caches if not stale.isdisjoint(functions)]
        for cls, name, functions in properties:
            if not stale.isdisjoint(functions):
                for each in with_subclasses(cls):
                    self._properties.setdefault(each, set()).add(name)

    def clear_functions(self) -> None:
        for cache in self._wrappers:
            cache.cache_clear()

    def clear(self, journal: Journal) -> None:
        self.clear_functions()
        # This scan cannot be made earlier, since instances come and go.
        for instance in instances_of(self._properties) if self._properties else ():
            for name in self._properties[type(instance)]:
                journal.remove(attributes(instance), name)
