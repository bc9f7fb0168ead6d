"""What the functions that have run have left behind, as far as the record and their source say."""

from __future__ import annotations

from modcast import _run_record as record
from modcast._swap import syntax
from modcast._swap.bodies import all_code, differs
from modcast._swap.frames import is_in_main_loop, loops_around, running_frames
from modcast._swap.imports import Graph, absolute, imports_of
from modcast._swap.kinds import CodeType, ast
from modcast._swap.loaded import Loaded
from modcast._swap.source import Scope, Source
from modcast._types import RestartRequired

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__attrs_post_init__"}
_MUTATORS = {"append", "add", "update", "extend", "insert", "setdefault"}
_START_UP = "start-up, which lasts until the process serves a socket or opens a hold()"


def is_constructor(scope: Scope) -> bool:
    return scope.name in _CONSTRUCTORS


def runs_in(loaded: Loaded, source: Source) -> dict[str, record.Runs]:
    return record.runs_in(loaded.path, {key: s.qualname for key, s in source.definitions().items()})


def changed_functions(old: Source, new: Source) -> set[Scope]:
    """Return the functions of `old` that `new` lacks, or has with another body."""
    versions: list[dict[object, tuple[Scope, CodeType]]] = [{}, {}]
    for found, source in zip(versions, () if old is new else (old, new), strict=False):
        definitions = source.definitions()
        for code in all_code(source):
            if scope := definitions.get((code.co_name, code.co_firstlineno)):
                found[scope.site] = scope, code
    before, after = versions
    return {
        scope
        for site, (scope, code) in before.items()
        if site not in after or differs(code, after[site][1])
    }


def _ran_at_start_up(runs: record.Runs | None) -> bool:
    return runs is not None and not all(map(is_in_main_loop, runs.places))


def _check_none_is_looping(loaded: Loaded, changed: set[Scope]) -> None:
    looping = [s for s in changed if any(isinstance(node, ast.While) for node in s.nodes)]
    has_tasks = any(isinstance(scope.node, ast.AsyncFunctionDef) for scope in looping)
    for frame in running_frames(has_tasks) if looping else ():
        for scope in looping:
            is_its = frame.f_globals is loaded.globals and frame.f_code.co_name == scope.name
            if is_its and loops_around(scope.node, frame.f_lineno or 0):
                raise RestartRequired(
                    f"{loaded.name}.{scope.qualname} is running a loop, which would stay old"
                )


def why_not_patched(loaded: Loaded, old: Source, changed: set[Scope]) -> str | None:
    """Return what would stay old if these functions of a module were only given new code."""
    _check_none_is_looping(loaded, changed)
    ran = runs_in(loaded, old)
    for scope in sorted(changed, key=lambda scope: scope.qualname):
        if (runs := ran.get(scope.qualname)) and runs.importers:
            return f"its {scope.qualname} ran during the import of {min(runs.importers)}"
    _check_not_run_at_start_up(loaded, ran, changed)
    names = {(s.parent if is_constructor(s) and s.parent else s).name for s in changed}
    for scope in old.scopes:
        # As in `if _client is None: _client = connect()`.
        if scope.globals and (scope in changed or scope.words & names):
            tests = [node.test for node in scope.nodes if isinstance(node, ast.If)]
            tested = {syntax.last_name(part) for test in tests for part in syntax.walk(test)}
            for name in sorted(scope.globals & tested):
                if loaded.globals.get(name) is not None:
                    return f"its {scope.qualname} keeps what the old code made, in {name}"
    return None


def _check_not_run_at_start_up(
    loaded: Loaded, ran: dict[str, record.Runs], scopes: Iterable[Scope]
) -> None:
    for qualname in sorted(scope.qualname for scope in scopes):
        if _ran_at_start_up(ran.get(qualname)):
            raise RestartRequired(f"{loaded.name}.{qualname} ran during {_START_UP}")


