"""Commands for service chains."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from weir.cli import app
from weir.model.errors import BadInput
lazy from weir.chain import inspector, measure, model, policy, report
lazy from weir.chain.click import configuration
lazy from weir.chain.dataplane import Dataplane
lazy from weir.chain.functions import Catalogue
lazy from weir.chain.graph import compile_policy
lazy from weir.chain.layout import Options, lay_out
lazy from weir.chain.picture import picture as draw
lazy from weir.chain.profile import Profile
lazy from weir.chain.survey import survey as count
lazy from weir.model.base import packet_rate

chain = typer.Typer(help="Run the functions of a service chain side by side.", no_args_is_help=True)
app.add_typer(chain, name="chain")

PolicyFile = Annotated[Path, typer.Argument(metavar="POLICY", help="A file with one rule a line, or - for the input.")]
Plugins = Annotated[list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A library of elements.")]
Parameters = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="For a function's $NAME.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Size = Annotated[int, typer.Option(min=64, max=9216, help="Frame bytes with which costs are measured.")]


def _catalogue(plugins: list[Path] | None, parameters: list[str] | None = None) -> Catalogue:
    return Catalogue(Dataplane(plugins or (), parameters or ()))


@chain.command("compile")
def compile_(
    path: PolicyFile,
    as_json: Json = False,
    click: Annotated[bool, typer.Option("--click", help="Print a configuration for weir-dp.")] = False,
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the graph as PNG, PDF or SVG.")] = None,
    analysis: Annotated[Literal["sound", "paper"], typer.Option(help="The paper's can change the result.")] = "sound",
    layout: Annotated[
        Literal["parallel", "pipeline", "run-to-completion", "auto"],
        typer.Option(help="`auto` takes the one with the lowest predicted latency."),
    ] = "parallel",
    cores: Annotated[
        int | None, typer.Option(min=1, max=64, help="By default one for each function; with `auto`, this machine's.")
    ] = None,
    load: Annotated[str | None, typer.Option(metavar="RATE", help="For `auto`, as in 2Mpps. By default half.")] = None,
    burst: Annotated[int, typer.Option(min=1, help="For `auto`: packets that arrive together.")] = 32,
    spread: Annotated[
        bool, typer.Option("--spread", help="For `auto`: a burst holds many flows, so the port's queues share it.")
    ] = False,
    costs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `weir chain measure`. Without it, `auto` measures now.")
    ] = None,
    size: Size = 64,
    reuse: Annotated[bool, typer.Option(help="Let functions share a buffer where their fields differ.")] = True,
    header_only: Annotated[bool, typer.Option(help="Copy no payload for a function that does not use it.")] = True,
    mergers: Annotated[int, typer.Option(min=1, max=16, help="For each stage that no stateful function follows.")] = 1,
    processes: Annotated[bool, typer.Option("--processes", help="Run each function in a process.")] = False,
    patience: Annotated[
        float | None,
        typer.Option(min=0, max=86400, metavar="SECONDS", help="Until a hung function is given up: 5, or 0 for never."),
    ] = None,
    checked: Annotated[bool, typer.Option("--checked", help="Stop at an access that a profile lacks. Slow.")] = False,
    source: Annotated[str | None, typer.Option(metavar="CLICK", help="Gives packets with a marked IP header.")] = None,
    sink: Annotated[str, typer.Option(metavar="CLICK", help="Takes them.")] = "ToDPDKDevice(1)",
    plugins: Plugins = None,
    parameters: Parameters = None,
) -> None:
    """Turn a policy into a service graph, and say why each pair stays in sequence."""
    if (as_json and click) or (processes and checked):
        raise BadInput(f"choose one of {'--json and --click' if as_json and click else '--processes and --checked'}")
    pps, catalogue = _rate(load) if load else None, _catalogue(plugins, parameters)
    graphs = compile_policy(policy.read(path, catalogue), analysis)
    functions = {name: function for graph in graphs for name, function in graph.functions.items()}
    if layout == "auto":
        cores = cores or len(os.sched_getaffinity(0))
    options = Options(cores, reuse, header_only, mergers, processes, "stop" if checked else "off", patience=patience)
    known = measure.read_costs(costs, functions) if costs else None
    if layout == "auto":
        known = known or measure.measure(functions.values(), catalogue, size)
    rankings = [model.rank(graph, options, known, pps, burst, spread) if known else [] for graph in graphs]
    layouts = [
        ranking[0].layout if layout == "auto" else lay_out(graph, layout, options, known.functions if known else None)
        for graph, ranking in zip(graphs, rankings, strict=True)
    ]
    if picture:
        try:
            draw(layouts).savefig(picture)
        except (OSError, ValueError) as error:
            raise BadInput(f"{picture}: {error}") from None
    if click:
        print(configuration(layouts, source, sink), end="")
        for note in (note for graph in graphs for note in graph.notes):
            typer.echo(f"weir: {note}", err=True)
    elif as_json:
        print(json.dumps(report.as_json(layouts, rankings)))
    else:
        print("\n\n".join(map(report.as_text, layouts, rankings, strict=True)))


def _rate(text: str) -> float:
    try:
        pps = float(packet_rate(text))
    except ValueError as error:
        raise BadInput(f"--load: {error}") from None
    if not pps > 0:
        raise BadInput("--load must be above zero")
    return pps


@chain.command("measure")
def measure_(path: PolicyFile, size: Size = 64, plugins: Plugins = None, parameters: Parameters = None) -> None:
    """Print the costs of a policy's functions and of hand-overs on this machine, as JSON for `compile --costs`."""
    catalogue = _catalogue(plugins, parameters)
    functions = {
        name: each for section in policy.read(path, catalogue).sections for name, each in section.functions.items()
    }
    print(measure.measure(functions.values(), catalogue, size).model_dump_json(indent=2))


