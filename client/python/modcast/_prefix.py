"""Makes a view this process's virtual environment, as `site` does on finding pyvenv.cfg."""

import os
import site
import sys

from modcast._view import View

_VARIABLES = ("MODCAST_PREFIX", "VIRTUAL_ENV", "PATH")


def adopt(view: View, former: View | None = None) -> None:
    """Have `sys`, `site` and `sysconfig` name `view`, in the place of `former` if there is one."""
    moved = sys.prefix != view.prefix
    if moved:
        sys.prefix = sys.exec_prefix = view.prefix
        sys.executable = view.prefix + "/bin/python"
    # Tools compare the real paths of modules with the site directories, so the layer is one.
    own = [view.prefix, view.layer_prefix]
    dropped = [*own, former.prefix, former.layer_prefix] if former else own
    site.PREFIXES[:] = own + [each for each in site.PREFIXES if each not in dropped]
    if moved and (module := sys.modules.get("sysconfig")):
        # It takes the prefix when it is imported, and others may hold its functions.
        module.__spec__.loader.exec_module(module)  # type: ignore[union-attr]


def moved_variables(former: View, view: View) -> dict[str, str | None]:
    """Return those variables that lead into `former`, as they are for `view`."""
    return {
        name: os.environ[name].replace(former.prefix, view.prefix)
        for name in _VARIABLES
        if former.prefix in os.environ.get(name, "")
    }
