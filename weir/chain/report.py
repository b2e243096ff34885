"""What `weir chain compile` prints."""

import math
from collections.abc import Sequence
from typing import Any

from weir.chain import branches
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
    shape = branches.shape(graph.forks)
    parts = {
        "In sequence": [f"{wait.first}, then {wait.second}: {wait.reason}" for wait in graph.waits],
        "Copies": [f"{name} gets {_COPIES[copy]}" for name, copy in layout.copies.items()],
        "Predicted": [
            f"{each.layout.kind}: {each.mpps:.3g} Mpps, "
            + (f"median latency {each.latency_us:.3g} µs" if each.latency_us < math.inf else "too little for the load")
            for each in ranking
        ],
        "Notes": graph.notes,
    }
    threads = ", ".join(f"{name} {thread}" for name, thread in layout.threads.items())
    placed = "each runs the whole chain" if layout.kind == "run-to-completion" else threads
    blocks = [
        f"{graph.name} ({graph.pattern}): {shape}" if graph.name else shape,
        f"Layout: {layout.kind} on {layout.cores} core{'s' * (layout.cores > 1)} ({placed})",
        *("\n  ".join([f"{title}:", *lines]) for title, lines in parts.items() if lines),
    ]
    return "\n\n".join(blocks)
