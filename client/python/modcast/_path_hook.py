"""The entry of `sys.path_hooks` that gives a view's directories their finders."""

import os
import posix
import sys
from _frozen_importlib_external import FileFinder

from modcast._path_finder import LOADERS, DirectoryFinder, GuestFinder, RootFinder
from modcast._view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from _typeshed.importlib import PathEntryFinderProtocol

_STANDARD_LOADERS = list(LOADERS.items())
_FILE_HOOK = FileFinder.path_hook().__code__
_ZIP_HOOK = getattr(sys.modules.get("zipimport"), "zipimporter", None)


def _finder_from(hooks: "list[Callable[[str], PathEntryFinderProtocol]]", path: str) -> object:
    for hook in hooks:
        try:
            return hook(path)
        except ImportError:
            continue
    try:  # noqa: SIM105 (contextlib is not loaded)
        posix.stat(path)  # A cache that cannot be read must not pass for absence.
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def _is_standard(finder: object) -> bool:
    return type(finder) is FileFinder and vars(finder)["_loaders"] == _STANDARD_LOADERS


def _is_cpythons(hook: object) -> bool:
    """Whether `hook` is `zipimporter`, or gives a `FileFinder` for every directory."""
    return getattr(hook, "__code__", None) is _FILE_HOOK or hook is _ZIP_HOOK


def place_for_hook() -> int:
    """Return where in `sys.path_hooks` a view's hook goes: just before CPython's own."""
    place = 0
    for hook in sys.path_hooks:
        if getattr(hook, "__code__", None) is _FILE_HOOK and _is_standard(hook("/")):
            break
        place += 1
    return place - 1 if place and sys.path_hooks[place - 1] is _ZIP_HOOK else place


def make_path_hook(view: View) -> "Callable[[str], FileFinder]":
    """Return a view's hook. It is a function because tools expect a name.

    It stands in only for CPython's own finder, so no tool's hook is skipped,
    wherever that is in the list.
    """
    prefix = view.site + "/"

    # The later hooks, if they are known to give the standard finder for any directory.
    plain: list[object] | None = None

    def later_hooks() -> "list[Callable[[str], PathEntryFinderProtocol]]":
        hooks = sys.path_hooks
        # If a tool has wrapped this hook, there is no telling which come after it.
        if path_hook_for_release not in hooks:
            return []
        return hooks[hooks.index(path_hook_for_release) + 1 :]

    def path_hook_for_release(path: str) -> FileFinder:
        nonlocal plain
        if isinstance(path, str) and (path + "/").startswith(prefix):
            hooks = later_hooks()
            directory = path[len(prefix) - 1 :] + "/"
            top = directory.split("/", 2)[1]
            if hooks == plain and top in view.ready and view.index(top).has_directory(directory):
                return DirectoryFinder(view, path)
            # A path such as a/../b leads into another package than it starts in.
            normal = os.path.normpath(path)
            top = (normal + "/").removeprefix(prefix).partition("/")[0]
            if top:
                view.require_entry(top)
            finder = _finder_from(hooks, path)
            if normal == path and _is_standard(finder):
                plain = list(hooks) if all(map(_is_cpythons, hooks)) else None
                if path == view.site:
                    return RootFinder(view, path)
                if top in view.ready:
                    return DirectoryFinder(view, path)
            elif normal == view.site and view.pending and isinstance(finder, FileFinder):
                return GuestFinder(view, finder)
        raise ImportError("left to the next hook", path=path)

    return path_hook_for_release
