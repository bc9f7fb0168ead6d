"""Reading code, tracebacks and frames, with neither `inspect` nor `traceback` loaded."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

_IS_ASYNC = 0x80 | 0x200


def nested_code(code: "CodeType") -> "list[CodeType]":
    """Return `code`, and all that is inside it."""
    for each in (codes := [code]):
        codes += [constant for constant in each.co_consts if isinstance(constant, type(code))]
    return codes


def traceback_of(error: BaseException | None) -> "list[tuple[FrameType, int]]":
    """Return the frames and lines that an exception came through, outermost first."""
    entries, entry = [], getattr(error, "__traceback__", None)
    while entry is not None:
        entries.append((entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    return entries


class _Mark:
    """Stands for one run of a function. Holding its frame would keep its variables alive.

    It is kept as the frame's trace function, which is the one thing that a frame can carry.
    """

    __slots__ = ("caller", "on_event")

    def __init__(self, on_event: "Callable[[], object]") -> None:
        self.caller: Place | None = None
        self.on_event = on_event

    def __call__(self, *event: object) -> None:
        self.on_event()


class Place:
    """The line of a frame that made a call. It keeps none of the program's objects alive."""

    __slots__ = ("is_async", "line", "mark")

    def __init__(self, frame: "FrameType", mark: _Mark) -> None:
        self.mark, self.line = mark, frame.f_lineno or 0
        self.is_async = bool(frame.f_code.co_flags & _IS_ASYNC)


def place_of(frame: "FrameType", on_event: "Callable[[], object]") -> Place | None:
    """Return where `frame` was called from. An event loop is not the caller of its tasks."""
    callee = first = _Mark(on_event)
    while (caller := frame.f_back) is not None:
        if frame.f_code.co_flags & _IS_ASYNC and not caller.f_code.co_flags & _IS_ASYNC:
            break
        if is_new := caller.f_trace is None:
            caller.f_trace = _Mark(on_event)
        if not isinstance(mark := caller.f_trace, _Mark):
            break
        callee.caller = Place(caller, mark)
        if not is_new:
            break
        frame, callee = caller, mark
    return first.caller
