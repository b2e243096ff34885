"""Rules that cannot all hold. The paper leaves these to future work."""

import itertools
from collections.abc import Iterable

import networkx as nx

from weir.chain.policy import Rule, Section
from weir.model.errors import BadInput


def refuse(cause: str, rules: Iterable[Rule]) -> BadInput:
    named = sorted(dict.fromkeys(rules), key=lambda rule: rule.line)
    return BadInput(f"{cause}: {'; '.join(dict.fromkeys(map(str, named)))}")


def digraph(section: Section, *kinds: str) -> nx.DiGraph:
    """An edge leads from the earlier function, or from the one that yields, and holds its rule."""
    graph = nx.DiGraph()
    graph.add_nodes_from(section.functions)
    graph.add_edges_from((rule.a, rule.b, {"rule": rule}) for rule in reversed(section.rules) if rule.kind in kinds)
    return graph


def rules_between(graph: nx.Graph, a: str, b: str) -> list[Rule]:
    return [graph.edges[edge]["rule"] for edge in itertools.pairwise(nx.shortest_path(graph, a, b))]


def refuse_cycle(graph: nx.DiGraph, cause: str) -> None:
    if not nx.is_directed_acyclic_graph(graph):
        raise refuse(cause, (graph.edges[edge]["rule"] for edge in nx.find_cycle(graph)))


def check(section: Section) -> None:
    refuse_cycle(digraph(section, "order", "sequence"), "these rules form a cycle")
    refuse_cycle(digraph(section, "priority"), "these priorities form a cycle")
    everything = digraph(section, "order", "sequence", "priority")
    refuse_cycle(everything, "these rules contradict each other, since the later function of an order wins")
    positions = {(rule.kind, rule.a): rule for rule in section.rules if rule.kind in ("first", "last")}.values()
    for one, other in itertools.combinations(positions, 2):
        if one.kind == other.kind:
            raise refuse(f"only one function can be {one.kind}", [one, other])
        if one.a == other.a:
            raise refuse(f"{one.a} cannot be both first and last", [one, other])
    for position, rule in itertools.product(positions, section.rules):
        if rule.kind == "priority" and position.a in (rule.a, rule.b):
            raise refuse(f"{position.a} cannot run alone and beside another function", [position, rule])
        if rule.b and position.a == (rule.b if position.kind == "first" else rule.a):
            raise refuse(f"these rules contradict each other, as {position.a} is not {position.kind}", [position, rule])
