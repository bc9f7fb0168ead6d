"""Requests to the agent, in the protocol of client/protocol/requests.h.

Each request has a connection of its own. So nothing is shared between threads,
inherited through a fork, or lost when a program closes all its descriptors.
"""

import _imp
import _socket
import os
import sys
from _collections_abc import Callable
from _frozen_importlib_external import MAGIC_NUMBER

from modcast._types import Error, Refused, Unreachable

_PROTOCOL = "2"
_ATTEMPTS = 4
_SILENCE_SECONDS = 30  # A busy agent reports progress far more often.
_LONGEST_SOCKET_PATH = 107
_ERRORS = {"unreachable": Unreachable, "refused": Refused}
_INHERITED_PREFIXES = ("MODCAST_", "XDG_", "HOME", "TMPDIR", "PATH", "PYTHONPATH")


class Reply(dict[str, str]):
    """A reply's fields, and the variables that it asks children to be given."""

    def __init__(self, data: bytes) -> None:
        self.environment: dict[str, str] = {}
        for field in os.fsdecode(data).split("\0"):
            key, _, value = field.partition("=")
            if key == "env":
                name, _, value = value.partition("=")
                self.environment[name] = value
            else:
                self[key] = value


class AwaitedReply:
    """Waits for the agent's reply on a connection when it is freed."""

    def __init__(self, connection: _socket.socket) -> None:
        self._connection = connection

    # By then the interpreter may have dropped its built-in names.
    def __del__(self, failure: type[OSError] = OSError) -> None:
        try:  # noqa: SIM105 (contextlib is not loaded)
            self._connection.recv(1)
        except failure:
            pass
        self._connection.close()


def _has_answered(connection: _socket.socket) -> bool:
    try:
        connection.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    return True


def installation_prefix() -> str:
    """Return the directory that holds this package's `bin` and `share`."""
    parent = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # After `pip install --target` they are beside the package. Otherwise it is
    # in lib/python3.X/site-packages, or in share/modcast/python.
    for prefix in (parent, os.path.normpath(parent + "/../../..")):
        if os.path.exists(prefix + "/bin/modcast"):
            return prefix
    raise Error(f"the modcast program is not installed with {parent}/modcast; install it again")


def _find_interpreter() -> str:
    """Return this Python's program, or for a view's, the one that it leads to."""
    if os.path.exists(sys.prefix + "/.modcast/variables"):
        return os.readlink(sys.prefix + "/bin/python")
    if "python" in os.path.basename(sys.executable or ""):
        return sys.executable
    # It is embedded in another program, or was started by another name.
    return f"{sys.exec_prefix}/bin/python3.{sys.version_info.minor}{sys.abiflags}"


#: The Python that is behind the release.
INTERPRETER = _find_interpreter()


def describe_interpreter() -> dict[str, str]:
    """Return the fields that say which Python this is, and which wheels and bytecode it runs."""
    return {
        "python": INTERPRETER,
        "glibc": str(os.confstr("CS_GNU_LIBC_VERSION")).removeprefix("glibc "),
        "suffix": _imp.extension_suffixes()[0],
        "magic": str(int.from_bytes(MAGIC_NUMBER, "little")),
        "optimize": str(sys.flags.optimize),
    }


