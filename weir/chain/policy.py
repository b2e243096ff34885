"""Reads a policy: one rule a line."""

import itertools
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from weir.chain.functions import Catalogue, Function, key
from weir.chain.text import without_comment
from weir.model.errors import BadInput, suggestion

MAX_BYTES = 1 << 20
MAX_LINE = 1 << 16
MAX_FUNCTIONS = 64
MAX_GRAPHS = 256

_FORMS = {
    "Order": "Order(A, before, B)",
    "Priority": "Priority(A > B)",
    "Position": "Position(A, first) or Position(A, last)",
    "Sequence": "Sequence(A, B)",
    "Chain": "Chain(A, B, C)",
    "Assign": "Assign(A, 1)",
    "Graph": "Graph(NAME, PATTERN)",
}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_ ]{0,63}")
_CALL = re.compile(r"([A-Za-z]+)\s*\(([^()]*)\)[\s,;]*")
_ARROW = re.compile(r"-+>|→|=>")


class Rule(NamedTuple):
    kind: Literal["order", "sequence", "priority", "first", "last"]
    a: str
    b: str
    """It comes after `a`, or wins over it. Empty in a Position rule."""
    text: str
    line: int

    def __str__(self) -> str:
        return f"{self.text} on line {self.line}"


@dataclass
class Section:
    """The rules of one service graph."""

    name: str = ""
    pattern: str = "-"
    """The packets that it takes, as IPClassifier reads it."""
    functions: dict[str, Function] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)


class Policy(NamedTuple):
    source: str
    sections: list[Section]


def read(path: Path, catalogue: Catalogue) -> Policy:
    """The path `-` is standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"{path}: a policy may have at most {MAX_BYTES >> 20} MiB")
        return parse(data.decode("utf-8-sig"), catalogue, str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: byte {error.start} is not UTF-8; save the file in that encoding") from None


def parse(text: str, catalogue: Catalogue, source: str = "policy") -> Policy:
    reader, rules = _Reader(catalogue), []
    # Declarations go first, so that a rule may use one that follows it.
    for number, written in enumerate(text.splitlines(), 1):
        with _at(source, number):
            if len(written) > MAX_LINE:
                raise BadInput(f"a line may have at most {MAX_LINE:,} characters")
            line = without_comment(written).strip().rstrip(";,. \t")
            name, declares, declaration = line.partition("::")
            if declares and "(" not in name:
                reader.declare(name.strip(), declaration.strip())
            elif line:
                rules.append((number, line))
    for reader.line, line in rules:
        with _at(source, reader.line):
            reader.read(line)
    sections = reader.finish()
    if not sections:
        raise BadInput(f"{source}: it has no rules; the simplest is a chain, such as `Monitor -> Firewall`")
    return Policy(source, sections)


@contextmanager
def _at(source: str, line: int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{source}:{line}: {error}") from None


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name[:60]!r} is not a name, or a rule such as {_FORMS['Order']}")
    return name


class _Reader:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.line = 0
        self.functions: dict[str, Function] = {}
        self.sections = [Section()]
        self.assigned: dict[int, Rule] = {}

    def declare(self, name: str, text: str) -> None:
        if key(_checked(name)) in self.functions:
            raise BadInput(f"{name} is declared twice")
        self.functions[key(name)] = self.catalogue.declared(name, text)

    def read(self, line: str) -> None:
        if graph := re.fullmatch(r"(?i)graph\s*\((.*)\)", line):
            self._begin(*(part.strip() for part in graph[1].partition(",")[::2]))
        elif "(" not in line:
            self._chain("order", _ARROW.split(line), line)
        else:
            position = 0
            while call := _CALL.match(line, position):
                self._rule(call[1].capitalize(), call[2], call[0].rstrip(",; \t"))
                position = call.end()
            if position < len(line):
                raise BadInput(f"expected a rule such as {_FORMS['Order']}, not {line[position:][:60]!r}")

    def finish(self) -> list[Section]:
        self._end_section()
        named, unnamed = self.sections[1:], self.sections[0]
        return [*named, unnamed] if unnamed.functions else named

    def _use(self, name: str) -> str:
        name = _checked(name.strip())
        if key(name) not in self.functions:
            try:
                self.functions[key(name)] = self.catalogue.known(name)
            except BadInput:
                if hint := suggestion(name, [each.name for each in self.functions.values()], list_all=False):
                    raise BadInput(f"unknown function {name!r}{hint}") from None
                raise
        function, used = self.functions[key(name)], self.sections[-1].functions
        used[function.name] = function
        if len(used) > MAX_FUNCTIONS:
            raise BadInput(f"a graph may have at most {MAX_FUNCTIONS} functions")
        return function.name

    def _chain(self, kind: Literal["order", "sequence", "priority"], names: list[str], text: str) -> None:
        for a, b in itertools.pairwise([self._use(name) for name in names]):
            if a == b:
                raise BadInput(f"{text} names {a} twice; declare a second one, as in `{a}2 :: {a}`")
            self.sections[-1].rules.append(Rule(kind, a, b, text, self.line))

    def _rule(self, kind: str, inside: str, text: str) -> None:
        if kind not in _FORMS:
            raise BadInput(f"unknown rule {kind!r}{suggestion(kind, _FORMS)}")
        words = [word.strip() for word in re.split(r"[,;]", inside)]
        match kind, [word.lower() for word in words]:
            case "Order", [_, "before" | "after" as way, _]:
                self._chain("order", words[::2] if way == "before" else words[::-2], text)
            case "Priority", [_] if (">" in inside) != ("<" in inside):
                self._chain("priority", inside.split(">")[::-1] if ">" in inside else inside.split("<"), text)
            case "Position", [_, "first" | "last" as end]:
                place: Literal["first", "last"] = "first" if end == "first" else "last"
                self.sections[-1].rules.append(Rule(place, self._use(words[0]), "", text, self.line))
            case "Sequence", [_, _, *_]:
                self._chain("sequence", words, text)
            case "Chain", _:
                self._chain("order", [name for word in words for name in _ARROW.split(word)], text)
            case "Assign", [_, number] if re.fullmatch(r"[0-9]{1,9}", number):
                if int(number) in self.assigned:
                    raise BadInput(f"{text} takes the place of {self.assigned[int(number)]}")
                self.assigned[int(number)] = Rule("order", self._use(words[0]), "", text, self.line)
            case _:
                raise BadInput(f"expected {_FORMS[kind]}, not {text[:80]!r}")

    def _end_section(self) -> None:
        for (_, first), (_, second) in itertools.pairwise(sorted(self.assigned.items())):
            self.sections[-1].rules.append(second._replace(a=first.a, b=second.a))
        self.assigned = {}

    def _begin(self, name: str, pattern: str) -> None:
        self._end_section()
        if not pattern:
            raise BadInput(f"expected {_FORMS['Graph']}, as in Graph(web, dst tcp port 80)")
        if key(_checked(name)) in [key(section.name) for section in self.sections]:
            raise BadInput(f"there are two graphs named {name}")
        if len(self.sections) > MAX_GRAPHS:
            raise BadInput(f"a policy may have at most {MAX_GRAPHS} graphs")
        self.sections.append(Section(name, pattern))
