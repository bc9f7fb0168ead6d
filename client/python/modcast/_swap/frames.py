"""What a process's running frames say: which calls its main loop made, and what never returns."""

from __future__ import annotations

import sys
import time

from modcast._inspection import Place
from modcast._swap import syntax
from modcast._swap.heap import instances_of
from modcast._swap.kinds import SUSPENDED, FrameType, ast
from modcast._view import read_range

_MOST_LOOKS = 50


def running_frames(with_suspended: bool) -> list[FrameType]:
    frames = list(sys._current_frames().values())
    for frame in frames:
        frames += filter(None, [frame.f_back])
    suspended = instances_of(SUSPENDED) if with_suspended else []
    return frames + [f for each in suspended if (f := getattr(each, SUSPENDED[type(each)]))]


def tree_of(file: str) -> ast.Module:
    """Parse a file of the program, or its `-c` command. An empty tree if that cannot be done."""
    try:
        is_command = file == "<string>" and sys.argv[0] == "-c"
        text = sys.orig_argv[-len(sys.argv)].encode() if is_command else read_range(file)
        return syntax.parse(text, file)
    except (OSError, SyntaxError, ValueError):
        return syntax.parse(b"", file)


def loops_around(node: ast.AST, line: int) -> list[range]:
    """Return the lines that repeat in each loop of its function that has `line`, inmost last."""
    loops: list[range] = []
    for each in (nodes := [node]):
        if isinstance(each, syntax.FUNCTIONS):
            loops = []
        elif isinstance(each, ast.While | ast.For | ast.AsyncFor):
            first = each.lineno if isinstance(each, ast.While) else (each.iter.end_lineno or 0) + 1
            loops.append(range(first, max(first, (each.body[-1].end_lineno or 0) + 1)))
        nodes += [
            part
            for field in ("body", "orelse", "finalbody", "handlers", "cases")
            for part in getattr(each, field, ())
            if getattr(part, "lineno", 0) <= line <= getattr(part, "end_lineno", line)
        ]
    return loops


def _is_in_loop_of(frame: FrameType, line: int) -> bool:
    """Whether the innermost loop that `frame` is running has `line`."""
    tree = tree_of(frame.f_code.co_filename)
    for _ in range(_MOST_LOOKS):
        loops = loops_around(tree, frame.f_lineno or 0)
        if not loops or line not in loops[0]:
            return False
        if line in loops[-1]:
            return True
        time.sleep(0.002)  # A busy main loop is often caught in a short one inside it.
    return False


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
            return _is_in_loop_of(frame, each.line)
    return False
