"""`weir doctor`."""

from pathlib import Path
from typing import Annotated
lazy import json
lazy from dataclasses import asdict

import typer

from weir.cli import app
from weir.model.errors import TestbedError
lazy from weir.lab.doctor import examine, report


@app.command()
def doctor(
    inventory: Annotated[Path | None, typer.Option("--inventory", "-i", help="By default, this machine.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Say what is missing or noisy on each host, and how to mend it. Exit 3 if something is missing."""
    hosts = examine(inventory)
    print(json.dumps(hosts, default=asdict, indent=2) if as_json else report(hosts))
    if any(finding.level == "missing" for findings in hosts.values() for finding in findings):
        raise typer.Exit(TestbedError.exit_code)
