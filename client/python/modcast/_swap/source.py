"""One version of a module's source, and the scopes in it."""

from __future__ import annotations

import os

from modcast._swap import syntax
from modcast._swap.kinds import CodeType, ast
from modcast._view import read_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from modcast._swap.imports import Imports

    # A definition's qualified name, and how many before it have the same.
    Site = tuple[str, int]

_SCOPES = (*syntax.FUNCTIONS, ast.Lambda, ast.ClassDef)


class Scope:
    """A module, class body, function or lambda."""

    def __init__(self, node: ast.AST, parent: Scope | None, in_loop: bool) -> None:
        self.node = node
        self.parent = parent
        self.name: str = getattr(node, "name", "<lambda>" if parent else "")
        self.is_class = isinstance(node, ast.ClassDef)
        self.is_function = parent is not None and not self.is_class
        #: Whether no function encloses it.
        self.is_static: bool = parent is None or parent.runs_on_import
        self.runs_on_import: bool = self.is_static and not self.is_function
        self.in_loop = in_loop
        self.qualname: str = f"{parent.qualname}.{self.name}".lstrip(".") if parent else ""
        self.site: Site = (self.qualname, 0)
        body = getattr(node, "body", [])
        self.body: list[ast.AST] = body if isinstance(body, list) else [ast.Return(body)]
        self.parameters = syntax.parameters(node.args) if hasattr(node, "args") else []
        self.decorators: list[ast.expr] = list(getattr(node, "decorator_list", ()))
        #: Its nodes, less the bodies of the scopes in it.
        self.nodes: list[ast.AST] = []
        self.inner: dict[ast.AST, Scope] = {}
        #: The identifiers and strings in its nodes.
        self.words: set[str] = set()
        #: The names that it binds, other than by importing or as globals.
        self.bound = set(self.parameters)
        self.imported: set[str] = set()
        self.globals: set[str] = set()
        self._outer: set[str] = set()
        for statement in self.body:
            self._add(statement, in_loop)
        if parent is not None:
            self.bound -= self.globals | self._outer

    def _add(self, node: ast.AST, in_loop: bool) -> None:
        self.nodes.append(node)
        parts = list(syntax.children(node))
        if isinstance(node, ast.Name):
            self.words.add(node.id)
            if not isinstance(node.ctx, ast.Load):
                self.bound.add(node.id)
        elif isinstance(node, ast.Attribute):
            self.words.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.words.add(node.value)
        elif isinstance(node, ast.alias):
            self.words.add(node.name)
            self.imported.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global | ast.Nonlocal):
            (self.globals if isinstance(node, ast.Global) else self._outer).update(node.names)
        elif isinstance(node, _SCOPES):
            inner = self.inner[node] = Scope(node, self, in_loop)
            self.bound.add(inner.name)
            self.words.add(inner.name)
            body = set(node.body) if isinstance(node.body, list) else {node.body}
            parts = [part for part in parts if part not in body]
        for part in parts:
            self._add(part, in_loop or isinstance(node, ast.For | ast.While))

    def loads(self) -> set[str]:
        """Return the variables that it reads."""
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        return {name.id for name in names if isinstance(name.ctx, ast.Load)}

    def stores(self, owners: list[str] | None = None) -> set[str]:
        """Return the attributes that it sets: on the variables `owners`, or on anything."""
        prefix = "_" + (self.parent.name.lstrip("_") if self.parent else "")
        return {
            prefix + node.attr if node.attr[:2] == "__" != node.attr[-2:] else node.attr
            for node in self.nodes
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if owners is None or getattr(node.value, "id", None) in owners
        }

    def family(self) -> list[Scope]:
        """Return this scope and all that are inside it, in the order of the source."""
        return [self, *(scope for inner in self.inner.values() for scope in inner.family())]


def _has_word(text: bytes, word: bytes) -> bool:
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        edges = text[start - 1 : start + 1], text[end - 1 : end + 1]
        if not any(len(edge) == 2 and edge.replace(b"_", b"a").isalnum() for edge in edges):
            return True
        start = text.find(word, start + 1)
    return False


class Source:
    """A module's file, which is read and parsed only if a swap has to know more."""

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self.path = path
        self.is_package = path.rpartition("/")[2].startswith("__init__.")
        self.imports: Imports | None = None
        self.code: CodeType | None = None
        self._scopes: list[Scope] = []
        self._definitions: dict[tuple[str, int], Scope] | None = None
        self._mentions: dict[str, bool] = {}

    def text(self) -> bytes:
        return read_range(self.path) if self.path.endswith(".py") else b""

    def mentions(self, *words: str) -> bool:
        """Whether one of `words` is in its text. That rules most of them out without parsing."""
        if unknown := [word for word in words if word not in self._mentions]:
            text = self.text()
            self._mentions.update({word: _has_word(text, os.fsencode(word)) for word in unknown})
        return any(map(self._mentions.__getitem__, words))

    @property
    def scopes(self) -> list[Scope]:
        """All its scopes. The first is the module's own."""
        if not self._scopes:
            scopes = Scope(syntax.parse(self.text(), self.path), None, False).family()
            seen: dict[str, int] = {}
            for scope in scopes:
                seen[scope.qualname] = seen.get(scope.qualname, -1) + 1
                scope.site = (scope.qualname, seen[scope.qualname])
            self._scopes = scopes
        return self._scopes

    @property
    def definitions(self) -> dict[tuple[str, int], Scope]:
        """Its functions, by their code's name and first line."""
        if self._definitions is None:
            functions = [scope for scope in self.scopes if scope.is_function]
            self._definitions = {(s.name, syntax.first_line(s.node)): s for s in functions}
        return self._definitions

    def scope_of(self, code: CodeType) -> Scope | None:
        return self.definitions.get((code.co_name, code.co_firstlineno))

    def differs_only_in_bodies(self, other: Source) -> bool:
        old, new = self.scopes[0].node, other.scopes[0].node
        return old is new or syntax.outline(old) == syntax.outline(new)

    def static_classes(self) -> list[Scope]:
        return [scope for scope in self.scopes if scope.is_class and scope.is_static]

    def compiled(self) -> CodeType:
        if self.code is None:
            self.code = compile(self.scopes[0].node, self.path, "exec", dont_inherit=True)  # type: ignore[call-overload]
        assert self.code is not None
        return self.code
