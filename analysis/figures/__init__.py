"""Draws the figures that a scenario declares."""

from weir.analysis import text
from weir.analysis.figures.bars import draw_bars
from weir.analysis.figures.defaults import default_figures
from weir.analysis.figures.heatmap import draw_heatmap
from weir.analysis.figures.latency import draw_distribution
from weir.analysis.figures.lines import draw_line, draw_load, draw_throughput
from weir.analysis.figures.style import GREY, Plot, styled
from weir.analysis.figures.timeline import draw_timeline
from weir.analysis.run import Run
from weir.model.figure import Figure
from weir.model.run_folder import RunError

_KINDS = {
    "bars": draw_bars,
    "line": draw_line,
    "scaling": draw_line,
    "throughput": draw_throughput,
    "load": draw_load,
    "cdf": draw_distribution,
    "tail": draw_distribution,
    "heatmap": draw_heatmap,
    "timeline": draw_timeline,
}


def declared(run: Run) -> list[Figure]:
    """The scenario's figures, or else some that suit what was measured."""
    return [Figure.model_validate(each) for each in run.manifest.scenario.get("figures") or []] or default_figures(run)


def draw(run: Run, spec: Figure) -> Plot:
    if spec.kind not in _KINDS:
        raise RunError("a table is not drawn; use Run.table")
    figure, data, title, note = _KINDS[spec.kind](run, spec)
    # A figure travels without its caption, and a rate from memory must never pass for a NIC's.
    source = f"{run.manifest.testbed} testbed" + ", quick run" * run.manifest.quick
    with styled():
        figure.supxlabel(source, x=0.995, ha="right", fontsize=6, color=GREY)
    if held := {name: levels[0] for name, levels in spec.where.items() if len(levels) == 1}:
        title += f", at {text.case(held)}"
    return Plot(spec.name, (spec.title or title).rstrip(".") + ".", figure, data, note)
