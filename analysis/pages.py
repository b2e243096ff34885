"""Self-contained HTML pages, made of sections."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

lazy from weir.analysis.figures.style import Plot
lazy from weir.analysis.table import Table


@dataclass(frozen=True)
class Section:
    """A part of a report. All its strings are plain text."""

    title: str
    paragraphs: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence[Table] = ()
    code: str = ""
    folded: tuple[str, str] | None = None
    """A heading, and long text that opens under it."""


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def page(title: str, subtitle: str, findings: Sequence[str], passed: bool | None, sections: Sequence[Section]) -> str:
    return render("page.html", title=title, subtitle=subtitle, findings=findings, passed=passed, sections=sections)
