"""An allocation as a table, and as the scenario that verifies it."""

from typing import Any

from pydantic import TypeAdapter

from weir.analysis.table import Table
from weir.fingerprint.allocation.costs import Costs
from weir.fingerprint.allocation.problem import Allocation, Problem, Slot
from weir.fingerprint.allocation.profiles import Profiles
from weir.model.base import Bytes
from weir.model.errors import BadInput
from weir.model.traffic import Traffic

_VARIABLES = ("prepare", "files", "traffic", "replay", "entry", "neighbour")
_ENTRY = "${entry} -> CheckIPHeader(OFFSET 14)"
_WEIGHTS = 100_000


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
    factors = profiles.scenario["factors"]
    functions = {name.lower(): carried for name, carried in factors["function"].items()}
    flows = Traffic(flows=factors["company"]["alone"].get("flows", 1)).flows
    kinds = dict(zip(problem.hosts, Costs(problem, profiles).kinds, strict=True))
    levels, expect = {}, []
    for slot in allocation.slots:
        chains, name = [problem.chains[chain] for chain in slot.chains], f"{slot.host}:{slot.cores[0]}"
        rate, kind = sum(chain.rate for chain in chains), kinds[slot.host]
        paths = [" -> ".join([*(functions[each]["click"] for each in chain.functions), "out"]) for chain in chains]
        warm_ups = [functions[each].get("warmup_bytes", 0) for chain in chains for each in chain.functions]
        if len(chains) == 1:
            lines = [f"{_ENTRY} -> {paths[0]};"]
        else:
            weights = ", ".join(str(max(round(_WEIGHTS * chain.rate / rate), 1)) for chain in chains)
            lines = [f"{_ENTRY} -> chains :: WeightedFlowSwitch({weights});"]
            lines += [f"chains[{number}] -> {path};" for number, path in enumerate(paths)]
        levels[name] = {
            "chains": ", ".join(slot.chains),
            "click": "\n".join(["out :: ToDPDKDevice(1);", *lines, ""]),
            "burst": slot.burst,
            "size": max(chain.size for chain in chains),
            "flows": flows * len(chains),
            "warmup_bytes": max(map(TypeAdapter(Bytes).validate_python, warm_ups)),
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
        "variables": variables | {name: f"${{core.{name}}}" for name in ("burst", "size", "flows")},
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


def _cores(slot: Slot) -> str:
    return ",".join(map(str, slot.cores))
