"""Import Python code from a modcast server.

    import modcast

    modcast.install("prod")
    import mylib

This package runs before the program's own code, in every process. So it
imports only what the interpreter has loaded already, and the rest of itself
only when it is used.
"""

from modcast._types import Error, Refused, Release, Unreachable

__all__ = ["Error", "Refused", "Release", "Unreachable", "current", "install", "use"]


def install(channel: str | None = None, **settings: object) -> Release:
    """Make this process, and its children, import from a release.

    `channel` is any ref. It and the keywords (`server`, `token_file`,
    `cache_dir`, `offline`, ...) win over the environment and the config files.
    Calling it again returns the same release; asking for another ref raises
    `Error`, since a process runs one release.
    """
    from modcast import _session

    return _session.install(channel, settings)


def current() -> Release | None:
    """Return the release that this process imports from, if any."""
    from modcast import _session

    return _session.current()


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
