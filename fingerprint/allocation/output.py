"""An allocation as a table, and as the scenario that verifies it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from weir.analysis.table import Table
from weir.fingerprint.allocation.costs import Costs
from weir.fingerprint.allocation.problem import Allocation, Chain, Problem, Slot
from weir.fingerprint.allocation.profiles import Profiles
from weir.model.base import Bytes
from weir.model.errors import BadInput
from weir.model.traffic import Traffic

_VARIABLES = ("prepare", "files", "traffic", "replay", "entry", "neighbour")
_WEIGHTS = 100_000
_bytes = TypeAdapter[float](Bytes).validate_python


def table(allocation: Allocation) -> Table:
    rows = [
        [
            slot.host,
            _cores(slot),
            ", ".join(slot.chains),
            str(slot.burst),
            f"{slot.load:.0%}",
            f"{slot.capacity_mpps:.3g}",
            "–" if slot.memory_bytes is None else f"{slot.memory_bytes / 1e6:,.0f}",
        ]
        for slot in allocation.slots
    ]
    excess = allocation.cores - allocation.bound
    distance = f"{excess} ({excess / allocation.bound:.1%}) above the lower bound of {allocation.bound}"
    note = f"Cores: {allocation.cores}, {distance if excess else 'which is the fewest possible'}."
    if (moved := allocation.moved) is not None:
        least = (
            "the fewest possible" if len(moved) == allocation.moves_bound else f"at least {allocation.moves_bound} must"
        )
        note += f" Moves: {len(moved)}, {least}{': ' * bool(moved)}{', '.join(moved)}."
    header = ["Host", "Cores", "Chains", "Burst", "Load", "Capacity (Mpps)", "Memory (MB)"]
    return Table(header, rows, note=note, numeric=range(3, len(header)))


def verification(allocation: Allocation, problem: Problem, profiles: Profiles) -> dict[str, Any]:
    """A case for each slot. It runs one of the slot's cores at the SLA's rate, and expects the strictest SLA there."""
    variables = profiles.scenario.get("variables", {})
    if missing := [name for name in _VARIABLES if name not in variables]:
        raise BadInput(f"{problem.profiles}: its scenario has no variable {missing[0]!r}, which verifying needs")
    if not all(isinstance(variables[name], dict) for name in ("traffic", "replay")):
        raise BadInput(f"{problem.profiles}: its scenario's variables `traffic` and `replay` must be mappings")
    factors = profiles.scenario["factors"]
    functions = {name.lower(): carried for name, carried in factors["function"].items()}
    own = {
        "replay": variables["replay"] | {"shares": "${core.shares}"},
        "burst": "${core.burst}",
        "size": "${core.size}",
    }
    flows = 0
    if "flows" in variables["traffic"]:
        flows = Traffic(flows=factors["company"]["alone"].get("flows", variables["traffic"]["flows"])).flows
        own["traffic"] = variables["traffic"] | {"flows": "${core.flows}"}
    kinds = dict(zip(problem.hosts, Costs(problem, profiles).kinds, strict=True))
    levels, expect = {}, []
    for slot in allocation.slots:
        chains, name = [problem.chains[chain] for chain in slot.chains], f"{slot.host}:{slot.cores[0]}"
        rate, kind = sum(chain.rate for chain in chains), kinds[slot.host]
        # The warm-up counts the flows of all chains alike, and a chain with a small share gets fewer packets.
        warm_ups = [
            _bytes(functions[each].get("warmup_bytes", 0)) * rate / len(chains) / chain.rate
            for chain in chains
            for each in chain.functions
        ]
        levels[name] = {
            "chains": ", ".join(slot.chains),
            "click": _click(chains, slot.burst, functions),
            "shares": [max(round(_WEIGHTS * chain.rate / rate), 1) for chain in chains if len(chains) > 1],
            "burst": slot.burst,
            "size": max(chain.size for chain in chains),
            "flows": flows * len(chains),
            "warmup_bytes": round(max(warm_ups)),
            "rate": round(rate / len(slot.cores) / kind.speed, 3),
            "noise": {"noise": "${neighbour}"} if kind.neighbours else {},
        }
        where = {"where": {"core": name}, "measure": "sla"}
        expect.append({"metric": "loss_percent", "at_most": round(100 * min(c.loss for c in chains), 9), **where})
        if limits := [chain.p99 for chain in chains if chain.p99]:
            expect.append({"metric": "latency_p99_us", "at_most": round(1e6 * min(limits), 6), **where})
    return {
        "description": "Verifies an allocation: each of its cores, at the rate of its chains' SLAs.",
        "testbed": "replay",
        "variables": variables | own,
        "factors": {"core": levels},
        "repeats": 3,
        "warmup_bytes": "${core.warmup_bytes}",
        "drain": 0.01,
        **{name: f"${{{name}}}" for name in ("prepare", "traffic", "replay")},
        "dut": {"click": "${core.click}", "files": "${files}"},
        "roles": "${core.noise}",
        "measures": {
            "sla": {"kind": "latency", "duration": 1, "loads": ["${core.rate}"]},
            "capacity": {"duration": 0.2, "paced": True},
        },
        "figures": [{"name": "capacity", "kind": "bars", "metric": "mpps", "measure": "capacity", "x": "core"}],
        "expect": expect,
    }


def _click(chains: Sequence[Chain], burst: int, functions: Mapping[str, Any]) -> str:
    """Each chain has a queue. Their bursts are in the ratio of their rates, so an overloaded one starves no other."""
    lines, highest = ["out :: ToDPDKDevice(1);"], max(chain.rate for chain in chains)
    for queue, chain in enumerate(chains):
        entry = f"FromDPDKDevice(0, {queue}, N_QUEUES 1, BURST {math.ceil(burst * chain.rate / highest)})"
        path = [entry if len(chains) > 1 else "${entry}", "CheckIPHeader(OFFSET 14)"]
        lines.append(" -> ".join([*path, *(functions[name]["click"] for name in chain.functions), "out;"]))
    return "\n".join([*lines, ""])


def _cores(slot: Slot) -> str:
    return ",".join(map(str, slot.cores))
