"""Is imported by the stand-in for a script that has not been fetched, and runs the script."""

import os
import signal
import sys

from modcast import _session
from modcast._types import Error


def _fetch(name: str) -> str:
    session = _session.running()
    session.view.require("script", name)
    if not os.path.exists(f"{session.view.layer_prefix}/bin/{name}"):
        raise Error(
            f"release {session.release.id[:12]} has no script {name} for "
            f"{session.agent.interpreter}; choose another Python with MODCAST_PYTHON"
        )
    return f"{session.view.prefix}/bin/{name}"


try:
    _path = _fetch(os.path.basename(os.path.realpath(sys.argv[0])))
except Error as _error:
    sys.exit(f"modcast: {_error}")
# Python ignores these, and an ignored signal stays so through exec.
for _number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(_number, signal.SIG_DFL)
os.execv(_path, [_path, *sys.argv[1:]])
