"""Serves nfp.yml.

nfp.py prepare FOLDER  writes every configuration, and the tables
nfp.py model RUN       adds modelled points for the cases that needed more cores
"""

import itertools
import statistics
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from weir.chain import click, policy, probes
from weir.chain.functions import Catalogue
from weir.chain.graph import compile_policy
from weir.chain.layout import Kind, Layout, Options, lay_out
from weir.chain.model import BATCH, Costs, Overhead, predict
lazy from weir import load
lazy from weir.model.run import Outcome

CATALOGUE = Catalogue()
FUNCTIONS = {
    "forwarder": "RadixIPLookup(FILE $ROUTES)",
    "firewall": "IPFilter(file $FIREWALL) -> SpendCycles($CYCLES)",
    "monitor": "Monitor",
    "lb": probes.FUNCTIONS["lb"],
    "ids": "IDS($SIGNATURES, QUIET true)",
    # Without encryption, so that the generator knows its packets again.
    "vpn": "VPNEncap(192.0.2.1, 192.0.2.2, 256, EPHEMERAL true, PROTOCOL ah)",
}
# The paper's figure 14.
SHAPES = {
    "1-1-1-1": "Sequence(f1, f2, f3, f4)",
    "4": "Chain(f1, f2, f3, f4)",
    "1-3": "Position(f1, first) Chain(f2, f3, f4)",
    "2-2": "Sequence(f1, f3) Sequence(f2, f4) Sequence(f1, f4) Sequence(f2, f3)",
    "1-2-1": "Position(f1, first) Chain(f2, f3) Position(f4, last)",
    "two-chains": "Sequence(f1, f2) Sequence(f3, f4)",
}
REAL_CHAINS = {"north-south": ["vpn", "monitor", "firewall", "lb"], "west-east": ["ids", "monitor", "lb"]}
LAYOUTS: dict[str, tuple[Kind, Options]] = {
    "run-to-completion": ("run-to-completion", Options()),
    "sequential": ("pipeline", Options()),
    "parallel": ("parallel", Options()),
    "parallel with copies": ("parallel", Options(reuse=False)),
    "parallel with whole copies": ("parallel", Options(reuse=False, header_only=False)),
}
REFERENCE = {"shape": "row", "function": "firewall", "count": 2, "cycles": 0, "size": 64}
WRITING = ["writing_fork", "two_writers"]
PROBES = {
    "hop": {"layout": "sequential"},
    "fork": {"layout": "parallel"},
    "copying_fork": {"layout": "parallel with copies"},
    "wide_fork": {"shape": "4", "layout": "parallel"},
    **{name: {"shape": name, "layout": "parallel"} for name in WRITING},
}
"""The cases that stand for those of `weir chain measure`, by how they differ from the reference."""
HEADER_BYTES = 54
"""Of TCP in IPv4, as the paper reckons."""


def members(shape: str, function: str, count: int) -> dict[str, str]:
    """Each function's name in the policy, and which it is."""
    if shape in REAL_CHAINS:
        return {name: name for name in REAL_CHAINS[shape]}
    return {f"f{number + 1}": function for number in range(4 if shape in SHAPES else count)}


def layout_of(shape: str, function: str, count: int, layout: str) -> Layout:
    """`count` is the number of cores, and in a row also that of the functions."""
    if shape in WRITING:
        return probes.probe_layout(shape, CATALOGUE, FUNCTIONS["firewall"])
    names, (kind, options) = members(shape, function, count), LAYOUTS[layout]
    rules = SHAPES.get(shape) or " -> ".join(names)
    # The paper runs two of a kind side by side whether or not they depend on each other, which takes a Priority rule.
    if kind == "parallel" and shape == "row" and count > 1 and function in ("forwarder", "lb", "vpn"):
        rules = f"Priority({' < '.join(names)})"
    text = "\n".join([*(f"{name} :: {FUNCTIONS[each]}" for name, each in names.items()), rules or "Null"])
    [graph] = compile_policy(policy.parse(text, CATALOGUE))
    return lay_out(graph, kind, replace(options, cores=max(count if shape in SHAPES else len(names), 1)))


