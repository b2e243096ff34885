"""Changes to a scenario from the command line: `--set name=value`."""

from typing import Any

from weir.model.document import Items, Table, parse
from weir.model.errors import BadInput, suggestion
from weir.model.scenario import Scenario

KEYS = [field.alias or name for name, field in Scenario.model_fields.items()]
_SHORTHANDS = {"dut": "config", "generator": "name", "telemetry": "enabled"}


def settable(document: Table) -> list[str]:
    return [*_section(document, "factors"), *_section(document, "variables"), *KEYS]


def apply(document: Table, setting: str) -> None:
    """Sets a factor's levels, a variable, or a dotted key. Several values make a factor of either of the last two."""
    place = f"--set {setting:.60}"
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not (name and equals and text):
        raise BadInput(f"{place}: expected NAME=VALUE or NAME=A,B")
    if text[0] in "[{\"'":
        values = [parse(text, place, numbered=False)]
    else:
        values = [_scalar(part.strip(), place) for part in text.split(",") if part.strip()] or [text]
    factors, variables = _section(document, "factors"), _section(document, "variables")
    path = name.split(".")
    if name in factors:
        _set_levels(factors, name, values[0] if isinstance(values[0], Items) else values, place)
    elif name in variables and len(values) == 1:
        variables.put(name, values[0], place)
    elif name in variables:
        del variables[name]
        _set_levels(factors, name, values, place)
    elif path[0] not in KEYS:
        raise BadInput(f"{place}: {path[0]!r} is no factor, variable or key{suggestion(path[0], settable(document))}")
    elif len(values) == 1 or path == ["measures"]:
        _set_key(document, path, values[0] if len(values) == 1 else _items(values, place), place)
    elif path[-1] in factors or path[-1] in variables:
        raise BadInput(f"{place}: the scenario has its own {path[-1]!r}; write --set {path[-1]}={text}")
    else:
        _set_levels(factors, path[-1], values, place)
        _set_key(document, path, f"${{{path[-1]}}}", place)


def _scalar(text: str, place: str) -> Any:
    try:
        value = parse(text, place, numbered=False)
    except BadInput:
        return text
    return value if isinstance(value, bool | int | float) or text == "null" else text


def _section(document: Table, name: str) -> Table:
    if document.get(name) is None:
        document.put(name, Table(document.place), document.place)
    if not isinstance(section := document[name], Table):
        raise BadInput(f"{document.places[name]}: {name}: expected a mapping of keys to values")
    return section


def _items(values: list[Any], place: str) -> Items:
    items = Items()
    for value in values:
        items.add(value, place)
    return items


def _set_levels(factors: Table, name: str, levels: list[Any], place: str) -> None:
    named = factors.get(name)
    if not isinstance(named, Table):
        factors.put(name, levels[0] if levels and isinstance(levels[0], Table) else _items(levels, place), place)
        return
    chosen = Table(named.place)
    for level in levels:
        if isinstance(level, Table | Items) or level not in named:
            raise BadInput(f"{place}: {name} has no level {level!r}{suggestion(level, named)}")
        chosen.put(level, named[level], named.places[level])
    factors[name] = chosen


def _set_key(document: Table, path: list[str], value: Any, place: str) -> None:
    table = document
    for depth, key in enumerate(path[:-1]):
        inner = table.get(key)
        if not isinstance(inner, Table):
            expanded = Table(table.places.get(key, place))
            if key == "measures" and isinstance(inner, str | Items):
                for measure in [inner] if isinstance(inner, str) else inner:
                    expanded.put(str(measure), None, expanded.place)
            elif inner is not None:
                long_name = "config" if path[:depth] == ["roles"] else _SHORTHANDS.get(key)
                if long_name is None or isinstance(inner, Items):
                    raise BadInput(f"{place}: {'.'.join(path[: depth + 1])} is not a mapping; set it as a whole")
                expanded.put(long_name, inner, expanded.place)
            table.put(key, expanded, expanded.place)
        table = table[key]
    table.put(path[-1], value, place)
