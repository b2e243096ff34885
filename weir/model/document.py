"""Reads YAML so that every value remembers where it was written, and words Pydantic's findings with those places."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from weir.model.errors import BadInput, suggestion

MAX_BYTES = 4 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 50
MAX_FINDINGS = 10


class Table(dict[Any, Any]):
    """A mapping that knows the place, as `file:line`, of itself and of each key."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[Any, str] = {}

    def put(self, key: Any, value: Any, place: str) -> None:
        self[key] = value
        self.places[key] = place

    def only(self, keys: Any) -> Table:
        part = Table(self.place)
        for key in self:
            if key in keys:
                part.put(key, self[key], self.places[key])
        return part


class Items(list[Any]):
    """A list that knows the place of each item."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[int, str] = {}

    def add(self, value: Any, place: str) -> None:
        self.places[len(self)] = place
        self.append(value)


class _Loader(yaml.SafeLoader):
    """Scalars as in YAML 1.2, where `off` and `02:00:00:00:00:01` are text and `1e6` is a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


_SCALARS: dict[str, tuple[str, Any]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?(0|[1-9][0-9_]{0,30})", lambda text: int(text.replace("_", ""))),
    "float": (r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d{1,2})?", float),
}
for _tag, (_pattern, _) in _SCALARS.items():
    _Loader.add_implicit_resolver(f"weir:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read(path: Path, what: str = "a scenario", keys: str = "`dut`, `traffic` and `measures`") -> Table:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path}: {what} is at most {MAX_BYTES >> 20} MiB; keep large inputs in files of their own")
    document = parse(data, str(path))
    if not isinstance(document, Table):
        raise BadInput(f"{path}:1: {what} is a mapping with keys such as {keys}")
    return document.only([key for key, value in document.items() if value is not None])  # a section commented out


def parse(text: str | bytes, source: str, numbered: bool = True) -> Any:
    def place(mark: yaml.Mark | Any) -> str:
        return f"{source}:{mark.line + 1}" if numbered and mark else source

    budget = iter(range(MAX_VALUES))

    def convert(node: yaml.Node, depth: int) -> Any:
        if next(budget, None) is None or depth > MAX_DEPTH:
            raise BadInput(f"{place(node.start_mark)}: more than {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, yaml.ScalarNode):
            kind = _SCALARS.get(node.tag.removeprefix("weir:"))
            return kind[1](node.value) if kind else node.value
        if isinstance(node, yaml.SequenceNode):
            items = Items()
            for child in node.value:
                items.add(convert(child, depth + 1), place(child.start_mark))
            return items
        table, inherited = Table(place(node.start_mark)), []
        for key_node, value_node in node.value:
            key, value, at = convert(key_node, depth + 1), convert(value_node, depth + 1), place(key_node.start_mark)
            if isinstance(key, Table | Items):
                raise BadInput(f"{at}: a key must be a plain name")
            if key == "<<":
                inherited += [(base, at) for base in (value if isinstance(value, Items) else [value])]
            elif key in table:
                raise BadInput(f"{at}: {key!r} is given twice; the first is at {table.places[key]}")
            else:
                table.put(key, value, at)
        for base, at in inherited:
            if not isinstance(base, Table):
                raise BadInput(f"{at}: `<<` takes a mapping")
            for key, value in base.items():
                if key not in table:
                    table.put(key, value, base.places[key])
        return table

    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        hint = ""
        if "'\\t'" in str(error.problem):
            hint = "; YAML is indented with spaces"
        elif "but got '{'" in str(error.problem):
            hint = '; inside [...] or {...}, write "${name}" in quotes'
        elif isinstance(text, bytes) and "\N{NO-BREAK SPACE}".encode() in text:
            hint = "; the file has a no-break space, which YAML does not take for a space"
        raise BadInput(f"{place(error.problem_mark)}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{source}: not UTF-8 text at byte {error.position}: {error.reason}") from None
    except RecursionError:
        raise BadInput(f"{source}: more than {MAX_DEPTH} levels") from None
    return None if root is None else convert(root, 0)


def overlay(base: Table, changes: Table) -> None:
    """Mappings are merged key by key, and anything else is replaced."""
    for key, value in changes.items():
        if isinstance(value, Table) and isinstance(base.get(key), Table):
            overlay(base[key], value)
        else:
            base.put(key, value, changes.places[key])


def locate(data: Table, path: Sequence[Any]) -> tuple[str, str]:
    """The place of the deepest part of `path` that was written, and that part as dotted text."""
    node: Any = data
    place, written = data.place, []
    for step in path:  # Pydantic's paths also hold the names of union members
        if isinstance(node, Table | Items) and step in node.places:
            place, node = node.places[step], node[step]
            written.append(str(step))
    return place, ".".join(written)


def refuse(data: Table, path: Sequence[Any], cause: str) -> BadInput:
    place, written = locate(data, path)
    return BadInput(f"{place}: {written}: {cause}" if written else f"{place}: {cause}")


def validate[M: BaseModel](model: type[M], data: Table, context: Mapping[str, Any]) -> M:
    try:
        return model.model_validate(data, context=dict(context))
    except ValidationError as error:
        findings: dict[tuple[str, str], str] = {}
        for finding in sorted(error.errors(), key=lambda finding: finding["type"] != "extra_forbidden"):
            message = str(refuse(data, finding["loc"], _cause(model, finding)))
            findings.setdefault(locate(data, finding["loc"]), message)
        raise BadInput("\n".join(list(findings.values())[:MAX_FINDINGS])) from None


def _cause(model: type[BaseModel], finding: ErrorDetails) -> str:
    context, path = finding.get("ctx", {}), finding["loc"]
    match finding["type"]:
        case "extra_forbidden":
            return f"unknown key{suggestion(path[-1], _keys_at(model, path[:-1]))}"
        case "missing":
            return f"`{path[-1]}` is missing"
        case "literal_error":
            return f"{finding['input']!r} is not valid{suggestion(finding['input'], _quoted(context['expected']))}"
        case "union_tag_invalid":
            return f"unknown kind {context['tag']!r}{suggestion(context['tag'], _quoted(context['expected_tags']))}"
        case "value_error":
            return str(context["error"])
        case "string_pattern_mismatch":
            return f"{finding['input']!r} is not a valid name: use letters, digits and _"
        case "model_type" | "dict_type" | "model_attributes_type":
            return "expected a mapping of keys to values"
    cause = finding["msg"].replace("Input should be", "expected")
    return f"{cause}, not {finding['input']!r:.60}" if cause != finding["msg"] else cause[0].lower() + cause[1:]


def _quoted(text: str) -> list[str]:
    return re.findall(r"'([^']*)'", text) or re.findall(r"\w+", text.replace(" or ", " "))


def _keys_at(model: type[BaseModel], path: Sequence[Any]) -> list[str]:
    models = [model]
    for step in path:
        fields = [each.model_fields[step].annotation for each in models if step in each.model_fields]
        tagged = [each for each in models if "kind" in each.model_fields and step == each.model_fields["kind"].default]
        models = (
            tagged if len(models) > 1 and tagged else [each for field in fields for each in _models(field)] or models
        )
    return list(dict.fromkeys(field.alias or name for each in models for name, field in each.model_fields.items()))


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
