"""What `weir cluster status` prints."""

import json
import time
from typing import Any

from rich.console import Console
from rich.table import Table

from weir.cluster.controller import Controller, View
from weir.cluster.member import id_of
from weir.cluster.scaling import load_between

SAMPLE_SECONDS = 0.2


def _condition(view: View, name: str) -> str:
    if name not in view.workloads:
        return "unreachable" if name in view.state.members else "down"
    if not view.is_live(name):
        return "expelled" if view.workloads[name]["member"] in view.state.expelled else "not admitted"
    if view.is_closed(name) and view.workloads[name]["flows"]:
        return "draining"
    return "drained" if name in view.state.drained else "parked" if view.is_closed(name) else "serving"


def _describe(earlier: View, view: View, name: str) -> dict[str, Any]:
    row: dict[str, Any] = {"condition": _condition(view, name)} | view.workloads.get(name, {})
    if name in view.workloads and name in earlier.workloads:
        before = earlier.workloads[name]
        if (load := load_between(before, row)) is not None:
            row |= {"load": load, "pps": (row["packets"] - before["packets"]) / (row["time_s"] - before["time_s"])}
    return row


def show(controller: Controller, as_json: bool) -> None:
    earlier = controller.look()
    time.sleep(SAMPLE_SECONDS)
    view = controller.look()
    rows = {name: _describe(earlier, view, name) for name in controller.members}
    if as_json:
        print(json.dumps({"epoch": view.state.epoch, "members": rows}, indent=2))
        return
    names = {str(id_of(view.state.members[name])): name for name in view.runtimes()}
    table = Table("Member", "Condition", "Flows", "Packets/s", "Load", "Replica", box=None, pad_edge=False)
    for name, row in rows.items():
        replica = names.get(row.get("replica", ""), row.get("replica", ""))
        table.add_row(
            name,
            row["condition"],
            *(
                format(row[key], form) if key in row else ""
                for key, form in (("flows", ","), ("pps", ",.0f"), ("load", ".0%"))
            ),
            replica + (" (copying)" if replica in rows and not row["protected"] else ""),
        )
    Console().print(f"Epoch {view.state.epoch}", table, highlight=False)
