"""The `expect:` checks of a scenario."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from weir.model.figure import Levels
from weir.model.run import Level


class Expect(BaseModel):
    """A limit that a metric must keep in every case that `where` selects."""

    model_config = ConfigDict(extra="forbid")

    metric: str
    at_least: float | None = None
    at_most: float | None = None
    where: dict[str, Levels] = Field({}, description="Checks only these levels.")
    measure: str | None = Field(None, description="Which measure, when several give the metric.")
    relative_to: dict[str, Level] = Field({}, description="Makes the limits multiples of the value at these levels.")

    @model_validator(mode="after")
    def _has_limit(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("give `at_least`, `at_most` or both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so the check could never pass")
        return self

    def factor_names(self) -> list[str]:
        """The names that must be factors of the scenario."""
        return [*self.where, *self.relative_to]
