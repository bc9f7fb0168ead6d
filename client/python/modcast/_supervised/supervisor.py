"""Requests to the supervisor, in the protocol of docs/reference/host-formats.md."""

import _socket
import os
import sys

from modcast._agent import Reply

VARIABLE = "MODCAST_SUPERVISOR"
_PATIENCE_SECONDS = 10
_LARGEST_PACKET = 1 << 18
_ROOM_FOR_DESCRIPTORS = _socket.CMSG_SPACE(4 * 253)

# The program may change its environment.
_pid, _name, *_mark = os.environ[VARIABLE].split(":")
#: Whether no other Python of the command is among this one's ancestors.
is_topmost = not _mark or _mark == [str(os.getpid())]


def variable_for_children() -> str:
    return f"{_pid}:{_name}:{os.getpid() if is_topmost else _mark[0]}"


def held_sockets() -> set[int]:
    """Return the inodes of the sockets that the supervisor has open."""
    inodes = set()
    try:
        names = os.listdir(f"/proc/{_pid}/fd")
    except OSError:  # It has gone, or is another user's.
        names = []
    for name in names:
        try:
            kind, _, inode = os.readlink(f"/proc/{_pid}/fd/{name}").partition(":[")
        except OSError:
            continue
        if kind == "socket":
            inodes.add(int(inode[:-1]))
    return inodes


def connect() -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect("\0" + _name)
        # Once the supervisor has gone, anyone can take its name.
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        if str(int.from_bytes(credentials[:4], sys.byteorder)) != _pid:
            raise PermissionError(1, "the socket is not the supervisor's")
    except BaseException:
        connection.close()
        raise
    return connection


def send(connection: _socket.socket, fields: dict[str, str], descriptor: int | None = None) -> None:
    data = os.fsencode("\0".join(f"{key}={value}" for key, value in fields.items()))
    passed = [] if descriptor is None else [descriptor.to_bytes(4, sys.byteorder)]
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, each) for each in passed]
    connection.sendmsg([data], rights, _socket.MSG_NOSIGNAL)


def receive(connection: _socket.socket) -> tuple[Reply, list[int]]:
    """Return a message, and the descriptors that came with it, which the caller must close."""
    data, parts, _, _ = connection.recvmsg(
        _LARGEST_PACKET, _ROOM_FOR_DESCRIPTORS, _socket.MSG_CMSG_CLOEXEC
    )
    if not data:
        raise ConnectionResetError(104, "the supervisor has gone")
    return Reply(data), [each for _, _, part in parts for each in memoryview(part).cast("i")]


def ask(fields: dict[str, str], descriptor: int | None = None) -> tuple[Reply, list[int]]:
    """Return what `receive` does, or an empty reply if the supervisor gives none."""
    try:
        connection = connect()
        try:
            send(connection, fields, descriptor)
            return receive(connection)
        finally:
            connection.close()
    except OSError:
        return Reply(b""), []
