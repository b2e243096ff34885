"""Compiles the rules of a policy into stages, whose functions run side by side.

Functions that Priority rules join form a unit, which is never split. Units that rules connect form a micrograph. Each
unit then goes into the earliest stage where it is safe beside everything there, which merges the micrographs.
Last, stages that hold only independent chains are joined.
"""

import itertools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import networkx as nx

from weir.chain import branches, conflicts, paper, profile
from weir.chain.functions import Function
from weir.chain.policy import Policy, Section
from weir.model.errors import BadInput

Analysis = Literal["sound", "paper"]
Unit = tuple[str, ...]


class Wait(NamedTuple):
    first: str
    second: str
    reason: str


@dataclass(frozen=True)
class Graph:
    name: str
    pattern: str
    analysis: Analysis
    functions: dict[str, Function]
    stages: list[list[str]]
    """Read from left to right, they are the chain whose result the graph gives."""
    forks: list[branches.Fork]
    """How they run: each is one stage, or several that were joined."""
    micrographs: list[list[str]]
    units: list[Unit]
    """Each from the lowest priority to the highest."""
    overruled: dict[str, str]
    """Functions whose drops do not count, and whose do instead."""
    waits: list[Wait]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            "stages": self.stages,
            "branches": self.forks,
            "analysis": self.analysis,
            "micrographs": self.micrographs,
            "sequential": [wait._asdict() for wait in self.waits],
            "overruled": self.overruled,
            "notes": self.notes,
            "profiles": {name: function.profile.as_json() for name, function in self.functions.items()},
        }


def compile_policy(policy: Policy, analysis: Analysis = "sound") -> list[Graph]:
    try:
        return [_Compiler(section, analysis).graph() for section in policy.sections]
    except BadInput as error:
        raise BadInput(f"{policy.source}: {error}") from None


