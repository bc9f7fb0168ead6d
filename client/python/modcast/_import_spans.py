"""Tells when each import begins and ends, in a process that has asked to know."""

import _frozen_importlib as _bootstrap
import os
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

    Begin = Callable[[ModuleSpec], object]
    End = Callable[[ModuleSpec, BaseException | None], object]

_machinery: "Any" = _bootstrap
_original = _machinery._load_unlocked
_followers: "list[tuple[Begin, End]]" = []


class ImportsUnderWay(dict[int, "list[ModuleSpec]"]):
    """The imports that a follower has seen begin and not end: by thread, outermost first."""

    def __init__(self) -> None:
        os.register_at_fork(after_in_child=self._keep_only_this_thread)

    def begin(self, spec: "ModuleSpec") -> None:
        self[get_ident()] = [*self.get(get_ident(), ()), spec]  # No thread sees an empty list.

    def end(self) -> None:
        if len(stack := self.get(get_ident(), [])) > 1:
            stack.pop()
        else:
            self.pop(get_ident(), None)

    def innermost(self, thread: int = 0) -> str:
        """Return the module that `thread` is importing, or else one that another is, or ""."""
        stack = self.get(thread) or next(iter(self.copy().values()), None)
        return stack[-1].name if stack else ""

    def _keep_only_this_thread(self) -> None:
        for thread in self.keys() - {get_ident()}:
            del self[thread]


def _load_unlocked(spec: "ModuleSpec") -> object:
    followers = list(_followers)
    for begin, _ in followers:
        begin(spec)
    try:
        module = _original(spec)
    except BaseException as error:
        for _, end in followers:
            end(spec, error)
        raise
    for _, end in followers:
        end(spec, None)
    return module


# Tracebacks and warnings pass over the frames of importlib, which they know by this name.
_load_unlocked.__code__ = _load_unlocked.__code__.replace(
    co_filename=_original.__code__.co_filename
)


def follow_imports(begin: "Begin", end: "End") -> None:
    """Call `begin` before each module runs, and `end` after it, with what it raised."""
    _followers.append((begin, end))
    if len(_followers) == 1:
        _machinery._load_unlocked = _load_unlocked
