"""The finders for a view's directories, and the loader of published bytecode.

They extend CPython's own classes, because tools such as pkgutil, pytest and
pkg_resources go by those, and supply only what differs.
"""

import _frozen_importlib_external as _external
import _imp
import marshal
import os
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

from modcast._view import ModuleIndex, View, read_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.abc import Loader
    from types import CodeType, ModuleType

_STANDARD_GET_CODE = SourceFileLoader.get_code
_LOADERS: "dict[str, Callable[[str, str], Loader]]" = {
    **dict.fromkeys(_imp.extension_suffixes(), ExtensionFileLoader),
    ".py": SourceFileLoader,
    ".pyc": SourcelessFileLoader,
}
# What follows a module's path in its file's, in the order that CPython tries.
_ENDINGS = [
    (stem + suffix, loader, bool(stem))
    for stem in ("/__init__", "")
    for suffix, loader in _LOADERS.items()
]


def _trace(view: View, top: str, spec: ModuleSpec, seconds: float) -> None:
    source = "network" if top in view.downloaded else "cache"
    seconds += view.waited.pop(spec.name, 0)
    origin = spec.origin or "(namespace)"
    print(f"modcast: {spec.name} {origin} {source} {seconds * 1000:.2f} ms", file=sys.stderr)


class ReleaseLoader(SourceFileLoader):
    """Takes a module's code from published bytecode. CPython does all the rest."""

    bytecode: tuple[str, int, int] | None = None

    def get_code(self, fullname: str) -> "CodeType | None":
        # A tool that patched the base class must not be skipped.
        if self.bytecode is not None and SourceFileLoader.get_code is _STANDARD_GET_CODE:
            try:
                code: CodeType = marshal.loads(read_range(*self.bytecode))
            except (FileNotFoundError, EOFError):
                pass  # The pack was deleted or cut short. The source is still there.
            else:
                _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
                return code
        return super().get_code(fullname)


class DirectoryFinder(FileFinder):
    """Finds modules in a directory of a view, from the index where it can."""

    def __init__(self, view: View, path: str) -> None:
        super().__init__(path, *_external._get_supported_file_loaders())  # type: ignore[attr-defined]
        self._view = view
        self._directory = path + "/"
        self._prefix = self._directory[len(view.site) + 1 :]
        self._top = self._prefix.partition("/")[0]

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> ModuleSpec | None:
        view = self._view
        started = time.perf_counter() if view.trace else 0
        tail = fullname.rpartition(".")[2]
        top = self._top or tail
        view.require_module(top)
        if top not in view.ready:
            return None
        spec = self._find_indexed(fullname, tail, top, view.index(top))
        if spec is None:
            spec = self._find_on_disk(fullname, target)
        if view.trace and spec is not None:
            _trace(view, top, spec, time.perf_counter() - started)
        return spec

    def _find_on_disk(self, fullname: str, target: "ModuleType | None") -> ModuleSpec | None:
        return super().find_spec(fullname, target)

    def _find_indexed(
        self, fullname: str, tail: str, top: str, index: ModuleIndex
    ) -> ModuleSpec | None:
        rows = index.rows
        stem = self._prefix + tail
        for ending, loader_class, is_package in _ENDINGS:  # noqa: B007
            if stem + ending in rows:
                break
        else:
            return None
        row = rows[stem + ending]
        origin = self._directory + tail + ending
        try:
            intact = posix.stat(origin).st_size == index.file_size(row)
        except FileNotFoundError:
            intact = False
        if not intact:
            self._view.repair(top)

        loader: Loader
        if bytecode := index.bytecode(row):
            loader = published = ReleaseLoader(fullname, origin)
            published.bytecode = bytecode
        else:
            loader = loader_class(fullname, origin)
        spec = ModuleSpec(fullname, loader, origin=origin)
        spec.has_location = True
        if is_package:
            spec.submodule_search_locations = [self._directory + tail]
        return spec


class RootFinder(DirectoryFinder):
    """Finds modules at the top of a view, where entries appear as they are fetched."""

    @property
    def path(self) -> str:
        # Whoever reads this, as pkgutil.iter_modules does, is about to list it.
        self._view.require("everything")
        return self._view.site

    @path.setter
    def path(self, value: str) -> None:
        pass

    def _find_on_disk(self, fullname: str, target: "ModuleType | None") -> ModuleSpec | None:
        # A new finder each time, since one would cache the directory's listing.
        return DirectoryFinder(self._view, self._view.site)._find_on_disk(fullname, target)

    def __repr__(self) -> str:
        return f"FileFinder({self._view.site!r})"


class PathHook:
    """The entry of `sys.path_hooks` that gives a view's directories their finders."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._prefix = view.site + "/"

    def __call__(self, path: str) -> FileFinder:
        view = self._view
        if path == view.site:
            return RootFinder(view, path)
        if isinstance(path, str) and path.startswith(self._prefix):
            parts = path[len(self._prefix) :].split("/")
            view.require_module(parts[0])
            plain = not {"", ".", ".."}.intersection(parts)
            if plain and parts[0] in view.ready and os.path.isdir(path):
                return DirectoryFinder(view, path)
        raise ImportError("not a directory of the release", path=path)
