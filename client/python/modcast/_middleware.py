"""WSGI and ASGI applications that keep each request on one release, and lose none to an update."""

from __future__ import annotations

import sys

from modcast._hold import Hold

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


class _State:
    is_closing = False


# The applications whose lifespan is running. While one is here, no swap replaces it.
_started: dict[Hold, object] = {}


def close_connections() -> None:
    """Have each answer from now on be its connection's last, so that its client reconnects."""
    _State.is_closing = True


def _close_after_response(environ: dict[str, Any], start_response: Any) -> None:
    """WSGI forbids an application the header, so this tells the servers that keep connections."""
    if hasattr(gunicorn := getattr(start_response, "__self__", None), "force_close"):
        gunicorn.force_close()  # type: ignore[union-attr]
    elif waitress := getattr(environ.get("waitress.client_disconnected"), "__self__", None):
        waitress.requests[0].headers["CONNECTION"] = "close"


class _ByName:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(
                f"{type(self).__name__} takes the application's name, not a {type(name).__name__}, "
                "since a swap may replace the object; write 'module:attribute'"
            )
        self._module, _, self._attribute = name.partition(":")
        if not self._module or not self._attribute:
            raise ValueError(f"{name!r} does not name an application; write 'module:attribute'")
        self._find()  # A server should fail when it starts, not at its first request.

    def _find(self) -> Any:
        __import__(self._module)
        found: Any = sys.modules[self._module]
        for name in self._attribute.split("."):
            found = getattr(found, name)
        return found


class _HeldBody:
    """A response that may run the application's code until the server closes it."""

    def __init__(self, body: Iterable[bytes], hold: Hold) -> None:
        self._body = body
        self._hold = hold

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._body)

    def close(self) -> None:
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            self._hold.end()

    def __del__(self) -> None:
        self._hold.end()


class WSGIMiddleware(_ByName):
    """Serves the WSGI application "module:attribute", looked up inside a hold for each request."""

    __module__ = "modcast"

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        hold = Hold().begin()
        try:
            body: Iterable[bytes] = self._find()(environ, start_response)
        except BaseException:
            hold.end()
            raise
        if _State.is_closing:
            _close_after_response(environ, start_response)
        # Servers treat these specially, and sending them runs none of the application's code.
        if type(body) in (list, tuple, environ.get("wsgi.file_wrapper")):
            hold.end()
            return body
        return _HeldBody(body, hold)


class ASGIMiddleware(_ByName):
    """Serves the ASGI application "module:attribute", looked up inside a hold for each request.

    WebSockets and the lifespan are not held, since they would never let a swap happen.
    """

    __module__ = "modcast"

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        async def send_or_close(message: dict[str, Any]) -> None:
            is_start = _State.is_closing and message["type"] == "http.response.start"
            if is_start and scope.get("http_version", "1.1").startswith("1"):
                headers = [*message.get("headers", ()), (b"connection", b"close")]
                message = {**message, "headers": headers}
            await send(message)

        is_lifespan = scope["type"] == "lifespan"
        hold = await Hold(is_work=not is_lifespan).begin_async()
        try:
            application = self._find()
            if is_lifespan:
                _started[hold] = application
            if scope["type"] != "http":
                hold.end()
            await application(scope, receive, send_or_close)
        finally:
            hold.end()
            _started.pop(hold, None)
