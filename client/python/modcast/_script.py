"""Fetches the script that the first argument names, and runs it. A stand-in imports this."""

import os
import signal
import sys

from modcast import _session
from modcast._agent import INTERPRETER
from modcast._types import Error


def _fetch(name: str) -> str:
    session = _session.running()
    session.view.require("script", name)
    if not os.path.exists(f"{session.view.layer_prefix}/bin/{name}"):
        raise Error(
            f"release {session.release.id[:12]} has no script {name} for "
            f"{INTERPRETER}; choose another Python with MODCAST_PYTHON"
        )
    return f"{session.view.prefix}/bin/{name}"


try:
    _path = _fetch(sys.argv[1])
except Error as _error:
    sys.exit(f"modcast: {_error}")
# Python ignores these, and an ignored signal stays so through exec.
for _number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(_number, signal.SIG_DFL)
os.execv(_path, [_path, *sys.argv[2:]])