class _Compiler:
    def __init__(self, section: Section, analysis: Analysis) -> None:
        conflicts.check(section)
        self.section, self.analysis, self.functions = section, analysis, section.functions
        self.rank = {name: index for index, name in enumerate(section.functions)}
        self.order = conflicts.digraph(section, "order", "sequence")
        self.priority = conflicts.digraph(section, "priority")
        self.ends = {rule.a: rule for rule in section.rules if rule.kind in ("first", "last")}
        self.apart = {(rule.a, rule.b): rule for rule in section.rules if rule.kind == "sequence"}
        self.everything = conflicts.digraph(section, "order", "sequence", "priority")
        self.ruled = nx.transitive_closure_dag(self.everything)

    def graph(self) -> Graph:
        units = self._units()
        stages = self._stages(units)
        forks = branches.join(stages, lambda a, b: self.ruled.has_edge(a, b) or bool(self._obstacle(a, b)))
        overruled = self._overruled()
        components = nx.weakly_connected_components(self.everything)
        notes = [f"{winner} alone decides what is dropped, and {name} does not" for name, winner in overruled.items()]
        if self.analysis == "paper":
            notes.append("the paper's analysis can give other packets and other state than the chain does")
        return Graph(
            self.section.name,
            self.section.pattern,
            self.analysis,
            self.functions,
            stages,
            forks,
            [[name for stage in stages for name in stage if name in component] for component in components],
            [unit for unit in units if len(unit) > 1],
            overruled,
            self._waits(stages, forks),
            [*notes, *self._guesses(stages)],
        )

    def _dependence(self, a: str, b: str) -> str | None:
        first, second = self.functions[a], self.functions[b]
        if self.analysis == "paper":
            return paper.obstacle(first.tabled, second.tabled, a, b)
        return profile.obstacle(first.profile, second.profile, a, b)

    def _obstacle(self, a: str, b: str) -> str | None:
        rule = self.apart.get((a, b)) or self.ends.get(a) or self.ends.get(b)
        return self._dependence(a, b) or (f"{rule} says so" if rule else None)

    def _units(self) -> nx.DiGraph:
        """The units, with an edge where a rule orders two."""
        members: dict[str, Unit] = {}
        for component in nx.weakly_connected_components(self.priority):
            unit = tuple(nx.lexicographical_topological_sort(self.ruled.subgraph(component), self.rank.get))
            self._check_unit(unit)
            members |= dict.fromkeys(unit, unit)
        units = nx.DiGraph()
        units.add_nodes_from(members.values())
        units.add_edges_from(
            (members[a], members[b], data) for a, b, data in self.order.edges(data=True) if members[a] != members[b]
        )
        if not nx.is_directed_acyclic_graph(units):
            cycle = nx.find_cycle(units)
            joined = [rule for unit, _ in cycle for *_, rule in self.priority.subgraph(unit).edges(data="rule")]
            cause = "these rules put a function between two that must run side by side"
            raise conflicts.refuse(cause, [*joined, *(units.edges[edge]["rule"] for edge in cycle)])
        return units

    def _check_unit(self, unit: Unit) -> None:
        for a, b in itertools.combinations(unit, 2):
            first, second = self.functions[a].profile, self.functions[b].profile
            rules = conflicts.rules_between(self.priority.to_undirected(as_view=True), a, b)
            ordered, reason = nx.has_path(self.order, a, b), self._obstacle(a, b)
            if reason and ordered:
                rules += conflicts.rules_between(self.order, a, b)
                raise conflicts.refuse(f"{a} and {b} cannot run in order and side by side, since {reason}", rules)
            if reason and not nx.has_path(self.priority, a, b) and (first.changes or self._dependence(b, a)):
                raise conflicts.refuse(f"no rule says whether {a} or {b} wins, and {reason}", rules)
            if first.emits or second.emits:
                raise conflicts.refuse(f"{a if first.emits else b} may make packets, which cannot be merged", rules)
            if first.resizes and second.changes and not second.resizes:
                raise conflicts.refuse(f"the headers that {a} adds or removes cannot be merged into {b}'s", rules)

    def _stages(self, units: nx.DiGraph) -> list[list[str]]:
        def precedence(unit: Unit) -> tuple[int, int]:
            end = self.ends.get(unit[0])
            return (0 if end is None else -1 if end.kind == "first" else 1), min(map(self.rank.__getitem__, unit))

        stages: list[list[Unit]] = []
        for unit in nx.lexicographical_topological_sort(units, precedence):
            earlier = nx.ancestors(units, unit)
            earliest = max((level for level, stage in enumerate(stages) if earlier.intersection(stage)), default=0)
            for stage in stages[earliest:]:
                if (place := self._place(stage, unit, earlier)) is not None:
                    stage.insert(place, unit)
                    break
            else:
                stages.append([unit])
        return [[name for unit in stage for name in unit] for stage in stages]

    def _place(self, stage: list[Unit], unit: Unit, earlier: set[Unit]) -> int | None:
        """Where in the stage's order the unit is safe beside every other, if anywhere."""

        def clear(before: list[Unit], after: list[Unit]) -> bool:
            pairs = itertools.product(itertools.chain(*before), itertools.chain(*after))
            return not any(itertools.starmap(self._obstacle, pairs))

        if sum(map(len, [*stage, unit])) > branches.MAX_FUNCTIONS:
            return None
        for place in range(len(stage), -1, -1):
            if earlier.intersection(stage[place:]) or not clear([unit], stage[place : place + 1]):
                break
            if clear(stage[:place], [unit]):
                return place
        return None

    def _overruled(self) -> dict[str, str]:
        """Only a filter overrules. A function that rewrites or delays drops from necessity, and gives no verdict."""
        filters = {
            name
            for name, each in self.functions.items()
            if each.profile.drops and not each.profile.changes and not each.profile.delays
        }
        return {
            name: max(winners, key=lambda winner: len(nx.ancestors(self.priority, winner)))
            for name in self.functions
            if name in filters and (winners := sorted(filters & nx.descendants(self.priority, name)))
        }

    def _waits(self, stages: list[list[str]], forks: list[branches.Fork]) -> list[Wait]:
        waits = []
        beside = {pair for fork in forks for two in itertools.permutations(fork, 2) for pair in itertools.product(*two)}
        for (level, stage), (later, others) in itertools.combinations(enumerate(stages), 2):
            for a, b in itertools.filterfalse(beside.__contains__, itertools.product(stage, others)):
                between = [name for each in stages[level:later] for name in each]
                blocker = next((name for name in between if self._obstacle(name, b)), None)
                leader = next(
                    (name for name in others if self.ruled.has_edge(name, b) or self.priority.has_edge(b, name)), None
                )
                if blocker:
                    indirect = f"{b} waits for {blocker}, which runs no earlier than {a}"
                else:
                    indirect = f"the rules keep {b} from running before {leader}" if leader else "no stage has room"
                waits.append(Wait(a, b, self._obstacle(a, b) or indirect))
        return waits

    def _guesses(self, stages: list[list[str]]) -> list[str]:
        """Pairs whose order matters, and that no rule orders."""
        return [
            f"no rule orders {a} and {b}, and {a} is taken first; it matters because {reason}"
            for a, b in itertools.combinations(itertools.chain(*stages), 2)
            if not (self.ruled.has_edge(a, b) or a in self.ends or b in self.ends)
            and (reason := self._dependence(a, b) or self._dependence(b, a))
        ]
