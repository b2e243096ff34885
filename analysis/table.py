"""A table of text, in each format that Weir writes. Whatever a cell holds stays text."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd
from rich.cells import cell_len

from weir.analysis.pages import render

_LATEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # after \\, these would be read as its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "–": "--",
        "µ": r"$\mu$",
        "×": r"$\times$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "∞": r"$\infty$",
    }
)


def printable(text: str) -> str:
    """One line, without terminal escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]<>|~&$#])", r"\\\1", printable(text))
    return escaped.replace("@", "@\u200b")  # or a level named @all would notify people


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading quote."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    guarded = frame.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(guard))
    guarded.rename(columns=guard).to_csv(path, index=False)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    title: str = ""
    note: str = ""
    numeric: range = range(0)
    """The columns that are aligned to the right."""

    def head(self, limit: int, rest: str = "") -> Self:
        """The first rows, with a note that says where the rest is."""
        if len(self.rows) <= limit:
            return self
        note = f"The first {limit} of {len(self.rows):,} rows. {rest} {self.note}"
        return replace(self, rows=self.rows[:limit], note=" ".join(note.split()))

    def to_text(self) -> str:
        """Never wrapped or cut short, since it often ends up in a log."""
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])

        def pad(column: int, cell: str) -> str:
            space = " " * (widths[column] - cell_len(cell))
            return space + cell if column in self.numeric else cell + space

        lines = ["  ".join(pad(*each) for each in enumerate(row)).rstrip() for row in rows]
        return "\n".join(filter(None, [printable(self.title), *lines, printable(self.note)]))

    def to_markdown(self) -> str:
        rows = [[markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        rows.insert(1, ["--:" if column in self.numeric else ":--" for column in range(len(self.header))])
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join(filter(None, [self.title and f"**{markdown(self.title)}**", body, markdown(self.note)]))

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package."""
        header, *rows = (
            " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        columns = "".join("r" if column in self.numeric else "l" for column in range(len(self.header)))
        comments = [f"% {printable(text)}" for text in (self.title, self.note) if text]
        opening = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"]
        return "\n".join([*comments, *opening, *rows, r"\bottomrule", r"\end{tabular}", ""])

    def _repr_html_(self) -> str:
        return render("table.html", table=self)

    def __str__(self) -> str:
        return self.to_text()
