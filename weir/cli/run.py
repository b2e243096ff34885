"""`weir run`, and the commands that help to write scenarios."""

from pathlib import Path
from typing import Annotated

import typer

from weir.cli import app
from weir.model.errors import BadInput, WeirError
lazy from weir.loop.launch import launch
lazy from weir.loop.preview import preview
lazy from weir.loop.request import Request
lazy from weir.loop.status import clock
lazy from weir.model.install import SCENARIOS
lazy from weir.model.plan import shipped
lazy from weir.model.schema import reference_text, schema_text


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help="A scenario file, a name from `weir list`, or a Click file.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The run folder. Default: under results/.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", "-s", metavar="NAME=A,B", help="Sets a factor, a variable or a key.")
    ] = None,
    testbed: Annotated[str | None, typer.Option(help="replay, local, netns or lab.")] = None,
    inventory: Annotated[list[str] | None, typer.Option("--inventory", "-i", help="An Ansible inventory.")] = None,
    extra: Annotated[list[str] | None, typer.Option("--extra-vars", "-e", help="Variables for Ansible.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Shortens the run to two minutes at most.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Goes on with --out, or with the latest run.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Shows the plan and its duration.")] = False,
) -> None:
    """Measure a scenario, and write its report.

    Exit status 1: an `expect` check failed. 2: bad input. 3: the testbed failed.
    """
    request = Request(
        scenario=scenario,
        out=out,
        settings=settings or [],
        testbed=testbed,
        inventory=inventory or [],
        ansible=[word for variables in extra or [] for word in ("-e", variables)],
        quick=quick,
        resume=resume,
    )
    if dry_run:
        preview(request)
    else:
        raise typer.Exit(launch(request))


@app.command("list")
def list_scenarios() -> None:
    """Show the scenarios that come with Weir."""
    rows = [("NAME", "TESTBED", "TIME", "")]
    for name, path in shipped().items():
        try:
            plan = Request(scenario=str(path)).plan(Path("/prepared"))
        except WeirError as error:
            rows.append((name, "", "", str(error).partition("\n")[0]))
        else:
            description = plan.sweep.description.strip().partition("\n")[0]
            rows.append((name, plan.cases[0].setup.testbed, clock(plan.seconds()), description))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Made if it is not there.")] = Path()) -> None:
    """Start an experiment: a commented scenario, its Click file, and a schema for your editor."""
    files = {folder / path.name: path.read_text(encoding="utf-8") for path in sorted((SCENARIOS / "starter").iterdir())}
    if taken := [str(path) for path in files if path.exists()]:
        raise BadInput(f"{' and '.join(taken)} would be overwritten; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in {**files, folder / "scenario.schema.json": schema_text()}.items():
            path.write_text(text, encoding="utf-8")
            print(f"wrote {path}")
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    print(f"Next: weir run {folder / 'experiment.yml'} --quick")


@app.command()
def schema(markdown: Annotated[bool, typer.Option("--markdown", help="As tables for people.")] = False) -> None:
    """Print every key of a scenario, as a JSON Schema."""
    print(reference_text() if markdown else schema_text(), end="")
