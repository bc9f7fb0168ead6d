"""Decides what a swap patches and what it runs again. It changes nothing."""

from __future__ import annotations

import os
import sys
from _frozen_importlib_external import ExtensionFileLoader, SourceFileLoader

from modcast._path_finder import DirectoryFinder, ReleaseLoader
from modcast._swap import caches
from modcast._swap.bodies import Patch
from modcast._swap.changes import Changes
from modcast._swap.heap import Heap
from modcast._swap.identities import instrument
from modcast._swap.imports import Graph, imports_of
from modcast._swap.kinds import FunctionType, is_a
from modcast._swap.library import Library
from modcast._swap.loaded import Loaded, top_of
from modcast._swap.program import Program
from modcast._swap.reach import Reach
from modcast._swap.rerun import Rerun
from modcast._swap.source import Scope, Source
from modcast._types import RestartRequired
from modcast._view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

# What earlier swaps learned of the modules that are loaded, by path in site-packages.
_sources: dict[str, Source] = {}


def sources_of(loaded: dict[str, Loaded], site: str) -> dict[str, Source]:
    found = {}
    for name, module in loaded.items():
        if module.is_namespace or isinstance(module.spec.loader, ExtensionFileLoader):
            continue
        source = _sources.get(module.path)
        if source is None or source.name != name:
            source = _sources[module.path] = Source(name, module.path)
        source.path = f"{site}/{module.path}"
        found[name] = source
    return found


def forget_sources() -> None:
    _sources.clear()


