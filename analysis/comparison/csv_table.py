"""Reads another tool's CSV table, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from weir.model.run_folder import RunError

MAX_BYTES = 100 * 2**20

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–"}
_NUMBERS = {
    point: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group} \xa0\u202f']\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?", re.I
    )
    for point, group in (".,", ",.")
}

Lines = list[tuple[int, list[str]]]


def read_table(path: Path) -> pd.DataFrame:
    """Names are in lower case, and the index holds line numbers. Cells stay text unless all of a column are numbers."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RunError(f"{path} is larger than {MAX_BYTES // 2**20} MiB")
        content = path.read_text(encoding="utf-8-sig")
        lines = _split(content, max(";\t|,", key=lambda separator: _fit(_split(content[:20_000], separator))))
    except OSError as error:
        raise RunError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise RunError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise RunError(f"{path}: {error}") from None
    start = _header(lines)
    if start is None:
        raise RunError(f"{path} needs a row of column names, and rows of numbers under it")
    names = [name.lower() for name in lines[start][1]]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise RunError(f"{path}:{lines[start][0]}: two columns are named {repeated[0]!r}")
    rows = {number: cells for number, cells in lines[start + 1 :] if cells != lines[start][1]}
    for number, cells in rows.items():
        if len(cells) > len(names):
            raise RunError(f"{path}:{number}: {len(cells)} cells under {len(names)} column names")
    columns = {
        name: {number: cells[at] if at < len(cells) else "" for number, cells in rows.items()}
        for at, name in enumerate(names)
        if name
    }
    points = {name: _decimal_marks(cells) for name, cells in columns.items()}
    # A column that could be read in two ways follows those that cannot.
    if len(proven := {marks for marks in points.values() if len(marks) == 1}) == 1:
        points = {name: next(iter(proven)) if marks else "" for name, marks in points.items()}
    frame = pd.DataFrame({name: _column(path, name, cells, points[name]) for name, cells in columns.items()})
    return frame.rename_axis("line")


def _split(content: str, separator: str) -> Lines:
    """The rows that hold something, without empty cells at their ends."""
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
    lines = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith(("# ", "```")):
            lines.append((reader.line_num, cells))
    return lines


def _fit(lines: Lines) -> tuple[int, int]:
    """The right separator gives a header, and rows of its width."""
    if (start := _header(lines)) is None:
        return 0, 0
    width = len(lines[start][1])
    return width > 1, sum(len(cells) == width for _, cells in lines[start:])


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def _header(lines: Lines) -> int | None:
    """The first row without numbers that is as wide as the data. Titles above it are narrower."""
    widths = Counter(len(cells) for _, cells in lines if any(map(_is_number, cells)))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    for index, (_, cells) in enumerate(lines[:-1]):
        if (
            len(cells) >= width
            and not any(map(_is_number, cells))
            and (width > 1 or _is_number(lines[index + 1][1][0]))
        ):
            return index
    return None


def _filled(cells: dict[int, str]) -> dict[int, str]:
    return {number: cell for number, cell in cells.items() if cell.lower() not in _MISSING}


def _decimal_marks(cells: dict[int, str]) -> str:
    """Those with which every cell is a number."""
    return "".join(point for point, pattern in _NUMBERS.items() if all(map(pattern.fullmatch, _filled(cells).values())))


def _column(path: Path, name: str, cells: dict[int, str], points: str) -> pd.Series[float] | pd.Series[str]:
    filled = _filled(cells)
    if not points:
        return pd.Series(cells, dtype=str)
    if len(points) > 1 and (line := next((number for number, cell in filled.items() if "," in cell), None)):
        raise RunError(
            f"{path}:{line}: the comma in {name} = {filled[line]} may mark decimals or thousands; "
            "write decimals with a point, and thousands with nothing"
        )
    plain = str.maketrans(dict.fromkeys(".,' \xa0\u202f", "") | {points[0]: "."})
    numbers = {number: float(cell.translate(plain)) for number, cell in filled.items()}
    return pd.Series(numbers, index=list(cells), dtype=float)
