"""The scenario's JSON Schema for editors, and its reference for people. Both come from the model."""

import json
from typing import Any

from weir.model.scenario import Scenario, Setup

_REFERENCE = {"type": "string", "pattern": r"\$\{"}
_SHORTHANDS = {
    "Role": {"type": "string"},
    "GeneratorRole": {"type": "string"},
    "Reading": {"type": "string"},
    "Link": {"type": "array", "items": {"type": "string"}, "minItems": 2, "maxItems": 2},
    "Telemetry": {"type": "boolean"},
}


def schema_text() -> str:
    """The model describes a case once its factors are put in. This also allows what may be written in a file."""
    schema = Scenario.model_json_schema()
    measures = schema["properties"]["measures"]
    [kinds] = measures.pop("patternProperties").values()
    measures["additionalProperties"] = {"anyOf": [*kinds["oneOf"], {"type": "null"}]}
    schema["properties"]["measures"] = {
        "description": measures["description"],
        "anyOf": [measures, {"type": "string"}, {"type": "array", "items": {"type": "string"}}],
    }
    for name, definition in schema["$defs"].items():
        _allow_references(definition, definition.get("properties", {}))
        if name in _SHORTHANDS:
            schema["$defs"][name] = {"anyOf": [definition, _SHORTHANDS[name]]}
    _allow_references(schema, Setup.model_fields)
    del schema["required"]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1) + "\n"


def _allow_references(definition: dict[str, Any], names: Any) -> None:
    for name in names:
        field = definition["properties"][name]
        for key in ("items", "additionalProperties"):
            if isinstance(field.get(key), dict):
                field[key] = {"anyOf": [field[key], _REFERENCE]}
        told = {key: field.pop(key) for key in ("description", "default") if key in field}
        definition["properties"][name] = {**told, "anyOf": [field, _REFERENCE]}


def reference_text() -> str:
    schema = Scenario.model_json_schema()
    lines = ["# Scenario reference", "", "Written by `weir schema --markdown`. [Scenarios](scenarios.md) is the guide."]
    for name, definition in {"Scenario": schema, **schema["$defs"]}.items():
        lines += [
            "",
            f"## {name}",
            "",
            *[" ".join(definition.get("description", "").split()), ""][: 2 * ("description" in definition)],
        ]
        lines += ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
        for key, field in definition["properties"].items():
            default = field.get("default")
            shown = (
                ""
                if default is None or isinstance(default, dict) or default in ([], "")
                else f"`{json.dumps(default)}`"
            )
            required = key in definition.get("required", []) and name != "Scenario"
            cells = [f"`{key}`", _kind(field), "required" if required else shown, field.get("description", "")]
            lines.append("| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _kind(field: dict[str, Any]) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := field.get("enum") or [field[key] for key in ("const",) if key in field]:
        return ", ".join(f"`{choice}`" for choice in choices)
    if members := field.get("anyOf") or field.get("oneOf"):
        kinds = list(dict.fromkeys(_kind(member) for member in members if member.get("type") != "null"))
        return "level" if {"boolean", "number", "text"} <= set(kinds) else " or ".join(kinds)
    inner = field.get("items") or next(
        iter(field.get("patternProperties", {}).values()), field.get("additionalProperties")
    )
    kind = field.get("type", "anything")
    kinds = [kind] if isinstance(kind, str) else kind
    words = " or ".join({"string": "text", "array": "list", "object": "mapping"}.get(each, each) for each in kinds)
    return f"{words} of {_kind(inner)}" if isinstance(inner, dict) and inner else words
