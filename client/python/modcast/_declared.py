"""What the owner of a process has said may be changed in place."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    Globs = str | Iterable[str] | None


def _fits(glob: str, name: str) -> bool:
    if glob[:1] == "*":
        return any(_fits(glob[1:], name[start:]) for start in range(len(name) + 1))
    if not glob or not name:
        return not glob and name[:1] in ("", ".")  # A glob names all below a module too.
    return glob[0] in ("?", name[0]) and _fits(glob[1:], name[1:])


def as_globs(globs: Globs) -> frozenset[str]:
    items = [globs] if isinstance(globs, str) else list(globs or ())
    if not all(isinstance(item, str) for item in items):
        raise TypeError("patch= and reload= take modules' names: a string, or a list of strings")
    return frozenset(glob.strip() for item in items for glob in item.split(",")) - {""}


class Declared:
    def __init__(self, patch: Globs = None, reload: Globs = None) -> None:
        self._patch, self._reload = as_globs(patch), as_globs(reload)

    def __bool__(self) -> bool:
        return bool(self._patch or self._reload)

    def __or__(self, other: Declared) -> Declared:
        return Declared(self._patch | other._patch, self._reload | other._reload)

    def may_patch(self, module: str) -> bool:
        return any(_fits(glob, module) for glob in self._patch | self._reload)

    def may_reload(self, module: str) -> bool:
        return any(_fits(glob, module) for glob in self._reload)


def how_to_allow(keyword: str, modules: list[str]) -> str:
    """Return the flags, and the keyword, that would declare `modules`."""
    names = modules if len(modules) <= 3 else sorted({m.partition(".")[0] for m in modules})[:5]
    flags = " ".join(f"--{keyword} {name}" for name in names)
    return f"{flags} ({keyword}={names[0] if len(names) == 1 else names!r})"


def abridge(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
