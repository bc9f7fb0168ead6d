"""What a process knows of its release on disk, and how it gets the rest."""

import os
import posix
import sys

from modcast._agent import Agent, Reply
from modcast._types import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec

_ROW_LENGTH = 4

#: What this process has looked for in its release. A swap must not change the answers unseen.
names_sought: set[str] = set()
directories_listed: set[str] = set()  # As "/" or "/a/b/".
metadata_sought: set[str] = set()  # By project; "" for all.


def say(message: str) -> None:
    """Write a line to stderr, if the program has one. It must never land in stdout."""
    try:  # noqa: SIM105 (contextlib is not loaded)
        sys.stderr.write(f"modcast: {message}\n")
    except (AttributeError, OSError, ValueError):
        pass


def rebase_path(path: str, old_site: str, new_site: str) -> str:
    """Return what `path` is in another view, if it is in this one."""
    if isinstance(path, str) and (path + "/").startswith(old_site + "/"):
        return new_site + path[len(old_site) :]
    return path


def path_in_release(file: str) -> str:
    """Return the path in site-packages of a file in any view or layer."""
    return file.partition("/site-packages/")[2]


def read_range(path: str, offset: int = 0, length: int | None = None) -> bytes:
    """Read from a file. No descriptor is kept, since the program may close it."""
    descriptor = posix.open(path, posix.O_RDONLY)
    try:
        if length is None:
            length = posix.fstat(descriptor).st_size
        return posix.pread(descriptor, length, offset)
    finally:
        posix.close(descriptor)


def _items(data: bytes) -> list[str]:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape").split("\0")


def _pairs(text: str) -> dict[str, str]:
    items = text.split("/")
    return dict(zip(items[::2], items[1::2], strict=False))


class ModuleIndex:
    """The module files of one unit: the distributions that the agent lays out together.

    docs/reference/host-formats.md has the format. A directory is decoded when it is
    searched, so a large package costs little.
    """

    def __init__(self, data: bytes, pack_directory: str) -> None:
        end = 8 + 8 * int.from_bytes(data[:8], sys.byteorder)
        head, *self._names = data[end:].split(b"\0\0")
        packs, *directories = _items(head)
        if not packs or self._names[len(directories) :] != [b""]:
            raise ValueError("the index is cut short")
        self._directories = {path: position for position, path in enumerate(directories)}
        self._table = memoryview(data)[8:end].cast("Q")
        self._packs = [f"{pack_directory}/{name}" for name in packs.split("/")]
        self._rows: dict[str, dict[str, int]] = {}

    def has_directory(self, directory: str) -> bool:
        """Whether there are modules to find in a directory such as "/" or "/a/b/"."""
        return directory in self._directories

    def rows_in(self, directory: str) -> dict[str, int]:
        """Return where the row of each of those modules' files starts."""
        if directory not in self._directories:
            return {}
        if directory not in self._rows:
            position = self._directories[directory]
            starts = range(self._table[position], len(self._table), _ROW_LENGTH)
            self._rows[directory] = dict(zip(_items(self._names[position]), starts, strict=False))
        return self._rows[directory]

    def describe(self, row: int) -> tuple[int, tuple[str, int, int] | None]:
        """Return a file's size, and the pack, offset and length of its code object."""
        size, pack, offset, length = self._table[row : row + _ROW_LENGTH]
        return size, (self._packs[pack], offset, length) if length else None


