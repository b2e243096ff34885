"""The `weir` command.

Every public module of this package adds its commands to `app`, and is found by being here. Help must be quick, so a
command imports what it needs lazily.
"""

import importlib
import pkgutil
import sys

import typer

from weir.model.errors import WeirError
lazy from weir.model.install import version

app = typer.Typer(
    help="Benchmarks and characterizes network functions.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"weir {version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="weir")
    except WeirError as error:
        print(f"weir: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"weir: {error}", file=sys.stderr)
        sys.exit(WeirError.exit_code)
