"""Which served modules import which."""

from __future__ import annotations

from _collections_abc import Callable, Collection, Iterable, Iterator

from modcast._swap import syntax
from modcast._swap.kinds import FunctionType, ModuleType, ast, attributes, is_a
from modcast._swap.loaded import Loaded, top_of
from modcast._swap.source import Scope, Source

_BY_NAME = {"import_module", "__import__", "import_string", "resolve_name"}
_BY_LISTING = {"iter_modules", "walk_packages"}
_OWN_NAMES = {"__name__", "__package__"}


def absolute(name: str, level: int, package: str) -> str:
    if not level:
        return name
    return ".".join(filter(None, [package.rsplit(".", level - 1)[0], name]))


class Imports:
    """What the scopes of one source import, as far as its text says."""

    def __init__(self, source: Source) -> None:
        self.package = source.name if source.is_package else source.name.rpartition(".")[0]
        #: `import a.b` is (scope, "a.b", "", "a"), and `from a import b as c` is
        #: (scope, "a", "b", "c"). The last is the variable, which a computed import lacks.
        self.statements: list[tuple[Scope, str, str, str]] = []
        #: How the names of the modules that it imports by computed names begin.
        self.prefixes: list[tuple[Scope, str]] = []
        #: The scopes that import by names of which nothing can be told.
        self.unresolved: set[Scope] = set()
        self.words: set[str] = set().union(*(scope.words for scope in source.scopes))
        for scope in source.scopes:
            for node in scope.nodes:
                self._read(scope, node)

    def _read(self, scope: Scope, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                self.statements += [(scope, a.name, "", a.asname or top_of(a.name)) for a in names]
            case ast.ImportFrom(module, names, level):
                base = absolute(module or "", level, self.package)
                self.statements += [(scope, base, a.name, a.asname or a.name) for a in names]
            case ast.Call(ast.Name(function) | ast.Attribute(_, function), arguments):
                if function in _BY_LISTING and self.package:
                    self.prefixes.append((scope, self.package + "."))
                elif function in _BY_NAME:
                    self._read_computed(scope, node)
                elif any(syntax.last_name(a) in _BY_NAME for a in arguments if _is_name(a)):
                    self.unresolved.add(scope)  # As in `map(import_module, names)`.

    def _read_computed(self, scope: Scope, call: ast.Call) -> None:
        is_near = bool(self.package) and any(
            getattr(node, "id", None) in _OWN_NAMES for node in syntax.walk(call)
        )
        match call.args:
            case [ast.Constant(str(text)), *_] if is_near or not text.startswith("."):
                self.statements.append((scope, self._resolve(text.partition(":")[0]), "*", ""))
            case [
                ast.JoinedStr([ast.Constant(str(text)), *_]) | ast.BinOp(ast.Constant(str(text))),
                *_,
            ] if (start := text.partition("%")[0]) and (is_near or not start.startswith(".")):
                self.prefixes.append((scope, self._resolve(start)))
            case _ if is_near:
                self.prefixes.append((scope, self.package + "."))
            case _:
                self.unresolved.add(scope)
                if scope.runs_on_import:  # It is likely to be going through a list of names.
                    self.statements += [(scope, w, "*", "") for w in scope.words if "." in w]

    def _resolve(self, text: str) -> str:
        name = text.lstrip(".")
        return absolute(name, len(text) - len(name), self.package)


def _is_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute)


def imports_of(source: Source) -> Imports:
    if source.imports is None:
        source.imports = Imports(source)
    return source.imports


