"""Finding live objects. A scan is slow, so it is kept out of the pause."""

from __future__ import annotations

import _imp
import builtins
import gc
from _collections_abc import Iterable, Iterator
from itertools import chain, compress, starmap, tee

from modcast._swap.kinds import Any, FunctionType, LruCache


def _all_objects() -> Iterator[Any]:
    """Return an iterator that must be used up by one call into C.

    No bytecode may run while the whole list exists: another thread that is still
    filling a tuple fails if it finds that the tuple has a second owner.
    """
    gc.unfreeze()  # Frozen objects cannot be listed.
    return chain.from_iterable(starmap(gc.get_objects, [()]))


def with_subclasses(cls: type) -> list[type]:
    for each in (family := [cls]):
        family += type.__subclasses__(each)
    return family


def instances_of(classes: Iterable[type]) -> list[Any]:
    """Return the objects whose type is exactly one of `classes`."""
    wanted = set(map(id, classes))
    objects, twins = tee(_all_objects())
    return list(compress(objects, map(wanted.__contains__, map(id, map(type, twins)))))


class Heap:
    """The functions and `functools` caches that exist when they are first asked for."""

    def __init__(self) -> None:
        self._functions: list[FunctionType] = []
        self._caches: list[Any] = []

    def scan(self) -> None:
        if not self._functions:
            gc.unfreeze()
            # Every function refers to the built-in names, and every cache to its class.
            found = gc.get_referrers(vars(builtins), LruCache)
            self._functions = [one for one in found if type(one) is FunctionType]
            self._caches = [one for one in found if type(one) is LruCache]

    def collect_garbage(self) -> None:
        self._functions, self._caches = [], []  # Some of them may be garbage.
        gc.collect()

    def caches(self) -> list[Any]:
        self.scan()
        return self._caches

    def functions_of(self, *namespaces: dict[str, Any]) -> list[FunctionType]:
        self.scan()
        if len(namespaces) == 1:  # As for each patch. It takes half the time.
            return [f for f in self._functions if f.__globals__ is namespaces[0]]
        wanted = set(map(id, namespaces))
        return [f for f in self._functions if id(f.__globals__) in wanted]

    def rebase_code(self, old_site: str, new_site: str, changed: set[str]) -> None:
        """Have tracebacks through unchanged files name the new view."""
        self.scan()
        prefix = old_site + "/"
        for function in self._functions:
            code = function.__code__
            if code.co_filename.startswith(prefix):
                path = code.co_filename[len(prefix) :]
                if path not in changed:
                    _imp._fix_co_filename(code, f"{new_site}/{path}")  # type: ignore[attr-defined]