class Agent:
    """The agent that serves this process, which is started if need be."""

    def __init__(self, variables: dict[str, str | None]) -> None:
        """`variables` win over the process's environment. None unsets one."""
        own = {
            name: os.environ[name] for name in os.environ if name.startswith(_INHERITED_PREFIXES)
        }
        self.environment = environment = {
            name: value for name, value in (own | variables).items() if value is not None
        }
        self.prefix = installation_prefix()
        try:
            directory = os.getcwd()
        except FileNotFoundError:
            directory = "/"
        #: What every request has.
        self.fields = {
            "protocol": _PROTOCOL,
            "cwd": directory,
            "bootstrap": self.prefix + "/share/modcast/python",
        } | describe_interpreter()
        # A guess that is nearly always right saves starting a program to ask.
        self._guessed = True
        self._cache = os.path.join(
            directory,
            environment.get("MODCAST_CACHE_DIR")
            or (environment.get("XDG_CACHE_HOME") or environment.get("HOME", "") + "/.cache")
            + "/modcast",
        )

    def with_variables(self, variables: dict[str, str | None]) -> "Agent":
        """Return the same agent, to be asked with other settings."""
        agent = Agent(self.environment | variables)
        agent.fields = self.fields
        return agent

    def ask(self, fields: dict[str, str], *meanwhile: "Callable[[], object]") -> Reply:
        """Return the reply, or raise the error in it.

        The first of `meanwhile` runs while the agent works, and the others until it is done.
        """
        for _ in range(_ATTEMPTS):
            reply = self._try(fields, meanwhile)
            if reply is None or "elsewhere" in reply:
                self._start()
                continue
            if reply.get("protocol") != _PROTOCOL:
                raise Error(
                    f"the running agent speaks protocol {reply.get('protocol')} and this "
                    f"modcast speaks {_PROTOCOL}; run 'modcast agent stop'"
                )
            if "error" in reply:
                raise _ERRORS.get(reply["error"], Error)(reply["reason"])
            self._guessed = False
            return reply
        raise Unreachable(f"the agent keeps exiting; see {self._cache}/agent.log")

    def send(self, fields: dict[str, str]) -> _socket.socket | None:
        """Send a request, and return the connection; None if no agent is there."""
        request = [f"{key}={value}" for key, value in (self.fields | fields).items()]
        request += [f"env={name}={value}" for name, value in self.environment.items()]
        if self._guessed:
            request.append("guessed=1")
        try:
            connection = _socket.socket(_socket.AF_UNIX)
        except OSError as error:
            raise Error(f"cannot open a socket to the agent: {error.strerror}") from None
        try:
            self._connect(connection)
            connection.sendall(os.fsencode("\0".join(request)) + b"\0\0", _socket.MSG_NOSIGNAL)
        except BaseException as error:
            connection.close()
            self._raise_unless_gone(error)
            return None
        return connection

    def _try(
        self, fields: dict[str, str], meanwhile: "tuple[Callable[[], object], ...]"
    ) -> Reply | None:
        """Return None if no agent is there, or it goes away before it answers."""
        if (connection := self.send(fields)) is None:
            return None
        try:
            for task in meanwhile:
                if task is meanwhile[0] or not _has_answered(connection):
                    task()
            return self._receive(connection)
        except OSError as error:
            self._raise_unless_gone(error)
            return None
        finally:
            connection.close()

    def _raise_unless_gone(self, error: BaseException) -> None:
        if not isinstance(error, OSError) or error.errno is None:
            raise error  # It is from one of the program's signal handlers.
        if isinstance(error, BlockingIOError):
            raise Unreachable(f"the agent of {self._cache} does not answer") from None

    def _connect(self, connection: _socket.socket) -> None:
        # The kernel's timeout, unlike Python's, also waits for a full backlog.
        connection.setblocking(True)
        timeval = _SILENCE_SECONDS.to_bytes(8, sys.byteorder) + bytes(8)
        for option in (_socket.SO_RCVTIMEO, _socket.SO_SNDTIMEO):
            connection.setsockopt(_socket.SOL_SOCKET, option, timeval)
        path = os.fsencode(self._cache + "/agent.sock")
        if len(path) <= _LONGEST_SOCKET_PATH:
            connection.connect(path)
        else:
            directory = os.open(self._cache, os.O_PATH)
            try:
                connection.connect(f"/proc/self/fd/{directory}/agent.sock")
            finally:
                os.close(directory)
        # A request may hold a token, and a reply names code to run.
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        if int.from_bytes(credentials[4:8], sys.byteorder) != os.geteuid():
            raise PermissionError(1, "the socket is another user's")

    @staticmethod
    def _receive(connection: _socket.socket) -> Reply | None:
        data = bytearray()
        while piece := connection.recv(1 << 16):
            data += piece
            if data.endswith(b"\0\0"):
                reply = Reply(bytes(data[:-2]).rpartition(b"\0\0")[2])
                if "done" not in reply:
                    return reply
                data.clear()
        return None

    def _start(self) -> None:
        """Have the modcast program find the cache and start its agent."""
        program = self.prefix + "/bin/modcast"
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0) as output:
            try:
                process = os.posix_spawn(
                    program,
                    [program, "agent", "start"],
                    self.environment,
                    file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, 1, 2)],
                )
            except OSError as error:
                raise Error(f"cannot run {program}: {error.strerror}") from None
            finally:
                os.close(writer)
            # One line, in one write. A child forked meanwhile may keep the pipe open.
            line = os.fsdecode(output.read(1 << 16)).rstrip("\n")
        try:  # noqa: SIM105 (contextlib is not loaded)
            os.waitpid(process, 0)
        except ChildProcessError:
            pass  # The program reaps its children itself.
        if not line.startswith("/"):
            raise Error(line.removeprefix("modcast: ") or f"{program} failed")
        self._cache = line
        self._guessed = False
