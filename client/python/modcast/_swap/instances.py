"""Refuses new code that live objects do not fit."""

from __future__ import annotations

import time
from _collections_abc import Callable, Iterable, Iterator

from modcast._swap.bodies import find_static
from modcast._swap.effects import CONSTRUCTORS, is_constructor
from modcast._swap.heap import Heap, instances_of, with_subclasses
from modcast._swap.kinds import MISSING, class_member, full_name, is_a, is_dunder, layers
from modcast._swap.loaded import Loaded
from modcast._swap.source import Scope, Source
from modcast._types import RestartRequired


def _own_stores(methods: Iterable[Scope]) -> set[str]:
    return set().union(*(method.stores(method.parameters[:1]) for method in methods))


def _required_fields(cls: type) -> set[str]:
    """Return the fields of a dataclass for which the class has no default to fall back on."""
    return {
        name
        for name, field in vars(cls).get("__dataclass_fields__", {}).items()
        if field._field_type.name == "_FIELD" and class_member(cls, name) is MISSING
    }


def _has(instance: object, name: str) -> bool:
    try:
        object.__getattribute__(instance, name)
    except Exception:
        return False
    return True


def _classes(loaded: Loaded, old: Source, new: Source) -> Iterator[tuple[type, Scope, Scope]]:
    after = {scope.qualname: scope for scope in new.scopes if scope.is_class}
    for scope in old.static_classes():
        cls = find_static(loaded.globals, scope.qualname)
        if scope.qualname in after and is_a(cls, type):
            yield cls, scope, after[scope.qualname]


class Instances:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._constructed: list[type] = []
        #: An instance with the first attributes has been through a method that gains the others.
        self._gained: list[tuple[type, set[str], set[str]]] = []
        self._fields: list[tuple[type, set[str]]] = []
        #: The attributes that a class was given after its module had run.
        self._added: list[tuple[type, set[str]]] = []

    def note_patch(self, loaded: Loaded, old: Source, new: Source, changed: set[Scope]) -> None:
        for cls, before, after in _classes(loaded, old, new):
            # What a constructor calls, and the hashes in tables, have left their mark too.
            made = [
                f for base in cls.__mro__ for n in CONSTRUCTORS for f in layers(vars(base).get(n))
            ]
            lasting = {*CONSTRUCTORS, "__hash__", *(n for f in made for n in f.__code__.co_names)}
            if any(method.name in lasting for method in changed if method.parent is before):
                self._constructed += with_subclasses(cls)
            self._note_methods(cls, before, after)

    def note_rerun(self, loaded: Loaded, old: Source, new: Source) -> None:
        set_on_import = set().union(*(s.stores() for s in old.scopes if s.runs_on_import))
        for cls, before, after in _classes(loaded, old, new):
            self._note_methods(cls, before, after)
            self._fields.append((cls, _required_fields(cls)))
            own = before.bound | before.imported | set_on_import
            own |= {f"_{before.name.lstrip('_')}{name}" for name in before.bound}
            self._added.append((cls, {n for n in vars(cls).keys() - own if not is_dunder(str(n))}))

    def _note_methods(self, cls: type, before: Scope, after: Scope) -> None:
        for method in after.inner.values():
            had = _own_stores(each for each in before.inner.values() if each.name == method.name)
            if (had or is_constructor(method)) and (gained := _own_stores([method]) - had):
                self._gained.append((cls, set() if is_constructor(method) else had, gained))

    def check_constructors(self, patience: float = 0) -> None:
        """Raise RestartRequired if an instance that old code made outlives `patience` seconds."""
        if not self._constructed or not (found := set(map(id, instances_of(self._constructed)))):
            return
        time.sleep(patience)
        self._heap.collect_garbage()
        for instance in instances_of(self._constructed):
            if id(instance) in found:
                name = full_name(type(instance))
                raise RestartRequired(f"instances of {name} that the old code set up live on")

    def check_attributes(self, left_behind: Callable[[], set[int]]) -> None:
        """Call it when the new code is in place. `left_behind` gives the ids that do not count."""
        for cls, names in self._added:
            for name in sorted(names - vars(cls).keys(), key=str):
                raise RestartRequired(f"{full_name(cls)}.{name} was set later, and would be lost")
        needs = self._gained + [(c, set(), _required_fields(c) - had) for c, had in self._fields]
        if next(self._lacking(needs, set()), None):
            self._heap.collect_garbage()
            for cls, name in self._lacking(needs, left_behind()):
                raise RestartRequired(
                    f"live instances of {full_name(cls)} lack its new attribute {name}; give the "
                    "class a default for it, or set it in an __on_swap__"
                )

    @staticmethod
    def _lacking(
        needs: list[tuple[type, set[str], set[str]]], ignored: set[int]
    ) -> Iterator[tuple[type, str]]:
        needs = [need for need in needs if need[2]]
        families = [each for cls, _, _ in needs for each in with_subclasses(cls)]
        for instance in instances_of(families) if needs else ():
            for cls, had, gained in needs:
                if (
                    id(instance) not in ignored
                    and is_a(instance, cls)
                    and all(_has(instance, name) for name in had)
                ):
                    yield from ((cls, name) for name in sorted(gained) if not _has(instance, name))
