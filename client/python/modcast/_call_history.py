"""The history of which served functions ran during imports and start-up.

What those returned or stored is still in the heap, so new code for them would not give a new
process's answers. Start-up lasts until the process serves a socket on its main thread or opens
a hold. A program may do neither, so each call is kept with its `Place`, to tell later whether
the main loop made it. Only a process that has declared something keeps one.
"""

from __future__ import annotations

import atexit
import os
import sys
from _thread import get_ident

from modcast import _hold, _session
from modcast._declared import Declared
from modcast._import_spans import ImportsUnderWay, follow_imports
from modcast._inspection import Place, place_of
from modcast._serving import call_before_serving
from modcast._view import path_in_release

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import CodeType, FrameType
    from typing import Any

_IS_FUNCTION = 0x1
# Before Python 3.12, tracing slows all code down. So start-up ends after this many calls.
_MOST_TRACED_CALLS = 1_000_000
_monitoring: Any = getattr(sys, "monitoring", None)


class Runs:
    """When one function ran."""

    __slots__ = ("callers", "importers", "places")

    def __init__(self) -> None:
        #: The modules whose imports called it. Unless it may run again, only the first is sure.
        self.importers: set[str] = set()
        #: The modules whose code made those calls.
        self.callers: set[str] = set()
        #: Where start-up called it from; None for a place that is surely no main loop.
        self.places: list[Place | None] = []


class _State:
    declared = Declared()
    views = ""  # How the path of a served file starts.
    tool = 0  # Its number with sys.monitoring.
    is_starting = True
    calls_left = _MOST_TRACED_CALLS
    #: Where the process, or a parent, was when those ran out. It had better be the main loop.
    cut_at: Sequence[Place | None] = ()
    #: Why the history cannot be relied on, if it cannot.
    flaw = ""
    #: The threads whose calls have nothing to do with the imports that are under way.
    bystanders: frozenset[int] = frozenset()


# By path in the release, and then by the name and line of the code or, after a swap, by `qualname`.
_runs: dict[str, dict[object, Runs]] = {}
_recorded_modules: set[str] = set()
_importing = ImportsUnderWay()
# By id, the code that need not be looked at again: at all, and outside imports.
_known: dict[int, CodeType] = {}
_known_outside_imports: dict[int, CodeType] = {}


def _note(code: CodeType, frame: FrameType) -> bool:
    """Record a call. Returns whether later calls can be ignored, until the next import."""
    if not code.co_flags & _IS_FUNCTION or not code.co_filename.startswith(_State.views):
        return True
    importer = _importing.innermost(thread := get_ident())  # Threads may work for an import.
    if importer and thread not in _importing and thread in _State.bystanders:
        return False
    if not importer and not _State.is_starting:
        return True
    in_file = _runs.setdefault(path_in_release(code.co_filename), {})
    runs = in_file.setdefault((code.co_name, code.co_firstlineno), Runs())
    if not importer:
        if not runs.places:
            runs.places.append(place_of(frame, _count_call))
        _known_outside_imports[id(code)] = code
        return True
    runs.importers.add(importer)
    runs.callers.add(str(frame.f_back and frame.f_back.f_globals.get("__name__")))
    if _may_run_again(frame.f_globals.get("__name__")):
        return False
    _known[id(code)] = code
    return True


_reloadable: dict[object, bool] = {}


def _may_run_again(module: object) -> bool:
    if module not in _reloadable:
        _reloadable[module] = _State.declared.may_reload(str(module))
    return _reloadable[module]


def _on_start(code: CodeType, offset: int) -> object:
    return _monitoring.DISABLE if id(code) in _known or _note(code, sys._getframe(1)) else None


def _trace(frame: FrameType, event: str, argument: object) -> None:
    code = frame.f_code
    if _importing:
        if id(code) not in _known and _note(code, frame) and code.co_flags & _IS_FUNCTION:
            _known[id(code)] = code
    elif _count_call() and id(code) not in _known and id(code) not in _known_outside_imports:
        _note(code, frame)


def _count_call() -> bool:
    """Stop tracing this thread, and return False, if start-up is over."""
    if _importing or _monitoring:
        return True
    _State.calls_left -= 1
    if _State.is_starting and _State.calls_left <= 0:
        _State.is_starting = False
        _State.cut_at = [*_State.cut_at, place_of(sys._getframe(1), _count_call)]
    if not _State.is_starting and sys.gettrace() is _trace:
        sys.settrace(None)
    return _State.is_starting


