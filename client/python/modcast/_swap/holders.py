"""Refuses to replace an object that a module made while the rest of the program holds it."""

from __future__ import annotations

import gc
import sys
from _collections_abc import Iterable

from modcast._swap import syntax
from modcast._swap.frames import tree_of
from modcast._swap.heap import Heap
from modcast._swap.kinds import (
    MISSING,
    Any,
    FunctionType,
    LruCache,
    ModuleType,
    ast,
    is_a,
    namespace_of,
)
from modcast._swap.loaded import Loaded
from modcast._swap.rerun import Rerun
from modcast._types import RestartRequired

_MOST_OBJECTS = 100_000
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes)
# The objects of these modules belong to the whole process, and lead to all of it.
_SHARED = {"asyncio", "logging", "threading", "uvloop"}


def _is_constant(value: Any) -> bool:
    is_nested = type(value) in (tuple, frozenset)
    return all(map(_is_constant, value)) if is_nested else type(value) in _CONSTANTS


def _follows_its_module(value: object) -> bool:
    """Whether a holder of the old `value` gets the new behaviour, or cannot tell it apart."""
    is_annotation = type(value).__module__ in ("typing", "types", "typing_extensions")
    return is_a(value, (FunctionType, LruCache, ModuleType)) or (
        is_annotation and type(value).__name__ != "SimpleNamespace"
    )


def _copied_by_main() -> set[str]:
    """Return the names from which the main program has set variables, outside its loops."""
    tree = tree_of(namespace_of(sys.modules["__main__"]).get("__file__", "<string>"))
    copies = [s for s in tree.body if isinstance(s, ast.Assign | ast.AnnAssign | ast.ImportFrom)]
    parts = [part for statement in copies for part in syntax.walk(statement)]
    return {getattr(part, "attr", None) or getattr(part, "name", "") for part in parts}


class Holders:
    """Make it when no hold is open, just before the modules run again."""

    def __init__(self, reruns: dict[str, Rerun], removed: list[Loaded], heap: Heap) -> None:
        self._reruns, self._removed = reruns, removed
        self._held: list[tuple[str, str, object]] = []
        self._made: dict[int, object] = {}
        if not reruns:
            return
        names = self._find_held()
        if names:
            heap.collect_garbage()  # The holder may be garbage, such as an earlier request.
            names = self._find_held()
        self._held = [(m, name, reruns[m].loaded.globals[name]) for m, name in names]
        self._made = self._reach(self._own_values().values())
        # A constant may be shared by chance, so it goes by name, as in the plan.
        main, copied = namespace_of(sys.modules["__main__"]), _copied_by_main()
        for (module, name), value in self._own_values().items():
            if _is_constant(value) and (name in copied or main.get(name, MISSING) is value):
                self._held.append((module, name, value))

    def _own_values(self) -> dict[tuple[str, str], object]:
        return {
            (module, name): value
            for module, rerun in self._reruns.items()
            for name, value in rerun.loaded.globals.copy().items()
            if name not in rerun.sources[0].scopes[0].imported and not name.startswith("__")
        }

    def _reach(self, roots: Iterable[object]) -> dict[int, object]:
        """Return, by id, what `roots` lead to without going through another module."""
        modules = [each for each in sys.modules.copy().values() if is_a(each, ModuleType)]
        namespaces = set(map(id, map(namespace_of, modules)))
        found: dict[int, object] = {}
        for each in (queue := list(roots)):
            owner = each.__module__ if is_a(each, type) else type(each).__module__
            is_foreign = is_a(each, type) and owner not in self._reruns
            is_foreign = is_foreign or is_a(each, ModuleType) or id(each) in namespaces
            if id(each) not in found and not is_foreign and str(owner).split(".")[0] not in _SHARED:
                found[id(each)] = each
                if len(found) < _MOST_OBJECTS:
                    queue += filter(gc.is_tracked, gc.get_referents(each))
        return found

    def _find_held(self) -> list[tuple[str, str]]:
        """Return the globals that have more references than the modules themselves account for."""
        names: dict[int, tuple[str, str]] = {}
        objects = [object()]  # The first shows how many references counting them takes.
        for (module, name), value in self._own_values().items():
            scopes = self._reruns[module].sources[0].scopes[0].inner.values()
            is_kept = is_a(value, type) and any(scope.name == name for scope in scopes)
            is_kept = is_kept or _is_constant(value) or _follows_its_module(value)
            if not is_kept and id(value) not in names:
                names[id(value)] = module, name
                objects.append(value)
        value = None
        counts = dict.fromkeys(names, 0)
        owners: list[object] = [rerun.loaded.globals for rerun in self._reruns.values()]
        owners += [module.globals for module in self._removed]
        owners += self._reach(self._own_values().values()).values() if names else ()
        for key in filter(counts.__contains__, map(id, gc.get_referents(*owners))):
            counts[key] += 1
        del owners
        base, *totals = map(sys.getrefcount, objects)
        return [
            names[key]
            for key, total in zip(names, totals, strict=True)
            if total - base > counts[key]
        ]

    def check(self) -> None:
        """Call it when the modules have run. Raises RestartRequired if one has been replaced."""
        for module, name, old in self._held:
            new = self._reruns[module].loaded.globals.get(name, old)
            if new is not old and not (_is_constant(old) and _is_constant(new) and old == new):
                raise RestartRequired(f"the program holds {module}.{name}, which would be replaced")

    def left_behind(self) -> set[int]:
        """Return the ids of what only the modules' old globals led to."""
        return self._made.keys() - self._reach(self._own_values().values()).keys()
