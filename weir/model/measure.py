"""The `measures:` of a scenario."""

import signal
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from weir.model.base import Model, Name, Offset, PacketRate, Ratio, Seconds, listed, packet_rate, quantity
from weir.model.errors import suggestion
from weir.model.role import Command, Conditional


@dataclass(frozen=True)
class LoadValue:
    """A packet rate, or a share of a rate that is measured first."""

    value: float
    relative: bool

    def __str__(self) -> str:
        return f"{self.value * 100:g}%" if self.relative else f"{self.value / 1e6:g} Mpps"


def _load(value: Any) -> LoadValue:
    if isinstance(value, LoadValue):
        return value
    relative = isinstance(value, str) and value.strip().endswith("%")
    number = quantity(value, {"%": 0.01}, "a share such as 50%") if relative else packet_rate(value)
    if not isinstance(number, int | float) or not 0 < number < 1e11:
        raise ValueError(f"expected a share such as 50% or a rate such as 1.5Mpps, not {value!r}")
    if not relative and number < 1:
        raise ValueError(f"{value} is less than a packet a second; for a share, write {number * 100:g}%")
    return LoadValue(number, relative)


def _signal(value: Any) -> Any:
    name = "SIG" + str(value).upper().removeprefix("SIG")
    if name not in signal.Signals.__members__:
        raise ValueError(f"unknown signal {value!r}{suggestion(name, signal.Signals.__members__, list_all=False)}")
    return name


Load = Annotated[LoadValue, PlainValidator(_load), PlainSerializer(str), WithJsonSchema({"type": ["number", "string"]})]
Loads = Annotated[list[Load], BeforeValidator(listed, json_schema_input_type=float | str | list[float | str])]


class Measure(Conditional):
    duration: Seconds = 1
    """Of each trial."""
    repeats: int | None = Field(None, ge=1)
    """Takes this measure only in the first so many repeats."""


class Loaded(Measure):
    of: str = "capacity"
    """What a percentage is of: `capacity`, `line_rate`, or the name of an earlier goal, such as `pdr`."""


class Capacity(Measure):
    """The rate that comes back when the generator sends as fast as it can."""

    kind: Literal["capacity"] = "capacity"
    trials: int = Field(1, ge=1, le=1000)
    """For each start of the device."""
    paced: bool = False
    """On `replay`, offers a set load above a flood's rate, so that the work of pacing and timing frames counts too."""


class Goal(Model):
    """What MLRsearch looks for."""

    loss: Ratio = 0
    """The share of frames that a good trial may lose."""
    duration: Seconds | None = None
    """Of a final trial. By default the measure's."""
    duration_sum: Seconds | None = None
    """How much trial time settles a load. By default 21 final trials."""
    exceed: Ratio = 0.5
    """The share of that time that may be in bad trials."""


class Search(Measure):
    """NDR and PDR by MLRsearch. A goal named `x` gives the metric `x_mpps`."""

    kind: Literal["search"] = "search"
    goals: dict[Name, Goal] = Field({"ndr": Goal(), "pdr": Goal(loss=0.005)}, min_length=1)
    """By default CSIT's."""
    width: Annotated[Ratio, Field(gt=0)] = 0.005
    """The relative distance between the bounds at which the search ends."""
    min_rate: PacketRate = 10_000
    """The lowest load to try."""
    max_rate: PacketRate | None = None
    """The highest load to try. By default the line rate, or what the generator can offer."""
    timeout: Seconds = 3600
    """Gives up after this much trial time."""


class Throughput(Search):
    """RFC 2544 section 26.1: the highest rate at which one long trial loses nothing. Shorter trials lead up to it."""

    kind: Literal["throughput"] = "throughput"  # type: ignore[assignment]
    duration: Seconds = 60
    """Of a final trial."""
    goals: dict[Name, Goal] = Field({"throughput": Goal(exceed=0)}, min_length=1)
    """With `exceed: 0`, one final trial settles a load."""


