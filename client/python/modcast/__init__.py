"""Import Python code from a modcast server.

    import modcast

    modcast.install("prod")
    import mylib

This package runs before the program's own code, in every process. So it
imports only what the interpreter has loaded already, and the rest of itself
only when it is used.
"""

from modcast._own_code import hide_package

hide_package()

from modcast._types import (  # noqa: E402
    HOLD_TIMEOUT,
    Error,
    Refused,
    Release,
    RestartRequired,
    Swap,
    SwapError,
    Unreachable,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from modcast._declared import Globs
    from modcast._hold import Hold
    from modcast._middleware import ASGIMiddleware, WSGIMiddleware
    from modcast._watcher import Watcher
else:

    def __getattr__(name):
        if name in ("ASGIMiddleware", "WSGIMiddleware"):
            from modcast import _middleware

            return getattr(_middleware, name)
        if name == "Watcher":
            from modcast import _watcher

            return _watcher.Watcher
        raise AttributeError(f"module 'modcast' has no attribute {name!r}")


__all__ = [
    "ASGIMiddleware",
    "Error",
    "Refused",
    "Release",
    "RestartRequired",
    "Swap",
    "SwapError",
    "Unreachable",
    "WSGIMiddleware",
    "Watcher",
    "current",
    "hold",
    "install",
    "refresh",
    "use",
    "watch",
]


def install(channel: str | None = None, **settings: object) -> Release:
    """Make this process, and its children, import from a release.

    `channel` is any ref. It and the keywords (`server`, `token_file`,
    `cache_dir`, `offline`, ...) win over the environment and the config files.
    Calling it again returns the same release; asking for another ref raises
    `Error`, since a process runs one release.
    """
    from modcast import _install

    return _install.install(channel, settings)


def current() -> Release | None:
    """Return the release that this process imports from, if any."""
    from modcast import _session

    return None if _session.active is None else _session.active.release


class use:
    """Import from a release inside a `with` block, in a process that has none.

    Takes what `install` takes. At the end the release's Python modules are
    forgotten, so that another release can follow. Extension modules cannot be
    unloaded, and stay.
    """

    def __init__(self, channel: str | None = None, **settings: object) -> None:
        self._channel = channel
        self._settings = settings

    def __enter__(self) -> Release:
        if (release := current()) is not None:
            raise Error(
                f"use() needs a process with no release, but this one runs {release.id[:12]}"
            )
        return install(self._channel, **self._settings)

    def __exit__(self, *exception: object) -> None:
        from modcast import _session

        _session.uninstall()


def refresh(
    ref: str | None = None,
    *,
    patch: "Globs" = None,
    reload: "Globs" = None,
    timeout: float = HOLD_TIMEOUT,
) -> Swap | None:
    """Swap to `ref`, or to the release that the channel names now; return None if this is it.

    Of what is loaded, only the modules that `patch` names may get new function
    bodies, and only those that `reload` names may run again. Both add to what
    the settings declare. Any other change raises `RestartRequired`.

    Raises `SwapError`, with nothing changed, if the new code fails or a hold is
    still open after `timeout` seconds.
    """
    from modcast._declared import Declared
    from modcast._swap import transaction

    wanted = {} if ref is None else {"ref": ref}
    return transaction.refresh(Declared(patch, reload), timeout, wanted)


def watch(
    on_swap: "Callable[[Swap], object] | None" = None,
    on_error: "Callable[[Error], object] | None" = None,
    *,
    patch: "Globs" = None,
    reload: "Globs" = None,
    timeout: float = HOLD_TIMEOUT,
) -> "Watcher":
    """Call `refresh` whenever the channel moves, on a thread that a fork keeps.

    The callbacks run on that thread. Without `on_error`, errors go to stderr.
    """
    from modcast._declared import Declared
    from modcast._watcher import Watcher

    return Watcher(on_swap, on_error, Declared(patch, reload), timeout)


class hold:
    """Keep swaps out of a `with` or `async with` block. Holds may nest and overlap."""

    def __init__(self) -> None:
        from modcast import _hold

        self._module = _hold
        self._open: list[Hold] = []

    def __enter__(self) -> None:
        self._open.append(self._module.Hold().begin())

    def __exit__(self, *exception: object) -> None:
        self._module.end_innermost(self._open)

    async def __aenter__(self) -> None:
        self._open.append(await self._module.Hold().begin_async())

    async def __aexit__(self, *exception: object) -> None:
        self._module.end_innermost(self._open)
