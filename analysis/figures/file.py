"""Figures from a file, for drawing a finished run in a new way."""

from pathlib import Path

from pydantic import Field

from weir.model import document
from weir.model.base import Model
from weir.model.figure import Figure


class _Figures(Model):
    figures: list[Figure] = Field(min_length=1)


def read_figures(path: Path) -> list[Figure]:
    """The file may be a whole scenario, of which the rest is ignored."""
    return document.validate(_Figures, document.read(path).only(["figures"]), {}).figures
