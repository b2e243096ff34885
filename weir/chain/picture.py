"""Draws service graphs."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from weir.analysis.figures.style import GREY, styled
from weir.chain.layout import Layout

_COPIES = {"none": "", "header": "\nheader copy", "whole": "\nfull copy"}
_ROW_INCHES, _COLUMN_INCHES = 0.62, 0.85


class Node(NamedTuple):
    x: int
    y: float
    label: str
    is_function: bool = False


Arrow = tuple[Node, Node]


def _arrows(layout: Layout) -> list[Arrow]:
    where = "process" if layout.options.processes else "thread"
    last, arrows = Node(0, 0, layout.graph.name or "in"), list[Arrow]()
    for stage in layout.stages:
        top, length = (len(stage.branches) - 1) / 2, max(len(branch.steps) for branch in stage.branches)
        merge = [Node(last.x + length + 1, 0, "merge")] if stage.mergers else []
        for row, branch in enumerate(stage.branches):
            labels = [f"{step.function}\n{where} {step.thread}" for step in branch.steps]
            labels[0] += _COPIES[branch.copy]
            path = [last, *(Node(x, top - row, label, True) for x, label in enumerate(labels, last.x + 1)), *merge]
            arrows += itertools.pairwise(path)
        last = arrows[-1][1]
    return [*arrows, (last, Node(last.x + 1, 0, "out"))]


def _draw(axes: Axes, arrows: list[Arrow]) -> None:
    def box(node: Node) -> object:
        look = {"boxstyle": "round,pad=0.4", "fc": "#dcecf7" if node.is_function else "white", "ec": GREY, "lw": 0.6}
        return axes.text(node.x, node.y, node.label, ha="center", va="center", bbox=look).get_bbox_patch()

    boxes = {node: box(node) for node in sorted(set(itertools.chain(*arrows)), key=lambda node: (node.x, -node.y))}
    for start, end in arrows:
        look = {"arrowstyle": "->", "color": GREY, "lw": 0.7, "patchA": boxes[start], "patchB": boxes[end]}
        axes.annotate("", (end.x, end.y), (start.x, start.y), arrowprops=look, zorder=4)


def picture(layouts: Sequence[Layout]) -> Figure:
    graphs = [_arrows(layout) for layout in layouts]
    heights = [max(map(len, layout.forks)) for layout in layouts]
    width = max(arrows[-1][1].x for arrows in graphs) + 1
    with styled():
        figure = Figure((width * _COLUMN_INCHES, sum(heights) * _ROW_INCHES), dpi=200)
        FigureCanvasAgg(figure)
        grid = figure.add_gridspec(len(graphs), height_ratios=heights, left=0, right=1, bottom=0, top=1, hspace=0)
        for row, (arrows, height) in enumerate(zip(graphs, heights, strict=True)):
            axes = figure.add_subplot(grid[row], xlim=(-0.5, width - 0.5), ylim=(-height / 2, height / 2))
            axes.set_axis_off()
            _draw(axes, arrows)
    return figure
