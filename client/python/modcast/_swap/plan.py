"""Decides what a swap patches and what it runs again, or that it cannot be made.

It changes nothing, and stops at the first reason to refuse: the cheapest are tried first.
"""

from __future__ import annotations

import builtins
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import ExtensionFileLoader, SourceFileLoader

from modcast import _call_history
from modcast._declared import Declared, abridge, how_to_allow
from modcast._path_finder import DirectoryFinder, ReleaseLoader
from modcast._swap import effects
from modcast._swap.bodies import Patch, changed_functions
from modcast._swap.caches import Caches
from modcast._swap.changes import Changes
from modcast._swap.identities import instrument
from modcast._swap.imports import Graph, imports_of
from modcast._swap.instances import Instances
from modcast._swap.loaded import Loaded, Survey, top_of
from modcast._swap.rerun import Rerun
from modcast._swap.source import Source
from modcast._types import RestartRequired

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
    def __init__(self, survey: Survey, changes: Changes, declared: Declared) -> None:
        self.survey = survey
        self.heap = heap = survey.heap
        self.loaded = loaded = survey.loaded
        self.changes = changes
        self._declared = declared
        self._site, self.view = changes.views[0].site, changes.views[1]
        self._new: dict[str, Source] = {}
        self.specs: dict[str, ModuleSpec] = {}
        self.removed: list[Loaded] = []
        self.patches: dict[str, Patch] = {}
        self.instances = Instances(heap)
        self._to_run: list[str] = []
        # For each function of those, the modules that called it during an import, and must again.
        self._called: dict[tuple[str, str], set[str]] = {}

        touched = changes.loaded_modules_in(loaded)
        self._check_declared(touched)
        self._old = sources_of(loaded, self._site)
        sought = changes.modules_sought() - loaded.keys()
        self._graph = Graph(loaded, self._old, sought, changes.source_tops)
        for module in sorted(touched, key=lambda each: self._size_of(each.name)):
            if reason := self._examine(module):
                self._run_again(module.name, reason)
        self._follow_scans(sought)
        for name in self._to_run:  # It grows.
            self._follow(name)
        names = set(self._to_run) - {module.name for module in self.removed}
        self.patches = {name: patch for name, patch in self.patches.items() if name not in names}
        if names:
            heap.collect_garbage()  # What the plan keeps alive would count as held.
        self.reruns = {name: self._prepare_rerun(name) for name in self._in_order(names)}
        for name, patch in self.patches.items():
            self.instances.note_patch(loaded[name], self._old[name], self._new[name], patch.changed)
        self.instances.check_constructors(patience=0.02)
        changed = {name: patch.changed for name, patch in self.patches.items() if patch.changed}
        self.caches = Caches(heap, self._graph, changed, names)

    def _check_declared(self, touched: list[Loaded]) -> None:
        if undeclared := [each.name for each in touched if not self._may_change(each)]:
            raise RestartRequired(
                f"it changes {abridge(undeclared)}, which this process has loaded; "
                f"{how_to_allow('patch', undeclared)} allows new function bodies, and "
                f"{how_to_allow('reload', undeclared)} other changes"
            )

    def _follow_scans(self, sought: set[str]) -> None:
        """Have the modules run again that read a file, or looked for a module, that changed."""
        for path, readers in self.changes.files_read(self.loaded, self._old, bool(self._declared)):
            if not readers:
                raise RestartRequired(f"it changes {path}, which this process may have read")
            for name in sorted(readers):
                self._run_again(name, f"{path}, which it may have read, changed")
        for name in sorted(sought):
            if not (importers := dict(self._graph.importers(name))) or name in sys.modules:
                raise RestartRequired(f"it adds or removes {name}, which this process looked for")
            for importer in importers:
                self._run_again(importer, f"it looked for {name}, which comes or goes")

    def _size_of(self, name: str) -> int:
        return len(self._old[name].text()) if name in self._old else 0

    def _has_hook(self, loaded: Loaded) -> bool:
        if "__on_swap__" in loaded.globals:
            return True
        spec = self._find_spec(loaded) if loaded.path in self.changes.paths else None
        new = Source(loaded.name, (spec and spec.origin) or "")
        return b"__on_swap__" in new.text() and "__on_swap__" in new.scopes[0].bound

    def _may_change(self, loaded: Loaded) -> bool:
        return self._declared.may_patch(loaded.name) or self._has_hook(loaded)

    def _may_run_again(self, name: str) -> bool:
        loaded = self.loaded.get(name)
        return loaded is not None and (self._declared.may_reload(name) or self._has_hook(loaded))

    def _run_again(self, name: str, reason: str) -> None:
        if name in self._to_run:
            return
        if not self._may_run_again(name):
            allow = f"{how_to_allow('reload', [name])} allows that"
            allow = allow if name in self.loaded else "it is not in the release"
            raise RestartRequired(f"{name} would have to run again, since {reason}; {allow}")
        self._to_run.append(name)

    def _find_spec(self, loaded: Loaded) -> ModuleSpec | None:
        stem = loaded.path.removesuffix("/")
        if loaded.spec.submodule_search_locations is not None and not loaded.is_namespace:
            stem = stem.rpartition("/")[0]
        directory = f"{self.view.site}/{stem}".rpartition("/")[0]
        return DirectoryFinder(self.view, directory).find_spec(loaded.name)

    def _examine(self, loaded: Loaded) -> str | None:
        """Find the new version of a module. Returns why it is no matter for a patch, if so."""
        name, spec = loaded.name, self._find_spec(loaded)
        if spec is None:
            self.removed.append(loaded)
            return "it is removed"
        if isinstance(spec.loader, ExtensionFileLoader):
            raise RestartRequired(f"{name} has become an extension module")
        self.specs[name] = spec
        new = self._new[name] = Source(name, spec.origin or "")
        if not _is_plain(loaded) or spec.origin != f"{self.view.site}/{loaded.path}":
            return "its file has moved, or a tool has loaded it"
        if (unrecorded := effects.why_unrecorded(name)) and not self._may_run_again(name):
            raise RestartRequired(f"there is no record of what ran in {name}: {unrecorded}")
        patch = Patch(loaded, self._old[name], new)  # A syntax error stops the swap here.
        if not patch.is_enough:
            return "more changed than the statements in its functions"
        if patch.changed and unrecorded:
            return "there is no record of what ran in it"
        if reason := effects.why_not_patched(loaded, self._old[name], patch.changed):
            return reason
        if self._may_run_again(name) and any(map(effects.is_constructor, patch.changed)):
            return "a constructor changed"
        names = {name for scope in patch.changed for name in scope.qualname.split(".")}
        for keeper, reason in effects.keepers(self._graph, name, names) if names else ():
            self._run_again(keeper, reason)
        patch.aim(self.heap.functions_of(loaded.globals))
        self.patches[name] = patch
        return None if patch.is_enough else "a function uses other outer variables"

    def _follow(self, name: str) -> None:
        """Have the modules that took something from one that runs again run again too."""
        kept: set[str] = set()
        if (old := self._old.get(name)) is not None:
            loaded, new = self.loaded[name], self._new.get(name, old)
            kept = {s.qualname for s in old.scopes} & {s.qualname for s in new.scopes}
            for keeper, reason in effects.keepers(self._graph, name, old.scopes[0].bound):
                self._run_again(keeper, reason)
            changed = changed_functions(old, new)
            effects.check_rerun(loaded, old, changed, self._has_hook(loaded))
            ran = effects.runs_in(loaded, old)
            for qualname, runs in ran.items():
                for caller in sorted(runs.importers & sys.modules.keys()):
                    self._run_again(caller, f"its import called {name}.{qualname}")
            for qualname in ran.keys() & kept:
                is_changed = any(scope.qualname == qualname for scope in changed)
                self._called[name, qualname] = {
                    caller
                    for caller in ran[qualname].callers & sys.modules.keys()
                    if is_changed or top_of(caller) not in self.changes.source_tops
                }
        for importer, scopes in self._graph.importers(name):
            if importer in self._to_run:
                continue
            if not self._may_run_again(importer):
                for taker, reason in effects.takers(self._graph, name, importer, kept):
                    self._run_again(taker, reason)
            elif any(scope.runs_on_import for scope in scopes):
                self._run_again(importer, f"it imports {name}")
            else:
                for caller in effects.callers_at_import(self._graph, importer, scopes):
                    self._run_again(caller, f"its import made {importer} import {name}")

    def check_called_again(self) -> None:
        """A framework may call a function only once, however often it is asked to."""
        for (name, qualname), callers in self._called.items():
            path, function = self.loaded[name].path, qualname.rpartition(".")[2]
            if callers.difference(self._to_run) and not _call_history.has_just_run(path, function):
                raise RestartRequired(f"{name}.{qualname} was called once, and would not be again")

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
        # A package that cannot be fetched stops the swap here.
        for scope, imported, _, _ in imports_of(new).statements:
            if scope.runs_on_import and top_of(imported) not in sys.modules:
                self.view.require_module(top_of(imported))
        self.instances.note_rerun(loaded, old, new)
        rerun = Rerun(loaded, spec, old, new)
        if (_is_plain(loaded) or loaded.is_namespace) and new.path.endswith(".py"):
            rerun.code = instrument(new, spec.origin or "")
        rerun.live = self.heap.functions_of(loaded.globals)
        return rerun

    def tainted(self, imported: dict[str, Loaded], different: set[str]) -> set[str]:
        """Return the imports of a failed swap that are `different`, or may have used what is."""
        if different == imported.keys():
            return different
        sources = {name: Source(name, f"{self.view.site}/{m.path}") for name, m in imported.items()}
        tops = self.changes.tops
        graph = Graph(self.loaded | imported, self._old | sources, tops, self.changes.source_tops)
        found = different | tops | {*self.reruns, *self.patches, *(m.name for m in self.removed)}
        while True:
            found = graph.dependents(found)
            # A package that is imported anew would lack the submodules that stayed.
            gone = found & imported.keys()
            orphans = {name for name in imported if name.rpartition(".")[0] in gone} - gone
            if not orphans:
                return gone
            found |= orphans

    def remember(self) -> None:
        """Keep the new sources for the next swap, now that this one has been made."""
        for path in self.changes.paths:
            _sources.pop(path, None)
        for source in self._new.values():
            _sources[source.path[len(self.view.site) + 1 :]] = source


def _is_plain(loaded: Loaded) -> bool:
    """Whether a module's code is just its source, compiled."""
    has_builtins = loaded.globals.get("__builtins__") is vars(builtins)
    return has_builtins and type(loaded.spec.loader) in (ReleaseLoader, SourceFileLoader)
