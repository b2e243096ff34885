"""The file that describes a cluster."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from weir.model import document
from weir.model.base import Model, Name, Ratio, Seconds
from weir.model.errors import BadInput, suggestion


class MemberSpec(Model):
    socket: str
    """Its ControlSocket: a path, or HOST:PORT."""
    element: str | None = None
    """By default `switch` or `runtime`."""
    start: list[str] | None = None
    """A command that runs it. The controller then starts it when it is needed and does not answer."""
    standby: bool = False
    """A runtime that takes no flows until the load calls for it."""


class Scaling(Model):
    out_above: Ratio = 0.8
    """The share of its time that a runtime is busy."""
    in_below: Ratio = 0.3
    """The same, for the runtimes that would be left."""
    after: Seconds = 2
    """How long the load must stay there."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.in_below >= self.out_above:
            raise ValueError("in_below must be less than out_above")
        return self


class ClusterSpec(Model):
    name: Name = "weir"
    switches: Annotated[dict[Name, MemberSpec], Field(min_length=1, max_length=8)]
    runtimes: Annotated[dict[Name, MemberSpec], Field(min_length=1, max_length=32)]
    replicate: bool = True
    dead_after: Seconds = 0.5
    """A runtime that a switch has not heard for so long is expelled."""
    interval: Seconds = 0.05
    scaling: Scaling | None = None
    state: str | None = None
    """The controller's file. By default it is beside this one."""
    etcd: list[str] = Field(default_factory=list)
    """Client URLs, in place of that file."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if both := self.switches.keys() & self.runtimes.keys():
            raise ValueError(f"{min(both)} is both a switch and a runtime")
        if all(runtime.standby for runtime in self.runtimes.values()):
            raise ValueError("at least one runtime must not be a standby")
        return self

    def runtime(self, name: str) -> str:
        if name not in self.runtimes:
            raise BadInput(f"there is no runtime {name!r}{suggestion(name, self.runtimes)}")
        return name


def load(path: Path) -> ClusterSpec:
    try:
        table = document.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if not isinstance(table, document.Table):
        raise BadInput(f"{path}:1: a cluster is a mapping with the keys `switches` and `runtimes`")
    return document.validate(ClusterSpec, table, {})
