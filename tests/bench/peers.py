"""The other ways to get a program's packages to a host. Each method is a `measure.Contender`.

Each peer gets its best. Its packages land in the site-packages of a ready-made environment, since
on `PYTHONPATH` they would be searched for every standard module too.
"""

import contextlib
import hashlib
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from . import fuse
from .artefacts import UV, Artefacts
from .link import Link
from .measure import Start
from .nginx import WebServer
from .process import BASE_ENV, Daemon, run
from .programs import Venv, run_program
from .scratch import Scratch

_SFTP_SERVER = "/usr/lib/openssh/sftp-server"
_CURL = ("curl", "--disable", "--silent", "--show-error", "--fail")


@dataclass(frozen=True)
class Peers:
    artefacts: Artefacts
    scratch: Scratch
    link: Link
    web: WebServer

    @contextlib.contextmanager
    def local(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """An environment that is already on local disk: the time to approach, not a rival."""
        python = self.artefacts.environment().python
        yield lambda: run_program([python], program)

    @contextlib.contextmanager
    def share(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """That environment over sshfs, standing in for NFS. Hosts mount it ahead of time."""
        remote = f"127.0.0.1:{self.artefacts.environment().site_packages}"
        with contextlib.ExitStack() as stack:
            directory, venv = stack.enter_context(self._host())
            mount_point = venv.site_packages
            # There is no SSH and so no login: hence one connection only, and read-only.
            with socket.create_server(("127.0.0.1", 0)) as listener:
                listener.settimeout(30)
                port = self.link.route(listener.getsockname()[1], round_trip_ms)
                options = f"ro,kernel_cache,directport={port}"
                command = ["sshfs", "-f", "-o", options, remote, str(mount_point)]
                sshfs = stack.enter_context(Daemon(command, directory / "sshfs.log"))
                with listener.accept()[0] as peer:
                    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    log = directory / "sftp.log"
                    stack.enter_context(Daemon([_SFTP_SERVER, "-R"], log, stdio=peer.fileno()))
            stack.enter_context(fuse.unmounting(mount_point))
            sshfs.wait_until(mount_point.is_mount, "the share was mounted")
            yield lambda: run_program([venv.python], program)

    @contextlib.contextmanager
    def image(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """One squashfs image, downloaded and then mounted, as XAR does."""
        url = self.web.offer(self.artefacts.image(), round_trip_ms)
        with self._host() as (directory, venv), fuse.unmounting(venv.site_packages):

            def start() -> None:
                run([*_CURL, "--output", directory / "image", url])
                fuse.mount_image(directory / "image", venv.site_packages)
                run_program([venv.python], program)

            yield start

    @contextlib.contextmanager
    def tarball(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """One `tar.zst`, unpacked as it downloads, as a container layer is."""
        url = self.web.offer(self.artefacts.tarball(), round_trip_ms)
        with self._host() as (_, venv):

            def start() -> None:
                run(
                    [*_CURL, url],
                    ["zstd", "--decompress"],
                    ["tar", "--extract", "--no-same-owner", "--directory", venv.site_packages],
                )
                run_program([venv.python], program)

            yield start

    @contextlib.contextmanager
    def uv(self, program: Path, round_trip_ms: int) -> Iterator[Start]:
        """uv with an empty cache, installing just the wheels that the program imports.

        It gets them as a lock file: given their URLs, it spends three round trips on metadata.
        """
        wheels = self.artefacts.wheels_imported_by(program)
        urls = {wheel: self.web.offer(wheel, round_trip_ms) for wheel in wheels}
        with self._host() as (directory, venv):
            lock = directory / "pylock.toml"
            lock.write_text(_lock_file(urls))
            env = {**BASE_ENV, "UV_CACHE_DIR": str(directory / "cache")}
            options = ["--no-config", "--no-index", "--no-deps", "--python", str(venv.python)]

            def start() -> None:
                run([UV, "pip", "install", *options, "-r", lock], env=env)
                # For one run it is fastest to compile only what is imported, and save none of it.
                run_program([venv.python, "-B"], program)

            yield start

    @contextlib.contextmanager
    def _host(self) -> Iterator[tuple[Path, Venv]]:
        with self.scratch.directory() as directory:
            yield directory, Venv.create(directory / "venv", self.artefacts.python)


def _lock_file(urls: Mapping[Path, str]) -> str:
    """A `pylock.toml` (PEP 751) that installs each wheel from its URL."""
    lines = ['lock-version = "1.0"', 'created-by = "modcast"']
    for wheel, url in urls.items():
        name, version, *_ = wheel.name.split("-")
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        lines += [
            "[[packages]]",
            f'name = "{name}"',
            f'version = "{version}"',
            f'wheels = [{{ url = "{url}", hashes = {{ sha256 = "{digest}" }} }}]',
        ]
    return "\n".join(lines) + "\n"
