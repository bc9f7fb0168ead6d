"""The web server from which the peers download."""

import contextlib
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .link import Link
from .process import Daemon

# One process, so that it does not change user and lose the right to read the files.
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  sendfile on;
  root files;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  server {{ listen 127.0.0.1:{port}; }}
}}
"""


@dataclass(frozen=True)
class WebServer:
    root: Path
    port: int
    link: Link

    def offer(self, file: Path, round_trip_ms: int) -> str:
        """Returns a URL that gives `file` across the link, from memory as a busy server would."""
        served = self.root / file.name
        if not served.exists():
            served.symlink_to(file)
            file.read_bytes()
        return f"http://127.0.0.1:{self.link.route(self.port, round_trip_ms)}/{file.name}"


@contextlib.contextmanager
def start_nginx(directory: Path, link: Link) -> Iterator[WebServer]:
    """Runs nginx on a free loopback port, with all its files in `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (directory / "files").mkdir()
    (directory / "nginx.conf").write_text(_CONFIG.format(port=port))
    command = ["nginx", "-p", str(directory), "-c", "nginx.conf", "-e", "stderr"]
    with Daemon(command, directory / "nginx.log") as nginx:
        # It writes this file once it is listening.
        nginx.wait_until((directory / "nginx.pid").exists, "nginx started")
        yield WebServer(directory / "files", port, link)