class Latency(Loaded):
    """Latency and loss at given loads, which become the factor `load`."""

    kind: Literal["latency"] = "latency"
    loads: Loads = Field([_load("10%"), _load("50%"), _load("90%")], min_length=1)
    """Rates, or percentages."""


class FrameLoss(Measure):
    """RFC 2544 section 26.3: loss from the highest rate downwards, until two trials in a row lose nothing."""

    kind: Literal["frame_loss"] = "frame_loss"
    duration: Seconds = 60
    """Of each trial."""
    step: Annotated[Ratio, Field(ge=0.001)] = 0.1
    """As a share of the highest rate."""


class BackToBack(Measure):
    """RFC 9004: the longest burst at the highest rate that loses nothing, and the buffer time that it implies."""

    kind: Literal["back_to_back"] = "back_to_back"
    duration: Seconds = 2
    """The pause before each burst, in which the buffer empties."""
    longest: Seconds = 30
    """The longest burst to try."""
    searches: int = Field(50, ge=1, le=1000)
    """How many searches are averaged."""
    width: Ratio = 0.01
    """The relative precision of each. With 0 it is one frame."""
    of: str = "capacity"
    """The rate at which the buffer drains: `capacity`, or the name of an earlier goal."""


class Event(Conditional):
    """Something done during a trial."""

    at: Offset
    """From the start of the traffic."""
    name: str | None = None
    """Its label on the timeline."""
    role: Name | None = None
    """Whose handler is written, or in whose place the command runs. By default the first role."""
    write: str | None = None
    """A handler and its value, such as `switch.switch 1`."""
    run: Command | None = None
    """A command. It runs beside the trial, and must succeed before the trial's end."""
    kill: Name | None = None
    """A role to signal. Its death does not make the trial invalid."""
    signal: Annotated[str, BeforeValidator(_signal)] = "SIGKILL"
    """For `kill`."""
    start: Name | None = None
    """A role to start, or to start again."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.write, self.run, self.kill, self.start))) != 1:
            raise ValueError("give one of `write`, `run`, `kill` and `start`")
        return self

    @property
    def label(self) -> str:
        action = f"kill {self.kill}" if self.kill else f"start {self.start}" if self.start else self.write
        return self.name or action or " ".join(self.run or [])


class Sampled(Measure):
    duration: Seconds = 5
    """Of the trial."""
    sample: Annotated[Seconds, Field(ge=0.001)] = 0.1
    """The time between samples."""
    events: list[Event] = []
    """What happens meanwhile. The roles are started afresh for the next measure."""

    @model_validator(mode="after")
    def _events_fit(self) -> Self:
        for event in self.events:
            if event.at >= self.duration:
                raise ValueError(f"the event at {event.at:g} s is not within the duration of {self.duration:g} s")
        return self


class Timeline(Sampled, Loaded):
    """One trial at a fixed load, sampled over time, with events."""

    kind: Literal["timeline"] = "timeline"
    load: Load = _load("50%")
    """A rate, or a percentage."""


class Observe(Sampled):
    """Sends nothing, and reads the metrics of roles that make their own work."""

    kind: Literal["observe"] = "observe"
    until: Name | None = None
    """Ends when this role does, and `duration` is then its deadline."""


class Soak(Loaded):
    """A long run at one load without a restart, kept as a series of trials, with the drift of rate and memory."""

    kind: Literal["soak"] = "soak"
    duration: Seconds = 3600
    """In all."""
    interval: Seconds = 60
    """Of each trial."""
    load: Load = _load("90%")
    """A rate, or a percentage."""


AnyMeasure = Annotated[
    Capacity | Search | Throughput | Latency | FrameLoss | BackToBack | Timeline | Observe | Soak,
    Field(discriminator="kind"),
]


def _kinds_from_names(value: Any) -> Any:
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = dict.fromkeys(value)
    if not isinstance(value, dict):
        return value
    return {
        name: {"kind": name, **(settings or {})} if isinstance(settings, dict | None) else settings
        for name, settings in value.items()
    }


Measures = Annotated[dict[Name, AnyMeasure], Field(min_length=1), BeforeValidator(_kinds_from_names)]
