"""The log from which a swap is undone."""

from __future__ import annotations

from _collections_abc import Callable

from modcast._swap.kinds import MISSING, Any


def replace_contents(mapping: dict[str, Any], contents: dict[str, Any]) -> None:
    """Unlike clearing it first, this never lets another thread miss a name that stays."""
    mapping.update(contents)
    for key in mapping.keys() - contents.keys():
        mapping.pop(key, None)


class Journal:
    """Each change is logged before it is made, so the log can be undone from any point."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def on_undo(self, step: Callable[[], object]) -> None:
        self._steps.append(step)

    def undo(self) -> BaseException | None:
        """Take every step, whatever one raises. Returns the first that was raised."""
        failure = None
        while self._steps:
            try:
                self._steps.pop()()
            except BaseException as error:
                failure = failure or error
        return failure

    def commit(self) -> None:
        self._steps.clear()

    def assign(self, target: object, name: str, value: object) -> None:
        """Set an attribute that is there already, whatever the class's `__setattr__` thinks."""
        old = getattr(target, name)
        setter: Any = type.__setattr__ if isinstance(target, type) else object.__setattr__
        if old is not value:
            self.on_undo(lambda: setter(target, name, old))
            setter(target, name, value)

    def remove(self, mapping: dict[str, Any], key: str) -> None:
        if (old := mapping.get(key, MISSING)) is not MISSING:
            self.on_undo(lambda: mapping.update({key: old}))
            mapping.pop(key, None)

    def snapshot(self, mapping: dict[str, Any]) -> dict[str, Any]:
        """Have all later changes to `mapping` undone, and return what it holds now."""
        contents = mapping.copy()
        self.on_undo(lambda: replace_contents(mapping, contents))
        return contents