def _keep_tracing() -> None:
    if _monitoring:
        return
    if sys.gettrace() is None:
        sys.settrace(_trace)
    elif sys.gettrace() is not _trace:
        _State.flaw = "a debugger or another tool was tracing the process"
    if getattr(threading := sys.modules.get("threading"), "_trace_hook", "") is None:
        threading.settrace(_trace)  # type: ignore[union-attr]


def begin_import(spec: ModuleSpec) -> None:
    if not _State.declared:
        return
    if not _importing:
        _State.bystanders = frozenset(() if _State.is_starting else sys._current_frames())
    if _monitoring and get_ident() not in _importing:
        _monitoring.restart_events()
    _importing.begin(spec)
    _recorded_modules.add(spec.name)
    _keep_tracing()


def end_import(spec: ModuleSpec, error: BaseException | None = None) -> None:
    if get_ident() in _importing:
        _keep_tracing()
        _importing.end()


def _end_start_up() -> None:
    if not _State.is_starting:
        _State.cut_at = [None] if _State.calls_left <= 0 else _State.cut_at
    else:
        _State.is_starting = False
        for in_file in list(_runs.values()):
            for runs in list(in_file.values()):
                runs.places = [None] if runs.places else []


def _begin_again_in_child() -> None:
    # A server's worker loads the application after it has been forked.
    _State.is_starting, _State.calls_left = True, _MOST_TRACED_CALLS
    _hold.at_next_hold.append(_end_start_up)
    _keep_tracing()
    if _monitoring:
        _monitoring.restart_events()


def _stop() -> None:
    """The interpreter is about to empty this module."""
    _State.declared = Declared()
    if _monitoring:
        _monitoring.set_events(_State.tool, 0)
    elif sys.gettrace() is _trace:
        sys.settrace(None)


def start(declared: Declared) -> None:
    """Keep a history from now on, unless nothing is declared."""
    was_recording = bool(_State.declared)
    _State.declared |= declared
    _reloadable.clear()
    if was_recording or not declared:
        return
    _State.views = _session.running().view.home
    if _monitoring:
        tool = next((number for number in (4, 3) if _monitoring.get_tool(number) is None), None)
        if tool is None:
            _State.flaw = "other tools have taken all of sys.monitoring"
            return
        _State.tool = tool
        _monitoring.use_tool_id(tool, "modcast")
        _monitoring.register_callback(tool, _monitoring.events.PY_START, _on_start)
        _monitoring.set_events(tool, _monitoring.events.PY_START)
    _keep_tracing()
    follow_imports(begin_import, end_import)
    call_before_serving(lambda descriptor, is_main: _end_start_up() if is_main else None)
    _hold.at_next_hold.append(_end_start_up)
    atexit.register(_stop)
    os.register_at_fork(after_in_child=_begin_again_in_child)


def declare(declared: Declared) -> None:
    """Make a declaration for every swap of this process."""
    session = _session.running()
    session.declared = declared | (session.declared or Declared())
    start(declared)
    session.on_declare()


def why_unrecorded(module: str, is_work: Callable[[Place | None], bool]) -> str | None:
    if module not in _recorded_modules:
        return "it was imported before anything was declared"
    if not all(map(is_work, _State.cut_at)):
        return "start-up was too long to trace on this Python; 3.12 has no such limit"
    return _State.flaw or None


def runs_in(path: str, qualnames: dict[tuple[str, int], str]) -> dict[str, Runs]:
    """Return what ran in the loaded version of a module, by names that outlast its lines."""
    in_file = _runs.get(path, {})
    for key in qualnames.keys() & in_file.copy().keys():
        fresh, runs = in_file.pop(key), in_file.setdefault(qualnames[key], Runs())
        runs.importers |= fresh.importers
        runs.callers |= fresh.callers
        runs.places = (runs.places + fresh.places)[:8]
    return {key: runs for key, runs in in_file.copy().items() if isinstance(key, str)}


def has_just_run(path: str, name: str) -> bool:
    """Whether a function of this name has run since `runs_in` was last called."""
    return any(isinstance(key, tuple) and key[0] == name for key in _runs.get(path, {}).copy())


def ran_during_import(code: CodeType) -> bool:
    in_file = _runs.get(path_in_release(code.co_filename), {})
    runs = in_file.get((code.co_name, code.co_firstlineno)) or in_file.get(code.co_name)
    return runs is not None and bool(runs.importers)
