"""Stops a process from accepting, and waits for the connections that it has.

SIGTERM alone loses requests: a program with no handler dies in the middle of one, and
servers that have one close the connections that they have accepted but not yet read.
"""

import _socket
import os
import sys
from _signal import SIG_DFL, SIGTERM, getsignal  # type: ignore[import-not-found]
from time import monotonic, sleep

from modcast._serving import Borrowed, open_descriptors, select, socket_inode
from modcast._supervised.sockets import former_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# How long a keep-alive connection is waited for: when that helps, and when it does not.
_LONG_SECONDS, _SHORT_SECONDS = 5.0, 1.0
# In the kernel's `tcp_info`, as 32-bit words.
_SINCE_SENT, _SINCE_RECEIVED, _SEGMENTS_IN, _SEGMENTS_OUT = 11, 13, 38, 39

_epoll = select.epoll  # gevent removes it.


def _pollers() -> "list[Any]":
    def is_poller(descriptor: int) -> bool:
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}") == "anon_inode:[eventpoll]"
        except OSError:
            return False

    return [_epoll.fromfd(os.dup(each)) for each in open_descriptors() if is_poller(each)]


def _replace(descriptor: int, stand_in: int, pollers: "list[Any]") -> None:
    # An epoll set would go on watching the socket itself, which the next process serves.
    watching = []
    for poller in pollers:
        try:
            poller.unregister(descriptor)
        except OSError:
            continue
        watching.append(poller)
    former_names[descriptor, socket_inode(stand_in)] = Borrowed(descriptor).getsockname()
    os.dup2(stand_in, descriptor, inheritable=os.get_inheritable(descriptor))
    for poller in watching:
        poller.register(descriptor, 0)


def _place(name: "Any") -> object:
    """Return what a listener's name has in common with those of its connections."""
    return name[1] if isinstance(name, tuple) else name


def _is_idle(connection: Borrowed, seconds: float) -> bool:
    """Whether a connection has no request that is unanswered, and has been silent that long."""
    if connection.family == _socket.AF_UNIX:
        return False
    raw = connection.getsockopt(_socket.IPPROTO_TCP, _socket.TCP_INFO, 160)
    info = memoryview(raw.ljust(160, b"\1")).cast("I")
    is_answered = info[_SEGMENTS_OUT] and info[_SINCE_SENT] <= info[_SINCE_RECEIVED]
    return bool(is_answered or not info[_SEGMENTS_IN]) and info[_SINCE_SENT] >= 1000 * seconds


def _is_busy(descriptor: int, places: set[object], patience: float) -> bool:
    try:
        if socket_inode(descriptor) is None:
            return False
        socket = Borrowed(descriptor)
        if socket.is_listening() or _place(socket.getsockname()) not in places:
            return False
        return not _is_idle(socket, patience)
    except OSError:
        return False  # It has just been closed.


def drain(stand_ins: dict[int, int], is_awaited: bool) -> None:
    """Put each of `stand_ins` in the place of the socket with that inode, and wait."""
    pollers = _pollers()
    for descriptor in open_descriptors():
        if (inode := socket_inode(descriptor)) in stand_ins:
            _replace(descriptor, stand_ins[inode], pollers)
    for poller in pollers:
        poller.close()
    if not (places := set(map(_place, former_names.values()))):
        return
    middleware = sys.modules.get("modcast._middleware")
    if middleware is not None:
        middleware.close_connections()
    finishes_itself = getsignal(SIGTERM) != SIG_DFL
    is_worth_waiting = not is_awaited and (middleware is not None or not finishes_itself)
    patience = _LONG_SECONDS if is_worth_waiting else _SHORT_SECONDS
    deadline = monotonic() + patience if finishes_itself else float("inf")
    # Twice, since a thread that was blocked in `accept` still takes one more.
    quiet_turns = 0
    while quiet_turns < 2 and (began := monotonic()) < deadline:
        is_busy = any(_is_busy(each, places, patience) for each in open_descriptors())
        quiet_turns = 0 if is_busy else quiet_turns + 1
        sleep(0.01 + 4 * (monotonic() - began))
