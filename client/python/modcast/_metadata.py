"""Support for importlib.metadata, and for its backport, in a view that fills on demand."""

import os
import sys

from modcast._view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.metadata import DistributionFinder
    from typing import Any


def prepare_scan(view: View, context: "DistributionFinder.Context | None") -> None:
    """Put the metadata that `context` asks for on disk, and no code."""
    if view.site not in map(os.fspath, getattr(context, "path", sys.path)):
        return
    fetched = view.require("metadata", getattr(context, "name", None) or "")
    # Once a backport is imported, its finder answers the standard library too.
    for name in {"importlib.metadata", *(type(finder).__module__ for finder in sys.meta_path)}:
        library: Any = sys.modules.get(name)
        if not hasattr(library, "MetadataPathFinder"):
            continue
        if fetched:
            # Its listings are keyed by the directory's time, which is too coarse.
            library.MetadataPathFinder().invalidate_caches()
        _fetch_before_locating(view, library.PathDistribution)


def _fetch_before_locating(view: View, distribution_class: "Any") -> None:
    """Have a distribution's files fetched when someone asks where they are.

    Yielding a subclass from the finder would be tidier, but `PathFinder` would
    then list each distribution a second time.
    """
    current = distribution_class.locate_file
    if getattr(current, "modcast_view", None) is view:
        return
    original = getattr(current, "modcast_original", current)

    def locate_file(self: "Any", path: object) -> object:
        directory, name = os.path.split(str(self._path))
        if directory == view.site:
            view.require("project", name)
        return original(self, path)

    vars(locate_file).update(modcast_view=view, modcast_original=original)
    distribution_class.locate_file = locate_file
