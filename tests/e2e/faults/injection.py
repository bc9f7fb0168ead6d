"""Controls interposer.c, which injects faults into modcast's real programs."""

import mmap
import os
import subprocess
import uuid
from pathlib import Path
from unittest import mock

KINDS = ["write", "sync", "rename", "create", "remove", "network"]
_COUNTDOWN, _RELOAD, _KINDS, _ROOM, _FILE_SYSTEM = range(5)


def build_interposer(directory):
    library = directory / "interposer.so"
    source = Path(__file__).with_name("interposer.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source], check=True)
    return library


class Faults:
    """What befalls the programs of one `role` that are started with `env`. At first, nothing."""

    def __init__(self, library, directory, role):
        directory.mkdir(parents=True)
        self.directory = directory
        self.env = {"LD_PRELOAD": str(library), "FAULTS": str(directory)}
        (directory / "kills").touch()
        self._kills_seen = 0
        with (directory / role).open("w+b") as file:
            file.truncate(8 * (_FILE_SYSTEM + 1))
            self._control = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.make_room()
        self.reboot()

    def kill_at(self, kinds, count, then=0):
        """Kill at the `count`th moment before or after such a call, and a successor at `then`.

        A write that is struck before it is made is torn in half.
        """
        self.disarm()
        self._control[_KINDS] = sum(1 << KINDS.index(kind) for kind in kinds)
        self._control[_RELOAD] = then
        self._control[_COUNTDOWN] = count

    def disarm(self):
        self._control[_KINDS] = self._control[_RELOAD] = self._control[_COUNTDOWN] = 0

    def new_kills(self):
        """Return the role and the kind of call of each kill since this was last called."""
        lines = (self.directory / "kills").read_text().splitlines()[self._kills_seen :]
        self._kills_seen += len(lines)
        return [tuple(line.split()) for line in lines]

    def fill_after(self, size):
        """Have the disk take `size` more bytes. A new name counts as 512."""
        self._control[_ROOM] = size

    def make_room(self):
        self._control[_ROOM] = -1

    def disguise_file_system(self, magic):
        self._control[_FILE_SYSTEM] = magic

    def reboot(self):
        """Give the programs that start from now on another boot id."""
        (self.directory / "boot").write_text(f"{uuid.uuid4()}\n")

    def start(self, server):
        with mock.patch.dict(os.environ, self.env):
            return server.start()
