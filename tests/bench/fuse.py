"""FUSE mounts, which two of the peers need and many containers forbid."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from .process import BenchError, run


@contextlib.contextmanager
def unmounting(mount_point: Path) -> Iterator[None]:
    """Unmounts whatever the block mounts there, which also ends the process that serves it."""
    try:
        yield
    finally:
        if mount_point.is_mount():
            run(["fusermount3", "-u", "-z", mount_point])


def mount_image(image: Path, mount_point: Path) -> None:
    """Returns once a squashfs image is mounted. XAR uses this driver too: it is the faster one."""
    run(["squashfuse_ll", image, mount_point])


def why_unusable(directory: Path) -> str | None:
    """Tries a mount in the empty `directory`. Returns what went wrong, or None if it worked."""
    image, mount_point = directory / "image", directory / "mount"
    mount_point.mkdir()
    try:
        run(["mksquashfs", mount_point, image])
        with unmounting(mount_point):
            mount_image(image, mount_point)
    except BenchError as error:
        return str(error).splitlines()[-1]
    return None
