"""Makes function objects that a program holds run new code."""

from __future__ import annotations

import gc
import sys
from _collections_abc import Callable
from _weakref import ref

from modcast._swap.journal import Journal, replace_contents
from modcast._swap.kinds import Any, CellType, CodeType, FunctionType, is_a

_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200
KIND_FLAGS = _GENERATOR | _COROUTINE | _ASYNC_GENERATOR
_ANNOTATIONS = "__annotate__" if sys.version_info >= (3, 14) else "__annotations__"
_DETAILS = ["__defaults__", "__kwdefaults__", "__doc__", "__name__", "__qualname__", "__module__"]
_DETAILS += ["__type_params__"] if sys.version_info >= (3, 12) else []

_TARGET = "_modcast_target"
_FORWARDER_FILE = "<modcast: forwarded to the new version>"
_FORWARDERS = {
    _GENERATOR: ("def", "return (yield from {})"),
    _COROUTINE: ("async def", "return await {}"),
    0: ("def", "return {}"),
}
_forwarders: set[ref[FunctionType]] = set()
_forwarder_codes: dict[tuple[int, int], CodeType] = {}


def _forwarder_code(kind: int, cells: int) -> CodeType:
    """Return code that calls its keyword `_TARGET`. It must have as many cells as it replaces."""
    if (kind, cells) not in _forwarder_codes:
        keyword, body = _FORWARDERS.get(kind, _FORWARDERS[0])
        names = ", ".join(f"cell{n}" for n in range(cells))
        text = (
            f"def outer({names}):\n"
            f"    {keyword} forward(*args, {_TARGET}, **kwargs):\n"
            f"        {body.format(f'{_TARGET}(*args, **kwargs)')}\n"
            f"        [{names}]\n"
        )
        code = compile(text, _FORWARDER_FILE, "exec", dont_inherit=True)
        for _ in range(2):
            code = next(each for each in code.co_consts if isinstance(each, CodeType))
        _forwarder_codes[kind, cells] = code
    return _forwarder_codes[kind, cells]


def _set_state(function: FunctionType, code: CodeType, *details: Any) -> None:
    """Set a function's code, and its `_DETAILS` if they are given."""
    # From 3.13 on, turning a function into a generator warns, which may be an error.
    may_warn = (function.__code__.co_flags ^ code.co_flags) & KIND_FLAGS
    filters = getattr(sys.modules.get("warnings"), "filters", []) if may_warn else []
    filters.insert(0, ignore := ("ignore", None, DeprecationWarning, __name__, 0))
    try:
        # In one step, so that no thread gets the new code with the old defaults.
        names = ["__code__", *_DETAILS]
        list(map(setattr, [function] * len(names), names, [code, *details]))
    finally:
        filters.remove(ignore)


def _details(function: FunctionType) -> list[Any]:
    return [getattr(function, name) for name in _DETAILS]


def cells_holding(function: FunctionType, value: object) -> list[CellType]:
    # Unlike `cell_contents`, this does not raise for an empty cell.
    cells = function.__closure__ or ()
    return [cell for cell in cells if any(held is value for held in gc.get_referents(cell))]


class Functions:
    """Changes functions in place, in ways that `journal` can undo."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    @staticmethod
    def copy(function: FunctionType, code: CodeType, closure: Any) -> FunctionType:
        twin = FunctionType(code, function.__globals__, None, None, closure)
        _set_state(twin, code, *_details(function))
        setattr(twin, _ANNOTATIONS, getattr(function, _ANNOTATIONS))
        vars(twin).update(vars(function))
        return twin

    def _remember(self, function: FunctionType) -> None:
        code, details = function.__code__, _details(function)
        annotations = getattr(function, _ANNOTATIONS)
        self.journal.on_undo(lambda: _set_state(function, code, *details))
        self.journal.on_undo(lambda: setattr(function, _ANNOTATIONS, annotations))
        self.journal.snapshot(vars(function))

    def become(self, old: FunctionType, new: FunctionType) -> None:
        """Make `old` what `new` is, but for its closure, which must have the same shape."""
        self._remember(old)
        _set_state(old, new.__code__, *_details(new))
        setattr(old, _ANNOTATIONS, getattr(new, _ANNOTATIONS))
        replace_contents(vars(old), vars(new))

    def follow(self, old: FunctionType, new: FunctionType) -> None:
        """Make `old` do what `new`, the next version of the same definition, does."""
        names = new.__code__.co_freevars
        if old.__code__.co_freevars != names or set(names) - {"__class__"}:
            self.forward(old, new)
            return
        for ours, theirs in zip(old.__closure__ or (), new.__closure__ or (), strict=True):
            if ours != CellType() and theirs != CellType():
                self.journal.assign(ours, "cell_contents", theirs.cell_contents)
        self.become(old, new)

    def forward(self, old: FunctionType, target: Callable[..., object]) -> None:
        """Make `old` call `target`, whatever its closure is like."""
        # Those that lead here go straight there, so that no chain grows.
        earlier = [
            function
            for reference in _forwarders.copy()
            if (function := reference()) and (function.__kwdefaults__ or {}).get(_TARGET) is old
        ]
        _forwarders.add(ref(old, _forwarders.discard))
        for function in [old, *earlier]:
            self._remember(function)
            redirect(function, target, target)
            vars(function)["__wrapped__"] = target


def redirect(function: FunctionType, target: Callable[..., object], like: Any) -> None:
    """Make `function` call `target`, and be a generator or coroutine function if `like` is."""
    kind = like.__code__.co_flags & KIND_FLAGS if is_a(like, FunctionType) else 0
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), _TARGET: target}
    _set_state(function, _forwarder_code(kind, len(function.__closure__ or ())))


def end_redirect(function: FunctionType, like: FunctionType) -> None:
    _set_state(function, like.__code__)
    function.__kwdefaults__ = like.__kwdefaults__
