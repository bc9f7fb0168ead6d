"""Says when this process serves, or why it cannot.

A framework may import much of a program only at its first request. So a process tells the
supervisor what it imports after it has begun to serve, and the next one imports that before.
It tells only of imports that no such module made: the new code says what else is needed.
"""

import atexit
import os
import sys
from _thread import get_ident
from time import monotonic, sleep

from modcast import _session
from modcast._import_spans import ImportsUnderWay, follow_imports
from modcast._inspection import nested_code, traceback_of
from modcast._serving import call_before_serving, is_main_thread
from modcast._supervised import sockets
from modcast._supervised.supervisor import ask
from modcast._view import path_in_release

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, FrameType

_QUIET_SECONDS = 1.0
_GUARDS = {"ImportError", "ModuleNotFoundError", "Exception"}

_importing = ImportsUnderWay()


class _State:
    last_import = monotonic()
    #: The last socket that it began to serve, and whether the main thread did.
    address = ""
    is_main = False
    #: The late import that each thread is in.
    late: "dict[int, ModuleSpec]" = {}  # noqa: RUF012
    #: While a late import is repeated, the module that made it in the last process.
    importer: str | None = None


def resting_in() -> str | None:
    """Return None if an import has just begun or ended; else the one under way, or ""."""
    return None if monotonic() - _State.last_import < _QUIET_SECONDS else _importing.innermost()


def is_serving() -> bool:
    return _State.is_main


def _served_path(file: object) -> str | None:
    """Return a file's path in the release, if it is in a view."""
    session = _session.active
    is_served = session and isinstance(file, str) and file.startswith(session.view.home)
    return path_in_release(str(file)) if is_served else None


def _describe(error: BaseException) -> str:
    """Return an exception's type and place. Its message may hold secrets."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback_of(error)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 0))
    served = [f" at {path}:{line}" for file, line in places if (path := _served_path(file))]
    missing = f" for {error.name}" if isinstance(error, ModuleNotFoundError) else ""
    return type(error).__name__ + missing + "".join(served[-1:])


def _names_module(code: "CodeType", module: str) -> bool:
    tail = module.rpartition(".")[2]
    return any(tail in name.split(".") for name in code.co_names)


def _importer_of(module: str) -> str:
    """Return the served module whose `import` statement is loading `module`, or ""."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    if frame and _served_path(frame.f_code.co_filename) and _names_module(frame.f_code, module):
        return str(frame.f_globals.get("__name__"))
    return ""


def _begin(spec: "ModuleSpec") -> None:
    thread = get_ident()
    _State.last_import = monotonic()
    _importing.begin(spec)
    is_for_request = _State.address and (_State.is_main or not is_main_thread())
    if is_for_request and thread not in _State.late and _served_path(spec.origin):
        _State.late[thread] = spec


def _end(spec: "ModuleSpec", error: BaseException | None) -> None:
    thread = get_ident()
    _State.last_import = monotonic()
    _importing.end()
    if _State.late.get(thread) is spec:
        del _State.late[thread]
        if error is None:
            importer = _importer_of(spec.name) if _State.importer is None else _State.importer
            ask({"op": "imported", "address": _State.address, "import": f"{spec.name} {importer}"})
    elif isinstance(error, Exception) and thread not in _importing:
        ask({"op": "raised", "cause": _describe(error)})
    module = sys.modules.get(spec.name)
    if _session.active and type(module) is type(sys) and "__on_swap__" in vars(module):
        _session.running().on_declare()


def _functions_importing(module: str, importer: str) -> "list[CodeType]":
    spec = getattr(sys.modules.get(importer), "__spec__", None)
    code = spec.loader.get_code(spec.name) if spec and hasattr(spec.loader, "get_code") else None
    return [each for each in nested_code(code) if _names_module(each, module)] if code else []


def _is_named_in_a_setting(module: str) -> bool:
    return any(
        type(value) is str and value == module
        for each in list(sys.modules.values())
        if type(each) is type(sys) and _served_path(vars(each).get("__file__"))
        for name, value in list(vars(each).items())
        if name.isupper()
    )


def _import_if_still_wanted(module: str, importer: str) -> None:
    functions = _functions_importing(module, importer)
    if importer and not functions:
        return
    _State.importer = importer
    try:
        __import__(module)
    except ModuleNotFoundError as error:
        is_gone = f"{module}.".startswith(f"{error.name}.")
        is_needed = any(_GUARDS.isdisjoint(code.co_names) for code in functions)
        if not is_gone or is_needed or _is_named_in_a_setting(module):
            raise
    finally:
        _State.importer = None


def _import_or_exit(imports: list[str]) -> None:
    for module, _, importer in (line.partition(" ") for line in imports):
        try:
            _import_if_still_wanted(module, importer)
        except BaseException as error:
            try:
                sys.excepthook(type(error), error, error.__traceback__)
                ask({"op": "failed", "cause": f"importing {module} raised {_describe(error)}"})
            finally:
                os._exit(1)  # To return would be to accept a connection.


def _before_serving(descriptor: int, is_main: bool) -> None:
    if (address := sockets.address_of(descriptor)) is None:
        return
    previous = _State.address if is_main else ""
    reply = sockets.share("serve", descriptor, address, previous=previous)
    # Beside a side thread, the main thread may still be starting the program.
    if not is_main and "rest_in" in reply:
        while resting_in() not in ("", reply["rest_in"]):
            sleep(0.05)
    if is_main or not _State.is_main:
        _State.address, _State.is_main = address, is_main
    if is_main or "rest_in" in reply:
        _import_or_exit(reply.get("imports", "").splitlines())
    ask({"op": "serving", "address": address} | ({} if is_main else {"aside": "1"}))


def _tell_why_it_ends() -> None:
    if isinstance(error := getattr(sys, "last_value", None), Exception):
        ask({"op": "raised", "cause": _describe(error)})


def _begin_again_in_child() -> None:
    _State.address, _State.is_main, _State.late = "", False, {}


def start() -> None:
    follow_imports(_begin, _end)
    call_before_serving(_before_serving)
    atexit.register(_tell_why_it_ends)
    os.register_at_fork(after_in_child=_begin_again_in_child)
