"""The command that plans where chains run."""

from pathlib import Path
from typing import Annotated

import typer
lazy import yaml

from weir.cli import app
from weir.cli._options import write_outputs
lazy from weir.analysis.run import Run
lazy from weir.fingerprint.allocation import output, plan
lazy from weir.fingerprint.allocation.problem import read_allocation, read_problem
lazy from weir.fingerprint.allocation.profiles import Profiles
lazy from weir.model.document import refuse

UNSTEADY = 0.8
"""A steady machine leaves about 0.94 of a core usable."""


@app.command()
def allocate(
    problem: Annotated[Path, typer.Argument(help="A YAML file with `profiles`, `hosts` and `chains`.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="DIR", help="Write allocation.json and verify.yml here.")
    ] = None,
    earlier: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Replan this allocation, with the fewest moves.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=86400, help="How long to look for a better answer.")] = 5,
) -> None:
    """Place chains of functions on the fewest cores that meet their SLAs. Exit 1 if nothing fits."""
    asked, written = read_problem(problem)
    profiles = Profiles.of(Run(asked.profiles))
    for name, chain in asked.chains.items():
        limited = any(asked.hosts[host].memory is not None for host in chain.hosts or asked.hosts)
        if lack := profiles.lacking(chain, limited):
            raise refuse(written, ("chains", name, lack[0]), lack[1])
    found = plan.allocate(asked, profiles, read_allocation(earlier) if earlier else None, seconds)
    write_outputs(
        lambda: f"{output.table(found)}\n",
        (out and out / "allocation.json", lambda: found.model_dump_json(indent=1, exclude_none=True) + "\n"),
        (
            out and out / "verify.yml",
            lambda: yaml.safe_dump(output.verification(found, asked, profiles), sort_keys=False),
        ),
    )
    if profiles.left_out:
        print(
            f"The machine was slow for a spell while the profiles were taken, and its {profiles.left_out} starts "
            "are left out. The SLAs may not hold in another such spell."
        )
    if profiles.usable < UNSTEADY:
        print(
            f"The profiles' starts differ so much that {1 - profiles.usable:.0%} of each core is kept as headroom. "
            "Profiles from a quieter machine would need fewer cores."
        )
    if out:
        print(f"To verify it: weir run {out / 'verify.yml'}")
