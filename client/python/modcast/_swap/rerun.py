"""Runs modules again in their own namespaces, in the order that a new process would."""

from __future__ import annotations

import _frozen_importlib as _bootstrap
import _thread
import builtins
import sys
from _frozen_importlib import ModuleSpec

from modcast import _call_history
from modcast._swap import namespace
from modcast._swap.classes import Classes
from modcast._swap.functions import Functions
from modcast._swap.identities import HOOK, Identities
from modcast._swap.imports import absolute
from modcast._swap.kinds import MISSING, Any, CodeType, FunctionType, ModuleType, is_a, layers
from modcast._swap.loaded import Loaded
from modcast._swap.source import Source
from modcast._types import RestartRequired

_SET_BY_IMPORT = {
    "__name__", "__doc__", "__package__", "__loader__", "__spec__", "__file__", "__cached__",
    "__path__", "__builtins__",
}  # fmt: skip
# The interpreter looks these up in ways that a mapping cannot answer.
_DROPPED_FIRST = ("__annotations__", "__annotate__", "__conditional_annotations__", "__all__")


class Rerun:
    """What is needed to run one module again."""

    def __init__(self, loaded: Loaded, spec: ModuleSpec, old: Source, new: Source) -> None:
        self.loaded = loaded
        self.spec = spec
        self.sources = (old, new)
        #: None if the module's loader must be asked, since it may rewrite the source.
        self.code: CodeType | None = None
        self.live: list[FunctionType] = []