def _changes_globals(scope: Scope, names: set[str]) -> bool:
    def is_global(node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id in names and node.id not in scope.bound

    return bool(scope.globals) or any(
        is_global(node.value)
        and (isinstance(node.ctx, ast.Store) or getattr(node, "attr", "") in _MUTATORS)
        for node in scope.nodes
        if isinstance(node, ast.Attribute | ast.Subscript)
    )


def check_rerun(loaded: Loaded, old: Source, changed: set[Scope], has_hook: bool) -> None:
    """Raise RestartRequired if running a module again would not do what start-up did with it."""
    _check_none_is_looping(loaded, changed)
    ran = runs_in(loaded, old)
    _check_not_run_at_start_up(loaded, ran, changed)
    for scope in () if has_hook else old.scopes:
        runs = ran.get(scope.qualname)
        if runs and _changes_globals(scope, old.scopes[0].bound) and _ran_at_start_up(runs):
            raise RestartRequired(
                f"{loaded.name}.{scope.qualname} set globals during start-up, which running "
                f"{loaded.name} again would drop; an __on_swap__ can carry them over"
            )


def callers_at_import(graph: Graph, module: str, scopes: Iterable[Scope]) -> list[str]:
    """Return the modules whose imports may have called these functions of `module`."""
    if record.why_unrecorded(module):
        return [module]
    ran = runs_in(graph.loaded[module], graph.sources[module])
    callers = {name for s in scopes if s.qualname in ran for name in ran[s.qualname].importers}
    return [module, *sorted(callers)] if callers else []


def _names_taken(graph: Graph, module: str, importer: str) -> Iterator[tuple[Scope, str, str]]:
    """Yield each scope's variables that lead to `module`, each with its name there or ""."""
    for scope in graph.imported_by(importer)[module]:
        for node in scope.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if f"{module}.".startswith(f"{alias.name}."):
                        yield scope, alias.asname or alias.name.partition(".")[0], ""
            elif isinstance(node, ast.ImportFrom):
                package = imports_of(graph.sources[importer]).package
                base = absolute(node.module or "", node.level, package)
                for alias in node.names:
                    if f"{module}.".startswith(f"{base}.{alias.name}."):
                        yield scope, alias.asname or alias.name, ""
                    elif base == module:
                        yield scope, alias.asname or alias.name, alias.name


def takers(
    graph: Graph, module: str, importer: str, new_sources: dict[str, Source]
) -> Iterator[tuple[str, str]]:
    """Yield `importer`, with the reason, if its import or start-up took values from `module`.

    The functions and classes that it imported stay the module's own, and so are no such values.
    """
    source, scopes = graph.sources[importer], graph.imported_by(importer)[module]
    taken = list(_names_taken(graph, module, importer))
    versions = [sources[module] for sources in (graph.sources, new_sources) if module in sources]
    for scope, _, name in taken:
        is_kept = all(name in {s.name for s in v.scopes[0].inner.values()} for v in versions)
        if scope.runs_on_import and name and not is_kept:
            yield importer, f"it holds {name} of {module}"
    variables = {variable for _, variable, _ in taken}
    # A scope that takes no variable imports it by a computed name.
    users = {s for s in source.scopes if s.loads() & variables} | (scopes - {t[0] for t in taken})
    if any(scope.runs_on_import for scope in users):
        yield importer, f"its import used {module}"
    if not record.why_unrecorded(importer):
        ran = runs_in(graph.loaded[importer], source)
        for scope in sorted(users, key=lambda scope: scope.qualname):
            if (runs := ran.get(scope.qualname)) and (runs.importers or _ran_at_start_up(runs)):
                yield importer, f"its {scope.qualname} used {module} while the process started"
    elif users:
        # With no record, a function has run unless nothing can have called it.
        others = [graph.sources[name] for name in graph.dependents([importer], lazy_too=True)]
        nodes = [node for other in others for scope in other.scopes for node in scope.nodes]
        named = {syntax.last_name(n) for n in nodes if isinstance(n, ast.Name | ast.Attribute)}
        if any(s.decorators or s.name in named or s.name[:1] in "_<" for s in users):
            yield importer, f"nothing was declared early enough to record its use of {module}"
