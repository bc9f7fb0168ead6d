"""Runs a script of the release, for the stand-in that `modcast run` put on PATH."""

import os
import sys
from _frozen_importlib_external import SourceFileLoader

from modcast import _session
from modcast._types import Error

# The first line that publishing gives every Python script.
_PYTHON_SHEBANG = b"#!/usr/bin/env python3\n"


def _fetch(name: str) -> str:
    session = _session.active
    if session is None:
        raise Error(f"{name} is a script of a release; start it with 'modcast run'")
    session.view.require("script", name)
    path = f"{session.view.scripts}/{name}"
    if not os.path.exists(path):
        raise Error(
            f"release {session.release.id[:12]} has no script {name} for {sys.executable}; "
            "choose another Python with MODCAST_PYTHON"
        )
    return path


def prepare(stand_in: str) -> object:
    """Make this process look as if the script had started it, and return its code.

    A script that is not Python replaces the process instead.
    """
    try:
        path = _fetch(os.path.basename(stand_in))
    except Error as error:
        sys.exit(f"modcast: {error}")
    with open(path, "rb") as script:
        source = script.read(len(_PYTHON_SHEBANG))
        if source != _PYTHON_SHEBANG:
            import signal

            # Python ignores these, and an ignored signal stays so through exec.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execv(path, [path, *sys.argv[1:]])
        source += script.read()
    sys.argv[0] = path
    if os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(stand_in)):
        sys.path[0] = os.path.dirname(path)
    vars(sys.modules["__main__"]).update(
        __file__=path, __loader__=SourceFileLoader("__main__", path)
    )
    return compile(source, path, "exec", dont_inherit=True)
