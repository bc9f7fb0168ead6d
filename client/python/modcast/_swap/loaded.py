"""The served modules that a process has imported."""

from __future__ import annotations

import _frozen_importlib as _bootstrap
import _thread
import sys
import time
from _collections_abc import Iterable

from modcast._swap.heap import Heap
from modcast._swap.journal import Journal
from modcast._swap.kinds import Any, ModuleType, namespace_of
from modcast._view import View, names_sought, rebase_path


class Loaded:
    """A module of a view."""

    __slots__ = ("globals", "module", "name", "path", "spec")

    def __init__(self, name: str, module: Any, namespace: dict[str, Any], path: str) -> None:
        self.name = name
        self.module = module
        self.globals = namespace
        self.spec = namespace["__spec__"]
        #: Its file in site-packages; for a namespace package, its directory and a slash.
        self.path = path

    @property
    def is_namespace(self) -> bool:
        return self.path.endswith("/")


def top_of(name: str) -> str:
    return name.partition(".")[0]


def find_loaded(site: str) -> dict[str, Loaded]:
    """Return the modules of a view by name, in the order that their imports ended."""
    prefix = site + "/"
    found = {}
    for name, module in sys.modules.copy().items():
        if not issubclass(type(module), ModuleType):
            continue
        namespace = namespace_of(module)
        spec = namespace.get("__spec__")
        # The main module is the program, and an alias is no module of its own.
        if getattr(spec, "name", None) != name:
            continue
        path = spec.origin
        if path is None:
            portions = getattr(spec.submodule_search_locations, "_path", ())
            path = next((each + "/" for each in portions if each.startswith(prefix)), None)
        if isinstance(path, str) and path.startswith(prefix):
            found[name] = Loaded(name, module, namespace, path[len(prefix) :])
    return found


def imports_under_way(view: View) -> tuple[list[str], list[str]]:
    """Return the served modules that this thread is importing, and those that others are."""
    tops = view.ready.copy().keys() | view.pending
    mine: list[str] = []
    others: list[str] = []
    for name, reference in _bootstrap._module_locks.copy().items():  # type: ignore[attr-defined]
        owner = getattr(reference(), "owner", None)
        if owner is not None and top_of(name) in tops:
            (mine if owner == _thread.get_ident() else others).append(name)
    return mine, others


class Survey:
    """What the process has loaded and made, at one moment."""

    def __init__(self, view: View) -> None:
        self._site = view.site
        self._names = list(sys.modules)
        self.loaded = find_loaded(view.site)
        # A module that is still being imported has yet to make some of its functions.
        self._is_partial = bool(imports_under_way(view)[1])
        self.heap = Heap()
        self.time = time.monotonic()

    def is_outdated(self) -> bool:
        if self._is_partial:
            return True
        if list(sys.modules) == self._names:
            return False
        return list(find_loaded(self._site)) != list(self.loaded)


def rebase(modules: Iterable[Loaded], old_site: str, new_site: str) -> None:
    """Have modules say that their files are in another view. This is most of a swap's pause."""
    for loaded in modules:
        spec, namespace = loaded.spec, loaded.globals
        if (old := spec.origin) is not None:
            new = spec.origin = f"{new_site}/{loaded.path}"
            if namespace.get("__file__") == old:
                namespace["__file__"] = new
            if getattr(spec.loader, "path", None) == old:
                spec.loader.path = new
            if cached := namespace.get("__cached__"):
                namespace["__cached__"] = spec._cached = cached.replace(old_site, new_site, 1)
        if spec.submodule_search_locations is not None:
            for paths in (spec.submodule_search_locations, namespace.get("__path__")):
                if isinstance(paths := getattr(paths, "_path", paths), list):
                    paths[:] = [rebase_path(path, old_site, new_site) for path in paths]


def forget(loaded: Loaded, journal: Journal) -> None:
    """Make it as if a module had never been imported."""
    parent, _, tail = loaded.name.rpartition(".")
    package = sys.modules.get(parent)
    if issubclass(type(package), ModuleType) and namespace_of(package).get(tail) is loaded.module:
        journal.remove(namespace_of(package), tail)
    journal.remove(sys.modules, loaded.name)
    journal.on_undo(lambda: names_sought.add(loaded.name))
    names_sought.discard(loaded.name)
