"""Notices a class that has moved: it is a new class, which the old one's holders do not know."""

from __future__ import annotations

import sys

from modcast._swap.kinds import full_name, is_a
from modcast._types import RestartRequired

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # The globals of the modules that ran again, before and after.
    Globals = dict[str, tuple[dict[str, Any], dict[str, Any]]]


def check_no_class_moved(modules: Globals, kept: list[type]) -> None:
    """Raise RestartRequired if a name has gone from a class that is no more to one elsewhere."""
    for module, (before, after) in modules.items():
        for name, old in before.items():
            new: Any = after.get(name)
            if new is old or not is_a(old, type) or not is_a(new, type) or old in kept:
                continue
            was, now = full_name(old), full_name(new)
            stands_for_it = old.__name__ == new.__name__ or was == f"{module}.{name}"
            if was != now and stands_for_it and _has_left_home(old, modules):
                raise RestartRequired(f"class {was} has become {now}, a different class")


def _has_left_home(cls: type, modules: Globals) -> bool:
    if cls.__module__ not in modules:
        return cls.__module__ not in sys.modules
    before, after = modules[cls.__module__]
    return before.get(cls.__qualname__) is cls and after.get(cls.__qualname__) is not cls
