"""Notices when a process is about to wait for connections on a socket, for the first time.

Binding or listening is too early to tell: a server may do both before it loads its
application. So this watches `accept`, and the ways to put a socket in an event loop.
"""

import _socket
import atexit
import gc
import os
import sys
from _thread import RLock, get_ident
from stat import S_ISSOCK

from modcast._process_log import standard_extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

select: "Any" = sys.modules.get("select") or standard_extension("select")
descriptor_of = _socket.socket.fileno

_callbacks: "list[Callable[[int, bool], object]]" = []
_main_thread = get_ident()
# The inode of each descriptor that is bound, and a lock for each inode that is not yet served.
_bound: dict[int, int] = {}
_unserved: "dict[int, Any]" = {}
_served: set[int] = set()
# Finalizers still call what is wrapped once the interpreter has emptied this module.
_is_exiting: list[bool] = []
atexit.register(_is_exiting.append, True)


def wrap_method(cls: type, name: str, wrapper: "Callable[..., object]") -> None:
    """Have a built-in class's method be `wrapper`, which is given the former one first.

    The class is changed in place, since programs and event loops subclass it, and may
    have done so already.
    """
    (members,) = gc.get_referents(vars(cls))
    former, is_exiting = members[name], _is_exiting

    def method(self: object, /, *arguments: object, **keywords: object) -> object:
        if is_exiting:
            return former(self, *arguments, **keywords)
        return wrapper(former, self, *arguments, **keywords)

    method.__name__, method.__doc__ = name, former.__doc__
    members[name] = method


class WrappedFunction:
    """Stands in for a built-in function: unlike a `def`, it is not bound when a class has it."""

    def __init__(self, former: "Callable[..., object]", wrapper: "Callable[..., object]") -> None:
        self.__wrapped__, self._wrapper = former, wrapper
        self._is_exiting = _is_exiting
        self.__name__, self.__doc__ = former.__name__, former.__doc__

    def __call__(self, *arguments: object, **keywords: object) -> object:
        if self._is_exiting:
            return self.__wrapped__(*arguments, **keywords)
        return self._wrapper(self.__wrapped__, *arguments, **keywords)


class Borrowed(_socket.socket):
    """A socket object for a descriptor that stays another's."""

    def __init__(self, descriptor: int) -> None:
        # Without the flag, a default timeout would change the descriptor's own flags.
        super().__init__(-1, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK, -1, descriptor)

    def is_listening(self) -> bool:
        return bool(self.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN))

    def __del__(self) -> None:
        self.detach()


def is_main_thread() -> bool:
    return get_ident() == _main_thread


def open_descriptors() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/fd")]


def socket_inode(descriptor: int) -> int | None:
    try:
        info = os.fstat(descriptor)
    except (OSError, OverflowError):
        return None
    return info.st_ino if S_ISSOCK(info.st_mode) else None


def is_listening(descriptor: int) -> bool:
    try:
        return socket_inode(descriptor) is not None and Borrowed(descriptor).is_listening()
    except OSError:
        return False


def _is_server(descriptor: int) -> bool:
    """Whether it is a stream socket that is bound, and not connected."""
    try:
        socket = Borrowed(descriptor)
        name = socket.getsockname()
        if socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_TYPE) != _socket.SOCK_STREAM:
            return False
    except OSError:
        return False
    try:
        socket.getpeername()
    except OSError:
        return bool(name[1] if isinstance(name, tuple) else name)
    return False


def inherited_servers() -> list[int]:
    try:
        return [each for each in open_descriptors() if socket_inode(each) and _is_server(each)]
    except OSError:  # There is no /proc.
        return []


def note_bound(descriptor: int) -> None:
    inode, former = socket_inode(descriptor), _bound.pop(descriptor, None)
    if former is not None and former != inode and former not in _bound.values():
        _unserved.pop(former, None)
    if inode is not None:
        _bound[descriptor] = inode
        if inode not in _served:
            _unserved.setdefault(inode, RLock())


def _note_waiting(file: "Any", will_listen: bool = False) -> None:
    try:
        descriptor = file if isinstance(file, int) else file.fileno()
    except (AttributeError, OSError, ValueError):
        return  # The call that was wrapped will say what is wrong.
    inode = socket_inode(descriptor)
    if inode is None or inode not in _unserved or not (will_listen or is_listening(descriptor)):
        return
    # The process's other threads do not accept either until the callbacks have returned.
    with _unserved.get(inode) or RLock():
        if inode not in _served:
            _served.add(inode)
            try:
                for callback in _callbacks:
                    callback(descriptor, is_main_thread())
            finally:
                _unserved.pop(inode, None)


def _is_for_native_loop() -> bool:
    """Whether a descriptor is asked for by an event loop that is not written in Python."""
    events = sys.modules.get("asyncio.events")
    if loop := events and getattr(events, "_get_running_loop", lambda: None)():
        return not hasattr(loop, "_selector")
    frame: Any = sys._getframe(3)
    return any(
        each is not None and each.f_globals.get("__name__") == "gevent.baseserver"
        for each in (frame, frame.f_back)
    )


def _bind_or_listen(former: "Any", socket: _socket.socket, *arguments: object) -> None:
    former(socket, *arguments)
    if socket.type == _socket.SOCK_STREAM:
        note_bound(descriptor_of(socket))


def _accept(former: "Any", socket: _socket.socket) -> object:
    if _unserved:
        _note_waiting(descriptor_of(socket))
    return former(socket)


def _fileno(former: "Any", socket: _socket.socket) -> object:
    descriptor = former(socket)
    if _unserved and sys._getframe(1).f_back is not None and _is_for_native_loop():
        _note_waiting(descriptor, will_listen=True)
    return descriptor


def _register(former: "Any", poller: object, fd: object, *rest: object, **keywords: object) -> None:
    if _unserved:
        _note_waiting(fd)
    former(poller, fd, *rest, **keywords)


def _select(former: "Any", *arguments: object) -> object:
    if _unserved and arguments and isinstance(readers := arguments[0], list | tuple | set | dict):
        for file in list(readers):
            _note_waiting(file)
    return former(*arguments)


def _begin_again_in_child() -> None:
    global _main_thread
    _main_thread = get_ident()
    _served.clear()
    _unserved.update({inode: RLock() for inode in _bound.values()})


def call_before_serving(callback: "Callable[[int, bool], object]") -> None:
    """Have `callback` given each such descriptor, and whether this is the main thread."""
    _callbacks.append(callback)
    if len(_callbacks) > 1:
        return
    for descriptor in inherited_servers():
        note_bound(descriptor)
    wrap_method(_socket.socket, "bind", _bind_or_listen)
    wrap_method(_socket.socket, "listen", _bind_or_listen)
    wrap_method(_socket.socket, "_accept", _accept)
    wrap_method(_socket.socket, "fileno", _fileno)
    wrap_method(select.epoll, "register", _register)
    wrap_method(type(select.poll()), "register", _register)
    select.select = WrappedFunction(select.select, _select)
    sys.modules["select"] = select
    os.register_at_fork(after_in_child=_begin_again_in_child)
