"""Which scopes a line may run, judged by names alone.

Any use of a function's name counts, since callbacks, tasks and properties are not spelt as calls.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import PurePath

import networkx as nx

from coach_plugins.coveragepy.syntax import Scope

_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


class Callees:
    def __init__(self, scopes: Sequence[Scope]) -> None:
        self._modules = {dotted(scope.file): scope for scope in scopes if scope.parent is None}
        self._methods: defaultdict[str, list[Scope]] = defaultdict(list)
        self._others: defaultdict[str, list[Scope]] = defaultdict(list)
        self._bases: defaultdict[Scope, list[Scope]] = defaultdict(list)
        for scope in scopes:
            if scope.parent:
                table = self._methods if scope.parent.is_class else self._others
                table[scope.name.rpartition(".")[2]].append(scope)
        for scope in scopes:
            for base in getattr(scope.node, "bases", ()):
                name = ast.unparse(base).partition("[")[0].rpartition(".")[2]
                self._bases[scope] += self._visible(scope, name)
        imports = nx.DiGraph(
            (scope.file, module.file)
            for scope in scopes
            for node in chain.from_iterable(scope.nodes.values())
            if isinstance(node, ast.Import | ast.ImportFrom)
            for module in self._imported(scope, node)
        )
        imports.add_nodes_from(scope.file for scope in scopes)
        self._known_files = {file: {file, *nx.descendants(imports, file)} for file in imports}

    def of(self, scope: Scope, line: int) -> Iterator[Scope]:
        for node in scope.nodes.get(line, ()):
            yield from self.named_by(scope, node)

    def named_by(self, scope: Scope, node: ast.AST) -> Iterator[Scope]:
        match node:
            case ast.ClassDef():
                yield from (child for child in scope.children if child.node is node)
            case ast.Import() | ast.ImportFrom():
                yield from self._imported(scope, node)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                classes = [class_around(scope)] if name == "cls" else self._visible(scope, name)
                for made in filter(None, classes):
                    yield from self._constructors(made)
            case ast.Name(id=name, ctx=ast.Load()):
                yield from (found for found in self._visible(scope, name) if not found.is_class)
            case ast.Attribute(value=receiver, attr=name, ctx=context):
                for method in self._attributes(scope, receiver, name):
                    if _is_setter(method) == isinstance(context, ast.Store):
                        yield method

    def _visible(self, scope: Scope, name: str) -> list[Scope]:
        """A definition in the same file hides those of other files."""
        found = self._others.get(name, [])
        near = [other for other in found if other.file == scope.file]
        return near or [other for other in found if "." not in other.name]

    def lineage(self, scope: Scope) -> list[Scope]:
        lineage = [scope]
        for member in lineage:
            lineage += [base for base in self._bases[member] if base not in lineage]
        return lineage

    def _constructors(self, made: Scope) -> Iterator[Scope]:
        lineage = self.lineage(made)
        for name in _CONSTRUCTORS:
            yield from (method for method in self._methods[name] if method.parent in lineage)

    def _attributes(self, scope: Scope, receiver: ast.expr, name: str) -> list[Scope]:
        methods = [method for method in self._methods.get(name, []) if not method.is_class]
        if not methods:
            return []
        own = class_around(scope)
        match receiver:
            case ast.Call(func=ast.Name(id="super")) if own:
                return [method for method in methods if method.parent in self.lineage(own)[1:]]
            case ast.Name(id="self" | "cls") if own:
                return [
                    method
                    for method in methods
                    if method.parent
                    and (method.parent in self.lineage(own) or own in self.lineage(method.parent))
                ]
            case ast.Name(id=named) if classes := self._visible(scope, named):
                return [method for method in methods if method.parent in self.lineage(classes[0])]
        # Any other object is of a class that this file's imports lead to, or of a subclass.
        known = self._known_files[scope.file]
        return [
            method
            for method in methods
            if method.parent and any(base.file in known for base in self.lineage(method.parent))
        ]

    def _imported(self, scope: Scope, node: ast.Import | ast.ImportFrom) -> Iterator[Scope]:
        start: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            start = PurePath(scope.file).parts[: -node.level] if node.level else ()
            start += tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            parts = (*start, *alias.name.split("."))
            for length in range(1, len(parts) + 1):
                if module := self._modules.get(".".join(parts[:length])):
                    yield module


def _is_setter(method: Scope) -> bool:
    decorators = getattr(method.node, "decorator_list", ())
    return any(isinstance(each, ast.Attribute) and each.attr == "setter" for each in decorators)


def dotted(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def class_around(scope: Scope | None) -> Scope | None:
    while scope and not scope.is_class:
        scope = scope.parent
    return scope