def _closure(names: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(names)
    for name in (queue := list(found)):
        queue += (fresh := set(neighbours(name)) - found)
        found |= fresh
    return found


class Graph:
    """The imports among loaded modules. It parses only those that might matter."""

    def __init__(
        self,
        loaded: dict[str, Loaded],
        sources: dict[str, Source],
        added: Collection[str],
        source_tops: set[str],
    ) -> None:
        self.loaded = loaded
        self.sources = sources
        self.source_tops = source_tops
        self._known = loaded.keys() | set(added)
        self._edges: dict[str, dict[str, set[Scope]]] = {}

    def imported_by(self, name: str) -> dict[str, set[Scope]]:
        """Return the modules that a module imports, each with the scopes that do."""
        if name not in self._edges:
            edges = self._edges[name] = {}
            for scope, target in self._find_edges(name) if name in self.sources else ():
                if target != name and target in self._known:
                    edges.setdefault(target, set()).add(scope)
        return self._edges[name]

    def importers(self, name: str) -> Iterator[tuple[str, set[Scope]]]:
        """Yield the modules that import a module, each with the scopes that do, nearest first."""
        top, tail = top_of(name), name.rpartition(".")[2]
        for other in sorted(self.sources, key=lambda other: top_of(other) != top):
            source, is_near = self.sources[other], top_of(other) == top
            may_compute = is_near or top_of(other) in self.source_tops
            if (
                other in self._edges
                or other.startswith(name + ".")
                or ((is_near or source.mentions(top)) and source.mentions(tail))
                or (may_compute and source.mentions(*_BY_NAME, *_BY_LISTING))
            ) and (scopes := self.imported_by(other).get(name)):
                yield other, scopes

    def dependents(self, names: Iterable[str]) -> set[str]:
        """Return `names`, and all modules that import them, directly or not."""
        return _closure(names, lambda name: (importer for importer, _ in self.importers(name)))

    def dependencies(self, names: Iterable[str], among: Collection[str]) -> set[str]:
        """Return `names`, and those of `among` that they import, directly or not."""
        return _closure(names, lambda name: filter(among.__contains__, self.imported_by(name)))

    def _candidates(self, name: str, words: set[str]) -> list[str]:
        """Return what a module may import by a name that cannot be told."""
        is_optional = not words.isdisjoint({"ImportError", "ModuleNotFoundError"})
        names = self._known if is_optional else self.loaded.keys()
        if top_of(name) in self.source_tops:
            return list(names)
        # Most frameworks have such an import, and must not run again with every application.
        return [other for other in names if top_of(other) == top_of(name)]

    def _find_edges(self, name: str) -> Iterable[tuple[Scope, str]]:
        source = self.sources[name]
        imports = imports_of(source)
        for scope, base, item, _ in imports.statements:
            if item == "*" and base not in self._known:
                base = base.rpartition(".")[0]  # As in `import_string("module.attribute")`.
            if item and self._is_submodule(base, item):
                reached = [f"{base}.{item}"]
            else:
                reached = [base]
                if not item:  # It binds the top-level package too.
                    parts = base.split(".")
                    reached += [".".join(parts[:n]) for n in range(1, len(parts))]
            yield scope, reached[0]
            # Through a package, `a.b.c` can name any module that is loaded.
            for package in reached if len(reached) > 1 or base not in self._known else ():
                if package in self.loaded and self._uses_globals_of(package, imports.words):
                    yield scope, package
            for package in reached:
                if package in self.loaded and "__path__" in self.loaded[package].globals:
                    below = [f"{package}.{word}" for word in imports.words]
                    below = [one for one in below if one in self._known and one not in reached]
                    reached += below
                    yield from ((scope, one) for one in below if self._is_attribute(one, source))
        for scope, prefix in imports.prefixes:
            yield from ((scope, other) for other in self._known if other.startswith(prefix))
        for scope in imports.unresolved:
            yield from ((scope, other) for other in self._candidates(name, imports.words))
        # What it holds says what a computed import, or a module without source, took.
        for key, value in self.loaded[name].globals.copy().items():
            if is_a(value, ModuleType) and (held := attributes(value).get("__name__")):
                if held != f"{name}.{key}" and key not in source.scopes[0].imported:
                    yield source.scopes[0], held
            elif not source.path.endswith(".py") and is_a(value, (type, FunctionType)):
                yield source.scopes[0], value.__module__

    def _is_submodule(self, package: str, name: str) -> bool:
        full = f"{package}.{name}"
        if full not in self.loaded or package not in self.loaded:
            return full in self._known
        module = self.loaded[full].module
        return self.loaded[package].globals.get(name, module) is module

    def _uses_globals_of(self, package: str, words: set[str]) -> bool:
        names = words & self.loaded[package].globals.keys()
        return any(not self._is_submodule(package, name) for name in names)

    @staticmethod
    def _is_attribute(module: str, source: Source) -> bool:
        tail = module.rpartition(".")[2]
        return any(
            isinstance(node, ast.Attribute) and node.attr == tail
            for scope in source.scopes
            if tail in scope.words
            for node in scope.nodes
        )