class Measured:
    def __init__(self, folder: Path) -> None:
        self.run = load(folder)
        self.values: defaultdict[Any, dict[tuple[str, str], float]] = defaultdict(dict)
        for each in self.run.estimates:
            if not each.modelled:
                self.values[self._key(each.factors)][each.measure, each.metric] = each.value
        self.hz = statistics.median(
            row["details"]["tsc_hz"] for row in self.run.trial_rows if "tsc_hz" in row["details"]
        )

    def _key(self, case: Any) -> Any:
        return tuple(case[name] for name in self.run.manifest.factors)

    def get(self, case: Any, measure: str, metric: str) -> Any:
        return self.values[self._key(case)].get((measure, metric))

    def busy(self, **case: Any) -> float:
        """Cycles for each packet. Raises KeyError if the case was not measured."""
        return float(self.hz / self.values[self._key({"burst": BATCH} | case)]["capacity", "mpps"] / 1e6)

    def observation(self, case: dict[str, Any]) -> Overhead:
        cases = [REFERENCE | case | {"burst": burst} for burst in ("lone packet", BATCH)]
        single, batch = (self.values[self._key(each)]["latency", "latency_p50_us"] * self.hz / 1e6 for each in cases)
        return Overhead(busy=self.busy(**cases[1]), single=single, batch=batch)

    def costs(self, case: Any) -> Costs:
        """From runs of one function or none, and of the probes."""
        alone = {"count": 1, "layout": "sequential"}
        io = self.observation(alone | {"count": 0})
        seen = {name: self.observation(changes) for name, changes in PROBES.items()}
        each = {"filter": self.observation(alone), "lb": self.observation(alone | {"function": "lb"})}
        fitted = probes.fit(self.hz, io, seen, each)

        sized = REFERENCE | alone | {"size": case["size"]}
        empty = self.busy(**sized | {"count": 0})
        functions = {
            name: max(self.busy(**sized | {"function": function}) - empty, 0)
            + case["cycles"] * (function == "firewall")
            for name, function in members(case["shape"], case["function"], case["count"]).items()
        }
        # Making and freeing a longer frame costs more, on the thread that does it.
        longer = Overhead(busy=(extra := max(empty - io.busy, 0)), single=extra, batch=extra * BATCH)
        changes: dict[str, Any] = {
            "functions": functions or {"Null": 0},
            "calls": dict.fromkeys(functions, fitted.calls["filter"]),
        }
        if case["function"] == "forwarder":  # a hand-over of long frames costs more, and these were measured with them
            pair = case | {"count": 2, "layout": "sequential"}
            latency = self.values[self._key(pair)]["latency", "latency_p50_us"] * self.hz / 1e6
            batch = latency - io.batch - longer.batch - 2 * functions["f1"] * BATCH
            changes["hop"] = Overhead(busy=self.busy(**pair) - functions["f1"], single=fitted.hop.single, batch=batch)
        return fitted.model_copy(update=changes | {"io": io.plus(longer)})


def is_fitted(case: Any) -> bool:
    probe = any(case == REFERENCE | changes | {"burst": BATCH} for changes in PROBES.values())
    return probe or (case["function"], case["count"], case["layout"]) == ("forwarder", 2, "sequential")


def add_model(folder: Path) -> None:
    measured = Measured(folder)
    run = measured.run
    if any(outcome.status == "modelled" for outcome in run.folder.outcomes()):
        kept = [outcome for outcome in run.folder.outcomes() if outcome.status != "modelled"]
        draft = folder / "outcomes.tmp"
        draft.write_text("".join(outcome.model_dump_json() + "\n" for outcome in kept))
        draft.replace(folder / "outcomes.jsonl")
    for case in (case for case in run.manifest.cases if case["burst"] in (1, BATCH) and case["shape"] not in WRITING):
        try:
            costs = measured.costs(case)
        except KeyError:  # the run lacks a case that this one's costs come from
            continue
        layout = layout_of(str(case["shape"]), str(case["function"]), int(case["count"]), str(case["layout"]))
        mpps = predict(layout, costs, 0).mpps
        latency = predict(layout, costs, mpps * 1e6 / 2, int(case["burst"])).latency_us
        for measure, metric, value in [("capacity", "mpps", mpps), ("latency", "latency_p50_us", latency)]:
            factors = case | ({"load": "50%"} if measure == "latency" else {})
            if (real := measured.get(case, measure, metric)) is None:
                run.folder.append(Outcome(factors=factors, measure=measure, status="modelled", metrics={metric: value}))
            elif int(case["count"]) > 1 and not is_fitted(case):
                error = {f"{measure}_error_percent": 100 * (value / real - 1)}
                run.folder.append(Outcome(factors=case, measure="check", status="modelled", metrics=error))
        if case["shape"] in REAL_CHAINS:
            run.folder.append(Outcome(factors=case, measure="memory", status="modelled", metrics=overhead(layout)))


def overhead(layout: Layout, mean_bytes: int = 724) -> dict[str, float]:
    sizes = {"none": 0, "header": HEADER_BYTES, "whole": mean_bytes}
    copied = sum(sizes[branch.copy] for stage in layout.stages for branch in stage.branches)
    return {"memory_overhead_percent": 100 * copied / mean_bytes}


def write_tables(folder: Path) -> None:
    """The paper's sizes: 100 rules and 1,000 routes. Generated traffic passes by the last of each."""
    rules = [f"deny src net 10.{n}.0.0/16 && dst tcp port {1000 + n}" for n in range(99)]
    (folder / "firewall").write_text("\n".join([*rules, "allow all\n"]))
    routes = [f"100.{n // 250}.{n % 250}.0/24 0" for n in range(999)]
    (folder / "routes").write_text("\n".join([*routes, "0.0.0.0/0 0\n"]))


def prepare(folder: Path) -> None:
    write_tables(folder)
    rows = [("row", function, count) for function in FUNCTIONS for count in range(6)]
    shaped = [(shape, "firewall", count) for shape in [*SHAPES, *REAL_CHAINS] for count in (2, 4)]
    probing = [((name, "firewall", 2), "parallel") for name in WRITING]
    for (shape, function, count), layout in [*itertools.product(rows + shaped, LAYOUTS), *probing]:
        text = click.configuration([layout_of(shape, function, count, layout)])
        (folder / f"{shape} {function} {count} {layout}.click").write_text(text)


if __name__ == "__main__":
    {"prepare": prepare, "model": add_model}[sys.argv[1]](Path(sys.argv[2]))
