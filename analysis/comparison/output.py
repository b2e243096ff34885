"""A comparison for the terminal, a pull request, a test runner, a program and a browser."""

import json
import math
from xml.etree import ElementTree

from weir.analysis import text
from weir.analysis.comparison.result import Comparison, Judged
from weir.analysis.pages import Section, page
from weir.analysis.select import varying
from weir.analysis.table import Table, markdown, printable
lazy from weir.analysis.comparison.plot import plot_changes

JSON_FORMAT = 1

_ORDER = ["regression", "improvement", "inconclusive", "unchanged"]
_MARKDOWN_ROWS = 100
"""GitHub refuses a comment of more than 65,536 characters."""


def ranked(result: Comparison) -> list[Judged]:
    """Regressions first, the largest on top."""

    def rank(row: Judged) -> tuple[int, float]:
        size = math.inf if row.pair.failure else abs(row.change.change)
        return _ORDER.index(row.verdict), -size if row.verdict == "regression" else 0

    return sorted(result.rows, key=rank)


def name(row: Judged) -> str:
    return ", ".join(filter(None, [row.pair.metric, text.case(row.pair.factors)])) or "the only case"


def _interval(row: Judged) -> str:
    low, high = row.change.low, row.change.high
    return "–" if math.isnan(low) else f"[{text.percent(low)}, {text.percent(high)}]"


def _account(row: Judged) -> str:
    change = "" if math.isnan(row.change.change) else f"{text.percent(row.change.change)} {_interval(row).strip('–')}"
    return "; ".join(filter(None, [change.strip(), row.note]))


def findings(result: Comparison) -> list[str]:
    counts = ", ".join(
        text.count(amount, verdict) if verdict in _ORDER[:2] else f"{amount} {verdict}"
        for verdict in _ORDER
        if (amount := sum(row.verdict == verdict for row in result.rows))
    )
    gate = (
        "Passed" if result.passed else "Failed" if result.count("regression") else "Not passed, as nothing is decided"
    )
    found = [f"{gate}: {counts} ({result.new.name} against {result.base.name})."]
    if (first := ranked(result)[0]).verdict in ("regression", "improvement"):
        found.append(f"{'Worst' if first.verdict == 'regression' else 'Better'}: {name(first)}: {_account(first)}.")
    elif result.count("inconclusive"):
        found.append("An inconclusive case may hide a change that matters. More repeats would narrow its interval.")
    if result.differences:
        names = ", ".join(each.setting for each in result.differences[:4])
        found.append(f"The sides also differ in {names}{' and more' * (len(result.differences) > 4)}.")
    return found


def table(result: Comparison) -> Table:
    differing = varying(row.pair.factors for row in result.rows)
    factors = [each for each in result.by if each in differing] or result.by
    measures = len({row.pair.measure for row in result.rows}) > 1
    rows = []
    for row in ranked(result):
        pair, metric = row.pair, result.describe(row.pair.metric)
        sides = (pair.base, row.change.base), (pair.new, row.change.new)
        rows.append(
            [
                *(text.level(pair.factors.get(each, "–")) for each in factors),
                *[pair.measure] * measures,
                f"{metric.label} ({metric.unit})" if metric.unit else metric.label or "–",
                *(text.BOUND_SIGNS[side.bound if side else None] + text.number(value) for side, value in sides),
                text.percent(row.change.change),
                _interval(row),
                "/".join(str(len(side.repeats) if side else 0) for side, _ in sides),
                row.verdict,
                row.note,
            ]
        )
    header = [
        *factors,
        *["measure"] * measures,
        "Metric",
        "Base",
        "New",
        "Change",
        "Interval",
        "Repeats",
        "Verdict",
        "Note",
    ]
    note = (
        f"The intervals hold together with {100 - result.alpha * 100:g}% confidence. "
        f"A change matters from {result.threshold * 100:g}%."
    )
    if result.base.manifest and not result.paired:
        note += " The runs were not interleaved, so any drift of the host between them counts as a change."
    return Table(header, rows, note=note, numeric=range(len(header) - 7, len(header) - 2))


def _differences(result: Comparison) -> list[Table]:
    rows = [[each.setting, each.base[:80], each.new[:80]] for each in result.differences]
    return [Table(["Setting", "Base", "New"], rows, "Differences between the sides")] if rows else []


def to_text(result: Comparison) -> str:
    tables = [table(result), *(each.head(20) for each in _differences(result))]
    return "\n\n".join([*map(Table.to_text, tables), "\n".join(map(printable, findings(result)))])


def to_markdown(result: Comparison) -> str:
    verdict, *rest = map(markdown, findings(result))
    tables = [table(result).head(_MARKDOWN_ROWS), *(each.head(20) for each in _differences(result))]
    return "\n\n".join([f"### {verdict}", *rest, *map(Table.to_markdown, tables)]) + "\n"


def to_json(result: Comparison) -> str:
    """An end of an interval that is open or unknown is null."""
    document = {
        "format": JSON_FORMAT,
        "base": result.base.name,
        "new": result.new.name,
        "passed": result.passed,
        "threshold": result.threshold,
        "alpha": result.alpha,
        "paired": result.paired,
        "differences": [each._asdict() for each in result.differences],
        "rows": json.loads(result.frame.to_json(orient="records")),
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def to_junit(result: Comparison) -> str:
    """A test for each row: a regression fails, and an inconclusive one is skipped."""
    marks = {"regression": "failure", "inconclusive": "skipped"}
    tests = [
        (row.pair.measure, name(row), marks.get(row.verdict), f"{row.verdict}: {_account(row)}") for row in result.rows
    ]
    if not result.passed and not result.count("regression"):
        tests.append(("gate", "something is decided", "failure", "every case is inconclusive"))
    outcomes = [mark for _, _, mark, _ in tests]
    totals = {
        "tests": len(tests),
        "failures": outcomes.count("failure"),
        "errors": 0,
        "skipped": outcomes.count("skipped"),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {"name": "weir"} | {key: str(n) for key, n in totals.items()})
    for measure, title, mark, message in tests:
        test = ElementTree.SubElement(
            suite, "testcase", classname=printable(f"weir.{measure or 'table'}"), name=printable(title)
        )
        attributes = {"message": printable(message)} if mark else {}
        ElementTree.SubElement(test, mark or "system-out", attributes).text = printable(message)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


def section(result: Comparison) -> Section:
    return Section("Comparison", plots=plot_changes(result), tables=[table(result).head(1000), *_differences(result)])


def to_html(result: Comparison) -> str:
    commands = dict.fromkeys(side.manifest.command for side in (result.base, result.new) if side.manifest)
    reproduction = [Section("Reproducing it", code="\n".join(commands))] if any(commands) else []
    subtitle = f"{result.new.name} against {result.base.name}"
    return page("Comparison", subtitle, findings(result), result.passed, [section(result), *reproduction])
