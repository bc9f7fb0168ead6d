"""Has the supervisor keep this process's listening sockets, and gives it those that are kept."""

import _socket
import os
from errno import ECONNREFUSED
from stat import S_ISSOCK

from modcast._agent import Reply
from modcast._serving import (
    Borrowed,
    WrappedFunction,
    descriptor_of,
    inherited_servers,
    is_listening,
    note_bound,
    socket_inode,
    wrap_method,
)
from modcast._supervised.supervisor import ask, held_sockets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The address of each socket that was bound here, by inode; None if it is not to be kept.
_addresses: dict[int | None, str | None] = {}
# The addresses that were kept when this process began, and that its command may not have bound.
_kept: set[str] = set()
#: What `getsockname` says of each stand-in, by descriptor and inode.
former_names: dict[tuple[int, int | None], object] = {}


def _address(family: int, name: "Any") -> str | None:
    """Return what the supervisor calls an address; None if the next process will have another."""
    if family == _socket.AF_UNIX:
        path = os.fsdecode(bytes(name) if isinstance(name, bytearray | memoryview) else name)
        numbers = "".join(c if c.isdigit() else " " for c in os.path.basename(path)).split()
        # multiprocessing makes a directory with a random name for its own.
        if not path or "/pymp-" in path or (os.getpid() > 99 and str(os.getpid()) in numbers):
            return None
        return path.replace("\0", "@") if path[0] == "\0" else os.path.abspath(path)
    if family not in (_socket.AF_INET, _socket.AF_INET6) or not name[1]:
        return None
    found = _socket.getaddrinfo(name[0] or None, name[1], family, 0, 0, _socket.AI_PASSIVE)
    host, port = map(str, found[0][4][:2])
    return f"{host}:{port}" if family == _socket.AF_INET else f"[{host}]:{port}"


def address_of(descriptor: int) -> str | None:
    inode = socket_inode(descriptor)
    if inode in _addresses:
        return _addresses[inode]
    socket = Borrowed(descriptor)
    return _address(socket.family, socket.getsockname())


def share(op: str, descriptor: int, address: str, name: object = None, **fields: str) -> Reply:
    """Send a request about a socket. If the supervisor has one for the address, use that."""
    request = {"op": op, "address": address, "fd": str(descriptor), **fields}
    reply, kept = ask(request, None if op == "bind" else descriptor)
    for each in kept:
        if socket_inode(each) != socket_inode(descriptor):
            if "stand_in" in reply:
                own_name = name or Borrowed(descriptor).getsockname()
                former_names[descriptor, socket_inode(each)] = own_name
            # Never the other way: the last process may be waiting on it in an event loop.
            if not os.get_blocking(descriptor):
                os.set_blocking(each, False)
            os.dup2(each, descriptor, inheritable=os.get_inheritable(descriptor))
            _addresses[socket_inode(descriptor)] = address
            note_bound(descriptor)
        os.close(each)
    return reply


def _bind(former: "Any", socket: _socket.socket, name: object) -> None:
    if socket.type != _socket.SOCK_STREAM:
        return former(socket, name)  # type: ignore[no-any-return]
    descriptor = descriptor_of(socket)
    own, address = socket_inode(descriptor), None
    try:
        if address := _address(socket.family, name):
            is_shared = socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEPORT)
            share("bind", descriptor, address, name, **({"reuse_port": "1"} if is_shared else {}))
    except (OSError, TypeError, ValueError, LookupError):
        pass  # The real call says what is wrong with the address.
    if socket_inode(descriptor) == own:
        former(socket, name)
        _addresses[own] = address
        if len(_addresses) > 4096:  # A client that binds each connection must not fill memory.
            del _addresses[next(inode for inode, each in _addresses.items() if each is None)]


def _listen(former: "Any", socket: _socket.socket, *backlog: int) -> None:
    descriptor = descriptor_of(socket)
    if descriptor >= 0 and socket.type == _socket.SOCK_STREAM and (name := address_of(descriptor)):
        share("listen", descriptor, name)
    former(socket, *backlog)


def _is_left_by_last_process(socket: _socket.socket, name: object) -> bool:
    """Some servers make sure that nothing listens on their address before they bind it."""
    try:
        is_candidate = isinstance(name, tuple) and any(e.endswith(f":{name[1]}") for e in _kept)
        if not (is_candidate or (_kept and socket.family == _socket.AF_UNIX)):
            return False
        address = _address(socket.family, name) or ""
    except (OSError, TypeError, ValueError, LookupError):
        return False
    host, _, port = address.rpartition(":")
    is_local = host.startswith("127.") or host in ("[::1]", "0.0.0.0", "[::]")
    names = {address, *([f"0.0.0.0:{port}", f"[::]:{port}"] if is_local else [])} & _kept
    if any("refused" in ask({"op": "connect", "address": each})[0] for each in names):
        return True
    _kept.difference_update(names)
    return False


def _connect(former: "Any", socket: _socket.socket, name: object) -> None:
    if _is_left_by_last_process(socket, name):
        raise OSError(ECONNREFUSED, os.strerror(ECONNREFUSED))
    former(socket, name)


def _connect_ex(former: "Any", socket: _socket.socket, name: object) -> object:
    return ECONNREFUSED if _is_left_by_last_process(socket, name) else former(socket, name)


def _getsockname(former: "Any", socket: _socket.socket) -> object:
    if former_names:
        descriptor = descriptor_of(socket)
        return former_names.get((descriptor, socket_inode(descriptor))) or former(socket)
    return former(socket)


def _unlink(former: "Any", path: "Any", *, dir_fd: int | None = None) -> None:
    """Servers remove their socket's path before they bind it, and when they end."""
    try:
        is_socket = dir_fd is None and S_ISSOCK(os.lstat(path).st_mode)
    except (OSError, TypeError, ValueError):
        is_socket = False
    if (
        is_socket
        and "kept" in ask({"op": "unlink", "address": os.path.abspath(os.fsdecode(path))})[0]
    ):
        return
    former(path, dir_fd=dir_fd)


def start(kept: list[str]) -> None:
    if kept:
        _kept.update(kept)
        wrap_method(_socket.socket, "connect", _connect)
        wrap_method(_socket.socket, "connect_ex", _connect_ex)
    for descriptor in filter(is_listening, inherited_servers()):
        # Any other was bound in native code, and the next process must be able to bind it too.
        if socket_inode(descriptor) in held_sockets() and (address := address_of(descriptor)):
            ask({"op": "inherit", "address": address}, descriptor)
    wrap_method(_socket.socket, "bind", _bind)
    wrap_method(_socket.socket, "listen", _listen)
    wrap_method(_socket.socket, "getsockname", _getsockname)
    for name in ("unlink", "remove"):
        former = getattr(os, name)
        setattr(os, name, wrapped := WrappedFunction(former, _unlink))
        if former in os.supports_dir_fd:
            os.supports_dir_fd.add(wrapped)
