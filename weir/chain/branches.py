"""Joins stages, so that chains which have nothing to do with each other do not wait for each other after each step."""

import itertools
from collections.abc import Callable, Sequence

import networkx as nx

MAX_FUNCTIONS = 32
"""Between one split and its merger."""

Fork = list[list[str]]
"""The branches between a split and its merger, each with the functions that it passes in turn."""


def unjoined(stages: Sequence[Sequence[str]]) -> list[Fork]:
    return [[[name] for name in stage] for stage in stages]


def join(stages: list[list[str]], tied: Callable[[str, str], bool]) -> list[Fork]:
    """`tied` says whether a rule or a dependence holds between an earlier function and a later one."""
    ties = nx.Graph(pair for pair in itertools.combinations(itertools.chain(*stages), 2) if tied(*pair))
    ties.add_nodes_from(itertools.chain(*stages))
    forks, start = [], 0
    while start < len(stages):
        spans = ((end, _fork(stages[start:end], ties)) for end in range(len(stages), start, -1))
        start, fork = next((end, fork) for end, fork in spans if fork)
        forks.append(fork)
    return forks


def _fork(stages: list[list[str]], ties: nx.Graph) -> Fork | None:
    if len(stages) == 1:
        return unjoined(stages)[0]
    levels = {name: level for level, stage in enumerate(stages) for name in stage}
    if len(levels) > MAX_FUNCTIONS:
        return None
    branches: Fork = []
    for component in nx.connected_components(ties.subgraph(levels)):
        members, steps = [name for name in levels if name in component], len({levels[name] for name in component})
        if 1 < steps < len(members):  # it would need a split of its own
            return None
        branches += [members] if steps > 1 else [[name] for name in members]
    # The merger lets the last branch's version win, as the chain does the last function's.
    return sorted(branches, key=lambda branch: list(levels).index(branch[-1])) if len(branches) > 1 else None


def shape(forks: list[Fork]) -> str:
    texts = [" | ".join(map(" -> ".join, fork)) for fork in forks]
    return " -> ".join(f"({text})" if len(fork) > 1 else text for fork, text in zip(forks, texts, strict=True))