class Plan:
    def __init__(
        self,
        loaded: dict[str, Loaded],
        changes: Changes,
        views: tuple[View, View],
        source_tops: set[str],
        heap: Heap,
    ) -> None:
        self.heap = heap
        self.loaded = loaded
        self._changes = changes
        self._site, self._view = views[0].site, views[1]
        self._source_tops = source_tops
        self._old = sources_of(loaded, self._site)
        self._new: dict[str, Source] = {}
        self._callers: set[Scope] = set()
        self.specs: dict[str, ModuleSpec] = {}
        self.removed: list[Loaded] = []
        self.patches: dict[str, Patch] = {}

        changes.add_aliases(loaded, self._site, source_tops)
        touched = [
            module
            for module in loaded.values()
            if top_of(module.path.partition("/")[0]) in changes.tops and changes.touches(module)
        ]
        changes.check_swappable(touched, self._site)
        added = changes.added_modules() - loaded.keys()
        self._graph = Graph(loaded, self._old, added, source_tops)
        seeds = added | changes.readers_of_data(loaded, self._old, source_tops)
        seeds |= {module.name for module in touched if not self._examine(module)}
        names = self._settle(seeds) & loaded.keys() - {module.name for module in self.removed}
        self.patches = {name: patch for name, patch in self.patches.items() if name not in names}
        self.reruns = {name: self._prepare_rerun(name) for name in self._in_order(names)}
        self.caches = self._find_caches()

    def _find_spec(self, loaded: Loaded) -> ModuleSpec | None:
        stem = loaded.path.removesuffix("/")
        if loaded.spec.submodule_search_locations is not None and not loaded.is_namespace:
            stem = stem.rpartition("/")[0]
        directory = f"{self._view.site}/{stem}".rpartition("/")[0]
        return DirectoryFinder(self._view, directory).find_spec(loaded.name)

    def _examine(self, loaded: Loaded) -> bool:
        """Find the new version of a module. Returns False if it is no matter for a patch."""
        name, spec = loaded.name, self._find_spec(loaded)
        if loaded.is_namespace:
            has_other_parts = len(loaded.spec.submodule_search_locations._path) > 1
            if has_other_parts if spec is None else spec.origin is None:
                return True
        if spec is None:
            self.removed.append(loaded)
            return False
        if isinstance(spec.loader, ExtensionFileLoader):
            raise RestartRequired(f"{name} has become an extension module")
        self.specs[name] = spec
        new = self._new[name] = Source(name, spec.origin or "")
        # A syntax error, or a package that cannot be fetched, stops the swap here.
        for scope, imported, _ in imports_of(new).statements:
            if scope.runs_on_import and top_of(imported) not in sys.modules:
                self._view.require_module(top_of(imported))
        if not _is_plain(loaded) or spec.origin != f"{self._view.site}/{loaded.path}":
            return False
        patch = Patch(loaded, self._old[name], new)
        if patch.is_enough:
            patch.aim(self.heap.functions_of(loaded.globals))
        if patch.is_enough:
            self.patches[name] = patch
        return patch.is_enough

    def _settle(self, seeds: set[str]) -> set[str]:
        """Return `seeds`, and all modules that must run again because of them or of a patch."""
        graph, library = self._graph, Library()
        while True:
            names = graph.dependents(seeds)
            # The functions that will answer differently, in modules that need not run again.
            suspects = {n: set(p.changed) for n, p in self.patches.items() if n not in names}
            for name in names:
                for importer, scopes in graph.importers(name).items():
                    if importer not in names:
                        suspects.setdefault(importer, set()).update(scopes)
            self._callers = set()
            doubted = set()
            for name, functions in suspects.items():
                if not functions:
                    continue
                users, reach = self._follow(name, functions, library)
                self._callers |= reach.callers
                if called_by := reach.modules & users:
                    doubted |= {name, *called_by}
            if not doubted:
                return names
            seeds = names | doubted

    def _follow(self, name: str, functions: set[Scope], library: Library) -> tuple[set[str], Reach]:
        """Return the modules that can get at some functions of `name`, and what they do."""
        holders = {name}
        while True:
            users = self._graph.dependents(holders, lazy_too=True)
            tops = self._source_tops | set(map(top_of, users))
            own = {each for each in self._old if top_of(each) in tops}
            members = self._graph.dependencies(users, own)
            sources = [source for each, source in self._old.items() if each in members]
            reach = Reach(Program(self.loaded, sources), library, functions)
            # Whoever imports a module with a registry can call what others have put there.
            registries = {
                source.name
                for source in sources
                if source.name not in users
                and not reach.stores.isdisjoint(imports_of(source).words)
            }
            if not registries:
                return users, reach
            holders |= registries

    def _in_order(self, names: set[str]) -> list[str]:
        """Order modules as their imports ended, but enter a cycle where the process did."""
        ended = [name for name in self.loaded if name in names]
        needs = {name: self._graph.dependencies([name], names) for name in ended}
        order: list[str] = []
        for name in ended:
            cycle = [other for other in ended if other in needs[name] and name in needs[other]]
            order += [cycle[-1], name]
        return list(dict.fromkeys(order))

    def _prepare_rerun(self, name: str) -> Rerun:
        loaded = self.loaded[name]
        old = self._old.get(name) or Source(name, "")
        spec = self.specs.get(name) or self._find_spec(loaded)
        assert spec is not None
        new = self._new.get(name, old)
        rerun = Rerun(loaded, spec, old, new)
        if (_is_plain(loaded) or loaded.is_namespace) and new.path.endswith(".py"):
            rerun.code = instrument(new, spec.origin or "")
        rerun.live = self.heap.functions_of(loaded.globals)
        return rerun

    def _find_caches(self) -> caches.Caches:
        changed = {*self.reruns, *(name for name, p in self.patches.items() if p.changed)}
        users = self._graph.dependents(changed, lazy_too=True)
        readers = users | {scope.module for scope in self._callers}
        definitions = {name: self._old[name].definitions() for name in readers & self._old.keys()}
        library = os.path.dirname(os.__file__) + "/"

        def is_stale(function: FunctionType) -> bool:
            name, code = function.__globals__.get("__name__"), function.__code__
            if name in self.reruns:
                return True
            if name in definitions:
                scope = definitions[name].get((code.co_name, code.co_firstlineno))
                return (
                    scope is None or scope in self._callers or caches.calls_what_it_is_given(scope)
                )
            if name in self.loaded or code.co_filename.startswith(library):
                return False
            return caches.uses_modules(function, users, set())

        classes = [
            value
            for name in definitions
            for value in list(self.loaded[name].globals.values())
            if is_a(value, type) and value.__module__ == name
        ]
        return caches.Caches(self.heap, classes, is_stale)

    def tainted(self, imported: dict[str, Loaded], different: set[str]) -> set[str]:
        """Return the imports of a failed swap that are `different`, or may have used what is."""
        if different == imported.keys():
            return different
        sources = {
            name: Source(name, f"{self._view.site}/{m.path}") for name, m in imported.items()
        }
        tops = self._changes.tops
        graph = Graph(self.loaded | imported, self._old | sources, tops, self._source_tops)
        found = different | tops | {*self.reruns, *self.patches, *(m.name for m in self.removed)}
        while True:
            found = graph.dependents(found, lazy_too=True)
            # A package that is imported anew would lack the submodules that stayed.
            gone = found & imported.keys()
            orphans = {name for name in imported if name.rpartition(".")[0] in gone} - gone
            if not orphans:
                return gone
            found |= orphans

    def remember(self) -> None:
        """Keep the new sources for the next swap, now that this one has been made."""
        for path in self._changes.paths:
            _sources.pop(path, None)
        for source in self._new.values():
            _sources[source.path[len(self._view.site) + 1 :]] = source


def _is_plain(loaded: Loaded) -> bool:
    """Whether a module's code is just its source, compiled."""
    return type(loaded.spec.loader) in (ReleaseLoader, SourceFileLoader)
