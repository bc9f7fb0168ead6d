"""The process's log of what it imports, which the agent sends to the audit log.

The log is a file that the process has mapped. So an entry costs no system call,
and is there even if the process is killed a moment later. The format is in
docs/reference/host-formats.md.
"""

import _thread
import atexit
import os
import sys
import time
from _frozen_importlib import BuiltinImporter, module_from_spec
from _frozen_importlib_external import PathFinder

from modcast._agent import Agent, AwaitedReply, Reply
from modcast._types import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mmap import mmap
    from typing import Any

_HEADER_SIZE = 8  # The agent's, to note how far it has got.
_FIRST_SIZE = 128 * 1024 - 7  # An unusual size, to know the file by.
_GAP = b"gap\t%d\tthe disk was full, so the rest of this process's imports are missing\n"
_ROOM_FOR_GAP = 200
_SEPARATORS = dict.fromkeys(b"\0\t\n", " ")


def standard_extension(name: str) -> "Any":
    """Load a compiled module of the standard library, and leave its name free.

    The program may have a module of its own by that name.
    """
    spec = BuiltinImporter.find_spec(name) or PathFinder.find_spec(
        name, [entry for entry in sys.path if str(entry).endswith("/lib-dynload")]
    )
    if spec is None or spec.loader is None:
        raise Error(f"this Python lacks the standard module {name}")
    previous = sys.modules.get(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    # An extension of the old kind puts itself there.
    if previous is None:
        sys.modules.pop(name, None)
    else:
        sys.modules[name] = previous
    return module


_fcntl = standard_extension("fcntl")
mmap_module = standard_extension("mmap")
# A mapping keeps a descriptor, and closes it when it is freed. By then the program
# may have closed that and reused its number, so no mapping is ever freed.
_mappings: "list[mmap]" = []


class ProcessLog:
    """Logs one process's imports and swaps. It never raises, and no import waits for it.

    The Session has one. A swap is told to it with `swapped`, just before the new
    code runs; a swap that did not happen, with `swap_failed`.
    """

    def __init__(self, agent: Agent, reply: Reply, program: str) -> None:
        self._agent = agent
        self._directory = reply["logs"]
        self._host = reply["host"]
        self._flush = "flush" in reply
        self._names: list[str] = []
        self._earlier_releases: set[str] = set()
        self._program = program
        self._release, self._ref = reply["release"], reply["ref"]
        self._lock = _thread.RLock()
        self._path = ""
        self._mapping: mmap | None = None
        self._own_mappings: list[mmap] = []
        self._broken = False

    def start(self) -> None:
        _open_logs.append(self)
        self._open()

    def imported(self, name: str) -> None:
        """Log a served module, or a start-up file, that is about to run."""
        if not name.isprintable():
            name = name.translate(_SEPARATORS)
        self._names.append(name)
        self._write(f"i\t{time.time_ns()}\t{name}\n")

    def shadowed(self, name: str, origin: str) -> None:
        """Log a served name that is loaded from somewhere else."""
        self._write_event("shadowed", name, origin)

    def swapped(self, release: str, ref: str) -> None:
        """Log that the process is on another release: later imports are of that one."""
        self._write_event("swap", release, ref)
        self._earlier_releases.add(self._release)
        self._release, self._ref = release, ref

    def swap_failed(self, detail: str, restart_required: bool = False) -> None:
        """Log that the process stays on its release.

        `detail` should name the release and the cause. It must not quote the
        message of the program's own exception, which may hold secrets.
        """
        self._write_event("restart-required" if restart_required else "swap-failed", detail)

    def stop(self) -> AwaitedReply | None:
        """End the log. If the agent may die soon, freeing the result waits for it to be sent."""
        with self._lock:
            if self in _open_logs:
                _open_logs.remove(self)
            if self._mapping is not None:
                self._write_event("exit", "")
            self._close()
        return self._tell_agent({"op": "exit", "release": self._release}, wait=self._flush)

    def _write_event(self, kind: str, *fields: str) -> None:
        texts = [field.translate(_SEPARATORS) for field in fields]
        self._write("\t".join([kind, str(time.time_ns()), *texts]) + "\n")

    def _write(self, entry: str) -> None:
        data = entry.encode("utf-8", "backslashreplace")
        with self._lock:
            log = self._mapping
            if log is None or log.tell() + len(data) + _ROOM_FOR_GAP > len(log):
                log = self._make_room(len(data))
            if log is not None:
                log.write(data)

    def _make_room(self, size: int) -> "mmap | None":
        if self._broken:
            return None
        if self._mapping is None:
            # Something is imported after the exit handlers have run.
            self._open()
            return self._mapping
        position = self._mapping.tell()
        try:
            self._map(os.O_RDWR, 2 * len(self._mapping) + size).seek(position)
        except OSError:
            self._mapping.write(_GAP % time.time_ns())
            self._mapping = None
            self._broken = True
        return self._mapping

    def _open(self) -> None:
        self._path = f"{self._directory}/{os.urandom(16).hex()}"
        try:
            self._map(os.O_RDWR | os.O_CREAT | os.O_EXCL, _FIRST_SIZE).seek(_HEADER_SIZE)
        except OSError as error:
            self._broken = True
            if os.path.exists(self._path):
                os.unlink(self._path)
            self._tell_agent({"op": "gap", "detail": f"a process could not log: {error.strerror}"})
        else:
            fields = str(os.getpid()), self._release, self._ref, self._host, self._program
            self._write_event("start", *fields)

    def _map(self, flags: int, size: int) -> "mmap":
        descriptor = os.open(self._path, flags, 0o600)
        try:
            if flags & os.O_CREAT:
                # The mapping keeps this lock until the process ends or calls exec.
                _fcntl.flock(descriptor, _fcntl.LOCK_EX)
            # Without the room set aside, a full disk would be a SIGBUS.
            os.posix_fallocate(descriptor, 0, size)
            log: mmap = mmap_module.mmap(descriptor, size)
        finally:
            os.close(descriptor)
        _mappings.append(log)
        self._own_mappings.append(log)
        self._mapping = log
        return log

    def _close(self) -> None:
        """Let go of the log, through those descriptors that are still its own."""
        mappings, self._own_mappings, self._mapping = self._own_mappings, [], None
        for mapping in mappings:
            try:
                if mapping.size() == len(mappings[-1]):
                    _mappings.remove(mapping)
                    mapping.close()
            except OSError:
                continue

    def _tell_agent(self, request: dict[str, str], wait: bool = False) -> AwaitedReply | None:
        try:
            if (connection := self._agent.send(request)) is None:
                self._agent.ask(request)
            elif wait:
                return AwaitedReply(connection)
            else:
                connection.close()
        except Error:
            pass  # The next agent finds the log.
        return None

    def _after_fork(self) -> None:
        self._lock = _thread.RLock()
        self._close()
        self._broken = False
        self._open()
        self._write("\t".join(["inherited", str(time.time_ns()), *self._names]) + "\n")
        for release in self._earlier_releases:
            self._write_event("used", release)


_open_logs: list[ProcessLog] = []


def _give_the_child_its_own_logs(keep_until_the_very_end: object = _mappings) -> None:
    for log in _open_logs:
        log._after_fork()


def _stop_all() -> None:
    # The records travel while the interpreter frees its modules, of which sys is the last.
    vars(sys)["_modcast_replies"] = [log.stop() for log in list(_open_logs)]


os.register_at_fork(after_in_child=_give_the_child_its_own_logs)
atexit.register(_stop_all)
