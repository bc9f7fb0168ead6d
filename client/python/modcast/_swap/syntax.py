"""Reading syntax trees."""

from __future__ import annotations

from _collections_abc import Iterator

from modcast._swap.kinds import ast

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def parse(text: bytes, path: str) -> ast.Module:
    tree = compile(text, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    return tree


def children(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a node, less the blocks that an import never runs."""
    if isinstance(node, ast.If) and _is_never_true(node.test):
        yield from node.orelse
        return
    for field in node._fields:
        value = getattr(node, field, None)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, ast.AST) and item._fields:
                yield item


def walk(node: ast.AST) -> list[ast.AST]:
    nodes = [node]
    for each in nodes:
        nodes += children(each)
    return nodes


def _is_never_true(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return last_name(test) == "TYPE_CHECKING"


def last_name(node: ast.AST) -> str:
    """Return "c" for `a.b.c` or `a.b.c(d)`, and "" where there is no name."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Call(function):
            return last_name(function)
    return ""


def first_line(node: ast.AST) -> int:
    """Return the `co_firstlineno` of a definition."""
    line: int = getattr([*getattr(node, "decorator_list", ()), node][0], "lineno", 0)
    return line


def parameters(arguments: ast.arguments) -> list[str]:
    rest = [*arguments.kwonlyargs, *filter(None, [arguments.vararg, arguments.kwarg])]
    return [each.arg for each in (*arguments.posonlyargs, *arguments.args, *rest)]


def outline(node: object) -> object:
    """Return a value that is equal for code that differs only in layout and function bodies."""
    if isinstance(node, list):
        return [outline(item) for item in node]
    if not isinstance(node, ast.AST):
        return repr(node)  # 1, 1.0 and True are different constants.
    fields = {field: getattr(node, field, None) for field in node._fields}
    if isinstance(node, FUNCTIONS):
        # Decorators read the docstring.
        match node.body[0]:
            case ast.Expr(ast.Constant(str(docstring))):
                fields["body"] = docstring
            case _:
                fields["body"] = None
    return type(node), [outline(value) for value in fields.values()]
