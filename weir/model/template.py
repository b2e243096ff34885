"""Puts the levels of one case into a scenario: `${name}` in values, and `when:` on parts that only some cases have."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from weir.model.document import MAX_DEPTH, MAX_VALUES, Items, Table
from weir.model.errors import BadInput, suggestion
from weir.model.run import Level

REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
MAX_TEXT = 1 << 22


def as_text(value: Any) -> str:
    """A value as Click and command lines spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def matches(levels: Mapping[str, Level], wanted: Mapping[str, Any]) -> bool:
    return all(
        name in levels and levels[name] in (choice if isinstance(choice, list) else [choice])
        for name, choice in wanted.items()
    )


def check_levels(wanted: Any, factors: Mapping[str, Sequence[Level]], place: str) -> None:
    if not isinstance(wanted, dict):
        raise BadInput(f"{place}: expected factors and their levels, such as {{size: [64, 1518]}}")
    for name, choice in wanted.items():
        if name not in factors:
            raise BadInput(f"{place}: unknown factor {name!r}{suggestion(name, factors)}")
        for level in choice if isinstance(choice, list) else [choice]:
            if level not in factors[name]:
                raise BadInput(f"{place}: {name} has no level {level!r}{suggestion(level, factors[name])}")


@dataclass
class Template:
    levels: Mapping[str, Level]
    values: Mapping[str, Any]
    """By dotted name."""
    known_levels: Mapping[str, Sequence[Level]]
    used: set[str] = field(default_factory=set)
    _steps: int = 0

    def fill(self, node: Any, place: str, depth: int = 0) -> Any:
        self._steps += 1
        if depth > MAX_DEPTH or self._steps > MAX_VALUES:
            raise BadInput(f"{place}: this value refers to itself, or grows without bound")
        if isinstance(node, Table):
            table = Table(node.place)
            for key, value in node.items():
                if key != "when" and self._applies(value):
                    table.put(key, self.fill(value, node.places[key], depth + 1), node.places[key])
            return table
        if isinstance(node, Items):
            items = Items()
            for index, value in enumerate(node):
                if self._applies(value):
                    filled = self.fill(value, node.places[index], depth + 1)
                    for item in filled if isinstance(value, str) and isinstance(filled, Items) else [filled]:
                        items.add(item, node.places[index])
            return items
        return self._text(node, place, depth) if isinstance(node, str) else node

    def _applies(self, node: Any) -> bool:
        if not isinstance(node, Table) or "when" not in node:
            return True
        check_levels(node["when"], self.known_levels, f"{node.places['when']}: when")
        self.used.update(node["when"])
        return matches(self.levels, node["when"])

    def _text(self, text: str, place: str, depth: int) -> Any:
        def value(match: re.Match[str]) -> Any:
            name = match[2].strip()
            if match[1] or name.startswith("run."):
                return match[0]  # left for `fill_late`
            if name not in self.values:
                hint = suggestion(name, self.values)
                raise BadInput(f"{place}: ${{{name}}} is no factor or variable (write $${{...}} for the text){hint}")
            self.used.add(name.partition(".")[0])
            return self.fill(self.values[name], place, depth + 1)

        def inside(match: re.Match[str]) -> str:
            found = value(match)
            if isinstance(found, Table):
                raise BadInput(f"{place}: {match[0]} is a mapping, so it cannot be part of a text")
            part = " ".join(map(as_text, found)) if isinstance(found, Items) else as_text(found)
            if len(part) * text.count("${") > MAX_TEXT:
                raise BadInput(f"{place}: this value grows without bound")
            return part

        whole = REFERENCE.fullmatch(text)
        return value(whole) if whole else REFERENCE.sub(inside, text)


def fill_late(words: Sequence[str], values: Mapping[str, str | list[str]]) -> list[str]:
    """Puts in the `${run.name}` values, which exist only once a role has its place. A list spreads over words."""

    def value(match: re.Match[str]) -> str | list[str]:
        name = match[2].strip().removeprefix("run.")
        if match[1]:
            return match[0][1:]
        if name not in values:
            raise BadInput(f"{match[0]} has no value here{suggestion(f'run.{name}', (f'run.{key}' for key in values))}")
        return values[name]

    def inside(match: re.Match[str]) -> str:
        found = value(match)
        return found if isinstance(found, str) else " ".join(found)

    filled = []
    for word in words:
        whole = REFERENCE.fullmatch(word)
        found = value(whole) if whole else REFERENCE.sub(inside, word)
        filled += [found] if isinstance(found, str) else found
    return filled
