"""What the functions that have run have left behind, by the call history and their source."""

from __future__ import annotations

import time
from _collections_abc import Iterable, Iterator

from modcast import _call_history
from modcast._declared import abridge
from modcast._swap import syntax
from modcast._swap.bodies import find_static
from modcast._swap.frames import is_in_main_loop, running_frames
from modcast._swap.heap import instances_of, with_subclasses
from modcast._swap.imports import Graph, imports_of
from modcast._swap.kinds import FrameType, ast, attributes, is_a
from modcast._swap.loaded import Loaded, top_of
from modcast._swap.source import Scope, Source
from modcast._types import RestartRequired

CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "__attrs_post_init__"}
_LOOPS = (ast.While, ast.For, ast.AsyncFor)
_WAITS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor)
_MUTATORS = {"append", "add", "update", "extend", "insert", "setdefault"}
_START_UP = "start-up, which lasts until the process serves a socket or opens a hold()"


def is_constructor(scope: Scope) -> bool:
    return scope.name in CONSTRUCTORS


def runs_in(loaded: Loaded, source: Source) -> dict[str, _call_history.Runs]:
    qualnames = {key: scope.qualname for key, scope in source.definitions.items()}
    return _call_history.runs_in(loaded.path, qualnames)


def why_unrecorded(module: str) -> str | None:
    return _call_history.why_unrecorded(module, is_in_main_loop)


def _ran_at_start_up(runs: _call_history.Runs | None) -> bool:
    return runs is not None and not all(map(is_in_main_loop, runs.places))


def _check_none_is_looping(loaded: Loaded, changed: set[Scope]) -> None:
    """A frame keeps its code. One that is still in its loop a moment later may never end."""
    looping = {s.name: s for s in changed if any(isinstance(node, _LOOPS) for node in s.nodes)}
    may_wait = any(isinstance(node, _WAITS) for s in looping.values() for node in s.nodes)

    def frames() -> set[FrameType]:
        own = [f for f in running_frames(may_wait) if f.f_globals is loaded.globals]
        return {frame for frame in own if frame.f_code.co_name in looping}

    if looping and (first := frames()):
        time.sleep(0.05)
        if name := min((frame.f_code.co_name for frame in first & frames()), default=None):
            raise RestartRequired(f"{loaded.name}.{name} is running a loop, which would stay old")


def why_not_patched(loaded: Loaded, old: Source, changed: set[Scope]) -> str | None:
    """Return what would stay old if these functions of a module were only given new code."""
    _check_none_is_looping(loaded, changed)
    ran = runs_in(loaded, old)
    for scope in sorted(changed, key=lambda scope: scope.qualname):
        if (runs := ran.get(scope.qualname)) and runs.importers:
            return f"its {scope.qualname} ran during the import of {min(runs.importers)}"
    _check_not_run_at_start_up(loaded, ran, changed)
    return None


def _tested_for_absence(node: ast.AST) -> str:
    match node:
        case (
            ast.Compare(value, _, [ast.Constant(None)])
            | ast.UnaryOp(ast.Not(), value)
            | ast.BoolOp(ast.Or(), [value, *_])
        ):
            return syntax.last_name(value)
    return ""


def _filled_on_first_use(loaded: Loaded, scope: Scope) -> Iterator[str]:
    """Yield the variables that a function has set as in `if _client is None: _client = make()`."""
    tested = set(map(_tested_for_absence, scope.nodes))
    holders: dict[str, list[object]] = {name: [loaded.module] for name in scope.globals & tested}
    cls = find_static(loaded.globals, scope.parent.qualname if scope.parent else "")
    if is_a(cls, type) and (stored := scope.stores() & tested):
        objects = [cls, *instances_of(with_subclasses(cls))]
        holders.update(dict.fromkeys(stored, objects))
    for name in sorted(holders):
        if any(attributes(each).get(name) is not None for each in holders[name]):
            yield name


