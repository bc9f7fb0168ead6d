"""The web server from which the peers download."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .link import Link
from .process import Daemon, free_port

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

    def offer(self, file: Path, round_trip_ms: int | None) -> str:
        """Returns a URL that gives `file`, from memory as a busy server would. None: no link."""
        served = self.root / file.name
        if not served.exists():
            served.symlink_to(file)
            file.read_bytes()
        port = self.port if round_trip_ms is None else self.link.route(self.port, round_trip_ms)
        return f"http://127.0.0.1:{port}/{file.name}"


@contextlib.contextmanager
def start_nginx(directory: Path, link: Link) -> Iterator[WebServer]:
    """Runs nginx on a free loopback port, with all its files in `directory`."""
    port = free_port()
    (directory / "files").mkdir()
    (directory / "nginx.conf").write_text(_CONFIG.format(port=port))
    command = ["nginx", "-p", str(directory), "-c", "nginx.conf", "-e", "stderr"]
    with Daemon(command, directory / "nginx.log") as nginx:
        # It writes this file once it is listening.
        nginx.wait_until((directory / "nginx.pid").exists, "nginx started")
        yield WebServer(directory / "files", port, link)
