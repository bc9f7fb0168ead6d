"""Gives a class new contents, so that its instances and subclasses stay its own."""

from __future__ import annotations

import abc
import gc
import sys
from _collections_abc import Callable

from modcast._swap.functions import cells_holding
from modcast._swap.journal import Journal
from modcast._swap.kinds import (
    MISSING,
    Any,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    attributes,
    class_member,
    full_name,
    is_a,
    is_enum,
    layers,
)
from modcast._types import RestartRequired

# The globals of the modules that ran again, before and after.
Globals = dict[str, tuple[dict[str, Any], dict[str, Any]]]

_IMPLICIT: dict[str, Callable[[Any], object]] = {
    "__new__": staticmethod,
    "__init_subclass__": classmethod,
    "__class_getitem__": classmethod,
}
# ABCMeta replaces these itself, and `isinstance` fails while they are absent.
_REPLACED_LATER = {"_abc_impl", "__abstractmethods__"}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def _cannot_keep(cls: type, reason: str) -> RestartRequired:
    return RestartRequired(f"{reason} of class {full_name(cls)} changed")


def _is_layout(cls: type, value: Any) -> bool:
    is_descriptor = is_a(value, (MemberDescriptorType, GetSetDescriptorType))
    return is_descriptor and (value.__objclass__ is cls or value.__objclass__ is object)


def _slots(namespace: Any) -> set[str] | None:
    slots = namespace.get("__slots__")
    return None if slots is None else {slots} if isinstance(slots, str) else set(slots)


def _set_contents(cls: type, contents: dict[str, Any], spared: Any = ()) -> None:
    for name, value in contents.items():
        if vars(cls).get(name, MISSING) is not value:
            _store(cls, name, value)
    for name, value in attributes(cls).items():
        if name not in contents and name not in spared and not _is_layout(cls, value):
            _store(cls, name, MISSING)


def _store(cls: type, name: str, value: object) -> None:
    """Change a class's own dictionary, where a metaclass's property would stand in the way."""
    guard = class_member(type(cls), name)
    if hasattr(type(guard), "__set__") and (
        guard is not vars(type).get(name) or name == "__name__"
    ):
        (own,) = gc.get_referents(vars(cls))
        own.pop(name, None) if value is MISSING else own.update({name: value})
        type.__setattr__(cls, "__doc__", vars(cls).get("__doc__"))  # It drops cached look-ups.
    elif value is not MISSING:
        type.__setattr__(cls, name, value)
    elif name in vars(cls):  # Some take others with them.
        type.__delattr__(cls, name)


