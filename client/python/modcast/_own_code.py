"""Keeps modcast's own code out of the sight of coverage tools, profilers and debuggers.

They take what is outside site-packages for the user's code, unless its file name is like
that of importlib's frozen modules.
"""

import _imp
import sys
from _frozen_importlib_external import FileFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


def _hide(code: "CodeType | None", module: str) -> None:
    _imp._fix_co_filename(code, f"<frozen {module}>")  # type: ignore[attr-defined]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> "CodeType | None":
        code = super().get_code(fullname)
        _hide(code, fullname)
        return code


def hide_package() -> None:
    """Hide the caller, which is the package's `__init__`, and the modules that come after."""
    _hide(sys._getframe(1).f_code, "modcast")
    package = __file__.rpartition("/")[0]
    for directory in package, package + "/_swap", package + "/_supervised":
        sys.path_importer_cache[directory] = FileFinder(directory, (_Loader, [".py"]))


_hide(sys._getframe().f_code, __name__)
