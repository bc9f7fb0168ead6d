"""What a process's running frames say: which calls its main loop made, and what never returns."""

from __future__ import annotations

import sys

from modcast._inspection import Place
from modcast._swap import syntax
from modcast._swap.heap import instances_of
from modcast._swap.kinds import SUSPENDED, FrameType, ast
from modcast._view import read_range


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


def loop_around(node: ast.AST, line: int) -> range:
    """Return the lines that repeat in the innermost loop that has `line`, in its own function."""
    lines = range(0)
    for each in (nodes := [node]):
        if isinstance(each, syntax.FUNCTIONS):
            lines = range(0)
        elif isinstance(each, ast.While | ast.For | ast.AsyncFor):
            first = each.lineno if isinstance(each, ast.While) else (each.iter.end_lineno or 0) + 1
            lines = range(first, max(first, (each.body[-1].end_lineno or 0) + 1))
        nodes += [
            part
            for field in ("body", "orelse", "finalbody", "handlers", "cases")
            for part in getattr(each, field, ())
            if getattr(part, "lineno", 0) <= line <= getattr(part, "end_lineno", line)
        ]
    return lines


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
            return each.line in loop_around(tree_of(frame.f_code.co_filename), frame.f_lineno or 0)
    return False