@chain.command()
def survey(as_json: Json = False) -> None:
    """Print the shares of function pairs that can run in parallel."""
    shares, unsound = count(_catalogue(None))
    if as_json:
        print(json.dumps({"shares": [each._asdict() for each in shares], "unsound": unsound}))
        return
    print(f"{'Functions':40}{'Analysis':10}{'Parallel':>9}{'Without a copy':>16}")
    for functions, analysis, parallel, without_copy in shares:
        print(f"{functions:40}{analysis:10}{parallel:8.1f}%{without_copy:15.1f}%")
    print("\nThe sound analysis takes Table 2's cache to answer requests itself, so that it runs alone.")
    print("\nParallel by the paper, and not by the sound analysis:")
    for pair, reason in unsound.items():
        print(f"  {pair}: {reason}")


@chain.command()
def inspect(
    function: Annotated[str, typer.Argument(help="A function's name, or elements such as 'Quota(1000)'.")],
    captures: Annotated[
        list[Path] | None, typer.Option("--capture", metavar="FILE", help="More traffic, to reach more of its code.")
    ] = None,
    as_json: Json = False,
    plugins: Plugins = None,
    parameters: Parameters = None,
) -> None:
    """Derive a function's profile from what it does to packets. Exit 1 if that is more than it declares."""
    catalogue = _catalogue(plugins, parameters)
    found = inspector.inspect(catalogue.declared("function", function), catalogue, captures or ())
    profiles = {"observed": found.observed, "declared": found.declared, "undeclared": found.undeclared}
    if as_json:
        print(json.dumps({name: profile.as_json() for name, profile in profiles.items()} | {"packets": found.packets}))
    else:
        lines = [f"{name.capitalize() + ':':12}{profile}" for name, profile in profiles.items()]
        print(*lines, "", f"From {found.packets:,} packets: {found.declaration}", sep="\n")
    raise typer.Exit(found.undeclared != Profile())
