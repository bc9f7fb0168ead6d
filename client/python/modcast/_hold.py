"""`hold()`, and the swap's side of it: a lock with many readers and a polite writer."""

from __future__ import annotations

import _thread
import os
import sys
import time
from _collections_abc import Callable
from _contextvars import ContextVar

from modcast._types import SwapError

# New holds wait this long at first. Each time that is not enough for the open ones to
# end, they are let in for as long, and then wait twice as long.
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 2.0

# The innermost hold of this thread or task, or of the task that started it.
_current: ContextVar[Hold | None] = ContextVar("modcast.hold", default=None)


class _HoldLock:
    def __init__(self) -> None:
        self.open_holds: dict[Hold, int] = {}  # Each with its thread.
        #: How long a hold waits before it takes the swap to be stuck.
        self.patience = _LONGEST_WAIT
        self.reset()

    def reset(self) -> None:
        # Re-entrant, since a finalizer or a signal handler may end a hold at any time.
        self._lock = _thread.RLock()
        self._is_blocking = False
        self._swapper: int | None = None
        self._wakers: list[Callable[[], object]] = []
        self._drained: _thread.LockType | None = None

    def enter(self, hold: Hold, is_nested: bool, waker: Callable[[], object]) -> bool:
        """Open a hold; or return False, and call `waker` when it is worth trying again."""
        thread = _thread.get_ident()
        with self._lock:
            must_wait = self._is_blocking and not (is_nested and self._swapper is None)
            if must_wait and self._swapper != thread:
                self._wakers.append(waker)
                return False
            self.open_holds[hold] = thread
            return True

    def leave(self, hold: Hold) -> None:
        with self._lock:
            self.open_holds.pop(hold, None)
            if not self.open_holds and (drained := self._drained) is not None:
                self._drained, self._is_blocking = None, True
                drained.release()

    def is_held_here(self) -> bool:
        return _thread.get_ident() in self.open_holds.copy().values()

    def block_holds(self, deadline: float, timeout: float) -> None:
        """Return once no hold is open and none can open. Call `admit_holds` in any case."""
        self.patience = min(max(timeout, 0) + _LONGEST_WAIT, _thread.TIMEOUT_MAX)
        wait, blocking = _FIRST_WAIT, True
        while True:
            drained = _thread.allocate_lock()
            drained.acquire()
            with self._lock:
                if not self.open_holds:
                    self._is_blocking, self._swapper = True, _thread.get_ident()
                    return
                if (left := deadline - time.monotonic()) <= 0:
                    raise SwapError("a hold() stayed open too long")
                if not blocking:
                    self.admit_holds()
                self._is_blocking, self._drained = blocking, drained
            drained.acquire(timeout=min(wait, left))
            wait, blocking = wait if blocking else min(2 * wait, _LONGEST_WAIT), not blocking

    def admit_holds(self) -> None:
        with self._lock:
            self._is_blocking, self._swapper, self._drained = False, None, None
            wakers, self._wakers = self._wakers, []
        for wake in wakers:
            wake()

    def keep_only_this_thread(self) -> None:
        self.reset()
        thread = _thread.get_ident()
        self.open_holds = {hold: t for hold, t in self.open_holds.items() if t == thread}


hold_lock = _HoldLock()
#: Each is called, and dropped, when the program next opens a hold for its work.
at_next_hold: list[Callable[[], object]] = []
os.register_at_fork(after_in_child=hold_lock.keep_only_this_thread)


def _stuck() -> SwapError:
    """The swap may be waiting for the caller, who would see two releases if it were let in."""
    error = SwapError(
        f"hold() waited {hold_lock.patience:g} s for a swap; if import-time code needs a lock, "
        "take that lock inside the hold, and if it is slow, raise the swap's timeout"
    )
    error.is_transient = True
    return error


class Hold:
    """One use of `hold()`. It may be ended by another thread or task than began it."""

    def __init__(self, is_work: bool = True) -> None:
        if at_next_hold and is_work:
            callbacks, at_next_hold[:] = at_next_hold.copy(), []
            for callback in callbacks:
                callback()
        outer = _current.get()
        while outer is not None and outer not in hold_lock.open_holds:
            outer = outer._outer
        self._outer: Hold | None = outer

    def _try(self, is_nested: bool, waker: Callable[[], object]) -> bool:
        is_nested = is_nested or self._outer in hold_lock.open_holds
        if entered := hold_lock.enter(self, is_nested, waker):
            _current.set(self)
        return entered

    def begin(self) -> Hold:
        signal = _thread.allocate_lock()
        signal.acquire()
        # To block an event loop would keep its other tasks from ending their holds.
        while not self._try(hold_lock.is_held_here(), signal.release):
            if not signal.acquire(timeout=hold_lock.patience):
                raise _stuck()
        return self

    async def begin_async(self) -> Hold:
        if self._try(False, lambda: None):
            return self
        asyncio = sys.modules["asyncio"]
        loop, event = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(event.set)

        while not self._try(False, wake):
            try:
                await asyncio.wait_for(event.wait(), hold_lock.patience)
            except asyncio.TimeoutError:
                raise _stuck() from None
            event.clear()
        return self

    def end(self) -> None:
        hold_lock.leave(self)


def end_innermost(holds: list[Hold]) -> None:
    """End the one of `holds` that the calling thread or task began last."""
    hold = _current.get()
    while hold is not None and hold not in holds:
        hold = hold._outer
    hold = hold or holds[-1]
    holds.remove(hold)
    hold.end()
