"""The meta-path finder: it puts files on disk just before Python looks for them."""

import _frozen_importlib as _bootstrap
import _frozen_importlib_external as _external
import _imp
import os
import sys
import time
from _frozen_importlib import BuiltinImporter, FrozenImporter
from _frozen_importlib_external import PathFinder

from modcast._path_finder import DirectoryFinder, keep_root_fetching
from modcast._view import View, names_sought

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType
    from typing import Any

_IMPORT_MACHINERY = _bootstrap._find_spec.__code__  # type: ignore[attr-defined]
_STANDARD_FINDERS: list[object] = [BuiltinImporter, FrozenImporter, PathFinder]

# The names that threads of this process are waiting for.
_fetching: list[str] = []


def _forget_fetches_of_parent() -> None:
    """Drop the module locks of threads that did not come along through a fork."""
    locks = _bootstrap._module_locks  # type: ignore[attr-defined]
    for name in list(locks):
        if name.partition(".")[0] in _fetching:
            del locks[name]
    _fetching.clear()


os.register_at_fork(after_in_child=_forget_fetches_of_parent)


def _unpatched_search() -> object:
    """Return `PathFinder`'s method, or None if a tool has replaced it already."""
    search = vars(PathFinder)["find_spec"]
    is_own = type(search) is classmethod and getattr(search.__func__, "__globals__", None) is vars(
        _external
    )
    return search if is_own else None


_STANDARD_SEARCH = _unpatched_search()


class ReleaseFinder:
    """Stands just before CPython's finders, and leaves the choice of module to them.

    So precedence is that of `sys.path`, and a tool that puts its own finder on
    the view's directories, as beartype does, still finds the files there. It
    answers only where they would do no more than ask a `DirectoryFinder`.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    def find_spec(
        self,
        fullname: str,
        path: "Sequence[str] | None" = None,
        target: "ModuleType | None" = None,
    ) -> "ModuleSpec | None":
        view = self._view
        names_sought.add(fullname)
        if view.pending:
            keep_root_fetching(view)
        if path is not None:
            if type(path) is list and len(path) == 1 and type(path[0]) is str:
                finder = sys.path_importer_cache.get(path[0])
                if type(finder) is DirectoryFinder and self._is_before_standard_search():
                    return finder.search(fullname, only_indexed=True)
            return None
        pending = fullname in view.pending
        # runpy runs a module where the ImportAuditor does not see it.
        if not (pending or (fullname in view.ready and "runpy" in sys.modules)):
            return None
        if self._is_shadowed(fullname) or not pending:
            return None
        started = time.perf_counter()
        # Finders run under the global import lock, and waiting with it would stall
        # every other thread's imports. It is not ours to release if another import
        # hook called us: that hook may hold a lock of its own.
        unlock = sys._getframe(1).f_code is _IMPORT_MACHINERY
        _fetching.append(fullname)
        if unlock:
            _imp.release_lock()
        try:
            view.require_module(fullname)
        finally:
            if unlock:
                _imp.acquire_lock()
            if fullname in _fetching:
                _fetching.remove(fullname)
        view.waited[fullname] = time.perf_counter() - started
        return None

    def install(self) -> None:
        """Take a place in `sys.meta_path`, after the finders that tools have put first."""
        finders = enumerate(sys.meta_path)
        place = next((i for i, each in finders if each in _STANDARD_FINDERS), len(sys.meta_path))
        sys.meta_path.insert(place, self)

    def invalidate_caches(self) -> None:
        """Tools call this when they have installed a path hook."""
        if self._view.pending:
            keep_root_fetching(self._view)

    def _is_before_standard_search(self) -> bool:
        """Whether CPython's own finders are asked next, and no tool has patched the search."""
        finders: list[object] = sys.meta_path  # type: ignore[assignment]
        after = finders.index(self) + 1 if self in finders else len(finders)
        return (
            finders[after : after + 3] == _STANDARD_FINDERS
            and PathFinder.__dict__["find_spec"] is _STANDARD_SEARCH
        )

    def _is_shadowed(self, name: str) -> bool:
        """Whether the import is settled before `sys.path` comes to the view."""
        if self._view.site not in sys.path or _imp.is_builtin(name) or _imp.is_frozen(name):
            return True
        earlier = sys.path[: sys.path.index(self._view.site)]
        spec = PathFinder.find_spec(name, earlier)
        if spec is None or spec.loader is None:
            return False
        self._view.notice_early(spec)
        return True

    def find_distributions(
        self, context: "DistributionFinder.Context | None" = None
    ) -> "Iterable[Distribution]":
        """Fetch the metadata that `PathFinder`, which is asked later, will find; but no code."""
        view = self._view
        if view.site not in map(os.fspath, getattr(context, "path", sys.path)):
            return ()
        fetched = view.require("metadata", getattr(context, "name", None) or "")
        # Once a backport is imported, its finder answers the standard library too.
        for name in {"importlib.metadata", *(type(finder).__module__ for finder in sys.meta_path)}:
            library: Any = sys.modules.get(name)
            if not hasattr(library, "MetadataPathFinder"):
                continue
            if fetched:
                # Its listings are keyed by the directory's time, which is too coarse.
                library.MetadataPathFinder().invalidate_caches()
            _fetch_before_locating(view, library.PathDistribution)
        return ()


def _fetch_before_locating(view: View, distribution_class: "Any") -> None:
    """Have a distribution's files fetched when someone asks where they are.

    Yielding a subclass from the finder would be tidier, but `PathFinder` would
    then list each distribution a second time.
    """
    current = distribution_class.locate_file
    if getattr(current, "modcast_view", None) is view:
        return
    original = getattr(current, "modcast_original", current)

    def locate_file(self: "Any", path: object) -> object:
        directory, name = os.path.split(str(self._path))
        if directory == view.site:
            view.require("project", name)
        return original(self, path)

    vars(locate_file).update(modcast_view=view, modcast_original=original)
    distribution_class.locate_file = locate_file
