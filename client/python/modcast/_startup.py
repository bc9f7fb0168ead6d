"""Activation while the interpreter starts, from sitecustomize or modcast.pth."""

import os

from modcast._types import Error

_AROUND_A_KEY = b" \t\"'\xef\xbb\xbf"


def activate(only_if_auto: bool = False) -> None:
    """Attach to the release, or end the process.

    `site` would swallow an exception, and the program would go on to import
    local copies.
    """
    try:
        from modcast import _session

        is_new = _session.active is None and _session.start({}, only_if_auto) is not None
        if is_new and os.environ.get("MODCAST_ON_UPDATE") == "swap":
            from modcast._swap.watcher import watch_for_program

            watch_for_program()
    except BaseException as error:
        try:
            reason = str(error) if isinstance(error, Error) else f"activation failed: {error!r}"
            os.write(2, os.fsencode(f"modcast: {reason}\n"))
        finally:
            os._exit(1)


def activate_if_asked() -> None:
    """Activate under `modcast run`, or if the `auto` setting is on."""
    if os.environ.get("MODCAST_RELEASE"):
        activate()
    elif setting := os.environ.get("MODCAST_AUTO"):
        if setting != "0":
            activate(only_if_auto=True)
    elif _config_may_set_auto():
        activate(only_if_auto=True)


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
