"""The finders for a view's directories, and the loader of published bytecode.

They extend CPython's own classes, because tools such as pkgutil, pytest and
pkg_resources go by those, and supply only what differs.
"""

import _frozen_importlib_external as _external
import _imp
import marshal
import posix
import sys
import time
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import (
    ExtensionFileLoader,
    FileFinder,
    SourceFileLoader,
    SourcelessFileLoader,
)

from modcast._view import View, directories_listed, read_range, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.abc import Loader
    from types import CodeType, ModuleType

_STANDARD_GET_CODE = _external.SourceLoader.get_code
LOADERS: "dict[str, Callable[[str, str], Loader]]" = {
    **dict.fromkeys(_imp.extension_suffixes(), ExtensionFileLoader),
    ".py": SourceFileLoader,
    ".pyc": SourcelessFileLoader,
}
# What follows a module's path in its file's, in the order that CPython tries.
_ENDINGS = [stem + suffix for stem in ("/__init__", "") for suffix in LOADERS]
_LOADER_DETAILS = _external._get_supported_file_loaders()  # type: ignore[attr-defined]
# What follows a module's name in that of its file in __pycache__.
_CACHED_ENDING = _external.cache_from_source("/a.py").rpartition("/a.")[2]


def _trace(view: View, top: str, spec: ModuleSpec, seconds: float) -> None:
    source = "network" if top in view.downloaded else "cache"
    seconds += view.waited.pop(spec.name, 0)
    origin = spec.origin or "(namespace)"
    say(f"{spec.name} {origin} {source} {seconds * 1000:.2f} ms")


class ReleaseLoader(SourceFileLoader):
    """Takes a module's code from published bytecode. CPython does all the rest."""

    bytecode: tuple[str, int, int] | None = None

    def get_code(self, fullname: str) -> "CodeType | None":
        # A tool that patched the base class must not be skipped.
        if self.bytecode is not None and SourceFileLoader.get_code is _STANDARD_GET_CODE:
            try:
                code: CodeType = marshal.loads(read_range(*self.bytecode))
            except (FileNotFoundError, EOFError, ValueError, TypeError):
                pass  # The pack is damaged, until it is next verified. The source serves.
            else:
                _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
                return code
        return super().get_code(fullname)


class DirectoryFinder(FileFinder):
    """Finds modules in a directory of a view, from the index where it can."""

    def __init__(self, view: View, path: str) -> None:
        super().__init__(path, *_LOADER_DETAILS)
        self._view = view
        self._directory = path + "/"
        self._in_site = self._directory[len(view.site) :]
        self._top = self._in_site.split("/", 2)[1]

    @property
    def path(self) -> str:
        # Whoever else reads this, as pkgutil.iter_modules does, is about to list it.
        if sys._getframe(1).f_globals is not vars(_external):
            self._prepare_listing()
        return self._path

    @path.setter
    def path(self, value: str) -> None:
        self._path = value

    def _prepare_listing(self) -> None:
        directories_listed.add(self._in_site)

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> ModuleSpec | None:
        return self.search(fullname, only_indexed=False)

    def search(self, fullname: str, only_indexed: bool) -> ModuleSpec | None:
        view = self._view
        started = time.perf_counter() if view.trace else 0
        tail = fullname.rpartition(".")[2]
        top = self._top or tail
        if top not in view.ready:
            view.require_module(top)
            if top not in view.ready:
                return None if only_indexed else self._find_added(fullname)
        spec = self._find_indexed(fullname, tail, top)
        if spec is None and not only_indexed:
            spec = self._find_on_disk(fullname)
        if spec is None:
            return None
        if type(spec.loader) is ExtensionFileLoader or "runpy" in sys.modules:
            view.notice_early(spec)
        if view.trace:
            _trace(view, top, spec, time.perf_counter() - started)
        return spec

    def _find_on_disk(self, fullname: str) -> ModuleSpec | None:
        return super().find_spec(fullname)

    def _find_added(self, fullname: str) -> ModuleSpec | None:
        """Find what the release has not, but a program has put here, as pip does."""
        return FileFinder.find_spec(self, fullname)

    def _find_indexed(self, fullname: str, tail: str, top: str) -> ModuleSpec | None:
        index = self._view.index(top)
        rows = index.rows_in(self._in_site)
        for ending in _ENDINGS:
            if tail + ending in rows:
                break
        else:
            return None
        size, bytecode = index.describe(rows[tail + ending])
        if bytecode is None:
            bytecode = self._view.test_bytecode(top, self._in_site, tail + ending)
        origin = self._directory + tail + ending
        try:
            info = posix.stat(origin)
            intact = info.st_size == size and self._view.was_checked(top, info.st_mtime_ns)
        except FileNotFoundError:
            intact = False
        if not intact:
            self._view.repair(top)
            say(f"{top} had been changed on this host, and is now as it was published")

        spec = ModuleSpec(fullname, None, origin=origin)
        spec.has_location = True
        directory = self._directory
        if ending[0] == "/":
            spec.submodule_search_locations = [directory + tail]
            directory, tail = f"{directory}{tail}/", "__init__"
        if bytecode is None:
            spec.loader = LOADERS[ending.removeprefix("/__init__")](fullname, origin)
            return spec
        spec.loader = loader = ReleaseLoader(fullname, origin)
        loader.bytecode = bytecode
        if sys.pycache_prefix is None:
            # importlib would take as long to work this out as the whole lookup does.
            spec.cached = f"{directory}__pycache__/{tail}.{_CACHED_ENDING}"
        return spec


class RootFinder(DirectoryFinder):
    """Finds modules at the top of a view, where entries appear as they are fetched."""

    def _prepare_listing(self) -> None:
        super()._prepare_listing()
        self._view.require("everything")

    def _find_on_disk(self, fullname: str) -> ModuleSpec | None:
        # A new finder each time, since one would cache the directory's listing.
        return DirectoryFinder(self._view, self._view.site)._find_on_disk(fullname)

    def __repr__(self) -> str:
        return f"FileFinder({self._view.site!r})"


class GuestFinder(RootFinder):
    """Fetches for another finder of the view's top: a tool's, or one for a path like a/.."""

    def __init__(self, view: View, guest: FileFinder) -> None:
        super().__init__(view, view.site)
        self._guest = guest

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> ModuleSpec | None:
        self._view.require_module(fullname.rpartition(".")[2])
        self._guest.invalidate_caches()
        spec = self._guest.find_spec(fullname, target)
        if spec is not None:
            self._view.notice_early(spec)
        return spec


def keep_root_fetching(view: View) -> None:
    """Have the view fill on demand even if another path hook has claimed it.

    Tools such as pytest and pkgutil ask that finder, and no meta-path finder.
    """
    if isinstance(sys.path_importer_cache.get(view.site), RootFinder):
        return
    finder = _external.PathFinder._path_importer_cache(view.site)  # type: ignore[attr-defined]
    if isinstance(finder, FileFinder) and not isinstance(finder, RootFinder):
        sys.path_importer_cache[view.site] = GuestFinder(view, finder)
