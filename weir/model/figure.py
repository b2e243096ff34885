"""The `figures:` of a scenario."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from weir.model.base import listed
from weir.model.run import Level

Names = Annotated[list[str], BeforeValidator(listed, json_schema_input_type=str | list[str])]
Levels = Annotated[list[Level], BeforeValidator(listed, json_schema_input_type=Level | list[Level])]

Kind = Literal["bars", "line", "throughput", "scaling", "load", "cdf", "tail", "heatmap", "timeline", "table"]
Width = Literal["acm", "acm-wide", "ieee", "ieee-wide"]


class Figure(BaseModel):
    """A figure or table. Factors that it does not place become series, so cases are never pooled."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=80, description="The stem of its files.")
    kind: Kind
    title: str | None = Field(None, description="The caption.")
    metric: Names = Field([], description="What is drawn, one panel for each. Most kinds have a default.")
    x: str | None = Field(None, description="The factor along the horizontal axis; for `line`, a metric will do.")
    y: str | None = Field(None, description="The factor along the vertical axis of a heat map.")
    along: str | None = Field(None, description="The factor that changes along a line whose `x` is a metric.")
    series: Names = Field([], description="Factors that tell lines or bars apart.")
    panels: str | None = Field(None, description="A factor that gets one panel for each level.")
    where: dict[str, Levels] = Field({}, description="Keeps only these levels.")
    measure: str | None = Field(None, description="Which measure, when several give the metric.")
    relative_to: dict[str, Level] = Field({}, description="Shows each value as a multiple of the one at these levels.")
    stacked: bool = Field(False, description="Stacks the metrics of `bars` in one panel.")
    values: bool | None = Field(None, description="Prints each bar's value; by default where there is room.")
    log_x: bool | None = None
    log_y: bool | None = None
    x_range: tuple[float, float] | None = Field(None, description="The ends of a line figure's horizontal axis.")
    y_range: tuple[float, float] | None = Field(None, description="The ends of its vertical axis.")
    x_label: str | None = None
    y_label: str | None = None
    link_gbps: float | None = Field(None, gt=0, description="Draws the line rate of this link; by default the run's.")
    width: Width = Field("acm", description="One column, or both, of an ACM or IEEE paper.")

    @model_validator(mode="after")
    def _has_axes(self) -> Self:
        if self.kind in ("line", "scaling", "heatmap") and self.x is None:
            raise ValueError(f"a {self.kind} figure needs `x`")
        if (self.kind == "heatmap") != (self.y is not None):
            raise ValueError("`y` is the second factor of a heat map, which needs it; `metric` says what is drawn")
        if self.stacked and self.kind != "bars":
            raise ValueError("only bars can be stacked")
        if (self.x_range or self.y_range) and self.kind not in ("line", "throughput", "scaling", "load"):
            raise ValueError(f"a {self.kind} figure chooses its own ranges")
        if any(ends and not ends[0] < ends[1] for ends in (self.x_range, self.y_range)):
            raise ValueError("a range goes from its lower end to its higher one")
        return self

    def factor_names(self) -> list[str]:
        """The names that must be factors of the scenario."""
        placed = [None if self.kind in ("line", "load") else self.x, self.y, self.along, self.panels]
        return [*filter(None, placed), *self.series, *self.where, *self.relative_to]
