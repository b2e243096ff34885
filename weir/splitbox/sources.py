"""Reads policies. Patterns and rule files go through the dataplane's own parser."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

from weir.model import document, install
from weir.model.document import Items, Table
from weir.model.errors import BadInput, suggestion
from weir.splitbox.policy import OUTPUTS, Condition, Rewrites, Rule

_ACTIONS = {"allow": 0, "deny": None, "drop": None}
_DECLARATION = re.compile(r"^(\S+) :: (IPFilter|AddressInfo)(?:\((.*?)\))?;$(?=\n\S+ :: |\n\n|\n\Z)", re.M | re.S)


def read_policy(path: Path, actions: Sequence[str] = (), flags: bool = False, element: str | None = None) -> list[Rule]:
    """`actions` and `flags` are for a ClassBench file, and `element` picks an IPFilter of a configuration."""
    if not path.is_file():
        nearby = suggestion(path.name, [file.name for file in path.parent.glob("*")], list_all=False)
        raise BadInput(f"{path}: no such file{nearby}")
    suffix = path.suffix.lower()
    is_tree, is_configuration = suffix in (".yml", ".yaml", ".json"), suffix in (".click", ".conf")
    if (actions or flags) and (is_tree or is_configuration):
        raise BadInput(f"{path}: --actions and --flags are for ClassBench files")
    if element and not is_configuration:
        raise BadInput(f"{path}: --element is for Click configurations, whose names end in .click")
    if is_tree:
        return _tree(path)
    if is_configuration:
        return _configured_filter(path, element)
    for action in actions:
        _outcome(int(action) if action.isdecimal() else action, "--actions")
    return _filter(" ".join(["file", _quoted(path), *actions, *(["flags"] if flags else [])]))


def _quoted(path: Path) -> str:
    return (
        '"'
        + "".join(char if re.fullmatch(r"[\w./-]", char) else f"\\<{char.encode().hex()}>" for char in str(path))
        + '"'
    )


def _dataplane(*arguments: str, text: str = "", folder: Path | None = None) -> str:
    # Rules are secret, and a command line is not.
    done = subprocess.run(
        [install.dataplane(), *arguments],
        input=text,
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise BadInput(re.sub(r"^\S*:\d+: f :: IPFilter: ", "", done.stderr.strip()))
    return done.stdout


def _filter(arguments: str, declarations: str = "", folder: Path | None = None) -> list[Rule]:
    sinks = "".join(f"f[{output}] -> sink;" for output in range(OUTPUTS))
    config = f"Idle -> f :: IPFilter({arguments}); sink :: Discard; {sinks} {declarations}"
    rules = json.loads(_dataplane("-q", "-h", "f.rules_json", text=config, folder=folder))["rules"]
    return [Rule([[Condition(**each) for each in term] for term in rule["terms"]], rule["output"]) for rule in rules]


def _configured_filter(path: Path, name: str | None) -> list[Rule]:
    """The configuration is checked and never started, since it may open ports and write files."""
    declared = _DECLARATION.findall(_dataplane("--check", "-o", "-", "-f", str(path)))
    filters = {found: arguments for found, kind, arguments in declared if kind == "IPFilter"}
    if not filters:
        raise BadInput(f"{path}: there is no IPFilter")
    if name is None and len(filters) > 1:
        raise BadInput(f"{path}: choose one of {', '.join(filters)} with --element")
    if name is not None and name not in filters:
        raise BadInput(f"{path}: there is no IPFilter {name!r}{suggestion(name, filters)}")
    arguments = filters[name or next(iter(filters))]
    if re.search(r"\bCONNTRACK\s+(?!(?i:false|no|0)\b)", arguments):
        raise BadInput(f"{path}: SplitBox keeps no state, so it cannot do CONNTRACK")
    addresses = "".join(f"AddressInfo({names});" for _, kind, names in declared if kind == "AddressInfo")
    return _filter(arguments, addresses, path.parent)


def _tree(path: Path) -> list[Rule]:
    if path.stat().st_size > document.MAX_BYTES:
        raise BadInput(f"{path}: a policy tree is at most {document.MAX_BYTES >> 20} MiB; use a rule file")
    top = document.parse(path.read_bytes(), str(path))
    if isinstance(top, Table):
        _check_keys(top, ["rules"])
        top = top.get("rules")
    if not isinstance(top, Items):
        raise BadInput(f"{path}:1: expected a list of rules, each with `match`, `set` and `then`")
    rules: list[Rule] = []
    found = list(_read_rules(top, rules))
    with tempfile.TemporaryDirectory() as private:
        patterns = Path(private, "patterns")
        patterns.write_text("".join(f"allow {pattern}\n" for _, pattern, _ in found), encoding="utf-8")
        try:
            parsed = _filter(f"file {_quoted(patterns)}")
        except BadInput as error:
            line = re.search(rf"{re.escape(str(patterns))}:(\d+): (?:f :: IPFilter: )?(.*)", str(error), re.S)
            raise BadInput(f"{found[int(line[1]) - 1][2]}: {line[2]}") if line else error from None
    for (rule, _, _), normal in zip(found, parsed, strict=True):
        rule.terms = normal.terms
    return rules


def _read_rules(items: Items, into: list[Rule]) -> Iterator[tuple[Rule, str, str]]:
    """Yields each rule, still without terms, with its pattern and that pattern's place."""
    for index, item in enumerate(items):
        if not isinstance(item, Table):
            raise BadInput(f"{items.places[index]}: a rule is a mapping with `match`, `set` and `then`")
        _check_keys(item, ["match", "set", "then"])
        pattern, place = item.get("match", "all"), item.places.get("match", item.place)
        line = " ".join(re.sub(r"(#|//).*", "", str(pattern)).split())
        if not isinstance(pattern, str | bool) or not line:
            raise BadInput(f"{place}: `match` takes a pattern of IPFilter, such as `tcp dst port 80`")
        if "then" not in item and not item.get("set"):
            raise BadInput(f"{item.place}: a rule needs `then`: allow, drop, an output's number, or more rules")
        rule = Rule([], None, _rewrites(item["set"], item.places["set"]) if "set" in item else {})
        into.append(rule)
        yield rule, line, place
        if isinstance(then := item.get("then", "allow"), Items):
            rule.then = []
            yield from _read_rules(then, rule.then)
        else:
            rule.then = _outcome(then, item.places.get("then", item.place))


