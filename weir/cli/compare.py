"""The regression gate: on results that exist, or on an A/B run made for it."""

import json as json_text
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy from pydantic import ValidationError

from weir.cli import app
from weir.cli._options import HtmlFile, JsonFile, JunitFile, MarkdownFile, Metrics, Threshold, ratio, write_outputs
from weir.model.errors import BadInput
lazy from weir.analysis.comparison import Comparison, comparison, declared_comparison, output
lazy from weir.analysis.comparison.builds import dataplane
lazy from weir.analysis.run import Run
lazy from weir.loop.launch import launch
lazy from weir.loop.request import Request
lazy from weir.model.compare import Compare

_BUILD = "build"
"""The factor that `weir ab` adds."""


@app.command()
def compare(
    base: Annotated[Path, typer.Argument(help="A run folder, or a CSV table with a row for each repeat.")],
    new: Annotated[Path | None, typer.Argument(help="The same. Leave it out to compare within BASE.")] = None,
    factor: Annotated[
        str | None, typer.Option(metavar="NAME[=BASE,NEW]", help="Compare two levels of this factor, within BASE.")
    ] = None,
    metric: Metrics = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A factor or column that tells cases apart. By default all."),
    ] = None,
    threshold: Threshold = "3%",
    alpha: Annotated[str, typer.Option(metavar="SHARE", help="The chance of any false alarm.")] = "2%",
    better: Annotated[
        Literal["higher", "lower"] | None, typer.Option(help="For a metric whose direction Weir does not know.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Compare runs whose method or processors differ.")] = False,
    markdown: MarkdownFile = None,
    junit: JunitFile = None,
    json: JsonFile = None,
    html: HtmlFile = None,
) -> None:
    """Compare two results. Exits with 1 on a regression, a lost case, or when nothing is decided."""
    if new is None and factor is None:
        result = declared_comparison(Run(base))
    else:
        name, _, levels = (factor or "").partition("=")
        result = comparison(
            base,
            new,
            _split(metric),
            _split(by),
            factor=name or None,
            levels=[level.strip() for level in levels.split(",")] if levels else (None, None),
            threshold=ratio(threshold),
            alpha=ratio(alpha),
            better=better,
            force=force,
        )
    _publish(result, True, markdown, junit, json, html)
    raise typer.Exit(0 if result.passed else 1)


@app.command()
def ab(
    scenario: Annotated[str, typer.Argument(help="A scenario's file or name, or a Click configuration.")],
    base: Annotated[
        str, typer.Option(metavar="SIDE", help="A git revision, a source folder, a weir-dp program or a .click file.")
    ],
    new: Annotated[str, typer.Option(metavar="SIDE", help="The same.")] = ".",
    factor: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sides are levels of this factor of the scenario.")
    ] = None,
    budget: Annotated[str, typer.Option(metavar="TIME", help="Repeat undecided cases for at most this long.")] = "5min",
    metric: Metrics = None,
    threshold: Threshold = "3%",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="As for `weir run`.")
    ] = None,
    inventory: Annotated[list[str] | None, typer.Option("--inventory", "-i", help="As for `weir run`.")] = None,
    repository: Annotated[Path, typer.Option(metavar="DIR", help="Where the revisions are.")] = Path(),
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder.")] = None,
    markdown: MarkdownFile = None,
    junit: JunitFile = None,
    json: JsonFile = None,
    html: HtmlFile = None,
) -> None:
    """Interleave two builds or configurations, and repeat each case until it is decided. Exits as `compare` does."""
    wanted: dict[str, Any] = {"factor": factor or _BUILD, "metric": _split(metric) or [], "budget": budget}
    wanted |= {"threshold": ratio(threshold)} | ({"base": base, "new": new} if factor else {})
    try:
        spec = Compare.model_validate(wanted)
    except ValidationError as error:
        raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    sides = [f"{factor}={base},{new}"] if factor else _sides(base, new, repository)
    out = out or Path("results") / f"{Path(scenario).stem}-ab-{time.strftime('%Y%m%d-%H%M%S')}"
    changes = [*(settings or []), *sides, f"compare={spec.model_dump_json(exclude_none=True)}"]
    code = launch(Request(scenario=scenario, out=out, settings=changes, inventory=inventory or []))
    if code in (0, 1) and (markdown or junit or json or html):
        _publish(declared_comparison(Run(out)), False, markdown, junit, json, html)
    raise typer.Exit(code)


def _sides(base: str, new: str, repository: Path) -> list[str]:
    """The settings that make a factor of two configurations, or of two builds."""
    if (configurations := base.endswith(".click")) != new.endswith(".click"):
        raise BadInput("--base and --new must both be Click configurations, or both be builds")
    levels = {
        name: {"source": side, "path": str(Path(side).absolute() if configurations else dataplane(side, repository))}
        for name, side in (("base", base), ("new", new))
    }
    setting = "dut.config" if configurations else "dataplane"
    return [f"factors.{_BUILD}={json_text.dumps(levels)}", f"{setting}=${{{_BUILD}.path}}"]


def _split(names: list[str] | None) -> list[str] | None:
    return [part.strip() for name in names for part in name.split(",")] if names else None


def _publish(result: Comparison, table: bool, *paths: Path | None) -> None:
    formats = output.to_markdown, output.to_junit, output.to_json, output.to_html
    files = [(path, partial(write, result)) for path, write in zip(paths, formats, strict=True)]
    write_outputs(lambda: f"{result}\n" * table, *files)
