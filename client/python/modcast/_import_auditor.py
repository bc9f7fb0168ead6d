"""Sees each module that is about to run, whichever finder and loader it comes from.

Every import, reload and `module_from_spec` passes through importlib's
`_init_module_attrs`. A wrapper there has returned before the module runs, so it
is in no traceback; and a mere `find_spec` does not reach it.
"""

import _frozen_importlib as _bootstrap
import os
import sys
from _frozen_importlib import ModuleSpec

from modcast._path_finder import ReleaseLoader
from modcast._process_log import ProcessLog
from modcast._view import View, path_in_release

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_machinery: "Any" = _bootstrap
_FIND_SPEC = _machinery._find_spec.__code__
_IMPORT = _machinery._find_and_load_unlocked.__code__
_MODULE = type(sys)


class ImportAuditor:
    """Writes a view's modules to the process log, and those that stand in for them."""

    def __init__(self, view: View, log: ProcessLog) -> None:
        self._view = view
        self._prefix = view.site + "/"
        self._log = log
        self._seen: set[str] = set()
        self._shadowed: set[str] = set()
        self._active = False

    def start(self) -> None:
        self._active = True
        self._view.notice_early = self.notice_early
        original = _machinery._init_module_attrs
        notice = self.notice

        def _init_module_attrs(
            spec: ModuleSpec, module: object, *, override: bool = False
        ) -> object:
            notice(spec)
            # A blank module has nothing to keep. Not probing it wins back what noticing costs.
            override = override or (
                type(module) is _MODULE
                and module.__dict__
                == {
                    "__name__": spec.name,
                    "__doc__": None,
                    "__package__": None,
                    "__loader__": None,
                    "__spec__": None,
                }
            )
            return original(spec, module, override=override)

        self._original, self._wrapper = original, _init_module_attrs
        _machinery._init_module_attrs = _init_module_attrs
        for name in sys.modules.keys() & (self._view.pending | self._view.ready.keys()):
            if (spec := getattr(sys.modules[name], "__spec__", None)) is not None:
                notice(spec)

    def move_to(self, view: View) -> None:
        """Watch another view, after a swap."""
        self._seen = {origin for origin in self._seen if not origin.startswith(self._prefix)}
        self._view, self._prefix = view, view.site + "/"
        view.notice_early = self.notice_early

    def paths_run(self) -> set[str]:
        """Return the files of the view that have begun to run as modules, by any means."""
        served = [origin for origin in self._seen.copy() if origin.startswith(self._view.prefixes)]
        return {path_in_release(each) for each in served if each.endswith(".py")}

    def stop(self) -> None:
        self._active = False
        # Another tool may have wrapped the wrapper since.
        if _machinery._init_module_attrs is self._wrapper:
            _machinery._init_module_attrs = self._original

    def notice(self, spec: ModuleSpec) -> None:
        """Record that `spec` is about to run, unless it has been."""
        origin = getattr(spec, "origin", None) or self._served_portion(spec)
        if not isinstance(origin, str) or origin in self._seen or not self._active:
            return
        name = spec.name
        top = name.partition(".")[0]
        if origin.startswith(self._view.prefixes):
            self._seen.add(origin)
            loader = getattr(spec, "loader", None)
            if not (
                type(loader) is ReleaseLoader
                or not spec.origin
                or self._view.has_published(os.path.normpath(origin))
            ):
                self._log.shadowed(name, origin)
                return
            self._log.imported(name)
            if origin.startswith(self._prefix + top):
                return
            in_view, in_layer = self._view.prefixes
            path = origin.removeprefix(in_view).removeprefix(in_layer).partition(".")[0]
            if not path.startswith(top):
                # Searches go by its place in the release too.
                self._log.imported(path.removesuffix("/__init__").replace("/", "."))
        elif (top in self._view.ready or top in self._view.pending) and self._hides(name, top):
            self._seen.add(origin)
            self._shadowed.add(name)
            self._log.shadowed(name, origin)

    def notice_early(self, spec: ModuleSpec) -> None:
        """Record a spec that has just been found, if whoever asked is about to run it.

        That is for what does not come to `_init_module_attrs` first: an extension
        module's initialiser runs before it, and runpy does without it.
        """
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame.f_code is not _FIND_SPEC:
            frame = frame.f_back
        caller = frame and frame.f_back
        if caller is not None and (
            caller.f_code is _IMPORT
            or (caller.f_back is not None and caller.f_back.f_globals.get("__name__") == "runpy")
        ):
            self.notice(spec)

    def _served_portion(self, spec: ModuleSpec) -> str | None:
        """Return the directory that a namespace package has in the view, if any."""
        portions = getattr(getattr(spec, "submodule_search_locations", None), "_path", ())
        return next((path for path in portions if path.startswith(self._prefix)), None)

    def _hides(self, name: str, top: str) -> bool:
        """Whether the release has `name`, or the package that it is in."""
        if name == top or name.rpartition(".")[0] in self._shadowed:
            return True
        path = self._prefix + name.replace(".", "/")
        return os.path.exists(path + ".py") or os.path.exists(path + "/__init__.py")
