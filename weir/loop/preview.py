"""What a run would do, for `--dry-run`."""

import tempfile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from weir.loop.preflight import check_names
from weir.loop.request import Request
from weir.loop.status import clock
from weir.model.measure import Latency, Measure, Search
from weir.model.template import as_text

MAX_ROWS = 100


def preview(request: Request) -> None:
    plan = request.plan(Path(tempfile.gettempdir(), "prepared"))
    for case in plan.cases:
        check_names(case)
    table = Table(*plan.sweep.factors, "roles", "measures", "time", box=box.SIMPLE_HEAD, show_edge=False)
    for case in plan.cases[:MAX_ROWS]:
        measures = case.setup.skip or ", ".join(_brief(name, each) for name, each in case.setup.measures.items())
        table.add_row(
            *map(as_text, case.levels.values()), ", ".join(case.setup.cast), measures, clock(plan.seconds([case]))
        )
    testbed = " and ".join(dict.fromkeys(case.setup.testbed for case in plan.cases))
    console = Console(markup=False, highlight=False, emoji=False, width=None if Console().is_terminal else 200)
    where = "the inventory's testbed" if request.inventory and not request.testbed else f"the {testbed} testbed"
    console.print(f"{plan.sweep.name}, on {where}\n", table, "")
    more = f", of which the first {MAX_ROWS} are shown," if len(plan.cases) > MAX_ROWS else ""
    console.print(f"{len(plan.cases)} cases{more} in {plan.sweep.repeats} repeats: about {clock(plan.seconds())}")
    if plan.left_out:
        console.print(f"A quick run leaves out {len(plan.left_out)} more cases.")


def _brief(name: str, measure: Measure) -> str:
    if isinstance(measure, Search):
        return name if name in measure.goals else f"{name} for {' and '.join(measure.goals)}"
    loads = f" at {' '.join(map(str, measure.loads))}" if isinstance(measure, Latency) else ""
    return f"{name}{loads} ({measure.duration:g} s)"
