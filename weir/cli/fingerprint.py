"""Commands that make and use fingerprints."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
lazy from pydantic import TypeAdapter, ValidationError

from weir.cli import app
from weir.model.errors import BadInput
lazy from weir.fingerprint import likeness, model, report
lazy from weir.fingerprint.program import Watch
lazy from weir.model.base import Seconds

known = typer.Typer(help="Show, draw, compare and match fingerprints.", no_args_is_help=True)
app.add_typer(known, name="fingerprints")

Source = Annotated[Path, typer.Argument(help="A fingerprint file, or a run folder.")]
Which = Annotated[str | None, typer.Option(metavar="NAME", help="One of its configurations.")]


@app.command(context_settings={"allow_interspersed_args": False})
def fingerprint(
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="A program to run.")] = None,
    pid: Annotated[int | None, typer.Option(min=1, max=1 << 22, help="Watch this running process instead.")] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop after this long. By default at its end, or at Ctrl-C.")
    ] = None,
    interval: Annotated[str, typer.Option(metavar="TIME", help="The time between samples.")] = "100ms",
    name: Annotated[str | None, typer.Option(help="By default the program's.")] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="By default NAME.fingerprint.json.")
    ] = None,
    control: Annotated[
        Path | None, typer.Option(metavar="SOCKET", help="With --pid: weir-dp's control socket, for its real load.")
    ] = None,
) -> None:
    """Measure what a program and its descendants use of compute, memory, network and storage."""
    if bool(command) == bool(pid):
        raise BadInput("give a command after --, or a running process with --pid")
    if control and not (pid and control.is_socket()):
        raise BadInput(f"--control needs --pid, and a socket at {control}")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise BadInput(f"cannot write {out}: name a file in a folder that exists")
    watch = Watch(
        name, _seconds("--interval", interval), _seconds("--duration", duration) if duration else None, control
    )
    made, status = watch.process(pid) if pid else None, 0
    if not made:
        made, status = watch.command(command or [])

    out = out or _unused(re.sub(r"[^\w.-]", "_", made.name)[:80])
    made.save(out)
    print(f"{report.details(made.configuration())}\nFingerprint: {out}")
    if status:
        print(f"weir: the command ended with status {status}", file=sys.stderr)
        raise typer.Exit(status if status > 0 else 128 - status)


@known.command()
def show(source: Source, configuration: Which = None) -> None:
    """Print a fingerprint."""
    found = model.load(source)
    one = configuration or len(found.configurations) == 1
    print(report.details(found.configuration(configuration)) if one else report.overview(found))


@known.command()
def draw(
    source: Source,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where the files go.")] = Path("figures"),
    configuration: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose resource graph to draw. By default the first.")
    ] = None,
) -> None:
    """Draw allocated capacity, mean use, its deviation, and the resource graph, which is also written as JSON."""
    for plot in report.pictures(model.load(source), out, configuration):
        plot.save(out)
        print(out / f"{plot.name}.pdf")


@known.command()
def compare(base: Source, new: Source) -> None:
    """Compare configurations of the same name, or the only one of each side."""
    ours, theirs = model.load(base).configurations, model.load(new).configurations
    by_name = {each.name: each for each in theirs}
    pairs = [(each, by_name[each.name]) for each in ours if each.name in by_name]
    if not pairs and 1 in (len(ours), len(theirs)):
        pairs = [(one, other) for one in ours for other in theirs]
    if not pairs:
        raise BadInput(f"{base} and {new} have no configuration of the same name; try `weir fingerprints nearest`")
    print("\n\n".join(str(report.comparison(*pair)) for pair in pairs))


@known.command()
def nearest(
    source: Source,
    among: Annotated[list[Path], typer.Argument(help="Fingerprint files, or folders to look for them in.")],
    configuration: Which = None,
    top: Annotated[int, typer.Option(min=1, help="How many to list.")] = 3,
) -> None:
    """Find the known workloads that are most like this one."""
    found = model.load(source)
    files = [file for path in among for file in (sorted(path.rglob(f"*{model.FILE}")) if path.is_dir() else [path])]
    itself = (source / model.FILE if source.is_dir() else source).resolve()
    if not (library := [model.load(file) for file in files if file.resolve() != itself]):
        raise BadInput(f"there is no other file named *{model.FILE} in {', '.join(map(str, among))}")
    wanted = [found.configuration(configuration)] if configuration else found.configurations
    print("\n\n".join(str(report.ranking(each, likeness.nearest(each, library)[:top])) for each in wanted))


def _seconds(option: str, text: str) -> float:
    try:
        if (seconds := TypeAdapter[float](Seconds).validate_python(text)) >= 0.01:
            return min(seconds, 1e8)
    except ValidationError:
        pass
    raise BadInput(f"{option}: expected a time of at least 10ms, such as 5 or 200ms, not {text!r}")


def _unused(stem: str) -> Path:
    """An earlier fingerprint is never overwritten unasked."""
    names = (Path(f"{stem}{f'-{number}' * (number > 1)}.fingerprint.json") for number in range(1, sys.maxsize))
    return next(name for name in names if not name.exists())
