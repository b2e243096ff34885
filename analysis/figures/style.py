"""The look of every figure: a paper's column, embedded fonts, and series that differ in more than colour."""

import base64
import io
import math
import os
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from weir.analysis.table import printable, write_csv

WIDTHS = {"acm": 3.33, "acm-wide": 7.0, "ieee": 3.5, "ieee-wide": 7.16}
"""Inches of one column, and of both."""

CHARACTER = 0.052
"""Inches that an average character takes."""

GREY = "#555555"

# Okabe and Ito's palette for the colour-blind, ordered so that neighbours also differ in lightness.
_COLOURS = ["#0072b2", "#e69f00", "#000000", "#56b4e9", "#d55e00", "#009e73", "#cc79a7", "#999999"]
_MARKERS = ["o", "s", "^", "D", "v", "P", "X"]
_DASHES = ["-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (2, 1)), (0, (7, 1.5))]
_HATCHES = ["", "////", "....", "\\\\\\\\", "xxxx", "----", "||||"]

_SETTINGS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with Matplotlib, so figures match on every machine
    "font.size": 8,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "ps.fonttype": 42,
    "text.parse_math": False,  # a level may hold dollar signs
    "text.usetex": False,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "grid.color": "#dddddd",
    "grid.linewidth": 0.4,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
    "lines.markeredgewidth": 0.8,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.1,
    "legend.labelspacing": 0.25,
    "savefig.bbox": "standard",  # a tight box would change the width
    **{f"{axis}tick.major.{name}": size for axis in "xy" for name, size in (("size", 2.5), ("width", 0.6))},
}


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: Any
    hatch: str


def look(series: int) -> Look:
    """How the nth series is drawn. The lists differ in length, so no two of the first 56 are alike."""
    return Look(*(options[series % len(options)] for options in (_COLOURS, _MARKERS, _DASHES, _HATCHES)))  # type: ignore[arg-type]


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(_SETTINGS)


def columns_for(panels: int, width: str) -> int:
    """How many panels stand side by side."""
    if not width.endswith("wide"):
        return 1
    return 2 if panels == 4 else min(panels, 3)


@contextmanager
def canvas(
    panels: int = 1, width: str = "acm", height: float | None = None, columns: int | None = None
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure and its axes, to be drawn on inside the `with` block. `height` is a row's, in inches."""
    columns = columns or columns_for(panels, width)
    rows = math.ceil(panels / columns)
    with styled():
        figure = Figure((WIDTHS[width], rows * (height or (2.0 if rows == 1 else 1.6))), layout="constrained")
        FigureCanvasAgg(figure)
        yield figure, [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]


def wrap(label: str, inches: float) -> str:
    """Breaks a label into at most three lines of this width."""
    return textwrap.fill(printable(label), max(int(inches / CHARACTER), 4), max_lines=3, placeholder="…")


def add_legend(figure: Figure, handles: Mapping[str, Artist]) -> None:
    """Puts the legend above the panels, where it hides nothing, and makes room for it."""
    if not handles:
        return
    width = figure.get_figwidth()
    labels = [wrap(label, width - 0.7) for label in handles]
    for columns in range(min(len(labels), 6), 0, -1):
        legend = figure.legend(list(handles.values()), labels, loc="outside upper center", ncols=columns)
        extent = legend.get_window_extent()
        if extent.width / figure.dpi <= width - 0.05 or columns == 1:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)


def tick(value: float, _position: object = None) -> str:
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:g}{prefix}"
    return f"{value:g}"


def log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis. Call it once the data is drawn."""
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 4, 6, 8)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_formatter(NullFormatter())


@dataclass
class Plot:
    """A figure with its data. Jupyter shows it."""

    name: str
    title: str
    figure: Figure
    data: pd.DataFrame
    note: str = ""
    """Follows the title in the caption."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes NAME.pdf, NAME.png and NAME.csv."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.png").write_bytes(self._png())
        engine = self.figure.get_layout_engine()
        self.figure.set_layout_engine("none")  # the layout has just been solved, and that is half of the work
        with styled():
            self.figure.savefig(folder / f"{self.name}.pdf", metadata={"CreationDate": None, "Title": self.title})
        self.figure.set_layout_engine(engine)
        write_csv(self.data, folder / f"{self.name}.csv")

    def _png(self) -> bytes:
        image = io.BytesIO()
        with styled():
            self.figure.savefig(image, format="png", dpi=300)
        self.png = image.getvalue()
        return self.png

    @cached_property
    def png(self) -> bytes:
        """As last drawn."""
        return self._png()

    def data_url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self._png(), {"width": round(self.figure.get_figwidth() * 150)}
