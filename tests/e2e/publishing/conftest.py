import sys

import pytest
from uv import find_uv_bin

from tests.e2e.publishing.tools import Installer


@pytest.fixture(params=["uv", "pip"])
def installer(request, host):
    """Put uv, or only pip, on the host's PATH, with `installer.index` as the only index."""
    directory = host.home / "tools"
    directory.mkdir()
    program = directory / request.param
    if request.param == "uv":
        program.symlink_to(find_uv_bin())
    else:
        program.write_text(f'#!/bin/sh\nexec {sys.executable} -m pip "$@"\n')
        program.chmod(0o755)
    installer = Installer(request.param, host)
    host.env["PATH"] = host.env["PATH"].replace(":/usr/bin", f":{directory}:/usr/bin")
    host.env.update(
        PIP_NO_INDEX="1",
        PIP_FIND_LINKS=installer.index,
        PIP_DISABLE_PIP_VERSION_CHECK="1",
        UV_OFFLINE="1",
        UV_FIND_LINKS=installer.index,
    )
    return installer
