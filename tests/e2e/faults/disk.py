"""A disk that loses power: of the tree in a directory, only what was synced is sure to stay."""

import contextlib
import os
import shutil
import socket
import stat
import threading
from dataclasses import dataclass

BLOCK_SIZE = 4096


@dataclass
class _Inode:
    mode: int
    # Keeps its number from being used again, and its content readable once it has no name.
    descriptor: int
    # A file's bytes, a link's target, or a directory's inode numbers by name.
    synced: bytes | str | dict
    written: bytes | str | dict = b""
    time: int = 0


class Disk:
    """Follows the syncs below `root` of the programs that `faults` affects.

    It promises what POSIX does and no more: syncing a file does not keep its name, nor syncing
    a directory its files' bytes.
    """

    def __init__(self, root, faults):
        self.root = root
        #: Says, of a path, whether to acknowledge its sync and do nothing.
        self.ignores = lambda path: False
        self._inodes = {}
        self._lock = threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        place = os.open(faults.directory, os.O_PATH)  # The whole path may be too long.
        self._listener.bind(f"/proc/self/fd/{place}/disk")
        os.close(place)
        self._listener.listen()
        self._sync_all()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def cut_power(self):
        """Note what has been written. Nothing may be writing any more."""
        with self._lock:
            self._visit(self._top, "written")
            for inode in self._inodes.values():
                inode.written = self._read(inode)
                inode.time = os.fstat(inode.descriptor).st_mtime_ns

    def come_back(self, chance=None):
        """Make the tree what the last cut may have left. Each call gives another outcome.

        All that was not synced is dropped; or with `chance`, each name and block of it is kept
        or dropped at random, as a disk that reorders writes would have it.
        """
        kept = chance.choice([0.5, 0.9]) if chance else 0
        keeps = lambda: kept and chance.random() < kept  # noqa: E731
        with self._lock:
            shutil.rmtree(self.root)
            self._restore(self._inodes[self._top], self.root, keeps, {})

    def settle(self):
        """Take the tree as it is for synced, and follow it from here."""
        with self._lock:
            self._forget()
            self._sync_all()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        self._forget()

    def _forget(self):
        while self._inodes:
            os.close(self._inodes.popitem()[1].descriptor)

    def _serve(self):
        while True:
            try:
                connection = self._listener.accept()[0]
            except OSError:
                return
            # The program may be killed at any moment.
            with connection, self._lock, contextlib.suppress(OSError, ValueError):
                scope, path = connection.recv(100).decode().split()
                if not self.ignores(name := os.readlink(path)):
                    if scope == "all":
                        self._sync_all()
                    elif (name + "/").startswith(f"{self.root}/"):
                        inode = self._inodes[self._find(path, os.O_PATH)]
                        inode.synced = self._read(inode)
                connection.send(b"!")

    def _sync_all(self):
        self._top = self._find(self.root, os.O_PATH)
        self._visit(self._top, "synced")

    def _visit(self, number, state):
        inode = self._inodes[number]
        setattr(inode, state, content := self._read(inode))
        for child in content.values() if isinstance(content, dict) else []:
            self._visit(child, state)

    def _find(self, path, flags, directory=None):
        descriptor = os.open(path, flags, dir_fd=directory)
        info = os.fstat(descriptor)
        if info.st_ino in self._inodes:
            os.close(descriptor)
        else:
            nothing = {} if stat.S_ISDIR(info.st_mode) else b""
            self._inodes[info.st_ino] = _Inode(info.st_mode, descriptor, nothing, nothing)
        return info.st_ino

    def _read(self, inode):
        path = f"/proc/self/fd/{inode.descriptor}"
        if stat.S_ISLNK(inode.mode):
            return os.readlink("", dir_fd=inode.descriptor)
        if stat.S_ISREG(inode.mode):
            with open(path, "rb") as file:
                return file.read()
        entries = {}
        for name in os.listdir(path) if stat.S_ISDIR(inode.mode) else []:
            with contextlib.suppress(FileNotFoundError):
                entries[name] = self._find(name, os.O_PATH | os.O_NOFOLLOW, inode.descriptor)
        return entries

    def _restore(self, inode, path, keeps, files):
        if stat.S_ISLNK(inode.mode):
            path.symlink_to(self._read(inode))
        elif stat.S_ISDIR(inode.mode):
            path.mkdir(stat.S_IMODE(inode.mode))
            for name in sorted(inode.synced | inode.written):
                if number := (inode.written if keeps() else inode.synced).get(name):
                    self._restore(self._inodes[number], path / name, keeps, files)
        elif inode.descriptor in files:
            os.link(files[inode.descriptor], path)
        elif stat.S_ISREG(inode.mode):
            size = len(inode.written if keeps() else inode.synced)
            old, new = (data[:size].ljust(size, b"\0") for data in (inode.synced, inode.written))
            starts = range(0, size, BLOCK_SIZE)
            path.write_bytes(
                b"".join((new if keeps() else old)[i : i + BLOCK_SIZE] for i in starts)
            )
            path.chmod(stat.S_IMODE(inode.mode))
            files[inode.descriptor] = path
        if os.path.lexists(path):
            os.utime(path, ns=(inode.time, inode.time), follow_symlinks=False)
