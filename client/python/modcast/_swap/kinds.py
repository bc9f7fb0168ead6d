"""The parts of `types`, `typing`, `ast` and `inspect` that a swap needs, without importing them."""

from __future__ import annotations

import sys
from _functools import _lru_cache_wrapper  # type: ignore[import-not-found]

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ast
    from types import CellType, CodeType, FrameType, FunctionType, GetSetDescriptorType, ModuleType
    from typing import Any
else:
    import _ast as ast

    Any = object
    FrameType = type(sys._getframe())
    FunctionType = type(lambda: None)
    CodeType = type((lambda: None).__code__)
    CellType = type((lambda cell: lambda: cell)(None).__closure__[0])
    GetSetDescriptorType = type(FunctionType.__code__)
    ModuleType = type(sys)

__all__ = [
    "Any", "CellType", "CodeType", "FrameType", "FunctionType", "GetSetDescriptorType",
    "ModuleType", "ast",
]  # fmt: skip

LruCache: Any = _lru_cache_wrapper
MemberDescriptorType: type = type(vars(FunctionType)["__globals__"])
MethodType: Any = type((lambda: None).__get__(0))
MISSING: Any = object()


async def _nothing() -> None:
    pass


(_coroutine := _nothing()).close()
#: The kinds of object that keep a frame while they are not running, each with its attribute.
SUSPENDED: dict[type, str] = {type(_coroutine): "cr_frame", type(_ for _ in ()): "gi_frame"}
namespace_of = vars(ModuleType)["__dict__"].__get__  # Plain access would wake a lazy module.


def is_a(value: object, kind: Any) -> bool:
    """Unlike `isinstance`, this wakes no lazy proxy."""
    return issubclass(type(value), kind)


def attributes(value: object) -> dict[str, Any]:
    """Return an object's own attributes, without running any of its code."""
    if is_a(value, type):
        return dict(vars(value))
    if not is_a(class_member(type(value), "__dict__"), GetSetDescriptorType | MemberDescriptorType):
        return {}
    own: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return own


def class_member(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def member(value: Any, name: str) -> Any:
    """Return an attribute as it is stored, or MISSING."""
    if is_a(value, type):
        return class_member(value, name)
    found = attributes(value).get(name, MISSING)
    return class_member(type(value), name) if found is MISSING else found


def layers(value: Any) -> list[FunctionType]:
    """Return the functions in a method, property or decorated function, outermost first."""
    found: list[FunctionType] = []
    queue = [value]
    for item in queue:
        if len(queue) > 32:  # Something wraps itself.
            break
        if is_a(item, FunctionType):
            found.append(item)
        if is_a(item, (staticmethod, classmethod, MethodType)):
            queue.append(item.__func__)
        elif is_a(item, property):
            queue += [item.fget, item.fset, item.fdel]
        elif not is_a(item, (type, ModuleType)):
            own = attributes(item)
            queue += [own[name] for name in ("__wrapped__", "func", "fget") if name in own]
    return found


def full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_enum(cls: type) -> bool:
    return "_member_map_" in vars(cls)
