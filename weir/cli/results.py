"""Commands that work on finished runs."""

from pathlib import Path
from typing import Annotated

import typer

from weir.cli import app
from weir.cli._options import HtmlFile, JsonFile, MarkdownFile, Metrics, Threshold, ratio, write_outputs
lazy from weir.analysis import trend_report
lazy from weir.analysis.export import export as copy
lazy from weir.analysis.figures.file import read_figures
lazy from weir.analysis.report import conclude
lazy from weir.analysis.trend import as_frame, history

RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]


@app.command()
def report(
    run: RunPath,
    figures: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the `figures` of this YAML file, and not the run's own.")
    ] = None,
) -> None:
    """Redraw a run's figures and report, and print its table."""
    print(conclude(run, read_figures(figures) if figures else None).text)


@app.command()
def trend(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, or folders that hold them.")],
    metric: Metrics = None,
    threshold: Threshold = "3%",
    markdown: MarkdownFile = None,
    json: JsonFile = None,
    html: HtmlFile = None,
) -> None:
    """Follow each case over many runs, and find where its level changed."""
    found = history(runs, metric or [], ratio(threshold))
    table, finding = trend_report.table(found), trend_report.finding(found)
    write_outputs(
        lambda: f"{table}\n\n{finding}\n",
        (markdown, lambda: f"### {finding}\n\n{table.to_markdown()}\n"),
        (json, lambda: as_frame(found).to_json(orient="records", date_format="iso", indent=2) + "\n"),
        (html, lambda: trend_report.to_html(found)),
    )


@app.command()
def export(
    run: RunPath,
    target: Annotated[Path, typer.Argument(help="A new folder.")],
    coarse: Annotated[bool, typer.Option("--coarse", help="Keep latencies to 1%, for a much smaller copy.")] = False,
) -> None:
    """Copy a run for publishing: its data alone, without logs, paths, or names of hosts and users."""
    print(f"{target}: {copy(run, target, coarse) / 1000:,.0f} kB")
