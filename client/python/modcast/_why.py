"""For `modcast why`: each place that a module could come from, and which is used."""

import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder

from modcast import _session
from modcast._types import Error


def _top_level_specs(name: str) -> list[ModuleSpec]:
    """Return what each finder, and each entry of sys.path, has for `name`, best first."""
    specs: list[ModuleSpec | None] = []
    for finder in sys.meta_path:
        if finder is PathFinder:
            specs += [PathFinder.find_spec(name, [entry]) for entry in dict.fromkeys(sys.path)]
        else:
            specs.append(finder.find_spec(name, None))
    return [spec for spec in specs if spec is not None]


def _locations(spec: ModuleSpec) -> list[str]:
    # A namespace's path would search again when it is read.
    locations = spec.submodule_search_locations or []
    return list(getattr(locations, "_path", locations))


def _mark_used(found: list[tuple[ModuleSpec, bool]]) -> list[tuple[ModuleSpec, bool]]:
    """Of those within reach, keep the first real module, or else a namespace's portions."""
    real = next((spec for spec, reachable in found if reachable and spec.loader), None)
    return [(spec, reachable if real is None else spec is real) for spec, reachable in found]


def _search(name: str) -> list[tuple[ModuleSpec, bool]]:
    """Search as an import would, but run no package's code."""
    top, *rest = name.split(".")
    found = _mark_used([(spec, True) for spec in _top_level_specs(top)])
    for part in rest:
        found = _mark_used(
            [
                (child, used)
                for parent, used in found
                for location in _locations(parent)
                if (child := PathFinder.find_spec(part, [location])) is not None
            ]
        )
    return found


def main(name: str, report: str) -> None:
    """Write two digits (used, served), the origin and a NUL to `report`, for each place."""
    site = _session.running().view.site + "/"
    try:
        found = _search(name)
    except Error as error:
        sys.exit(str(error))
    with open(report, "wb") as output:
        for spec, used in found:
            origin = spec.origin or _locations(spec)[0]
            output.write(os.fsencode(f"{used:d}{origin.startswith(site):d}{origin}\0"))
