"""Parses the output of `gcc -O0 -fdump-tree-ssa-lineno-uid`."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from networkx.utils import UnionFind

from coach_plugins.gcc import Unit
from coach_plugins.gcc.notes import source_name
from coach_plugins.gimple.ir import (
    Address,
    Edge,
    FunctionName,
    Node,
    Operand,
    Place,
    Routine,
    Statement,
)

_FUNCTION = re.compile(r"^;; Function (\S+) \(", re.M)
_LOCATION = re.compile(r"\[(?:([^\[\]\"]+?):)?(\d+):(\d+)(?: discrim \d+)?\] ")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_UID = re.compile(r"D\.\d+")
_DECLARATION = re.compile(r"(.*?) ?([\w.]+)((?:\[[^\]]*\])*)(?: = (.*))?")
_SSA = re.compile(r"[\w.]*_\d+(?:\(D\))?(?:\(ab\))?")
_NUMBER = re.compile(r"(-?\d+)B?(?:\(OVF\))?")
_BLOCK = re.compile(r"<bb (\d+)>")
_CALL = re.compile(r"([\w.]+(?:\(D\))?) \((.*)\)")
_CALL_REMARK = re.compile(r"( \[[a-z -]+(: [^\]]*)?\])+$")
_BINARY = re.compile(r"(\S+) (\S{1,3}|/\[ex\]) (\S+)")
_CAST = re.compile(r"\(.*\) (\S+)")
_CASE = re.compile(r"(?:default|case (-?\d+)(?: \.\.\. (-?\d+))?): (\S+)")
_PHI_ARGUMENT = re.compile(r"(.+?)\((\d+)\)(?:, |$)")
_MEMORY = re.compile(r"MEM ?(?:<.*>)? ?\[\((.*)\)(&?[\w.]+(?:\(D\))?)(?: \+ -?\d+B)?\](.*)")
_BASE = re.compile(r"\(?(\*?)(\w*?D\.\d+|[\w.]*?_\d+(?:\(D\))?|\d+B|@\d+)\)?(->.*|[.\[].*|)")
_STEP = re.compile(r"(?:->|\.)(\w*?)D\.(\d+)|\[([^\]]*)\](?:\{[^}]*\})?")
_VOLATILE = re.compile(r" =(?:\{v\})? ")
_NORETURN = re.compile(r"^__attribute__.*\bnoreturn\b.*\n.*?(\w+)D\.\d+ \(", re.M)
#: The dump shows no difference between a block that ends the program and one that runs on.
_NEVER_RETURN = frozenset(
    {"abort", "exit", "_exit", "_Exit", "quick_exit", "err", "errx", "pthread_exit"}
    | {"__assert_fail", "__builtin_trap", "__builtin_unreachable", "longjmp", "siglongjmp"}
)
_QUALIFIER = re.compile(r"\b(?:const|volatile|restrict|struct|union|static) ?")


def parse_dumps(compiled: Sequence[Unit], root: Path) -> list[Routine]:
    """Every function of every unit, with fields named alike across units."""
    fields = _Fields()
    dumps = [unit.dump for unit in compiled if unit.dump]
    assert len(dumps) == len(compiled), "only a build that is all C can be analysed"
    texts = [dump.read_text("latin-1") for dump in dumps]
    units = [_FUNCTION.split(text)[1:] for text in texts]
    defined = {name for unit in units for name in unit[::2]}
    final = {name for text in texts for name in _NORETURN.findall(text)} | _NEVER_RETURN - defined
    routines = [
        _Parser(Routine(name, index), defined, final, fields).parse(body)
        for index, unit in enumerate(units)
        for name, body in zip(unit[::2], unit[1::2], strict=True)
        if not name.startswith("_sub_")
    ]
    fields.settle()
    for routine in routines:
        spelt = os.fsdecode(routine.file.encode("latin-1"))
        routine.file = source_name(root, compiled[routine.unit].directory, spelt)
    return routines


class _Fields:
    """A field's uid holds within its unit, and its owner's type name across units."""

    def __init__(self) -> None:
        self.same: UnionFind[str] = UnionFind()
        self.places: list[Place] = []
        self.embedded: dict[str, str] = {}
        self.nested: set[tuple[str, str]] = set()

    def note(self, place: Place, owner: str) -> None:
        self.places.append(place)
        if owner:
            self.same.union(place.fields[0], f"{owner}.{place.fields[0].partition('.')[2]}")
        self.nested.update(zip(place.fields, place.fields[1:], strict=False))

    def settle(self) -> None:
        for _depth in range(2):
            types = {self._name(field): owner for field, owner in self.embedded.items()}
            for outer, inner in sorted(self.nested):
                name, member = self._name(outer), inner.partition(".")[2]
                self.same.union(inner, f"{types.get(name, name.replace('.', ':'))}.{member}")
        names: dict[str, str] = {}
        for group in self.same.to_sets():
            plainest = min(group, key=lambda name: (name[0].isdigit(), ":" in name, name))
            names |= dict.fromkeys(group, plainest)
        for place in self.places:
            place.fields = tuple(names.get(field, field) for field in place.fields)

    def _name(self, field: str) -> str:
        name: str = self.same[field]
        return name


class _Parser:
    def __init__(
        self, routine: Routine, defined: Collection[str], final: Collection[str], fields: _Fields
    ) -> None:
        self.routine, self.defined, self.final, self.fields = routine, defined, final, fields
        self.nodes: dict[str, Node] = {}
        self.keys: dict[str, str] = {}
        self.named_types: dict[str, str] = {}
        self.strings: list[bytes] = []
        self.labels: dict[str, Node] = {}
        self.switches: list[tuple[Node, str]] = []
        self.declared: list[str] = []

    def parse(self, text: str) -> Routine:
        head, _, rest = text.partition("\n{\n")
        declarations, marker, body = _STRING.sub(self._set_aside, rest).partition("  <bb ")
        self._signature(head.rpartition("\n")[2])
        for row in declarations.splitlines():
            self._declare(row.strip().removesuffix(";"))
        self._body((marker + body).splitlines())
        self._finish()
        return self.routine

    def _set_aside(self, literal: re.Match[str]) -> str:
        text = literal[0][1:-1].encode("latin-1", "replace").decode("unicode_escape", "replace")
        self.strings.append(text.encode("latin-1", "replace"))
        return f"@{len(self.strings) - 1}"

    def _signature(self, row: str) -> None:
        returns, named, rest = row.rpartition(f" {self.routine.name}D.")
        if not named or not (found := re.fullmatch(r"\d+ \((.*)\)", rest)):
            self.routine.understood = False
            return
        self.routine.returns, parameters = _UID.sub("", returns), found[1]
        while (simpler := re.sub(r"\([^()]*\)", "*", parameters)) != parameters:
            parameters = simpler
        for parameter in parameters.split(", "):
            if " " in parameter:
                self._declare(parameter)
                self.declared.append(parameter.rpartition(" ")[2])

    def _declare(self, row: str) -> None:
        if not (found := _DECLARATION.fullmatch(row)) or row.startswith("extern "):
            return
        kind, name = _UID.sub("", found[1]) + ("[]" if found[3] else ""), found[2]
        if _SSA.fullmatch(name):
            self.routine.types[name] = kind
            return
        plain, _, uid = name.rpartition("D.")
        key = self.keys[name] = f"{self.routine.name}.{plain}#{self.routine.unit}-{uid}"
        # Two variables of one name share their SSA names' stem.
        agreed = self.named_types.setdefault(plain, kind) == kind
        self.named_types[plain] = kind if agreed else ""
        self.routine.types[key] = kind.removeprefix("static ")
        if kind.startswith("static "):
            self.routine.statics[key] = 0 if found[4] is None else self._constant(found[4])
        else:
            self.routine.variables.add(key)

    def _node(self, number: str) -> Node:
        if number not in self.nodes:
            self.nodes[number] = Node(self.routine)
        return self.nodes[number]

    def _body(self, rows: Sequence[str]) -> None:
        node, truth = Node(self.routine), None
        for row in rows:
            line = column = 0
            if first := _LOCATION.search(row):
                line, column = int(first[2]), int(first[3])
                self.routine.file = self.routine.file or first[1] or ""
                row = _LOCATION.sub("", row)
            row = row.strip()
            if row.startswith("<bb "):
                previous, node = node, self._node(row[4 : row.index(">")])
                self.routine.nodes.append(node)
                truth = None
                if len(self.routine.nodes) > 1 and _falls_through(previous, self.final):
                    _link(Edge(previous, node))
            elif row.startswith("goto <bb "):
                _link(Edge(node, self._node(row[9 : row.index(">")]), truth))
                if line and truth is None:
                    node.statements.append(Statement("jump", node, line=line))
            elif row == "else":
                truth = False
            elif row.endswith(":"):
                self.labels[row[:-1]] = node
            elif row and row != "}" and not row.startswith("//") and "{CLOBBER" not in row:
                statement = self._statement(row.removesuffix(";"), node)
                statement.line, statement.column = line, column
                node.statements.append(statement)
                if statement.result:
                    self.routine.definitions[statement.result] = statement
                elif statement.op == "if":
                    truth = True

    def _statement(self, row: str, node: Node) -> Statement:
        if row.startswith("if ("):
            left, relation, right = row[4:-1].split(" ", 2)
            operands = (self._operand(left), self._operand(right))
            return Statement("if", node, None, operands, relation=relation)
        if row.startswith("switch ("):
            value, _, cases = row[8:].partition(") <")
            self.switches.append((node, cases))
            return Statement("switch", node, None, (self._operand(value),))
        if row == "return" or row.startswith("return "):
            return Statement("return", node, None, tuple(map(self._operand, row.split()[1:2])))
        if row.startswith("# ") and " = PHI <" in row:
            result, _, arguments = row[2:-1].partition(" = PHI <")
            pairs = _PHI_ARGUMENT.findall(arguments)
            choices = {self._node(number): self._operand(value) for value, number in pairs}
            return Statement("phi", node, result, tuple(choices.values()), choices=choices)
        if row.startswith("# DEBUG"):
            return Statement("other", node)
        *targets, value = _VOLATILE.split(row, 1)
        target = targets[0] if targets else None
        in_memory = target is not None and not _SSA.fullmatch(target)
        place = self._place(target) if target and in_memory else None
        if call := _CALL.fullmatch(_CALL_REMARK.sub("", value).removesuffix(";")):
            callee = call[1] if _SSA.fullmatch(call[1]) else FunctionName(_UID.sub("", call[1]))
            arguments_in = tuple(map(self._operand, call[2].split(", "))) if call[2] else ()
            return Statement(
                "call", node, None if in_memory else target, arguments_in, place, callee
            )
        if target is None or (in_memory and place is None):
            self.routine.understood = False
            return Statement("other", node)
        if in_memory:
            return Statement("store", node, None, (self._operand(value),), place)
        return self._assignment(target, value, node)

    def _assignment(self, result: str, value: str, node: Node) -> Statement:
        if " " in value and not value.startswith(("MEM", "&MEM")):
            if cast := _CAST.fullmatch(value):
                return Statement("cast", node, result, (self._operand(cast[1]),))
            if (binary := _BINARY.fullmatch(value)) and "_EXPR" not in value:
                operands = (self._operand(binary[1]), self._operand(binary[3]))
                return Statement(binary[2], node, result, operands)
            return Statement("other", node, result, tuple(_SSA.findall(value)))
        if value[0] in "-~" and _SSA.fullmatch(value[1:]):
            return Statement(
                value[0], node, result, (0, value[1:]) if value[0] == "-" else (value[1:],)
            )
        if (operand := self._operand(value)) is not None:
            if isinstance(operand, Address) and operand.place.fields:
                self.fields.embedded[operand.place.fields[-1]] = self._owner(result)
            return Statement("copy", node, result, (operand,))
        if place := self._place(value):
            return Statement("load", node, result, (), place)
        return Statement("other", node, result)

    def _constant(self, text: str) -> int | bytes | None:
        if number := _NUMBER.fullmatch(text):
            return int(number[1])
        return self.strings[int(text[1:])] if re.fullmatch(r"@\d+", text) else None

    def _operand(self, text: str) -> Operand:
        if _SSA.fullmatch(text):
            return text
        if (constant := self._constant(text)) is not None:
            return constant
        name = text.removeprefix("&").rpartition("D.")[0]
        if name in self.defined and text.removeprefix("&") not in self.keys:
            return FunctionName(name)
        if text.startswith("&") and (place := self._place(text[1:])):
            return Address(place)
        return None

    def _place(self, text: str) -> Place | None:
        owner = ""
        if memory := _MEMORY.fullmatch(text):
            owner, base, path = bare_type(_UID.sub("", memory[1])), memory[2], memory[3]
            indirect, base = not base.startswith("&"), base.removeprefix("&")
        elif found := _BASE.fullmatch(text):
            base, path = found[2], found[3]
            indirect = bool(found[1]) or path.startswith("->")
        else:
            return None
        if "D." in base:
            base = self.keys.get(base) or f".{base.rpartition('D.')[0]}"
        elif not _SSA.fullmatch(base):
            base, indirect = "", True
        steps = _STEP.findall(path)
        place = Place(
            base,
            indirect,
            tuple(f"{self.routine.unit}-{uid}.{name}" for name, uid, _ in steps if uid),
            tuple(self._operand(index) for _, uid, index in steps if not uid),
            punned=memory is not None,
        )
        if place.fields:
            self.fields.note(place, owner or self._owner(base))
        return place

    def _type(self, name: str) -> str:
        stem = name.removesuffix("(D)").rpartition("_")[0]
        return self.routine.types.get(name) or self.named_types.get(stem, "")

    def _owner(self, base: str) -> str:
        # A global's type is not in the dump, but its name serves as well.
        return f"{base[1:]}:" if base.startswith(".") else bare_type(self._type(base))

    def _finish(self) -> None:
        routine = self.routine
        for node, cases in self.switches:
            edges: dict[Node, Edge] = {}
            for low, high, label in _CASE.findall(cases):
                target = self.labels[label]
                edge = edges.setdefault(target, Edge(node, target))
                if low:
                    edge.cases += ((int(low), int(high or low)),)
                else:
                    edge.default = True
            for edge in edges.values():
                _link(edge)
        if routine.nodes[0].into:
            # It begins with a loop. The dump's phis call the way in from outside block 0.
            _link(Edge(self._node("0"), routine.nodes[0]))
            routine.nodes.insert(0, self._node("0"))
        if any("setjmp" in statement.called for statement in routine.statements()):
            routine.understood = False
        entering: dict[str, str] = {}
        in_memory: set[str] = set()
        for statement in routine.statements():
            places = [o.place for o in statement.operands if isinstance(o, Address)]
            places += [statement.place] if statement.place else []
            in_memory.update(place.base for place in places)
            names = [*statement.operands, statement.callee]
            names += [name for place in places for name in (place.base, *place.indexes)]
            for name in names:
                if isinstance(name, str) and name.endswith("(D)"):
                    entering[name.rpartition("_")[0]] = name
        for declared in self.declared:
            plain = declared.rpartition("D.")[0]
            name, key = entering.get(plain, f"{plain}_0(D)"), self.keys.get(declared, "")
            routine.parameters.append(name)
            if key in in_memory:
                entry = routine.nodes[0]
                entry.statements.insert(
                    0, Statement("store", entry, None, (name,), Place(key, False))
                )
        for name in (*routine.definitions, *routine.parameters):
            routine.types[name] = self._type(name)


def bare_type(kind: str) -> str:
    return _QUALIFIER.sub("", kind).partition(" *")[0].removesuffix("[]").strip()


def _link(edge: Edge) -> None:
    edge.source.out.append(edge)
    edge.target.into.append(edge)


def _falls_through(node: Node, final: Collection[str]) -> bool:
    return not node.out and not any(
        last.op in ("return", "switch") or last.called in final for last in node.statements[-1:]
    )
