"""The server's options, read from the classes that hold its config."""

import ast
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from coach_plugins.coveragepy.calls import dotted
from coach_plugins.coveragepy.syntax import Scope


class Setting(NamedTuple):
    #: The dotted path by which a config sets it.
    option: str
    #: The class that declares it.
    holder: Scope
    field: str
    line: int
    #: The values of its type, if that is an enumeration.
    words: tuple[str, ...]


def settings(scopes: Sequence[Scope], roots: Collection[str]) -> Iterator[Setting]:
    """A root that lies within another class is a section named by that class's dotted path."""
    classes = {scope.name: scope for scope in scopes if scope.is_class}
    for scope in scopes:
        owner, _, name = scope.name.rpartition(".")
        if scope.is_class and name in roots:
            prefix = f"{dotted(scope.file)}.{owner}." if owner else ""
            yield from _fields(scope, prefix, classes, (scope,))


def _fields(
    holder: Scope, prefix: str, classes: dict[str, Scope], outer: tuple[Scope, ...]
) -> Iterator[Setting]:
    for name, declaration in _declared(holder):
        parts = list(ast.walk(declaration.annotation))
        types = [classes[n.id] for n in parts if isinstance(n, ast.Name) and n.id in classes]
        if section := next((t for t in types if any(_declared(t)) and t not in outer), None):
            # In a mapping of sections, a literal key names the one that must be there.
            path = ".".join((name, *_texts(parts)[:1]))
            yield from _fields(section, f"{prefix}{path}.", classes, (*outer, section))
        else:
            members = [s.value for t in types for s in t.node.body if isinstance(s, ast.Assign)]
            words = _texts([*parts, *members])
            yield Setting(prefix + name, holder, name, declaration.lineno, words)


def _declared(holder: Scope) -> Iterator[tuple[str, ast.AnnAssign]]:
    for statement in holder.node.body:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, statement


def _texts(nodes: Sequence[ast.AST]) -> tuple[str, ...]:
    return tuple(n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
