"""`weir splitbox`: a firewall or NAT whose rules stay private."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from weir.cli import app
from weir.model.errors import BadInput
lazy from weir.splitbox.bundles import Settings, make_bundles, write_bundles
lazy from weir.splitbox.sources import read_policy
lazy from weir.splitbox.tree import flatten

splitbox = typer.Typer(help="An outsourced firewall and NAT whose rules stay private.", no_args_is_help=True)
app.add_typer(splitbox, name="splitbox")


class Scheme(StrEnum):
    DEFAULT = "default"
    PAPER = "paper"


@splitbox.command()
def setup(
    policy: Annotated[
        Path,
        typer.Argument(help="A policy tree (.yml), a Click configuration (.click), or IPFilter or ClassBench rules."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the bundles.")],
    processors: Annotated[int, typer.Option("--processors", "-t", min=2, max=64, help="How many.")] = 2,
    scheme: Annotated[
        Scheme, typer.Option(case_sensitive=False, help="The paper's leaks, and is only for reproducing its figures.")
    ] = Scheme.DEFAULT,
    element: Annotated[str | None, typer.Option(help="Which IPFilter of a Click configuration.")] = None,
    actions: Annotated[str, typer.Option(help="What ClassBench rules do, in turn, as in allow,deny.")] = "",
    flags: Annotated[bool, typer.Option("--flags", help="Also match ClassBench's flags column.")] = False,
    window: Annotated[
        int | None, typer.Option(min=512, max=1 << 20, help="Packets that may be on their way at once; a power of two.")
    ] = None,
    packets_per_key: Annotated[
        int, typer.Option(min=1, max=64, help="Above 1, fewer tables are sent, and processors learn more.")
    ] = 1,
    blinds: Annotated[int | None, typer.Option(min=1, max=1 << 20, help="The paper's l; 1024 by default.")] = None,
    dummies: Annotated[float, typer.Option(min=0, max=0.9, help="The paper's share of dummy packets.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace bundles that exist.")] = False,
) -> None:
    """Make a bundle for the entry, the client and each processor, with new secrets. Give each party only its own."""
    paper = scheme is Scheme.PAPER
    for name, number in {"--window": window or 1, "--packets-per-key": packets_per_key}.items():
        if number.bit_count() != 1:
            raise BadInput(f"{name} takes a power of two, such as {1 << number.bit_length()}")
    if not paper and (blinds or dummies):
        raise BadInput("--blinds and --dummies belong to --scheme paper")
    if paper and packets_per_key > 1:
        raise BadInput("--packets-per-key belongs to the default scheme")
    if not dummies >= 0:
        raise BadInput("--dummies takes a number from 0 to 0.9")

    rules = read_policy(policy, actions.replace(",", " ").split(), flags, element)
    if not rules:
        raise BadInput(f"{policy}: there are no rules; to drop every packet, say so in one")
    tree = flatten(rules)
    settings = Settings(processors, paper, window, packets_per_key, blinds or Settings.blinds, dummies)
    for path in write_bundles(make_bundles(tree, settings), out, force):
        print(path)
    summary = f"{len(tree.entries):,} entries, {len(tree.masks):,} masks, {len(tree.actions):,} leaves."
    if paper:
        typer.echo(f"{summary} The paper's scheme leaks headers, rules and payloads: use no real traffic.", err=True)
    else:
        tokens, tables = 8 * len(tree.masks), 8 * len(tree.entries) // packets_per_key
        cost = f"For each packet, each processor gets {tokens:,} bytes from the entry and {tables:,} from the client."
        typer.echo(f"{summary} {cost}", err=True)
