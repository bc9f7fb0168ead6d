"""Fetches a view's files for whatever looks for them, until all of them have arrived.

An audit hook sees a program open and list files, load libraries and start children.
The functions that only ask about a file raise no audit event, so those are wrapped.
"""

import atexit
import os
import posix
import sys
import time

from modcast._types import Unreachable
from modcast._view import View, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_READS = {"open", "os.listdir", "os.scandir", "os.chdir", "ctypes.dlopen", "sqlite3.connect"}
# The position of the environment among the arguments of each event.
_STARTS = {"subprocess.Popen": 3, "os.exec": 2, "os.posix_spawn": 2, "os.system": None}
_EVENTS = _READS | _STARTS.keys()
_QUESTIONS = ("stat", "lstat", "access")
# What a view has from the start, outside site-packages.
_ALWAYS_THERE = ("pyvenv.cfg/", ".modcast/", "bin/python")
# These list the top of site-packages for names that the finders see to.
_IMPORT_SYSTEM = ("site", "_frozen_importlib_external", "importlib._bootstrap_external")


def _text(value: object) -> str:
    """Return a path or an argument as text; "" for anything else, such as a descriptor."""
    return os.fsdecode(value) if isinstance(value, (str, bytes, os.PathLike)) else ""


class _Guard:
    def __init__(self, view: View) -> None:
        self._view = view
        self._roots = (view.prefix, view.layer_prefix)
        self._site = view.site[len(view.prefix) + 1 :] + "/"
        self._next_look = 0.0
        self._has_warned = False

    def on_event(self, event: str, arguments: "tuple[Any, ...]") -> None:
        if event not in _EVENTS:
            return
        if event in _READS:
            self.before_use(arguments[0], may_list=True)
        elif not _is_own(sys._getframe().f_back):
            position = _STARTS[event]
            self._before_child(arguments, None if position is None else arguments[position])

    def before_use(self, file: object, may_list: bool) -> None:
        """Put on disk what `file` leads to, for the caller's caller."""
        path = file if type(file) is str else _text(file)
        if ".." in path:
            try:
                path = os.path.abspath(path)
            except FileNotFoundError:  # The working directory has been deleted.
                return
        if path.startswith(self._roots):
            if not _is_own(caller := sys._getframe(1).f_back):
                self._fetch_path(os.path.normpath(path), may_list, caller)
        elif (now := time.monotonic()) > self._next_look:
            self._next_look = now + 1
            self._view.notice_completion()

    def _fetch_path(self, path: str, may_list: bool, caller: "Any") -> None:
        view = self._view
        root = self._roots[path.startswith(self._roots[1])]
        inside = path[len(root) + 1 :] + "/"
        for alias, name in ("lib64/", "lib/"), ("lib/python/", self._site):
            if inside.startswith(alias):
                inside = name + inside[len(alias) :]
        if inside == "/" or self._site.startswith(inside):
            if may_list and not _is_import_system(caller):
                view.require("everything")
        elif inside.startswith(self._site):
            view.require_entry(inside[len(self._site) :].partition("/")[0])
        elif inside.startswith(_ALWAYS_THERE) or (inside == "bin/" and not may_list):
            pass
        elif inside.startswith("bin/") and _is_stand_in(f"{view.prefix}/{inside[:-1]}"):
            view.require("script", inside.split("/")[1])
        else:
            view.require("data", "/".join(inside.split("/")[:2]).rstrip("/"))

    def _before_child(self, arguments: "tuple[Any, ...]", environment: "Any") -> None:
        """Complete the view for a child that is shown the way there, and cannot fetch."""
        view = self._view
        view.restore()
        if _text(arguments[0]) == view.prefix + "/bin/python":
            return
        words = [*arguments]
        words += [word for each in arguments if isinstance(each, (list, tuple)) for word in each]
        if not view.is_frugal:
            words += (os.environ if environment is None else environment).values()
        if not any(root in text for text in map(_text, words) for root in self._roots):
            return
        try:
            view.require("everything")
        except Unreachable as error:
            # Most children need none of it, and a program that has run must still do so.
            if not self._has_warned:
                say(f"a child process may miss part of the release: {error}")
            self._has_warned, view.failure = True, None


def _is_stand_in(path: str) -> bool:
    try:
        return os.readlink(path).endswith("/.modcast/stand-in")
    except OSError:
        return False


def _is_own(frame: "Any") -> bool:
    return frame is not None and str(frame.f_globals.get("__name__")).startswith("modcast.")


def _is_import_system(frame: "Any") -> bool:
    names = frame.f_globals if frame else {}
    return names.get("__name__") in _IMPORT_SYSTEM or "MetadataPathFinder" in names


def _original(name: str) -> object:
    return getattr(posix, name)


class _Question:
    """Stands in for `os.stat` or the like, and passes for it in `os.supports_fd`."""

    def __init__(self, function: "Callable[..., object]") -> None:
        self.__wrapped__ = function
        self.__doc__ = function.__doc__
        self.guard: _Guard | None = None

    def __call__(self, *arguments: object, **keywords: object) -> object:
        try:
            if self.guard is not None:
                self.guard.before_use(arguments[0] if arguments else keywords.get("path"), False)
            return self.__wrapped__(*arguments, **keywords)
        except OSError as error:
            # The traceback is as it would be without this frame.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[object, ...]:
        return _original, (self.__wrapped__.__name__,)


_questions: dict[str, _Question] = {}
# An audit hook cannot be removed. So it is a `partial`, which can be made to run no Python code.
_hook: "Any" = None
_IDLE: "Any" = {}.get


def _install() -> None:
    global _hook
    from _functools import partial  # type: ignore[import-not-found]

    _questions.update({name: _Question(getattr(os, name)) for name in _QUESTIONS})
    _hook = partial(_IDLE)
    sys.addaudithook(_hook)
    # Finalizers use files when the interpreter has emptied this module.
    atexit.register(guard, None)


def guard(view: View | None) -> None:
    """Watch over `view` from now on, or over none."""
    if _hook is None:
        if view is None:
            return
        _install()
    current = _Guard(view) if view else None
    _hook.__setstate__((current.on_event if current else _IDLE, (), None, None))
    for name, question in _questions.items():
        question.guard = current
        # Another tool may have wrapped the function since.
        if getattr(os, name) == question:
            setattr(os, name, question if current else question.__wrapped__)
