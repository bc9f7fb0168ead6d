"""Joins the supervisor, and does what it says on a thread that a fork keeps."""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys
from _thread import start_new_thread

from modcast import _session
from modcast._agent import Reply, describe_interpreter
from modcast._serving import descriptor_of, socket_inode
from modcast._supervised import readiness, sockets, supervisor
from modcast._supervised.drain import drain
from modcast._view import say

_POLL_SECONDS = 0.1


class _Link:
    """This process's lasting connection to the supervisor."""

    def __init__(self, is_starting: bool) -> None:
        self._connection = supervisor.connect()
        self._inode = socket_inode(descriptor_of(self._connection))
        self._is_starting = is_starting
        self._resting_in: str | None = None
        greeting = {"op": "join", "release": _session.running().release.id}
        greeting |= describe_interpreter() | ({"starting": "1"} if is_starting else {})
        supervisor.send(self._connection, greeting)
        # Signals are for the program's own threads.
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            start_new_thread(self._take_orders, ())
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    def close(self) -> None:
        if self._is_own():
            self._connection.close()
        else:
            self._connection.detach()

    def _is_own(self) -> bool:
        """A program may close all its descriptors, and then reuse their numbers."""
        return socket_inode(descriptor_of(self._connection)) == self._inode

    def _own_connection(self) -> _socket.socket:
        if not self._is_own():
            raise OSError(9, "the program has closed it")
        return self._connection

    def _take_orders(self) -> None:
        try:
            while True:
                self._take_one()
        except OSError:
            if not self._is_own():
                _join(self._is_starting)

    def _take_one(self) -> None:
        self._own_connection().settimeout(_POLL_SECONDS if self._is_starting else None)
        try:
            order, descriptors = supervisor.receive(self._connection)
        except TimeoutError:
            if (module := readiness.resting_in()) != self._resting_in:
                self._resting_in, self._is_starting = module, module != ""
                news = (
                    {"op": "importing"} if module is None else {"op": "resting", "module": module}
                )
                supervisor.send(self._own_connection(), news)
            return
        answer = _swap(order) if order["op"] == "swap" else _drain(order, descriptors)
        supervisor.send(self._own_connection(), answer)


def _tell_of_declaration() -> None:
    """Have the supervisor try each update in place first."""
    # Not on the thread that takes orders: a fork in the middle would leave the import locked.
    __import__("modcast._watcher")
    supervisor.ask({"op": "declared"})


def _is_fit_to_try(order: Reply) -> bool:
    """Whether this process runs the program's code, so that a swap here shows something."""
    if "if_imported" not in order:
        return True
    names = [line.partition(" ")[0] for line in order["if_imported"].splitlines()]
    is_worker = readiness.is_serving() if "if_serving" in order else not _State.has_forked
    return is_worker and all(name in sys.modules for name in names)


def _swap(order: Reply) -> dict[str, str]:
    op, reason = "swapped", "a process has left its release"
    try:
        if _is_fit_to_try(order):
            from modcast._watcher import swap_for_supervisor

            swap_for_supervisor(order["pin"])
        else:
            op = "unfit"
    except BaseException as error:
        reason = str(error) or type(error).__name__
    session = _session.active
    return {"op": op, "release": session.release.id if session else "-", "reason": reason[:2000]}


def _drain(order: Reply, stand_ins: list[int]) -> dict[str, str]:
    try:
        inodes = map(int, filter(None, order["inodes"].split("/")))
        drain(dict(zip(inodes, stand_ins, strict=False)), "awaited" in order)
    except Exception as error:
        say(f"this process could not stop accepting: {error!r}")
    return {"op": "drained"}


class _State:
    link: _Link | None = None
    has_forked = False


def _join(is_starting: bool = False) -> None:
    if (link := _State.link) is not None:
        _State.link = None
        link.close()
    try:
        if _session.active is not None:
            _State.link = _Link(is_starting)
    except (OSError, RuntimeError):
        pass  # There is no supervisor, or no room for a thread.


def _join_in_child() -> None:
    _State.has_forked = False
    _join()


def _note_fork() -> None:
    _State.has_forked = True


def start(kept: list[str]) -> None:
    """Have this process, which has its release, take part in the command's updates."""
    _session.running().export({supervisor.VARIABLE: supervisor.variable_for_children()})
    _session.running().on_declare = _tell_of_declaration
    readiness.start()
    sockets.start(kept)
    _join(is_starting=supervisor.is_topmost)
    os.register_at_fork(after_in_child=_join_in_child, after_in_parent=_note_fork)
