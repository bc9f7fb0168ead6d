"""What a process's running frames say: which calls its main loop made, and what never returns."""

from __future__ import annotations

import sys

from modcast._swap import syntax
from modcast._swap.heap import instances_of
from modcast._swap.kinds import CoroutineType, ast
from modcast._view import read_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

_IS_ASYNC = 0x80 | 0x200


class _Mark:
    """Stands for one run of a function. Holding its frame would keep its variables alive.

    It is kept as the frame's trace function, which is the one thing that a frame can carry.
    """

    __slots__ = ("caller", "on_event")

    def __init__(self, on_event: Callable[[], object]) -> None:
        self.caller: Place | None = None
        self.on_event = on_event

    def __call__(self, *event: object) -> None:
        self.on_event()


class Place:
    """The line of a frame that made a call."""

    __slots__ = ("is_async", "line", "mark")

    def __init__(self, frame: FrameType, mark: _Mark) -> None:
        self.mark, self.line = mark, frame.f_lineno or 0
        self.is_async = bool(frame.f_code.co_flags & _IS_ASYNC)


def place_of(frame: FrameType, on_event: Callable[[], object]) -> Place | None:
    """Return where `frame` was called from. An event loop is not the caller of its tasks."""
    callee = first = _Mark(on_event)
    while (caller := frame.f_back) is not None:
        if frame.f_code.co_flags & _IS_ASYNC and not caller.f_code.co_flags & _IS_ASYNC:
            break
        if is_new := caller.f_trace is None:
            caller.f_trace = _Mark(on_event)  # type: ignore[assignment]
        if not isinstance(mark := caller.f_trace, _Mark):
            break
        callee.caller = Place(caller, mark)
        if not is_new:
            break
        frame, callee = caller, mark
    return first.caller


def running_frames(with_tasks: bool) -> list[FrameType]:
    frames = list(sys._current_frames().values())
    for frame in frames:
        frames += filter(None, [frame.f_back])
    tasks = instances_of([CoroutineType]) if with_tasks else []
    return frames + [task.cr_frame for task in tasks if task.cr_frame is not None]


def loops_around(node: ast.AST, *lines: int) -> list[ast.AST]:
    """Return the loops that have all of `lines` in them, in the innermost function that does."""
    loops: list[ast.AST] = []
    for each in (nodes := [node]):
        if isinstance(each, syntax.FUNCTIONS):
            loops.clear()
        elif isinstance(each, ast.While | ast.For | ast.AsyncFor):
            loops.append(each)
        nodes += [
            part
            for field in ("body", "orelse", "finalbody", "handlers", "cases")
            for part in getattr(each, field, ())
            if getattr(part, "lineno", 0) <= min(lines)
            if getattr(part, "end_lineno", sys.maxsize) >= max(lines)
        ]
    return loops


def is_in_main_loop(place: Place | None) -> bool:
    """Whether the innermost caller that is still running is in the loop that it called from."""
    path = []
    while place is not None:
        path.append(place)
        place = place.mark.caller
    frames = running_frames(any(each.is_async for each in path))
    marked = {id(frame.f_trace): frame for frame in frames}
    for each in path:
        if (frame := marked.get(id(each.mark))) is not None:
            file = frame.f_code.co_filename
            try:
                is_command = file == "<string>" and sys.argv[0] == "-c"
                text = sys.orig_argv[-len(sys.argv)].encode() if is_command else read_range(file)
                return bool(loops_around(syntax.parse(text, file), each.line, frame.f_lineno or 0))
            except (OSError, SyntaxError, ValueError):
                return False
    return False
