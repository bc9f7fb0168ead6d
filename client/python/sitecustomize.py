"""Activates modcast in a Python that has this directory on PYTHONPATH.

Every Python that a served program starts runs this file, so it must be valid in
all versions, including those that it leaves alone.
"""

import os
import sys


def _is_another_environment():
    # type: () -> bool
    """Whether this is a virtual environment, and not the one that runs the release.

    A view is one too. Its Python has activated modcast by itself.
    """
    own = os.path.dirname(os.environ.get("MODCAST_INTERPRETER", ""))
    # The variable may be from another host.
    if sys.prefix == sys.base_prefix or not os.path.isdir(own):
        return False
    return os.path.realpath(own) != os.path.realpath(sys.prefix + "/bin")


_here = os.path.dirname(os.path.abspath(__file__))
_is_supported = sys.version_info >= (3, 10) and sys.implementation.name == "cpython"
_activates = _is_supported and not _is_another_environment()

if _activates:
    sys.path.insert(0, _here)  # Before any other "modcast".
    try:
        from modcast import _startup
    except BaseException as _error:
        # site would swallow this, and the program would import local copies.
        os.write(2, ("modcast: activation failed: %r\n" % _error).encode())
        os._exit(1)

sys.path[:] = [_path for _path in sys.path if os.path.abspath(_path) != _here]

if _activates:
    _startup.activate()

# Make way for the sitecustomize that this one hides. If there is none, site
# takes the ImportError as it would have.
_this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
