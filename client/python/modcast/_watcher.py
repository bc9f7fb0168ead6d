"""Swaps in the background whenever the channel moves."""

from __future__ import annotations

import _thread
import atexit
import os
import time
from _collections_abc import Callable

from modcast import _call_history, _session
from modcast._declared import Declared
from modcast._hold import hold_lock
from modcast._inspection import traceback_of

# Not on the watcher's thread: a fork in the middle of that import would leave it locked.
from modcast._swap import transaction
from modcast._types import HOLD_TIMEOUT, Error, Swap, SwapError
from modcast._view import say

_FIRST_RETRY = 0.5
_LONGEST_RETRY = 10.0
_PATIENCE_AT_EXIT = 2.0

_running: list[Watcher] = []


class Watcher:
    """What `watch()` returns."""

    __module__ = "modcast"

    def __init__(
        self,
        on_swap: Callable[[Swap], object] | None,
        on_error: Callable[[Error], object] | None,
        declared: Declared,
        timeout: float,
    ) -> None:
        self._session = _session.running()
        if self._session.channel is None:
            raise Error(f"watch() needs a channel, but '{self._session.ref}' never moves")
        self._on_swap = on_swap
        self._on_error = on_error
        self._timeout = timeout
        self._declared = declared
        if declared:
            _call_history.start(declared)
            self._session.on_declare()
        _running.append(self)
        self._start()

    def stop(self) -> None:
        """Make no more swaps. Unless it is called inside a hold, one under way ends first."""
        if self in _running:
            _running.remove(self)
        if not hold_lock.is_held_here():
            with self._busy:
                pass

    def __enter__(self) -> Watcher:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _start(self) -> None:
        self._busy = _thread.RLock()
        _thread.start_new_thread(self._loop, ())

    def _is_wanted(self) -> bool:
        return self in _running and _session.active is self._session

    def _loop(self) -> None:
        position, reported, pause = "", None, _FIRST_RETRY
        while self._is_wanted():
            moved_to = position
            try:
                reply = self._session.agent.ask({"op": "await", "position": position})
                if (moved_to := reply["position"]) != position:
                    self._swap(moved_to)
                position, reported, pause = moved_to, None, _FIRST_RETRY
            except BaseException as cause:
                error = cause if isinstance(cause, Error) else _unexpected(cause)
                if reported != (reported := (moved_to, str(error))):
                    self._report(error)
                # A release that failed would fail again, and repeat its side effects.
                if isinstance(error, SwapError) and not error.is_transient:
                    position = moved_to
                else:
                    time.sleep(pause)
                    pause = min(2 * pause, _LONGEST_RETRY)

    def _swap(self, position: str) -> None:
        with self._busy:
            if not self._is_wanted():
                return
            if position.endswith(self._session.release.id) and not self._session.release.stale:
                return
            wanted = {"position": position}
            if swap := transaction.refresh(self._declared, self._timeout, wanted, self._is_wanted):
                self._tell(swap)

    def _tell(self, swap: Swap) -> None:
        if self._on_swap is not None:
            _call_back(self._on_swap, swap)

    def _report(self, error: Error) -> None:
        with self._busy:
            if self._is_wanted():
                _call_back(self._on_error or _complain, error)


def watch_for_program() -> None:
    """Watch on behalf of a program that knows nothing of it, unless it was given a fixed ref."""
    if _session.running().channel is not None:
        Watcher(_announce, None, Declared(), HOLD_TIMEOUT)


def swap_for_supervisor(pin: str) -> None:
    """Swap to the release that a supervisor names, as the program's own watchers would."""
    declared = Declared()
    for watcher in (watchers := list(_running)):
        declared |= watcher._declared
    timeout = max([HOLD_TIMEOUT, *(watcher._timeout for watcher in watchers)])
    if swap := transaction.refresh(declared, timeout, {"pin": pin}, lambda: True):
        for watcher in watchers:
            watcher._tell(swap)


def _unexpected(cause: BaseException) -> Error:
    error = Error(f"watch() met {cause!r}, and will try again")
    error.__cause__ = cause
    return error


def _place_of(error: BaseException | None) -> str:
    """Return " (file:line)" for the last line of the program that an exception came through."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback_of(error)]
    own = [f" ({file}:{line})" for file, line in places if not file.startswith("<")]
    return "".join(own[-1:])


def _complain(error: Error) -> None:
    say(f"{error}{_place_of(error.__cause__)}")


def _announce(swap: Swap) -> None:
    say(
        f"swapped to {swap.new.id[:12]} "
        f"({len(swap.patched)} patched, {len(swap.reloaded)} run again)"
    )


def _call_back(callback: Callable[..., object], value: object) -> None:
    try:
        callback(value)
    except BaseException as error:  # Even SystemExit would end only this thread.
        say(f"a callback of watch() raised {error!r}{_place_of(error)}")


def _restart_in_child() -> None:
    for watcher in _running:
        watcher._start()


def _stop_all() -> None:
    """Let swaps end: the interpreter aborts if it shuts down while a thread writes to stderr."""
    while _running:
        _running.pop()._busy.acquire(timeout=_PATIENCE_AT_EXIT)


os.register_at_fork(after_in_child=_restart_in_child)
atexit.register(_stop_all)
