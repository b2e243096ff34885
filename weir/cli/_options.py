"""Options that the commands for results share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
lazy from pydantic import TypeAdapter, ValidationError

from weir.model.errors import BadInput
lazy from weir.model.base import Ratio

Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", "-m", metavar="NAME", help="Repeat it for several. By default rates, and p50 and p99."),
]
Threshold = Annotated[str, typer.Option(metavar="SHARE", help="The smallest change that matters.")]
MarkdownFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write Markdown; - is the standard output.")]
JunitFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
JsonFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JSON.")]
HtmlFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a self-contained page.")]


def ratio(text: str) -> float:
    try:
        return TypeAdapter[float](Ratio).validate_python(text)
    except ValidationError:
        raise BadInput(f"expected a share such as 3% or 0.03, not {text!r}") from None


def write_outputs(terminal: Callable[[], str], *files: tuple[Path | None, Callable[[], str]]) -> None:
    """The table gives way to a format that goes to the standard output."""
    if all(path != Path("-") for path, _ in files):
        print(terminal(), end="")
    for path, content in files:
        if path == Path("-"):
            print(content(), end="")
        elif path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content(), encoding="utf-8")
            except OSError as error:
                raise BadInput(f"cannot write {path}: {error.strerror}") from None
