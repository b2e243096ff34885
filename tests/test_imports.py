"""Imports point one way, as docs/architecture.md says."""

import ast
import graphlib
from pathlib import Path

import weir

LAYERS = [
    {"model"},
    {"agent"},
    {"analysis", "devices", "generators"},
    {"chain", "cluster", "fingerprint", "lab", "splitbox", "testbed"},
    {"loop"},
    {"cli", "playbooks", "scenarios"},
]
RANK = {package: rank for rank, layer in enumerate(LAYERS) for package in layer}
PACKAGES = {path.name: path for path in Path(weir.__file__).parent.iterdir() if any(path.glob("**/*.py"))}


def imported(path):
    """Also inside functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top, *rest = f"{getattr(node, 'module', '') or ''}.{alias.name}".strip(".").split(".")
                if top == "weir" and rest and rest[0] in PACKAGES:
                    yield rest[0]


def test_packages_import_only_from_their_layer_or_below_and_never_in_a_circle():
    assert PACKAGES.keys() == RANK.keys()
    uses = [(name, path, other) for name in RANK for path in PACKAGES[name].rglob("*.py") for other in imported(path)]
    assert [f"{path} imports weir.{other}" for name, path, other in uses if RANK[other] > RANK[name]] == []
    graph = {name: {other for user, _, other in uses if user == name != other} for name in RANK}
    assert "model" in graph["loop"]
    graphlib.TopologicalSorter(graph).prepare()
