"""Decides which definition in a module's new source is the next version of an old one."""

from __future__ import annotations

from _collections_abc import Callable, Iterable

from modcast._swap import syntax
from modcast._swap.kinds import ast
from modcast._swap.source import Scope, Source

_ANONYMOUS = ("_", "<lambda>")


class Successors:
    """Pairs definitions by name or, where one name is given to several, by their headers."""

    def __init__(self, old: Source, new: Source) -> None:
        self._old, self._new = old, new
        #: An old definition is absent if it is gone, or if there is no telling which it became.
        self.new_of: dict[Scope, Scope] = {}
        #: The qualified names that do not say which definition is meant.
        self.reused: set[str] = set()
        self._pair_members(old.scopes[0], new.scopes[0])
        self.old_of = {after: before for before, after in self.new_of.items()}

    def is_reused(self, qualname: str) -> bool:
        parent = qualname.rpartition(".")[0]
        return qualname in self.reused or (bool(parent) and self.is_reused(parent))

    def _pair_members(self, old: Scope, new: Scope) -> None:
        groups: dict[str, tuple[list[Scope], list[Scope]]] = {}
        for side, parent in enumerate((old, new)):
            for scope in parent.inner.values():
                groups.setdefault(scope.name, ([], []))[side].append(scope)
        for name, (olds, news) in groups.items():
            is_reused = name in _ANONYMOUS or any(
                len(group) > 1 and _most_runs(parent.body, name) > 1
                for parent, group in ((old, olds), (new, news))
            )
            if is_reused:
                self.reused.add((olds or news)[0].qualname)
                pairs = self._pair_namesakes(name, olds, news)
            else:
                pairs = dict(zip(olds, news, strict=True)) if len(olds) == len(news) else {}
            self.new_of.update(pairs)
            for before, after in pairs.items():
                if before.is_class and after.is_class:
                    self._pair_members(before, after)

    def _pair_namesakes(
        self, name: str, olds: list[Scope], news: list[Scope]
    ) -> dict[Scope, Scope]:
        if name == "<lambda>":
            return {}
        pairs = _pair_unique(olds, news, _header)
        if name not in _ANONYMOUS:  # Such as a property's setter, whose annotations may change.
            pairs = _pair_unique(olds, news, _decorators) | pairs
        if len(pairs) < len(olds) == len(news) and self._old.differs_only_in_bodies(self._new):
            return dict(zip(olds, news, strict=True))
        return pairs


def _most_runs(nodes: Iterable[ast.AST], name: str) -> int:
    """Return how many definitions of `name` one run of these statements can make."""
    total = 0
    for node in nodes:
        if isinstance(node, (*syntax.FUNCTIONS, ast.ClassDef)):
            total += node.name == name
        elif isinstance(node, ast.If):
            total += max(_most_runs(node.body, name), _most_runs(node.orelse, name))
        elif isinstance(node, ast.Try):
            branches = [node.body + node.orelse, *(handler.body for handler in node.handlers)]
            total += max(_most_runs(branch + node.finalbody, name) for branch in branches)
        elif isinstance(node, ast.Match):
            total += max(_most_runs(case.body, name) for case in node.cases)
        elif isinstance(node, ast.stmt):
            total += _most_runs(syntax.children(node), name)
    return total


def _decorators(scope: Scope) -> str:
    return repr(syntax.outline(scope.decorators))


def _header(scope: Scope) -> str:
    """Return what a registry may file a definition under: decorators, annotations and bases."""
    parts = [getattr(scope.node, field, []) for field in ("bases", "keywords")]
    if isinstance(scope.node, syntax.FUNCTIONS):
        arguments = [*scope.node.args.posonlyargs, *scope.node.args.args]
        parts = [each.annotation for each in arguments if each.annotation]
    return repr(syntax.outline([scope.decorators, parts]))


def _pair_unique(
    olds: list[Scope], news: list[Scope], key: Callable[[Scope], str]
) -> dict[Scope, Scope]:
    groups: dict[str, tuple[list[Scope], list[Scope]]] = {}
    for side, scopes in enumerate((olds, news)):
        for scope in scopes:
            groups.setdefault(key(scope), ([], []))[side].append(scope)
    return {old[0]: new[0] for old, new in groups.values() if len(old) == len(new) == 1}
