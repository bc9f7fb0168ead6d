"""The peer for a small change: rsync, to its daemon on the host."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from .process import Daemon, free_port

# There is no SSH, which spares rsync a login and encryption.
_CONFIG = """
use chroot = no
reverse lookup = no
log file = {directory}/rsync.log
[site]
path = {destination}
read only = no
munge symlinks = no
"""


@contextlib.contextmanager
def start_rsync(directory: Path, destination: Path) -> Iterator[int]:
    """Yields the loopback port of a daemon whose module `site` is `destination`."""
    config = _CONFIG.format(directory=directory, destination=destination)
    if os.getuid() == 0:  # Or it would become nobody.
        config += "uid = 0\ngid = 0\n"
    (directory / "rsyncd.conf").write_text(config)
    port = free_port()
    command = ["rsync", "--daemon", "--no-detach", f"--config={directory / 'rsyncd.conf'}"]
    command += ["--address=127.0.0.1", f"--port={port}", "--sockopts=TCP_NODELAY"]
    with Daemon(command, directory / "rsync.err") as daemon:
        daemon.wait_until(lambda: _is_listening(port), "rsync listened")
        yield port


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