class Runner:
    """Runs each module once: when it is its turn, or when another of them imports it."""

    def __init__(self, reruns: dict[str, Rerun], functions: Functions, classes: Classes) -> None:
        self._pending = dict(reruns)
        self._functions = functions
        self._classes = classes
        self._journal = functions.journal
        self._thread = _thread.get_ident()
        self._running: dict[int, Identities] = {}
        self._namespaces: dict[str, namespace.FreshGlobals] = {}
        self._globals: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        self._covered: list[tuple[Any, type]] = []
        self._import = builtins.__import__
        self._build_class = builtins.__build_class__
        self._gcd_import = _bootstrap._gcd_import  # type: ignore[attr-defined]
        #: The modules that have run, in the order that they ended.
        self.finished: list[str] = []
        #: The innermost module, or hook, that raised.
        self.failed: str | None = None
        self._error: BaseException | None = None

    def run_all(self) -> None:
        self._journal.on_undo(self._unhook)
        vars(builtins).update(
            {"__import__": self._on_import, "__build_class__": self._on_class, HOOK: self._on_keep}
        )
        vars(_bootstrap)["_gcd_import"] = self._on_import_module
        try:
            while self._pending:
                self._reach(next(iter(self._pending)))
            self._classes.check_none_moved(self._globals)
            self._classes.finish()
        finally:
            self._unhook()

    def _unhook(self) -> None:
        # A module may have put a hook of its own on top. Ours then just passes calls on.
        self._thread = 0
        if builtins.__import__ == self._on_import:
            builtins.__import__ = self._import
        if builtins.__build_class__ == self._on_class:
            builtins.__build_class__ = self._build_class
        vars(builtins).pop(HOOK, None)
        vars(_bootstrap)["_gcd_import"] = self._gcd_import
        while self._covered:
            module, kind = self._covered.pop()
            module.__class__ = kind

    def _on_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if _thread.get_ident() == self._thread:
            full = absolute(name, level, (globals or {}).get("__package__") or "")
            self._reach(full)
            known = vars(sys.modules[full]) if is_a(sys.modules.get(full), ModuleType) else {}
            for item in fromlist or ():
                for tail in known.get("__all__", ()) if item == "*" else [item]:
                    if f"{full}.{tail}" in self._pending:
                        self._reach(f"{full}.{tail}")
                    self._bind_submodule(full, tail)
            if fromlist == ("*",):
                module = self._import(name, globals, locals, fromlist, level)
                return namespace.for_star_import(module)
        return self._import(name, globals, locals, fromlist, level)

    def _bind_submodule(self, package: str, name: str) -> None:
        """Do as a first import would, where the last run put something else under its name."""
        fresh, submodule = self._namespaces.get(package), sys.modules.get(f"{package}.{name}")
        if fresh is not None and submodule is not None and fresh.is_stale(name):
            fresh[name] = submodule

    def _on_import_module(self, name: str, package: str | None = None, level: int = 0) -> Any:
        if _thread.get_ident() == self._thread:
            self._reach(absolute(name, level, package or ""))
        return self._gcd_import(name, package, level)

    def _on_class(self, body: Any, name: str, /, *bases: Any, **keywords: Any) -> Any:
        identities = self._running.get(id(body.__globals__))
        if identities is None or _thread.get_ident() != self._thread:
            return self._build_class(body, name, *bases, **keywords)
        return identities.build_class(self._build_class, body, name, *bases, **keywords)

    def _on_keep(self, number: int) -> Any:
        identities = self._running[id(sys._getframe(1).f_globals)]
        return lambda value: identities.keep(number, value)

    def _reach(self, name: str) -> None:
        """Run a module and its packages, those of them that are still to run."""
        parts = name.split(".")
        for count in range(1, len(parts) + 1):
            if rerun := self._pending.pop(".".join(parts[:count]), None):
                try:
                    self._run(rerun)
                except BaseException as error:
                    self.failed = self.failed or rerun.loaded.name
                    self._error = error
                    raise
                if self._error is not None:  # An importer caught it, but the module is half run.
                    raise self._error

    def _run(self, rerun: Rerun) -> None:
        loaded, real = rerun.loaded, rerun.loaded.globals
        identities = Identities(rerun, self._functions, self._classes)
        before = self._journal.snapshot(real)
        self._journal.on_undo(lambda: sys.modules.update({loaded.name: loaded.module}))
        code = rerun.code or self._load_code(rerun)
        _give_spec(loaded, rerun.spec)
        real["__doc__"] = None
        for name in _DROPPED_FIRST:
            real.pop(name, None)
        stale = {
            name: value
            for name, value in real.items()
            if name not in _SET_BY_IMPORT and value is not _submodule(loaded, name)
        }
        for name in namespace.probed_names(*rerun.sources) & stale.keys():
            del real[name], stale[name]
        fresh = namespace.FreshLocals(real, stale, identities.bind)
        fresh.disguise = namespace.only_looks_into_globals(rerun.sources[1])
        self._running[id(real)], self._namespaces[loaded.name] = identities, fresh
        self._globals[loaded.name] = before, real
        self._journal.on_undo(lambda: namespace.show_all_attributes(loaded.module))
        namespace.hide_stale_attributes(loaded.module, fresh)
        _call_history.begin_import(rerun.spec)
        try:
            exec(code, real, fresh)
        finally:
            _call_history.end_import(rerun.spec)
            namespace.show_all_attributes(loaded.module)
            del self._running[id(real)], self._namespaces[loaded.name]
            identities.release_guards()
            gone = {name for name in stale if fresh.is_stale(name)}
            fresh.release()
        gone -= namespace.unseen_bindings(*rerun.sources, gone)
        self._cover(loaded, {name: before[name] for name in gone})
        for name in gone:
            del real[name]
            if (submodule := _submodule(loaded, name)) is not MISSING:
                real[name] = submodule
        identities.finish([] if rerun.code else _functions_in(real, before))
        if (hook := real.get("__on_swap__")) is not None:
            try:
                _call_hook(hook, before.copy())
            except BaseException:
                self.failed = self.failed or f"{loaded.name}.__on_swap__"
                raise
        self.finished.append(loaded.name)

    @staticmethod
    def _load_code(rerun: Rerun) -> CodeType:
        name = rerun.loaded.name
        search = getattr(sys.modules.get(name.rpartition(".")[0]), "__path__", None)
        rerun.spec = _bootstrap._find_spec(name, search) or rerun.spec  # type: ignore[attr-defined]
        if rerun.spec.origin is None:
            return compile("", name, "exec")  # It has become a namespace package.
        code = getattr(rerun.spec.loader, "get_code", lambda name: None)(name)
        if not isinstance(code, CodeType):
            raise RestartRequired(f"the loader of {name} cannot run it again")
        return code

    def _cover(self, loaded: Loaded, gone: dict[str, Any]) -> None:
        """Let other threads find removed names, while they are in importers that are still old."""
        kind, thread = type(loaded.module), self._thread
        if not gone or kind is not ModuleType:
            return

        class Covered(ModuleType):
            __slots__ = ()

            def __getattr__(self, name: str) -> Any:
                if name in gone and _thread.get_ident() != thread:
                    return gone[name]
                return ModuleType.__getattribute__(self, name)

        self._covered.append((loaded.module, kind))
        loaded.module.__class__ = Covered


def _call_hook(hook: Any, old: dict[str, Any]) -> None:
    result = hook(old)
    if type(result).__name__ in ("coroutine", "generator", "async_generator"):
        if hasattr(result, "close"):
            result.close()  # Or Python warns that it was never awaited.
        raise TypeError("its body would never run; write it with neither `async` nor `yield`")


def _give_spec(loaded: Loaded, spec: ModuleSpec) -> None:
    """Set the attributes that the import system gives a module."""
    if spec.submodule_search_locations is None:
        loaded.globals.pop("__path__", None)
    _bootstrap._init_module_attrs(spec, loaded.module, override=True)


def _submodule(package: Loaded, name: str) -> Any:
    return sys.modules.get(f"{package.name}.{name}", MISSING)


def _functions_in(real: dict[str, Any], before: dict[str, Any]) -> list[FunctionType]:
    values = [value for name, value in real.items() if value is not before.get(name)]
    values += [v for cls in real.values() if is_a(cls, type) for v in vars(cls).values()]
    return [f for value in values for f in layers(value) if f.__globals__ is real]