def _is_standard(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names


def is_observed(meta: type, bases: tuple[type, ...]) -> bool:
    """Whether code outside the standard library is shown each new class, and may keep it."""
    observers = [*meta.__mro__]
    observers += [b for base in bases for b in base.__mro__ if "__init_subclass__" in vars(b)]
    return not all(map(_is_standard, observers))


class Classes:
    """Changes classes in place, in ways that `journal` can undo."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._registrations: list[tuple[Any, list[type]]] = []
        #: The classes that were given new contents.
        self.kept: list[type] = []

    def _begin(self, old: Any, bases: tuple[type, ...]) -> None:
        contents = {name: v for name, v in vars(old).items() if not _is_layout(old, v)}
        self._journal.on_undo(lambda: _set_contents(old, contents))
        self.kept.append(old)
        if "_abc_impl" in contents:
            registry = sys.modules["_abc"]._get_dump(old)[0]
            self._registrations.append((old, [reference() for reference in registry]))
        fields = next((base._fields for base in bases if "_fields" in dir(base)), None)  # type: ignore[attr-defined]
        if issubclass(old, tuple) and fields not in (None, getattr(old, "_fields", None)):
            raise _cannot_keep(old, "the fields")
        if bases != old.__bases__:
            former = old.__bases__
            try:
                type.__setattr__(old, "__bases__", bases)
            except TypeError as error:
                raise _cannot_keep(old, "the bases, and so the layout,") from error
            self._journal.on_undo(lambda: type.__setattr__(old, "__bases__", former))

    def refill(
        self, old: Any, bases: tuple[type, ...], namespace: Any, keywords: dict[str, Any]
    ) -> None:
        """Do to `old` what `type.__new__` does to a new class."""
        contents = dict(namespace)
        if _slots(contents) != _slots(vars(old)):
            raise _cannot_keep(old, "the slots")
        self._begin(old, bases or (object,))
        contents.pop("__qualname__", None)
        contents.setdefault("__doc__", None)
        contents.setdefault("__module__", old.__module__)
        if "__eq__" in contents:
            contents.setdefault("__hash__", None)
        for name, wrap in _IMPLICIT.items():
            if is_a(contents.get(name), FunctionType):
                contents[name] = wrap(contents[name])
        if (cell := contents.pop("__classcell__", None)) is not None:
            cell.cell_contents = old
        contents.pop("__classdictcell__", None)  # It goes on holding the body's namespace.
        _set_contents(old, contents, _REPLACED_LATER)
        for name, value in contents.items():
            if (set_name := class_member(type(value), "__set_name__")) is not MISSING:
                set_name(value, old, name)
        super(old, old).__init_subclass__(**keywords)

    def call_metaclass(
        self, old: Any, name: str, bases: tuple[type, ...], namespace: Any, keywords: dict[str, Any]
    ) -> Any:
        """Run the metaclass of `old`, whose call of `type.__new__` gets `old`, refilled.

        Returns a new class if the metaclass goes round its bases.
        """
        meta = type(old)
        if meta is type:
            self.refill(old, bases, namespace, keywords)
            return old
        last = meta.__mro__[-3]
        if last.__flags__ & _IMMUTABLE_TYPE or last.__bases__ != (type,):
            return meta(name, bases, namespace, **keywords)
        refill, waiting = self.refill, [name]

        class Refiller(type):
            def __new__(cls, name: str, bases: Any, namespace: Any, /, **keywords: Any) -> Any:
                if cls is not meta or name not in waiting:
                    return super().__new__(cls, name, bases, namespace, **keywords)
                waiting.clear()
                refill(old, bases, namespace, keywords)
                return old

        type.__setattr__(last, "__bases__", (Refiller,))
        try:
            return meta(name, bases, namespace, **keywords)
        finally:
            type.__setattr__(last, "__bases__", (type,))

    def transplant(self, old: Any, new: Any) -> None:
        """Give `old` the contents of `new`, which is then of no more use."""
        if type(old) is not type(new):
            raise _cannot_keep(old, "the metaclass")
        if _slots(vars(old)) != _slots(vars(new)) or not old.__flags__ & _HEAP_TYPE:
            raise _cannot_keep(old, "the slots")
        if issubclass(old, tuple) and getattr(old, "_fields", 0) != getattr(new, "_fields", 0):
            raise _cannot_keep(old, "the fields")
        self._begin(old, new.__bases__)
        contents = {name: v for name, v in vars(new).items() if not _is_layout(new, v)}
        for function in [f for value in contents.values() for f in layers(value)]:
            for cell in cells_holding(function, new):
                cell.cell_contents = old
        if is_enum(new):
            self._keep_members(old, new, contents)
        _set_contents(old, contents)
        for value in contents.values():
            own = {} if is_a(value, type) else attributes(value)
            own.update({name: old for name, held in own.items() if held is new})
        _retire(new)

    def _keep_members(self, old: Any, new: Any, contents: dict[str, Any]) -> None:
        """Put the members that a program holds in the places of the new ones."""
        kept: dict[int, Any] = {}
        for fresh in [*new._member_map_.values(), *new._value2member_map_.values()]:
            if id(fresh) in kept:
                continue
            held = old._member_map_.get(fresh._name_)
            if held is None or held._name_ != fresh._name_:
                object.__setattr__(fresh, "__class__", old)
                held = fresh
            elif new._member_type_ is not object and held._value_ != fresh._value_:
                raise _cannot_keep(old, f"the value of member {fresh._name_}")
            else:
                self._journal.snapshot(vars(held))
                vars(held).update(vars(fresh))
            vars(held)["__objclass__"] = old
            kept[id(fresh)] = held
        # Combinations of flags are members too, made on demand.
        by_value = {held._value_: held for held in kept.values() if is_a(held._value_, int)}
        mask = sum(value for value in by_value if value > 0 and value & (value - 1) == 0)
        for value, held in old._value2member_map_.items():
            if held._name_ not in old._member_map_ and is_a(value, int) and not value & ~mask:
                same = all(by_value.get(m._value_) is m for m in old if m._value_ & value)
                if same:
                    new._value2member_map_.setdefault(value, held)
        tables = [contents, new._member_map_, new._value2member_map_]
        tables += [attributes(value) for value in contents.values() if not is_a(value, type)]
        for table in tables:
            table.update({key: kept[id(v)] for key, v in table.items() if id(v) in kept})

    def check_none_moved(self, modules: Globals) -> None:
        """Raise RestartRequired if a name has gone from a class that is no more to one elsewhere.

        That is a new class, which the old one's holders do not know.
        """
        for module, (before, after) in modules.items():
            for name, old in before.items():
                new: Any = after.get(name)
                if new is old or not is_a(old, type) or not is_a(new, type) or old in self.kept:
                    continue
                was, now = full_name(old), full_name(new)
                stands_for_it = old.__name__ == new.__name__ or was == f"{module}.{name}"
                if was != now and stands_for_it and _has_left_home(old, modules):
                    raise RestartRequired(f"class {was} has become {now}, a different class")

    def finish(self) -> None:
        """Register again the virtual subclasses of abstract classes."""
        # Any registration has them all forget which classes lacked their methods.
        abc.ABCMeta("Abstract", (), {}).register(type("Concrete", (), {}))
        for abstract, registered in self._registrations:
            for subclass in filter(None, registered):
                if subclass not in self.kept:  # Its own module has had its say.
                    type(abstract).register(abstract, subclass)


def _has_left_home(cls: type, modules: Globals) -> bool:
    if cls.__module__ not in modules:
        return cls.__module__ not in sys.modules
    before, after = modules[cls.__module__]
    return before.get(cls.__qualname__) is cls and after.get(cls.__qualname__) is not cls


def _retire(twin: type) -> None:
    """Take a class out of its bases' `__subclasses__()` now, not at the next collection."""
    if all(map(_is_standard, twin.__bases__)):
        return
    # It can only be moved to a base with the same layout.
    for root in filter(_is_standard, twin.__mro__):
        for namespace in ({}, {"__slots__": ()}):
            try:
                type.__setattr__(twin, "__bases__", (type("Retired", (root,), namespace),))
            except (TypeError, AttributeError):
                continue
            return
