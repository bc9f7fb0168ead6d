"""What a process's running frames say: which calls its main loop made, and what never returns."""

from __future__ import annotations

import sys

from modcast._swap import syntax
from modcast._swap.heap import instances_of
from modcast._swap.kinds import CoroutineType, ast
from modcast._view import read_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from modcast._call_places import Place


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
