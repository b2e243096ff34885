"""Draws service graphs."""

import itertools
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from weir.analysis.figures.style import GREY, styled
from weir.chain.layout import Layout

_COPIES = {"none": "", "header": "\nheader copy", "whole": "\nfull copy"}
_ROW_INCHES, _COLUMN_INCHES = 0.62, 0.85

Node = tuple[float, str, bool]
"""Its height, its label, and whether it is a function."""


def _columns(layout: Layout) -> list[list[Node]]:
    columns: list[list[Node]] = [[(0, layout.graph.name or "in", False)]]
    for stage in layout.stages:
        top, where = (len(stage.branches) - 1) / 2, "process" if layout.options.processes else "thread"
        labels = [f"{branch.function}\n{where} {branch.thread}{_COPIES[branch.copy]}" for branch in stage.branches]
        columns.append([(top - row, label, True) for row, label in enumerate(labels)])
        if stage.mergers:
            columns.append([(0, "merge", False)])
    return [*columns, [(0, "out", False)]]


def _draw(axes: Axes, columns: list[list[Node]]) -> None:
    def box(x: int, node: Node) -> object:
        y, label, function = node
        look = {"boxstyle": "round,pad=0.4", "fc": "#dcecf7" if function else "white", "ec": GREY, "lw": 0.6}
        return axes.text(x, y, label, ha="center", va="center", bbox=look).get_bbox_patch()

    boxes = [[((x, node[0]), box(x, node)) for node in column] for x, column in enumerate(columns)]
    for before, after in itertools.pairwise(boxes):
        for (start, source), (end, target) in itertools.product(before, after):
            arrow = {"arrowstyle": "->", "color": GREY, "lw": 0.7, "patchA": source, "patchB": target}
            axes.annotate("", end, start, arrowprops=arrow, zorder=4)


def picture(layouts: Sequence[Layout]) -> Figure:
    graphs = [_columns(layout) for layout in layouts]
    heights, width = [max(map(len, columns)) for columns in graphs], max(map(len, graphs))
    with styled():
        figure = Figure((width * _COLUMN_INCHES, sum(heights) * _ROW_INCHES), dpi=200)
        FigureCanvasAgg(figure)
        grid = figure.add_gridspec(len(graphs), height_ratios=heights, left=0, right=1, bottom=0, top=1, hspace=0)
        for row, (columns, height) in enumerate(zip(graphs, heights, strict=True)):
            axes = figure.add_subplot(grid[row], xlim=(-0.5, width - 0.5), ylim=(-height / 2, height / 2))
            axes.set_axis_off()
            _draw(axes, columns)
    return figure
