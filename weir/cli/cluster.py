"""`weir cluster`: switches and runtimes whose flows migrate and outlive a crash."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated
lazy import logging
lazy import secrets

import typer

from weir.cli import app
from weir.model.errors import BadInput
lazy from weir.cluster import operations
lazy from weir.cluster.controller import Controller
lazy from weir.cluster.status import show

cluster = typer.Typer(help="Control a cluster of actor runtimes.", no_args_is_help=True)
app.add_typer(cluster, name="cluster")

File = Annotated[Path, typer.Option("--file", "-f", help="The cluster's description.")]
DEFAULT = Path("cluster.yml")


@contextmanager
def _controller(file: Path) -> Iterator[Controller]:
    with closing(Controller(file)) as controller:
        yield controller


@cluster.command()
def key(path: Annotated[Path, typer.Argument(help="Must not exist.")] = Path("cluster.key")) -> None:
    """Make the secret that a cluster's members share."""
    try:
        path.touch(0o600, exist_ok=False)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    path.write_text(secrets.token_hex(32) + "\n")


@cluster.command()
def run(file: File = DEFAULT) -> None:
    """Be the controller: admit members, recover from crashes, and scale. Traffic goes on when it ends."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    with _controller(file) as controller:
        operations.run(controller)


@cluster.command()
def status(file: File = DEFAULT, as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    """Show each member's state, flows, load and replica. It changes nothing."""
    with _controller(file) as controller:
        show(controller, as_json)


@cluster.command()
def migrate(
    source: str,
    target: str,
    flows: Annotated[int | None, typer.Option(min=1, help="By default all.")] = None,
    file: File = DEFAULT,
) -> None:
    """Move flows from one runtime to another."""
    with _controller(file) as controller:
        moved, milliseconds = operations.migrate(controller, source, target, flows)
    print(f"Moved {moved:,} flows in {milliseconds:.1f} ms.")


@cluster.command()
def drain(runtime: str, file: File = DEFAULT) -> None:
    """Move all flows off a runtime and give it no new ones, so that it can be stopped."""
    with _controller(file) as controller:
        operations.drain(controller, runtime)
    print(f"{runtime} has no flows.")


@cluster.command()
def resume(runtime: str, file: File = DEFAULT) -> None:
    """Give a drained or parked runtime its share of flows again."""
    with _controller(file) as controller:
        operations.resume(controller, runtime)


@cluster.command()
def upgrade(
    runtimes: list[str],
    config: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A new Click file. Without it, `start` is run again."),
    ] = None,
    file: File = DEFAULT,
) -> None:
    """Update runtimes under traffic, one at a time: drain, restart, and bring flows back."""
    with _controller(file) as controller:
        for runtime in [controller.spec.runtime(name) for name in runtimes]:
            operations.upgrade(controller, runtime, config)
            print(f"{runtime} is upgraded.")
