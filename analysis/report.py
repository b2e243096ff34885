"""The end of a run: its figures, its report, its checks and its table."""

import os
from pkgutil import resolve_name
from typing import NamedTuple

import yaml

from weir.analysis import text
from weir.analysis.expect import Check, evaluate
from weir.analysis.figures import declared, draw
from weir.analysis.figures.layout import as_frame
from weir.analysis.findings import findings, subtitle
from weir.analysis.pages import Section, page
from weir.analysis.run import Run
from weir.analysis.table import Table, printable, write_csv
from weir.analysis.tables import checks_table, declared_estimates, declared_table, gaps_table, summary_tables
from weir.model.figure import Figure
from weir.model.run_folder import RunError
lazy from weir.analysis.comparison import declared_comparison, output

SECTIONS: tuple[str, ...] = ("weir.fingerprint.report:section",)
"""Other packages' parts of the report: each is `module:function`, which takes a Run and returns a Section or None."""

_PAGE_ROWS = 500
_TERMINAL_ROWS = 60
_TESTBED_NOTES = {
    "replay": "On the replay testbed, ports are fed from memory, with no NIC and no DMA. Its rates are not a NIC's."
}


class Conclusion(NamedTuple):
    passed: bool
    """False if an `expect` check or the scenario's comparison failed."""
    text: str
    """For the terminal."""


def conclude(path: str | os.PathLike[str], figures: list[Figure] | None = None) -> Conclusion:
    """Writes figures/, summary.csv and report.html from the records alone."""
    run = Run(path)
    checks = evaluate(run)
    gate = _gate(run)
    passed = gate.passed and all(check.verdict != "fail" for check in checks)
    verdicts = [_verdict(checks)] if checks else []
    found = [*gate.findings, *([*findings(run), *verdicts] if passed else [*verdicts, *findings(run)])]
    tables, judged = summary_tables(run), [checks_table(checks)] if checks else []
    drawn = _figures(run, figures or declared(run))
    results = Section("Results", tables=[table.head(_PAGE_ROWS, "See summary.csv.") for table in judged + tables])
    added = [section for name in SECTIONS if (section := resolve_name(name)(run))]
    sections = [*gate.sections, drawn, results, *added, _validity(run), _reproduction(run)]
    for plot in (plot for section in sections for plot in section.plots):
        plot.save(run.folder.figures)
    write_csv(run.summary, run.path / "summary.csv")
    mood = False if run.manifest.status == "failed" else passed if checks or gate.findings else None
    html = page(run.manifest.name, subtitle(run), found, mood, sections)
    run.folder.report.write_text(html, encoding="utf-8")

    problems = [gaps_table(run).head(10, "See the report.")] if run.gaps else []
    shown = [*tables, *problems, *judged, *(table for section in gate.sections for table in section.tables)]
    blocks = [table.head(_TERMINAL_ROWS, "See the report.").to_text() for table in shown]
    closing = [*drawn.paragraphs, *found, f"Report: {run.folder.report}"]
    return Conclusion(passed, "\n\n".join([*blocks, "\n".join(map(printable, closing))]))


class _Gate(NamedTuple):
    passed: bool
    findings: list[str]
    sections: list[Section]


def _gate(run: Run) -> _Gate:
    """The scenario's `compare`."""
    if not run.manifest.scenario.get("compare"):
        return _Gate(True, [], [])
    try:
        result = declared_comparison(run)
    except RunError as error:
        return _Gate(False, [f"The sides could not be compared: {error}."], [])
    # As with checks, a quick run is not expected to decide.
    passed = result.passed or (run.manifest.quick and not result.count("regression"))
    return _Gate(passed, output.findings(result), [output.section(result)])


def _verdict(checks: list[Check]) -> str:
    verdicts = [check.verdict for check in checks]
    wording = {"fail": "failed", "pass": "passed", "inconclusive": "inconclusive", "skipped": "skipped"}
    counts = ", ".join(f"{verdicts.count(name)} {words}" for name, words in wording.items() if name in verdicts)
    failed = next((check for check in checks if check.verdict == "fail"), None)
    if failed is None:
        return f"Checks: {counts}."
    found = failed.note or f"found {failed.value}"
    return f"Checks: {counts}. Expected {failed.expectation}{f' at {failed.case}' if failed.case else ''}; {found}."


def _figures(run: Run, figures: list[Figure]) -> Section:
    """A figure that cannot be drawn is named, and costs none of the others."""
    plots, tables, problems = [], [], []
    for spec in figures:
        try:
            if spec.kind != "table":
                plots.append(draw(run, spec))
                continue
            table = declared_table(run, spec)
        except RunError as error:
            problems.append(f"The figure {spec.name!r} is not drawn: {error}.")
            for suffix in ("pdf", "png", "csv", "tex"):  # or an earlier drawing would pass for this one
                (run.folder.figures / f"{spec.name}.{suffix}").unlink(missing_ok=True)
            continue
        run.folder.figures.mkdir(exist_ok=True)
        (run.folder.figures / f"{spec.name}.tex").write_text(table.to_latex(), encoding="utf-8")
        write_csv(as_frame(declared_estimates(run, spec)), run.folder.figures / f"{spec.name}.csv")
        tables.append(table.head(_PAGE_ROWS, f"All are in figures/{spec.name}.csv."))
    return Section("Figures", problems, plots, tables)


def _validity(run: Run) -> Section:
    notes = [*run.manifest.notes, *filter(None, [_TESTBED_NOTES.get(run.manifest.testbed)])]
    if not run.gaps:
        return Section("Validity", ["No trial was invalid, and no result is only a bound.", *notes])
    return Section("Validity", notes, tables=[gaps_table(run).head(_PAGE_ROWS)])


def _reproduction(run: Run) -> Section:
    manifest = run.manifest
    settings = {"Method": manifest.method, "Versions": manifest.versions}
    settings |= {f"Host {name}": facts for name, facts in manifest.hosts.items()}
    tables = [
        Table(["Name", "Value"], [*map(list, text.flatten(each))], title) for title, each in settings.items() if each
    ]
    scenario = "The scenario, as resolved", yaml.safe_dump(manifest.scenario, sort_keys=False, allow_unicode=True)
    paragraphs = [manifest.description] if manifest.description else []
    return Section("Reproducing it", paragraphs, tables=tables, code=manifest.command, folded=scenario)
