"""What `weir chain compile` prints."""

import math
from collections.abc import Sequence
from typing import Any

from weir.chain.layout import Layout
from weir.chain.model import Prediction

_COPIES = {"header": "its headers", "whole": "the whole packet"}


def as_json(layouts: Sequence[Layout], rankings: Sequence[Sequence[Prediction]]) -> dict[str, Any]:
    """The first graph's keys stand at the top, so that a policy with one graph needs no more."""
    graphs = []
    for layout, ranking in zip(layouts, rankings, strict=True):
        predicted = {
            each.layout.kind: {"mpps": each.mpps, "latency_us": each.latency_us if each.latency_us < math.inf else None}
            for each in ranking
        }
        graphs.append(layout.graph.as_json() | layout.as_json() | ({"predicted": predicted} if ranking else {}))
    if not layouts[0].graph.name:
        return graphs[0]
    names = [{"name": layout.graph.name, "pattern": layout.graph.pattern} for layout in layouts]
    return graphs[0] | {"graphs": [name | graph for name, graph in zip(names, graphs, strict=True)]}


def as_text(layout: Layout, ranking: Sequence[Prediction]) -> str:
    graph = layout.graph
    shape = " -> ".join(stage[0] if len(stage) == 1 else f"({' | '.join(stage)})" for stage in graph.stages)
    branches = [branch for stage in layout.stages for branch in stage.branches]
    parts = {
        "In sequence": [f"{wait.first}, then {wait.second}: {wait.reason}" for wait in graph.waits],
        "Copies": [f"{each.function} gets {_COPIES[each.copy]}" for each in branches if each.copy != "none"],
        "Predicted": [
            f"{each.layout.kind}: {each.mpps:.3g} Mpps, "
            + (f"median latency {each.latency_us:.3g} µs" if each.latency_us < math.inf else "too little for the load")
            for each in ranking
        ],
        "Notes": graph.notes,
    }
    threads = ", ".join(f"{branch.function} {branch.thread}" for branch in branches)
    placed = "each runs the whole chain" if layout.kind == "run-to-completion" else threads
    blocks = [
        f"{graph.name} ({graph.pattern}): {shape}" if graph.name else shape,
        f"Layout: {layout.kind} on {layout.cores} core{'s' * (layout.cores > 1)} ({placed})",
        *("\n  ".join([f"{title}:", *lines]) for title, lines in parts.items() if lines),
    ]
    return "\n\n".join(blocks)
