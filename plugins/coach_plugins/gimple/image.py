"""What the dump leaves out and the executable has: variables' initial contents, and imports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from coach_plugins.gcc import run_tool

_POINTER_BYTES = 8
#: Longer text is a help message or a key, not something that input is compared with.
_LONGEST_TEXT = 256


@frozen
class Variable:
    #: Empty if it starts as zeros.
    data: bytes
    #: What the pointers in it point to.
    functions: tuple[str, ...] = ()
    texts: tuple[bytes, ...] = ()
    #: Whether a loaded module can name it.
    exported: bool = False


@frozen
class Image:
    #: By name. Statics of different files and functions can share one.
    variables: Mapping[str, Sequence[Variable]]
    #: The functions that it takes from libraries.
    imports: frozenset[str]


def read_image(executable: Path) -> Image:
    image = executable.read_bytes()
    segments, relocated, functions, objects, exported = [], {}, {}, [], set()
    imports, dynamic = set(), False
    listing = run_tool("readelf", "-W", "--segments", "--relocs", "--syms", executable)
    for row in listing.splitlines():
        match row.split():
            case ["LOAD", offset, address, _, size, *_]:
                segments.append((int(address, 16), int(size, 16), int(offset, 16)))
            case ["Symbol", "table", table, *_]:
                dynamic = table == "'.dynsym'"
            case [address, _, kind, target] if kind.endswith("_RELATIVE"):
                relocated[int(address, 16)] = int(target, 16)
            case [_, _, _, "OBJECT", _, _, _, name, *_] if dynamic:
                exported.add(name.partition("@")[0])
            case [_, _, _, "FUNC", _, _, "UND", name, *_]:
                imports.add(name.partition("@")[0])
            case [_, address, _, "FUNC", _, _, section, name] if section.isdigit():
                functions[int(address, 16)] = name
            case [_, address, size, "OBJECT", _, _, _, name] if not name.startswith("__gcov"):
                objects.append((name.partition(".")[0], int(address, 16), int(size, 0)))

    def read(address: int, size: int) -> bytes:
        for start, length, offset in segments:
            if start <= address < start + length:
                at = offset + address - start
                return image[at : min(at + size, offset + length)]
        return b""

    found = defaultdict(list)
    for name, begin, length in objects:
        data = read(begin, length)
        slots = range(0, len(data) - _POINTER_BYTES + 1, _POINTER_BYTES)
        if segments[0][0]:  # linked at a fixed address, so its pointers need no relocation
            targets = [int.from_bytes(data[at : at + _POINTER_BYTES], "little") for at in slots]
        else:
            targets = [relocated[begin + at] for at in slots if begin + at in relocated]
        texts = (read(at, _LONGEST_TEXT).partition(b"\0")[0] for at in targets)
        found[name].append(
            Variable(
                data if any(data) or any(targets) else b"",
                tuple(functions[at] for at in targets if at in functions),
                tuple(text for text in texts if text.isascii() and text.decode().isprintable()),
                name in exported,
            )
        )
    # Constructors, and the initial values of automatic tables, are in no variable of their own.
    found[""].append(
        Variable(b"", tuple(functions[at] for at in relocated.values() if at in functions))
    )
    return Image(dict(found), frozenset(imports))
