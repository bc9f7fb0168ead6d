"""What the files that differ between two views mean for the modules that are loaded."""

from __future__ import annotations

import _imp
import os
from _frozen_importlib_external import ExtensionFileLoader

from modcast._swap.imports import imports_of
from modcast._swap.loaded import Loaded, top_of
from modcast._swap.source import Source
from modcast._types import RestartRequired

_SUFFIXES = (*_imp.extension_suffixes(), ".py", ".pyc")
_FINDS_FILES = {
    "__file__", "__path__", "__spec__", "__loader__", "files", "read_text", "read_binary",
    "open_text", "open_binary", "get_data", "resource_string", "resource_filename",
    "resource_stream",
}  # fmt: skip
_READS_METADATA = (b"importlib.metadata", b"importlib_metadata", b"importlib import metadata")


def _module_name(path: str) -> str | None:
    suffix = next((suffix for suffix in _SUFFIXES if path.endswith(suffix)), None)
    if suffix is None:
        return None
    return path.removesuffix(suffix).removesuffix("/__init__").replace("/", ".")


class Changes:
    """The agent's list of paths, each led by "+", "-" or "~"."""

    def __init__(self, listed: str) -> None:
        entries = [entry for entry in listed.split("//") if entry]
        self.paths = {entry[1:] for entry in entries}
        self._removed = {entry[1:] for entry in entries if entry[0] == "-"}
        self._new = {entry[1:] for entry in entries if entry[0] == "+"}
        self.tops = {top_of(path.partition("/")[0]) for path in self.paths}

    def added_modules(self) -> set[str]:
        """Return the names that could not be imported before, and perhaps their packages."""
        names = {
            _module_name(path) or path
            for path in self._new
            if "." not in path or _module_name(path)
        }
        return {name.rsplit(".", n)[0] for name in names for n in range(name.count(".") + 1)}

    def add_aliases(self, loaded: dict[str, Loaded], site: str, source_tops: set[str]) -> None:
        """Count a module as changed if its path has a symlink that moved, or leads to a change."""
        links: dict[str, bool] = {}
        for module in loaded.values():
            if top_of(module.name) not in source_tops or module.is_namespace:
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

    def touches(self, loaded: Loaded) -> bool:
        """Whether a module's file changed, or another may now come before it."""
        if loaded.is_namespace:
            stem = loaded.path.removesuffix("/")
            return any(path.startswith(loaded.path) for path in self._removed) or any(
                stem + ending in self._new for ending in ("/__init__.py", ".py")
            )
        if loaded.path in self.paths:
            return True
        stem = loaded.path.removesuffix(".py")
        return any(
            path.startswith(stem) and _module_name(path) == loaded.name for path in self._new
        )

    def check_swappable(self, touched: list[Loaded], site: str) -> None:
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
            cache = os.path.realpath(site.rpartition("/views/")[0])
            with open("/proc/self/maps", "rb") as maps:
                mapped = {
                    line.partition("/site-packages/")[2].removesuffix(" (deleted)")
                    for line in (
                        each.partition(cache)[2] for each in os.fsdecode(maps.read()).splitlines()
                    )
                }
            for path in sorted(mapped.intersection(libraries)):
                raise RestartRequired(f"the shared library {path} changed")

    def readers_of_data(
        self, loaded: dict[str, Loaded], sources: dict[str, Source], source_tops: set[str]
    ) -> set[str]:
        """Return the modules that count as changed because a file that is no module did."""
        packages = {
            module.path.rpartition("/")[0]: name
            for name, module in loaded.items()
            if module.spec.submodule_search_locations is not None
        }
        found: set[str] = set()
        for path in self.paths:
            first = path.partition("/")[0]
            if first.endswith((".dist-info", ".egg-info")):
                if path == first or path.endswith(("/METADATA", "/entry_points.txt")):
                    found |= self._readers_of_metadata(first, sources)
                continue
            if _module_name(path) or path.endswith(".pyi"):
                continue
            directory = path.rpartition("/")[0]
            while directory and directory not in packages:
                directory = directory.rpartition("/")[0]
            package = packages.get(directory)
            if package in sources:
                found.add(package)
            # It is any module of the package that may have opened it, or any that names it.
            words = [os.fsencode(word) for word in (path.rpartition("/")[2], first) if word]
            for name, source in sources.items():
                is_sibling = package is not None and name.rpartition(".")[0] == package
                is_near = top_of(name) == first if package else top_of(name) in source_tops
                is_near = is_near and any(
                    word in source.text() for word in words[: 2 - bool(package)]
                )
                if (is_sibling or is_near) and imports_of(source).words & _FINDS_FILES:
                    found.add(name)
        return found

    def _readers_of_metadata(self, directory: str, sources: dict[str, Source]) -> set[str]:
        project = directory.partition("-")[0].lower()
        return {
            name
            for name, source in sources.items()
            if top_of(name) in self.tops or top_of(name).lower() == project
            if source.may_import("importlib") and any(w in source.text() for w in _READS_METADATA)
        }
