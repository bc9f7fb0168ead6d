"""Temporary directories whose clean-up does not slow the next measurement.

Without a journal, ext4 steps over every inode freed in the last minute each time that it creates
a file. Deleting one contender's files would tax the next, so files are only emptied as the run
goes, which returns their space, and deleted when it ends.
"""

import contextlib
import itertools
import os
import shutil
import stat
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

_INODE_REUSE_SECONDS = 60


class Scratch:
    """Hands out directories under `parent`, and deletes them when the `with` block ends."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self._last_deletion = parent / "last-deletion"
        self._numbers = itertools.count()

    def __enter__(self) -> "Scratch":
        self._parent.mkdir(parents=True, exist_ok=True)
        self._root = Path(tempfile.mkdtemp(prefix="", dir=self._parent))
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._root)
        os.sync()
        self._last_deletion.touch()

    @contextlib.contextmanager
    def directory(self) -> Iterator[Path]:
        """Yields a new, empty directory. Afterwards none of it is left for the disk to write."""
        path = self._root / str(next(self._numbers))
        path.mkdir()
        try:
            yield path
        finally:
            _empty_files(path)
            os.sync()

    def seconds_until_settled(self) -> float:
        """How much longer the deletions of the previous run may slow this one."""
        if not self._last_deletion.exists():
            return 0
        return max(0, self._last_deletion.stat().st_mtime + _INODE_REUSE_SECONDS - time.time())


def _empty_files(root: Path) -> None:
    """Truncates the files under `root`, except any that also has a hard link outside it."""
    links_seen: Counter[int] = Counter()
    for directory, _, names in os.walk(root):
        os.chmod(directory, 0o700)  # So that it can be deleted, even if it was read-only.
        for name in names:
            path = os.path.join(directory, name)
            status = os.lstat(path)
            links_seen[status.st_ino] += 1
            if stat.S_ISREG(status.st_mode) and links_seen[status.st_ino] == status.st_nlink:
                os.chmod(path, 0o600)
                os.truncate(path, 0)
