"""Records to and from JSON values. Reading is strict, because people edit scenarios by hand."""

import difflib
import hashlib
import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import attrs
lazy import cattrs
lazy import cattrs.cols

from coverage_coach.errors import CoachError
from coverage_coach.model.custom_steps import CustomStep, expanded, is_built_in
from coverage_coach.model.records import Intervention
from coverage_coach.model.scenario import (
    File,
    Launch,
    Message,
    Option,
    Scenario,
    Step,
)
lazy from coverage_coach.composing.installed import load_hook_plugins

_JSON_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
}


def digest(*parts: object, length: int = 12) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:length]


def _expect[T](value: Any, wanted: type[T]) -> T:
    if type(value) is not wanted:
        name = _JSON_NAMES.get(wanted, "an object")
        # A list or an object may hold a password.
        found = (
            _JSON_NAMES.get(type(value), "an object") if isinstance(value, list | dict) else None
        )
        raise CoachError(f"expected {name}, found {found or json.dumps(value, default=str)[:60]}")
    return value


def _step_classes(base: type[Step] = Step) -> Iterator[type[Step]]:
    for subclass in base.__subclasses__():
        if is_built_in(subclass) or (
            issubclass(subclass, CustomStep) and hasattr(subclass, "kind")
        ):
            yield subclass
        yield from _step_classes(subclass)


_BUILT_IN_STEPS = {cls.kind: cls for cls in _step_classes() if is_built_in(cls)}


def _step_class(kind: str) -> type[Step]:
    """A custom step cannot take the kind of a built-in one."""
    if kind in _BUILT_IN_STEPS:
        return _BUILT_IN_STEPS[kind]
    if not any(cls.kind == kind for cls in _step_classes()):
        load_hook_plugins()
    classes = {cls.kind: cls for cls in _step_classes()}
    if kind not in classes:
        raise CoachError(f'unknown "step" {kind!r}; {suggestion(kind, classes)}')
    return classes[kind]


def suggestion(word: str, known: Any) -> str:
    near = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {near[0]!r}?" if near else f"known: {', '.join(sorted(known))}"


@attrs.frozen
class _FileForm:
    name: str
    text: str | None = None
    hex: bytes | None = None
    format: str = ""


@attrs.frozen
class _MessageForm:
    kind: str
    fields: Any = attrs.field(factory=dict)


def _write_file(file: File) -> _FileForm:
    text = file.data.decode(errors="replace")
    if "\0" not in text and text.encode() == file.data:
        return _FileForm(file.name, text=text, format=file.format)
    return _FileForm(file.name, hex=file.data, format=file.format)


def _read_file(form: _FileForm) -> File:
    if (form.text is None) == (form.hex is None):
        raise CoachError('a file has either "text" or "hex"')
    return File(form.name, form.hex or (form.text or "").encode(), form.format)


def _read_number(value: Any, _: type) -> float:
    return float(value) if type(value) is int else _expect(value, float)


def _read_hex(value: Any, _: type) -> bytes:
    try:
        return bytes.fromhex(_expect(value, str))
    except ValueError as error:
        raise CoachError(f"bad hex: {error}") from None


def _read_option(value: Any, _: type) -> Option:
    name, _space, rest = _expect(value, str).partition(" ")
    return Option(name, rest)


@cache
def json_converter() -> cattrs.Converter:
    converter = cattrs.Converter(
        forbid_extra_keys=True, omit_if_default=True, unstruct_collection_overrides={tuple: list}
    )
    read, write = converter.register_structure_hook_func, converter.register_unstructure_hook_func

    def exactly(wanted: Any) -> Callable[[Any], bool]:
        return lambda seen: bool(seen == wanted)

    def checked[T](wanted: type, hook: Callable[[Any, Any], T]) -> Callable[[Any, Any], T]:
        return lambda value, cls: hook(_expect(value, wanted), cls)

    # cattrs would take "false" for True, and the letters of a string for a list.
    for primitive in (bool, int, str):
        converter.register_structure_hook(primitive, _expect_or_enum)
    converter.register_structure_hook_factory(
        attrs.has, lambda cls: checked(dict, converter.gen_structure_attrs_fromdict(cls))
    )
    converter.register_structure_hook_factory(
        lambda cls: getattr(cls, "__origin__", None) is tuple and cls.__args__[-1] is ...,
        lambda cls: checked(list, cattrs.cols.homogenous_tuple_structure_factory(cls, converter)),
    )
    converter.register_structure_hook(float, _read_number)
    converter.register_structure_hook(bytes, _read_hex)
    converter.register_unstructure_hook(bytes, bytes.hex)
    read(exactly(Option), _read_option)
    write(
        exactly(Option),
        lambda option: f"{option.name} {option.value}" if option.value else option.name,
    )
    variables = attrs.fields(Launch).variables.type
    read(
        exactly(variables),
        lambda value, _: tuple((k, _expect(v, str)) for k, v in _expect(value, dict).items()),
    )
    write(exactly(variables), dict)
    details = attrs.fields(Intervention).details.type
    read(exactly(details), lambda value, _: value)
    write(exactly(details), dict)
    read(exactly(File), lambda value, _: _read_file(converter.structure(value, _FileForm)))
    write(exactly(File), lambda file: converter.unstructure(_write_file(file)))

    def read_message(value: Any, _: type) -> Message:
        form = converter.structure(value, _MessageForm)
        return Message(form.kind, _expect(form.fields, dict))

    def read_step(value: Any, _: type) -> Step:
        rest = dict(_expect(value, dict))
        kind = _expect(rest.pop("step", ""), str)
        return converter.structure(rest, _step_class(kind))

    def read_scenario(value: Any, cls: type) -> Scenario:
        scenario = read_plain_scenario(value, cls)
        try:
            return expanded(scenario)
        except Exception as error:
            raise CoachError(f"a custom step does not expand: {error}") from None

    def write_subclass(intervention: Intervention) -> Any:
        """Its own fields become details, so that the ledger can be read without the class."""
        values = attrs.asdict(intervention, recurse=False)
        shared = {name: values.pop(name) for name in attrs.fields_dict(Intervention)}
        shared["details"] = {**shared["details"], **converter.unstructure(values)}
        return converter.unstructure(Intervention(**shared))

    write(lambda cls: Intervention in getattr(cls, "__mro__", ())[1:], write_subclass)
    read(exactly(Message), read_message)
    write(
        exactly(Message), lambda m: {"kind": m.kind, **({"fields": m.fields} if m.fields else {})}
    )
    read(exactly(Step), read_step)
    write(exactly(Step), lambda step: {"step": step.kind, **converter.unstructure(step)})
    read_plain_scenario = checked(dict, converter.gen_structure_attrs_fromdict(Scenario))
    read(exactly(Scenario), read_scenario)
    return converter


def _expect_or_enum(value: Any, wanted: type) -> Any:
    if type(value) is wanted:
        return value
    # Hooks go by base class, so enums of text arrive here too.
    return _expect(value, wanted) if wanted in _JSON_NAMES else wanted(value)


def to_data(record: object) -> Any:
    return json_converter().unstructure(record)


def to_json(record: object) -> str:
    return json.dumps(to_data(record), separators=(",", ":"))


def from_json[T](text: str, cls: type[T]) -> T:
    return json_converter().structure(json.loads(text), cls)


def scenario_id(scenario: Scenario) -> str:
    """The hash of its content, whatever the layout of its file."""
    return data_id(to_data(scenario))


def data_id(data: object) -> str:
    """For a scenario as `to_data` gives it."""
    return digest(json.dumps(data, sort_keys=True))
