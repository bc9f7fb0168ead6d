"""Activates modcast in any Python that has this directory on PYTHONPATH.

Every Python that a served program starts runs this file, so it must be valid in
all versions, including those that it leaves alone.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_supported = sys.version_info >= (3, 10) and sys.implementation.name == "cpython"

if _supported:
    sys.path.insert(0, _here)  # Before any other "modcast".
    try:
        from modcast import _startup
    except BaseException as _error:
        # site would swallow this, and the program would import local copies.
        os.write(2, ("modcast: activation failed: %r\n" % _error).encode())
        os._exit(1)

sys.path[:] = [_path for _path in sys.path if os.path.abspath(_path) != _here]

if _supported:
    _startup.activate()

# Make way for the sitecustomize that this one hides. If there is none, site
# takes the ImportError as it would have.
_this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
finally:
    if _supported:
        # Programs give children a copy of sys.path as their PYTHONPATH, so this
        # directory stays in it. With no finder, nothing is looked up there.
        sys.path.insert(0, _here)
        sys.path_importer_cache[_here] = None
