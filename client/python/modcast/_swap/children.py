"""Keeps new child processes from starting on an old release."""

import _thread
import os
import sys


def retire_fork_server() -> None:
    """Have multiprocessing start a new fork server, since the running one has the old modules.

    The old one ends by itself when the last of its children has.
    """
    server = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    if server is None:
        return
    with server._lock:
        if (pid := server._forkserver_pid) is None:
            return
        os.close(server._forkserver_alive_fd)
        server._forkserver_address = server._forkserver_alive_fd = server._forkserver_pid = None
    _thread.start_new_thread(_reap, (pid,))


def _reap(pid: int) -> None:
    try:  # noqa: SIM105 (contextlib may not be loaded)
        os.waitpid(pid, 0)
    except ChildProcessError:
        pass  # It is the child of the process that this one was forked from.
