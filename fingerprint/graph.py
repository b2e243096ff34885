"""The resource graph: a service, the virtual resources that it is made of, and the hardware under them."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import pandas as pd

from weir.analysis.figures.style import GREY, Plot, canvas, look, wrap
from weir.fingerprint.model import Deployment, Fingerprint, Resource

_COLUMNS = {"service": 0, "process": 1, "namespace": 2, "cgroup": 2, "nic": 4, "cache": 4, "numa": 6}
_DEVICE_COLUMN = 3
"""Cores, ports and disks."""
_LAYERS = ("service", "virtual", "physical")
MOST_DRAWN = 12
"""Of one kind. An unpinned process reaches every core of its host."""


def build(fingerprint: Fingerprint, configuration: str | None = None) -> Any:
    """A NetworkX DiGraph. Nodes have a `layer`, a `kind` and a `label`, and an edge leads to what its source uses."""
    chosen = fingerprint.configuration(configuration)
    graph = nx.DiGraph(name=chosen.name)
    graph.add_node("service", layer="service", kind="service", label=chosen.name.replace("=", ": "))

    def add(user: str, host: str, kind: str, name: str, layer: str = "virtual", **more: Any) -> str:
        graph.add_node(node := f"{host}/{kind}/{name}", **{"label": name, **more}, layer=layer, kind=kind, host=host)
        graph.add_edge(user, node)
        return node

    def add_hardware(user: str, host: str, part: Resource) -> str:
        return add(user, host, part.kind, part.name, "physical", **part.model_dump(include={"cpus", "size_bytes"}))

    for name, role in chosen.roles.items():
        host, parts = role.host, fingerprint.hardware.get(role.host, [])
        process = add("service", host, "process", name, label=f"{name} ({role.program})")
        scheduled = add(process, host, "cgroup", role.cgroup, label=_cgroup(role)) if role.cgroup else process
        wired = add(process, host, "namespace", role.namespace, label="namespace") if role.namespace else process
        for core in (part for part in parts if part.kind == "core" and set(part.cpus) & set(role.cpus)):
            user = scheduled
            for part in (core, *_around(core, parts)):
                user = add_hardware(user, host, part)
        for port in role.ports:
            node = add(wired, host, "port", f"{name}/{port.name}", label=f"{port.name} ({port.kind})")
            for nic in (part for part in parts if part.kind == "nic" and port.name in (part.name, part.pci)):
                add_hardware(node, host, nic)
        # A partition's name begins with its disk's.
        disks = [part for part in parts if part.kind == "disk" and (role.disk or "").startswith(part.name)]
        if disks:
            add_hardware(process, host, max(disks, key=lambda part: len(part.name)))
    return graph


def as_data(graph: Any) -> dict[str, Any]:
    nodes = [{"id": node, **values} for node, values in graph.nodes(data=True)]
    return {"name": graph.name, "nodes": nodes, "edges": [{"source": a, "target": b} for a, b in graph.edges]}


def draw(graph: Any) -> Plot:
    columns: dict[int, list[str]] = {}
    kinds: dict[str, list[str]] = {}
    for node, kind in graph.nodes(data="kind"):
        kinds.setdefault(kind, []).append(node)
    for kind, nodes in kinds.items():
        for node in nodes[:MOST_DRAWN]:
            outer = kind == "cache" and graph.nodes[node]["label"].startswith("L3")
            columns.setdefault(_COLUMNS.get(kind, _DEVICE_COLUMN) + outer, []).append(node)
    places = {
        node: (x, -(row + 0.5) / len(columns[column]))
        for x, column in enumerate(sorted(columns))
        for row, node in enumerate(columns[column])
    }
    several = len({host for _, host in graph.nodes(data="host") if host}) > 1
    height = 0.8 + 0.5 * max(map(len, columns.values()))
    with canvas(width="acm-wide", height=height) as (figure, (axes,)):
        axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-1, 0))
        axes.set_axis_off()
        boxes = {}
        for node, place in places.items():
            values = graph.nodes[node]
            label = f"{values['label']} on {values['host']}" if several and "host" in values else values["label"]
            colour = look((0, 1, 5)[_LAYERS.index(values["layer"])]).colour
            box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": colour, "linewidth": 1.2}
            boxes[node] = axes.text(*place, wrap(label, 5 / len(columns)), ha="center", va="center", bbox=box)
        for source, target in graph.subgraph(places).edges:
            ends = {"patchA": boxes[source].get_bbox_patch(), "patchB": boxes[target].get_bbox_patch()}
            bend = 0 if places[target][0] - places[source][0] == 1 else 0.35
            arrow = {"arrowstyle": "->", "color": GREY, "linewidth": 0.6, "connectionstyle": f"arc3,rad={bend}", **ends}
            axes.annotate("", places[target], places[source], arrowprops=arrow, zorder=1)
    left_out = len(graph) - len(places)
    title = f"The resource graph of {graph.name}: the service (blue), virtual resources (orange) and hardware (green)."
    edges = pd.DataFrame(as_data(graph)["edges"])
    return Plot("resource-graph", title, figure, edges, f"{left_out} nodes are not drawn." if left_out else "")


def _around(core: Resource, parts: list[Resource]) -> Iterator[Resource]:
    """Its caches from the inside out, and then its NUMA node."""
    holding = [part for part in parts if set(core.cpus) <= set(part.cpus)]
    yield from sorted((part for part in holding if part.kind == "cache"), key=lambda part: part.name)
    yield from [part for part in holding if part.kind == "numa"][:1]


def _cgroup(role: Deployment) -> str:
    return f"cgroup, {role.quota_cores:g} cores" if role.quota_cores else "cgroup"
