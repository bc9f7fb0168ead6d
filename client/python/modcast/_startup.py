"""Asking for a release: as the interpreter starts, from sitecustomize or a start-up file."""

import _thread
import os
import sys

from modcast._types import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

    from modcast._environment import OwnView

_AROUND_A_KEY = b" \t\"'\xef\xbb\xbf"


def is_active() -> bool:
    return getattr(sys.modules.get("modcast._session"), "active", None) is not None


def activate(only_if_auto: bool = False, own_view: "OwnView | None" = None) -> None:
    """Attach to the release, or end the process."""
    try:
        if is_active():
            return
        if attach({}, only_if_auto, own_view) and os.environ.get("MODCAST_ON_UPDATE") == "swap":
            from modcast._watcher import watch_for_program

            watch_for_program()
    except BaseException as error:
        exit_with(error)


def exit_with(error: BaseException) -> "NoReturn":
    """End the process. `site` would swallow an exception, and local copies would be imported."""
    try:
        if isinstance(error, KeyboardInterrupt):
            # A shell stops its script only if the command died of the signal.
            signals = sys.modules["_signal"]
            signals.signal(signals.SIGINT, signals.SIG_DFL)
            signals.raise_signal(signals.SIGINT)
        reason = str(error) if isinstance(error, Error) else f"activation failed: {error!r}"
        os.write(2, os.fsencode(f"modcast: {reason}\n"))
    finally:
        os._exit(1)


def after_startup_files(action: "Callable[[], object]") -> None:
    """Have site call `action` when it has been through all .pth files, before sitecustomize."""
    site = sys.modules["site"]
    customize = site.execsitecustomize

    def execsitecustomize() -> None:
        vars(site)["execsitecustomize"] = customize
        action()
        customize()

    vars(site)["execsitecustomize"] = execsitecustomize


def activate_if_asked() -> None:
    """Activate under `modcast run`, or if the `auto` setting is on."""
    if os.environ.get("MODCAST_RELEASE"):
        # site goes by the prefix, which is about to change.
        after_startup_files(activate)
    elif setting := os.environ.get("MODCAST_AUTO"):
        if setting != "0":
            activate(only_if_auto=True)
    elif _config_may_set_auto():
        activate(only_if_auto=True)


def attach(
    variables: dict[str, str | None], only_if_auto: bool = False, own_view: "OwnView | None" = None
) -> bool:
    """Attach to a release. Returns False only if `only_if_auto`, and `auto` is off."""
    from modcast._agent import Agent

    if own_view:
        variables = own_view.variables
    supervised = _ask_supervisor(variables) if "MODCAST_SUPERVISOR" in os.environ else {}
    pin = supervised.get("pin")
    agent = Agent(variables | ({"MODCAST_RELEASE": pin} if pin else {}))
    program = _program_name()
    if own_view:
        agent.fields |= own_view.fields
    request = {"op": "attach", "program": program}
    if only_if_auto:
        request["if_auto"] = "1"
    if pin or _is_worker() or (own_view and not own_view.is_under_run):
        request["worker"] = "1"
    # The rest of modcast loads while the server is being asked.
    reply = agent.ask(
        request, lambda: __import__("modcast._session"), lambda: __import__("modcast._file_guard")
    )
    if "inactive" in reply:
        return False
    from modcast import _session

    if own_view:
        own_view.move_to(reply)
    exported = variables | reply.environment if own_view is None or own_view.is_under_run else {}
    _session.start(agent, reply, program, exported, in_view=own_view is not None)
    if supervised:
        from modcast._supervised import orders

        orders.start(supervised["kept"].splitlines())
    if "patch" in reply:
        from modcast._call_history import declare
        from modcast._declared import Declared

        declare(Declared(reply["patch"], reply["reload"]))
    return True


def _ask_supervisor(variables: dict[str, str | None]) -> dict[str, str]:
    """Return the supervisor's reply; nothing if this interpreter has no part in its updates."""
    if is_subinterpreter() or "modcast._supervised.orders" in sys.modules:
        return {}
    from modcast._supervised import supervisor

    reply = supervisor.ask({"op": "pin"})[0]
    if reply.get("pin", ":").split(":")[1] != (os.environ | variables).get("MODCAST_CHANNEL"):
        return {}
    # Any other Python inherits from its parent, as usual.
    return reply if supervisor.is_topmost else reply | {"pin": ""}


def _program_name() -> str:
    """Return the script's path or the module's name, and none of the arguments."""
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    if spec is not None:
        return str(spec.name)
    arguments: list[str] = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m" and len(sys.orig_argv) > len(arguments):
        return sys.orig_argv[-len(arguments)].removeprefix("-m")
    if arguments[0][:1] in ("", "-"):
        return ""
    directory, name = os.path.split(arguments[0])
    # A script of the release is known by its name, not by its place.
    if directory.endswith("/bin") and directory.rsplit("/", 2)[0].endswith("/v1/views"):
        return name
    try:
        return os.path.abspath(arguments[0])
    except FileNotFoundError:  # The working directory has been deleted.
        return arguments[0]


def is_subinterpreter() -> bool:
    # Python 3.12 was the first to say, and to let Python code make subinterpreters.
    return hasattr(_thread, "_is_main_interpreter") and not _thread._is_main_interpreter()


def _is_worker() -> bool:
    """Whether this interpreter works on its parent's objects, and so needs its release."""
    return is_subinterpreter() or any(
        argument.startswith(("from multiprocessing.", "import sys; from multiprocessing."))
        or argument.endswith("loky.backend.popen_loky_posix")
        for argument in sys.orig_argv
    )


def _config_may_set_auto() -> bool:
    """Rule `auto` out cheaply. Only the agent knows how to read the files."""
    base = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("HOME", "") + "/.config"
    for directory in (base, "/etc"):
        try:
            with open(directory + "/modcast/config.toml", "rb") as config:
                keys = (line.partition(b"=")[0].strip(_AROUND_A_KEY).lower() for line in config)
                if b"auto" in keys:
                    return True
        except OSError:
            continue
    return False
