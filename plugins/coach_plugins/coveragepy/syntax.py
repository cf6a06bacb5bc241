"""What the syntax tree adds to coverage.py's arcs: scopes, tests and the names that lines use."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import define, field, frozen

MODULE = "<module>"

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Constant = int | str | bytes


@frozen
class Test:
    """What a branching line decides on."""

    text: str
    expression: ast.AST
    #: The lines that run when it holds.
    body: range
    #: For a `case`, the value that is matched.
    subject: ast.AST | None = None


@define(eq=False)
class Scope:
    """A module, a class body or a function: each has a flow graph of its own."""

    file: str
    name: str
    node: ast.Module | Definition
    parent: Scope | None
    children: list[Scope] = field(factory=list)
    #: By line: the nodes of the statement that starts there, less its nested statements.
    nodes: dict[int, list[ast.AST]] = field(factory=dict)
    tests: dict[int, Test] = field(factory=dict)
    #: The `except` lines of each `try` line. coverage.py has no arcs to them.
    handlers: dict[int, list[int]] = field(factory=dict)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def span(self) -> range:
        if isinstance(self.node, ast.Module):
            return range(1, _lines(self.node.body).stop)
        return range(self.node.lineno, _lines(self.node.body).stop)

    def family(self) -> Iterator[Scope]:
        yield self
        for child in self.children:
            yield from child.family()

    def owner_of(self, line: int) -> Scope:
        for child in self.children:
            if line in _lines(child.node.body) and line > child.span.start:
                return child.owner_of(line)
        return self


def read_module(file: str, source: bytes) -> Scope:
    module = Scope(file, MODULE, ast.parse(source), None)
    for statement in module.node.body:
        _visit(statement, module, statement.lineno)
    return module


def read_modules(root: Path) -> list[Scope]:
    paths = sorted(root.rglob("*.py"))
    return [read_module(str(path.relative_to(root)), path.read_bytes()) for path in paths]


def _lines(body: list[ast.stmt]) -> range:
    if not body:
        return range(1, 2)
    first = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ())))
    return range(first, (body[-1].end_lineno or first) + 1)


def _visit(node: ast.AST, scope: Scope, line: int) -> None:
    if isinstance(node, ast.stmt | ast.ExceptHandler):
        line = node.lineno
    elif isinstance(node, ast.match_case):
        line = node.pattern.lineno
    scope.nodes.setdefault(line, []).append(node)
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            name = node.name if scope.parent is None else f"{scope.name}.{node.name}"
            scope.children.append(inner := Scope(scope.file, name, node, scope))
            for statement in node.body:
                _visit(statement, inner, line)
            return
        case ast.If() | ast.While():
            scope.tests[line] = Test(ast.unparse(node.test), node.test, _lines(node.body))
        case ast.For() | ast.AsyncFor():
            text = f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}"
            scope.tests[line] = Test(text, node.iter, _lines(node.body))
        case ast.Match():
            for case in node.cases:
                text = f"{ast.unparse(node.subject)} matches {ast.unparse(case.pattern)}"
                text += f" if {ast.unparse(case.guard)}" if case.guard else ""
                scope.tests[case.pattern.lineno] = Test(
                    text, case.pattern, _lines(case.body), node.subject
                )
        case ast.Try() | ast.TryStar():
            scope.handlers[line] = [handler.lineno for handler in node.handlers]
    for child in ast.iter_child_nodes(node):
        _visit(child, scope, line)


def named_constants(scope: Scope) -> Iterator[tuple[str, Constant]]:
    """Upper-case names that are given a literal."""
    for nodes in scope.nodes.values():
        match nodes[0]:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=value))
            ) if name.isupper() and isinstance(value, Constant):
                yield name, value


def constants_in(expression: ast.AST, named: Mapping[str, Constant]) -> list[Constant]:
    values: list[object] = []
    for node in ast.walk(expression):
        match node:
            case ast.Constant():
                values.append(node.value)
            case ast.Name(id=name) | ast.Attribute(attr=name):
                values.append(named.get(name))
    return [v for v in dict.fromkeys(values) if isinstance(v, Constant) and not isinstance(v, bool)]
