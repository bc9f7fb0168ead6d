"""What other people's code does with the functions and classes that it is given."""

from __future__ import annotations

import gc

from modcast._swap import syntax
from modcast._swap.kinds import (
    CodeType,
    FunctionType,
    ModuleType,
    ast,
    class_member,
    is_a,
    layers,
)
from modcast._swap.source import Scope, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

_DEPTH = 3
_SEARCH_LIMIT = 20_000
# By the code that was read. Few are ever asked about.
_called_parameters: dict[tuple[CodeType, str], bool] = {}
_self_uses: dict[CodeType, tuple[set[str], set[str]]] = {}


class Library:
    """Reads library functions, a file at a time, and remembers only the answers."""

    def __init__(self) -> None:
        self._files: dict[str, dict[tuple[str, int], Scope]] = {}

    def _scope(self, function: FunctionType) -> Scope | None:
        code = function.__code__
        if code.co_filename not in self._files:
            try:
                self._files[code.co_filename] = Source("", code.co_filename).definitions()
            except (OSError, SyntaxError):
                self._files[code.co_filename] = {}
        return self._files[code.co_filename].get((code.co_name, code.co_firstlineno))

    def calls(self, callee: Any, arguments: Collection[int | str], depth: int = _DEPTH) -> bool:
        """Whether `callee` can be seen to call one of these arguments before it returns."""
        if is_a(callee, type):
            callee = class_member(callee, "__init__")
        for function in layers(callee)[-1:]:
            code = function.__code__
            names = [n for n in code.co_varnames[: code.co_argcount] if n not in ("self", "cls")]
            for argument in arguments:
                if isinstance(argument, int):
                    argument = names[argument] if argument < len(names) else ""
                if (code, argument) not in _called_parameters:
                    _called_parameters[code, argument] = False  # It may be recursive.
                    scope = self._scope(function)
                    found = scope and self._calls_name(function, scope, argument, depth)
                    _called_parameters[code, argument] = bool(found)
                if _called_parameters[code, argument]:
                    return True
        return False

    def decorator_calls(self, factory: Any) -> bool:
        """Whether the decorator that `factory` returns can be seen to call what it decorates."""
        for function in layers(factory)[-1:]:
            if (key := (function.__code__, "<decorated>")) not in _called_parameters:
                scope = self._scope(function)
                _called_parameters[key] = scope is not None and any(
                    self._calls_name(function, inner, inner.parameters[0], _DEPTH)
                    for inner in scope.inner.values()
                    if inner.parameters
                )
            return _called_parameters[key]
        return False

    def _calls_name(self, function: FunctionType, scope: Scope, name: str, depth: int) -> bool:
        def is_it(node: ast.AST) -> bool:
            return isinstance(node, ast.Name) and node.id == name

        for call in scope.nodes:
            if not isinstance(call, ast.Call):
                continue
            if is_it(call.func):
                return True
            passed: list[int | str] = [i for i, each in enumerate(call.args) if is_it(each)]
            passed += [each.arg for each in call.keywords if each.arg and is_it(each.value)]
            if passed and depth and isinstance(call.func, ast.Name):
                callee = function.__globals__.get(call.func.id)
                if call.func.id in ("map", "filter") or self.calls(callee, passed, depth - 1):
                    return True
        return False

    def users_of(self, cls: type, name: str, is_property: bool) -> list[str]:
        """Return the members of `cls` and its bases that call, or read, `self.<name>`."""
        return [
            user
            for base in cls.__mro__[1:]
            for user, value in list(vars(base).items())
            for function in layers(value)
            if name in function.__code__.co_names
            if name in self._uses_of_self(function)[is_property]
        ]

    def _uses_of_self(self, function: FunctionType) -> tuple[set[str], set[str]]:
        """Return the attributes of its first parameter that a method calls, and that it reads."""
        if function.__code__ not in _self_uses:
            scope = self._scope(function)
            nodes, first = (scope.nodes, scope.parameters[:1]) if scope else ([], [])
            reads = [
                node
                for node in nodes
                if isinstance(node, ast.Attribute) and syntax.last_name(node.value) in first
            ]
            called = {node.func for node in nodes if isinstance(node, ast.Call)}
            _self_uses[function.__code__] = (
                {node.attr for node in reads if node in called},
                {node.attr for node in reads},
            )
        return _self_uses[function.__code__]


def holds(value: Any, is_wanted: Callable[[Any], bool]) -> bool:
    """Whether a function or class that `is_wanted` is stored somewhere inside `value`."""
    seen = {id(value)}
    for item in (queue := [value]):
        if is_a(item, (FunctionType, type)) and is_wanted(item):
            return True
        if len(queue) > _SEARCH_LIMIT or (is_a(item, (ModuleType, type)) and item is not value):
            continue
        # What an object is an instance of, or is defined in, is not stored in it.
        around = [item.__globals__, item.__builtins__] if is_a(item, FunctionType) else [type(item)]
        parts = {id(part): part for part in gc.get_referents(item)}
        fresh = parts.keys() - seen - set(map(id, around))
        queue += [parts[key] for key in fresh]
        seen |= fresh
    return False