class View:
    """A site-packages directory that fills on demand. Safe for threads."""

    def __init__(self, agent: Agent, reply: Reply, program: str) -> None:
        self.site = reply["site"]
        #: How the path of a served file starts: in the view, or with its links resolved.
        self.prefixes = (self.site + "/", reply["layer"] + "/")
        #: The directory that has this view, and those of other releases.
        self.home = self.site.rpartition("/views/")[0] + "/views/"
        self.prefix = reply["prefix"]
        self.layer_prefix = reply["layer"].rsplit("/", 3)[0]
        #: Whether the settings say to fetch only what is used.
        self.is_frugal = bool(reply["frugal"])
        self.trace = bool(reply["trace"])
        #: The top-level names that the release has, but the disk may not.
        self.pending = set(reply["pending"].split("/")) - {""}
        #: The unit of each top-level name that is on disk with all that it needs.
        self.ready: dict[str, str] = {}
        #: The names that this process waited for the network to bring.
        self.downloaded: set[str] = set()
        #: The seconds that an import waited for its files, before its lookup.
        self.waited: dict[str, float] = {}
        #: Is shown the specs of modules that may run without the ImportAuditor seeing it.
        self.notice_early: Callable[[ModuleSpec], None] = lambda spec: None
        #: The last error in getting files, for where a caller swallows it.
        self.failure: Error | None = None
        #: Is called when the last files have arrived.
        self.on_complete: Callable[[], object] = lambda: None
        self._agent = agent
        self._request = {"op": "require", "release": reply["release"], "program": program}
        self._index_directory = reply["indexes"]
        self._pack_directory = reply["bytecode"]
        self._indexes: dict[str, ModuleIndex] = {}
        self._checked: dict[str, int] = {}
        self._tests = _pairs(reply["tests"])
        self.is_complete = False
        self._granted: set[tuple[str, str]] = set()
        self._note_ready(reply)

    def require_module(self, name: str) -> None:
        """Put a top-level name on disk, if the release has it."""
        if name in self.pending:
            self._ask({"module": name}, f"import {name}")

    def require_entry(self, name: str) -> None:
        """Put a file or directory of the top level on disk, if the release has it."""
        module = name.removesuffix(".py")
        if module in self.pending:
            self.require_module(module)
        elif module not in self.ready and not (
            name.endswith("-info") and ("metadata", "") in self._granted
        ):
            self.require("entry", name)

    def require(self, kind: str, name: str = "") -> bool:
        """Put an "entry", "script", "project", "metadata", "data" or "everything" on disk.

        Returns False if that was known to be there.
        """
        if kind == "metadata":
            metadata_sought.add(name)
        # A stand-in that is running has not been replaced, whatever else has arrived.
        if (self.is_complete and kind != "script") or (kind, name) in self._granted:
            return False
        self._ask({kind: name}, f"fetch {kind} {name}".rstrip())
        self._granted.add((kind, name))
        return True

    def repair(self, name: str) -> None:
        """Have the files of a top-level name checked, and fetched again if damaged."""
        self._ask({"module": name, "repair": "1"}, f"repair the cached copy of {name}")

    def was_checked(self, name: str, written: int) -> bool:
        """Whether the files of a top-level name have been checked since the time `written`."""
        unit = self.ready[name]
        if written > self._checked.get(unit, 0):
            # That is the time of the unit's marker, in the layer or in the view.
            for prefix in self.layer_prefix, self.prefix:
                try:
                    checked = posix.lstat(f"{prefix}/.modcast/{unit}").st_mtime_ns
                except FileNotFoundError:
                    continue
                # One repair is enough, even if the clock has been set back.
                self._checked[unit] = max(checked, written)
                return written <= checked
        return True

    def notice_completion(self) -> None:
        """Find out whether the agent has fetched the rest by itself."""
        if posix.access(self.prefix + "/.modcast/complete", posix.F_OK):
            self.on_complete()

    def restore(self) -> None:
        """Have the view made again, if the cache has been deleted."""
        if not posix.access(self.prefix + "/pyvenv.cfg", posix.F_OK):
            self._ask({"present": "1"}, "restore the release")

    def index(self, name: str) -> ModuleIndex:
        """Return the index of a top-level name that is ready."""
        try:
            return self._read_index(self.ready[name])
        except (FileNotFoundError, ValueError):
            self.repair(name)
            return self._read_index(self.ready[name])

    def has_published(self, file: str) -> bool:
        """Whether a module's file in this view is the release's, and not one that was added."""
        path = "/" + path_in_release(file)
        top, is_directory, _ = path[1:].partition("/")
        if is_directory and "." in top:
            return True  # Only what has an importable name is indexed.
        if (name := top.partition(".")[0]) in self.ready:
            stem, _, suffix = path.rpartition("/__init__.")
            directory = (stem if stem and "/" not in suffix else path).rpartition("/")[0] + "/"
            if path[len(directory) :] in self.index(name).rows_in(directory):
                return True
        # Nor is what symlinks lead to.
        return "/" + path_in_release(os.path.realpath(file)) != path

    def test_bytecode(self, name: str, directory: str, file: str) -> tuple[str, int, int] | None:
        """Return where a test module's code is, if that was on disk when the view was opened."""
        if (unit := self._tests.get(self.ready[name])) is None:
            return None
        try:
            index = self._read_index(unit)
        except (FileNotFoundError, ValueError):
            return None  # The source serves, until the cache is next verified.
        row = index.rows_in(directory).get(file)
        return None if row is None else index.describe(row)[1]

    def _read_index(self, unit: str) -> ModuleIndex:
        if unit not in self._indexes:
            data = read_range(f"{self._index_directory}/{unit}")
            self._indexes[unit] = ModuleIndex(data, self._pack_directory)
        return self._indexes[unit]

    def _ask(self, fields: dict[str, str], purpose: str) -> None:
        try:
            reply = self._agent.ask(self._request | fields)
        except Error as error:
            self.failure = type(error)(f"cannot {purpose}: {error}")
            raise self.failure from None
        # Another tool's finder on the view would go by its old listing.
        finder = sys.path_importer_cache.get(self.site)
        if finder is not None and hasattr(finder, "invalidate_caches"):
            finder.invalidate_caches()
        self._note_ready(reply)

    def _note_ready(self, reply: Reply) -> None:
        ready = _pairs(reply["ready"])
        if reply.get("downloaded"):
            self.downloaded |= self.pending.intersection(ready)
        # In this order, so that another thread finds each name in one of the two.
        self.ready.update(ready)
        self.pending.difference_update(ready)
        if reply["complete"] and not self.is_complete:
            self.is_complete = True
            self.on_complete()
