"""What the files that differ between two views mean for what a process has loaded or scanned."""

from __future__ import annotations

import _imp
import os
import sys
from _collections_abc import Iterator
from _frozen_importlib_external import ExtensionFileLoader

from modcast._swap.imports import imports_of
from modcast._swap.loaded import Loaded, top_of
from modcast._swap.source import Source
from modcast._types import RestartRequired
from modcast._view import (
    View,
    directories_listed,
    metadata_sought,
    names_sought,
    path_in_release,
    read_range,
)

_SUFFIXES = (*_imp.extension_suffixes(), ".py", ".pyc")
_FINDS_FILES = {
    "__file__", "__path__", "__spec__", "__loader__", "files", "read_text", "read_binary",
    "open_text", "open_binary", "get_data", "resource_string", "resource_filename",
    "resource_stream",
}  # fmt: skip
_LISTS_FILES = ("listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk")
_READS_METADATA = ("importlib.metadata", "importlib_metadata", "importlib import metadata")


def _module_name(path: str) -> str | None:
    suffix = next((suffix for suffix in _SUFFIXES if path.endswith(suffix)), None)
    if suffix is None:
        return None
    return path.removesuffix(suffix).removesuffix("/__init__").replace("/", ".")


def _project(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _contents(path: str) -> bytes:
    return read_range(path) if os.path.isfile(path) else b""


def _main_file() -> str:
    return str(getattr(sys.modules.get("__main__"), "__file__", ""))


class Changes:
    """The agent's list of paths, each led by "+", "-" or "~"."""

    def __init__(self, listed: str, views: tuple[View, View], source_tops: set[str]) -> None:
        entries = [entry for entry in listed.split("//") if entry]
        self.views, self.source_tops = views, source_tops
        self.paths = {entry[1:] for entry in entries}
        self._removed = {entry[1:] for entry in entries if entry[0] == "-"}
        self._new = {entry[1:] for entry in entries if entry[0] == "+"}
        self._new_modules = set(map(_module_name, self._new))
        is_readable = os.path.isfile(_main_file())
        self._main = {"__main__": Source("__main__", _main_file())} if is_readable else {}
        self.tops = {top_of(path.partition("/")[0]) for path in self.paths}

    def modules_sought(self) -> set[str]:
        """Return the names that come or go, of those that the process has looked for."""
        found = set()
        for path in self._new | self._removed:
            name = _module_name(path) or ("" if "." in path or "/" in path else path)
            for stem in (name.rsplit(".", n)[0] for n in range(name.count(".") + 1)):
                is_sought = stem in names_sought or stem in sys.modules
                there = (os.path.isdir(f"{v.site}/{stem.replace('.', '/')}") for v in self.views)
                if is_sought and (stem == name or not all(there)):
                    found.add(stem)
        return found

    def check_program(self, strays: frozenset[str]) -> None:
        """Raise RestartRequired if a file changed that has run, but not as a module."""
        main = _main_file()
        for path in sorted(self.paths & {*strays, path_in_release(main)}):
            raise RestartRequired(f"it changes {path}, which this process has run")
        directory, name = os.path.split(main)
        if directory.startswith(self.views[0].home) and directory.endswith("/bin"):
            self.views[1].require("script", name)
            # As they were published: a view's copy has that view in its first line.
            if len({_contents(f"{view.layer_prefix}/bin/{name}") for view in self.views}) > 1:
                raise RestartRequired(f"it changes the script {name}, which this process runs")

    def loaded_modules_in(self, loaded: dict[str, Loaded]) -> list[Loaded]:
        """Return the modules that changed. Raises RestartRequired if one is native code."""
        self._add_aliases(loaded)
        touched = [
            module
            for module in loaded.values()
            if top_of(module.path.partition("/")[0]) in self.tops and self._touches(module)
        ]
        self._check_native(touched)
        return touched

    def _add_aliases(self, loaded: dict[str, Loaded]) -> None:
        """Count a module as changed if its path has a symlink that moved, or leads to a change."""
        site = self.views[0].site
        links: dict[str, bool] = {}
        for module in loaded.values():
            if top_of(module.name) not in self.source_tops or module.is_namespace:
                continue
            parents = {module.path.rsplit("/", n)[0] for n in range(module.path.count("/") + 1)}
            for path in parents - links.keys():
                links[path] = os.path.islink(f"{site}/{path}")
            target = module.path
            if any(map(links.__getitem__, parents)):
                target = os.path.realpath(f"{site}/{target}").removeprefix(
                    os.path.realpath(site) + "/"
                )
            if target in self.paths or parents & self.paths:
                self.paths.add(module.path)
                self.tops.add(top_of(module.name))

    def _touches(self, loaded: Loaded) -> bool:
        """Whether a module's file changed, or another may now come before it."""
        if loaded.is_namespace:
            stem = loaded.path.removesuffix("/")
            is_gone = any(path.startswith(loaded.path) for path in self._removed)
            is_gone = is_gone and not os.path.isdir(f"{self.views[1].site}/{stem}")
            has_other_parts = len(loaded.spec.submodule_search_locations._path) > 1
            return (is_gone and not has_other_parts) or any(
                stem + ending in self._new for ending in ("/__init__.py", ".py")
            )
        return loaded.path in self.paths or loaded.name in self._new_modules

    def _check_native(self, touched: list[Loaded]) -> None:
        """Raise RestartRequired if something changed that a process loads only once."""
        for loaded in touched:
            if isinstance(loaded.spec.loader, ExtensionFileLoader):
                raise RestartRequired(f"the extension module {loaded.name} changed")
        for path in sorted(self.paths):
            if "/" not in path and path.endswith((".pth", ".start")):
                raise RestartRequired(f"the start-up file {path} changed")
        libraries = [path for path in self.paths - self._new if ".so." in path + "."]
        if libraries:
            # It may have been loaded from any earlier view or layer of this cache.
            cache = os.path.realpath(self.views[0].home + "..")
            with open("/proc/self/maps", "rb") as maps:
                mapped = {
                    path_in_release(line).removesuffix(" (deleted)")
                    for line in (
                        each.partition(cache)[2] for each in os.fsdecode(maps.read()).splitlines()
                    )
                }
            for path in sorted(mapped.intersection(libraries)):
                raise RestartRequired(f"the shared library {path} changed")

    def files_read(
        self, loaded: dict[str, Loaded], sources: dict[str, Source], has_declared: bool
    ) -> Iterator[tuple[str, set[str]]]:
        """Yield each other change that the process may have seen, with the modules that did.

        Opening a file leaves no trace, so this errs towards yes. A change comes with no
        modules if there is no telling which.
        """
        packages = {
            module.path.rpartition("/")[0]: name
            for name, module in loaded.items()
            if module.spec.submodule_search_locations is not None
        }
        tops = set(map(top_of, loaded))
        for path in sorted(self.paths - {module.path for module in loaded.values()}):
            first = path.partition("/")[0]
            is_source = not self.source_tops.isdisjoint([first, top_of(first)])
            if first.endswith((".dist-info", ".egg-info")):
                if self._is_metadata_read(path, has_declared):
                    yield path, self._readers_of_metadata(first, sources)
                continue
            if path.endswith(".pyi") or ".so." in path:
                continue  # Whether a library is in use has been seen.
            if not (is_source or top_of(first) in tops or path == first):
                continue
            near = {
                name: source
                for name, source in sources.items()
                if top_of(name) == first or (is_source and top_of(name) in self.source_tops)
            }
            directory = path.rpartition("/")[0]
            while directory and directory not in packages:
                directory = directory.rpartition("/")[0]
            package = packages.get(directory)
            if _module_name(path) or (path == first and "." not in path):
                if (readers := self._readers_of_module(path, package, near)) is not None:
                    yield path, readers
            elif is_source or top_of(first) in tops:
                yield path, _readers_of_data(path, package, near)

    def _readers_of_module(
        self, path: str, package: str | None, near: dict[str, Source]
    ) -> set[str] | None:
        """Return who may have listed or executed a module's file; None if nobody."""
        directory, _, file = path.removesuffix("/__init__.py").rpartition("/")
        comes_or_goes = path in self._new or path in self._removed
        quoted = [file + quote for quote in "\"'" if file.endswith(".py")]
        readers = {
            name
            for name, source in (near | self._main).items()
            if (source.mentions('.py"', ".py'") and source.mentions(*quoted))
            or (comes_or_goes and source.mentions(*_LISTS_FILES) and source.mentions(*_FINDS_FILES))
        }
        if comes_or_goes and f"/{directory}/".replace("//", "/") in directories_listed:
            return readers | ({package} if package else set())
        return readers or None

    def _is_metadata_read(self, path: str, has_declared: bool) -> bool:
        first, _, file = path.partition("/")
        project = _project(first.partition("-")[0])
        if file not in ("", "METADATA", "entry_points.txt") or not metadata_sought:
            return False
        if project in map(_project, metadata_sought.copy()):
            return True
        if "" not in metadata_sought or not has_declared:
            return "" in metadata_sought
        # A scan of all projects is nearly always one for entry points.
        directories = {each.partition("/")[0] for each in self.paths if "-" in each}
        directories = {each for each in directories if _project(each.partition("-")[0]) == project}
        self.views[1].require("metadata")
        old, new = (
            b"".join(_contents(f"{view.site}/{each}/entry_points.txt") for each in directories)
            for view in self.views
        )
        return old != new

    def _readers_of_metadata(self, directory: str, sources: dict[str, Source]) -> set[str]:
        project = directory.partition("-")[0].lower()
        return {
            name
            for name, source in sources.items()
            if top_of(name) in self.tops or top_of(name).lower() == project
            if source.mentions(*_READS_METADATA)
        }


def _readers_of_data(path: str, package: str | None, near: dict[str, Source]) -> set[str]:
    """Return the modules of a file's package that find files, and any other that names it."""
    words = [path.rpartition("/")[2], *([] if package else [path.partition("/")[0]])]
    readers = {
        name
        for name, source in near.items()
        if package in (name, name.rpartition(".")[0]) or source.mentions(*words)
        if source.mentions(*_FINDS_FILES) and imports_of(source).words & _FINDS_FILES
    }
    return readers | {package} if readers and package in near else readers
