"""Keeps new child processes from starting on the wrong release."""

import _thread
import os
import sys

from modcast._process_log import mmap_module
from modcast._types import RestartRequired

# "GENERATION:RELEASE": the release that a watcher last refused to swap to, in this process or one
# that shares a fork with it, and the move that it had seen. A later move may try it again.
_refused = mmap_module.mmap(-1, 128)
#: Not empty once this process has forked, or has been forked.
is_forked: set[bool] = set()
os.register_at_fork(before=lambda: is_forked.add(True))


def note_refusal(position: str, release: str) -> None:
    _refused[:] = f"{position.partition(':')[0]}:{release}".encode().ljust(len(_refused))


def check_no_worker_refused(position: str, release: str) -> None:
    generation, _, refused = _refused[:].decode().rstrip().partition(":")
    if refused == release and int(generation) >= int(position.partition(":")[0]):
        raise RestartRequired("a process that shares a fork with this one could not swap to it")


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