def _check_keys(table: Table, known: Sequence[str]) -> None:
    for key in table:
        if key not in known:
            raise BadInput(f"{table.places[key]}: unknown key {key!r}{suggestion(key, known)}")


def _outcome(word: Any, place: str) -> int | None:
    if type(word) is int and 0 <= word < OUTPUTS:
        return word
    if str(word).lower() not in _ACTIONS:
        hint = suggestion(word, _ACTIONS, list_all=False)
        raise BadInput(f"{place}: expected allow, drop or an output below {OUTPUTS}, not {word!r:.60}{hint}")
    return _ACTIONS[str(word).lower()]


def _rewrites(table: Any, place: str) -> Rewrites:
    if not isinstance(table, Table):
        raise BadInput(f"{place}: `set` takes a mapping, such as {{dst: 10.0.0.5, dst_port: 8080}}")
    _check_keys(table, ["src", "dst", "src_port", "dst_port"])
    rewrites: dict[str, IPv4Network | IPv6Network | int] = {}
    for key, value in table.items():
        if key.endswith("_port"):
            if not re.fullmatch(r"[0-9]{1,5}", str(value)) or int(value) > 0xFFFF:
                raise BadInput(f"{table.places[key]}: expected a port from 0 to 65535, not {value!r:.60}")
            rewrites[key] = int(value)
            continue
        try:
            network = ip_network(str(value))
        except ValueError as error:
            raise BadInput(f"{table.places[key]}: {error}") from None
        rewrites[key + "6" * (network.version == 6)] = network
    return rewrites