def keepers(graph: Graph, module: str, names: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each module, with the reason, that has kept a result of these names of `module`."""
    tops, tail = {top_of(module), *graph.source_tops}, module.rpartition(".")[2]
    for other, source in graph.sources.items():
        is_own = other == module
        if is_own or (top_of(other) in tops and source.mentions(tail) and source.mentions(*names)):
            users = [s for s in source.scopes if s.words & names or (is_own and s.name in names)]
            for scope in users:
                for name in _filled_on_first_use(graph.loaded[other], scope):
                    yield other, f"its {scope.qualname} keeps what the old code made, in {name}"


def _check_not_run_at_start_up(
    loaded: Loaded, ran: dict[str, _call_history.Runs], scopes: Iterable[Scope]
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
    for scope in old.scopes:
        runs = None if has_hook else ran.get(scope.qualname)
        if runs and _changes_globals(scope, old.scopes[0].bound) and _ran_at_start_up(runs):
            raise RestartRequired(
                f"{loaded.name}.{scope.qualname} set globals during start-up, which running "
                f"{loaded.name} again would drop; an __on_swap__ can carry them over"
            )


def callers_at_import(graph: Graph, module: str, scopes: Iterable[Scope]) -> list[str]:
    """Return the modules whose imports may have called these functions of `module`."""
    if why_unrecorded(module):
        return [module]
    ran = runs_in(graph.loaded[module], graph.sources[module])
    callers = {name for s in scopes if s.qualname in ran for name in ran[s.qualname].importers}
    return [module, *sorted(callers)] if callers else []


def _names_taken(graph: Graph, module: str, importer: str) -> Iterator[tuple[Scope, str, str]]:
    """Yield each scope's variables that lead to `module`, each with its name there or ""."""
    scopes = graph.imported_by(importer)[module]
    for scope, base, item, variable in imports_of(graph.sources[importer]).statements:
        if variable and scope in scopes:
            if f"{module}.".startswith(f"{base}.{item}." if item else f"{base}."):
                yield scope, variable, ""
            elif base == module:
                yield scope, variable, item


def takers(
    graph: Graph, module: str, importer: str, kept: set[str], through: set[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Yield the modules whose import or start-up took values from `module`, with the reason.

    `kept` are its functions and classes, which stay its own. If it only passes on those of
    another module, they are `through`, and nothing else of it counts.
    """
    source, scopes = graph.sources[importer], graph.imported_by(importer)[module]
    taken = list(_names_taken(graph, module, importer))
    computed = scopes - {scope for scope, _, _ in taken}
    taken = [each for each in taken if through is None or each[2] in {"", "*", *through}]
    for scope, _, name in taken:
        if scope.runs_on_import and name and name not in kept:
            yield importer, f"it holds {name} of {module}"
    variables = {variable for _, variable, _ in taken}
    users = computed | {scope for scope in source.scopes if scope.loads() & variables}
    if through is not None:
        words = through | {variable for _, variable, name in taken if name}
        users = {scope for scope in users if scope.words & words}
    if any(scope.runs_on_import for scope in users):
        yield importer, f"its import used {abridge(sorted(variables)) or module}"
    if passed_on := {variable for scope, variable, name in taken if name and scope.parent is None}:
        for other, _ in graph.importers(importer):
            if other != module and graph.sources[other].mentions(*passed_on):
                yield from takers(graph, importer, other, passed_on, passed_on)
    if not why_unrecorded(importer):
        ran = runs_in(graph.loaded[importer], source)
        for scope in sorted(users, key=lambda scope: scope.qualname):
            if (runs := ran.get(scope.qualname)) and (runs.importers or _ran_at_start_up(runs)):
                yield importer, f"its {scope.qualname} used {module} while the process started"
    elif users:
        # With no history, a function has run unless nothing can have called it.
        others = [graph.sources[name] for name in graph.dependents([importer])]
        nodes = [node for other in others for scope in other.scopes for node in scope.nodes]
        named = {syntax.last_name(n) for n in nodes if isinstance(n, ast.Name | ast.Attribute)}
        if any(s.decorators or s.name in named or s.name[:1] in "_<" for s in users):
            yield importer, f"nothing was declared early enough to record its use of {module}"
