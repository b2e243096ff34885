"""The `compare:` of a scenario, which makes it an A/B run."""

from typing import Self

from pydantic import model_validator

from weir.model.base import Model, Ratio, Seconds
from weir.model.figure import Names
from weir.model.run import Level

THRESHOLD = 0.03
ALPHA = 0.02


class Compare(Model):
    """Compares two levels of a factor in every case. A regression fails the run."""

    factor: str
    base: Level | None = None
    """By default the factor's first level."""
    new: Level | None = None
    """By default the factor's other level."""
    metric: Names = []
    """By default the rates, and the median and p99 of latency."""
    threshold: Ratio = THRESHOLD
    """The smallest change that matters."""
    budget: Seconds | None = None
    """Repeats the cases that are still undecided, until the run has lasted this long."""

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if self.base is not None and self.base == self.new:
            raise ValueError("`base` and `new` are the same level")
        return self

    def factor_names(self) -> list[str]:
        """The names that must be factors of the scenario."""
        return [self.factor]
