"""The records of a run folder.

Stored runs open in every later version. So a field is never renamed, removed or given another meaning, a new one has
a default, and readers skip fields that they do not know. FORMAT rises only when an older reader would misread a run.
"""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

FORMAT = 1

LOAD = "load"
"""The factor that paced measures add."""

WARNING = "Warning: "
"""A note that begins so is shown with the findings."""

Level = bool | int | float | str
"""One value of a factor."""

Bound = Literal["lower", "upper"]


class Metric(BaseModel):
    """How to show and judge a metric that Weir does not know by name."""

    label: str | None = None
    unit: str = ""
    better: Literal["higher", "lower"] | None = None


class Latency(BaseModel):
    histogram: str
    """Nanoseconds, in HdrHistogram's compressed V2 encoding, as base64."""
    lost: int = 0
    """Probes that never came back."""
    clock: str = "tsc"


class Timeline(BaseModel):
    """Metrics over the time of one trial."""

    time_s: list[float]
    values: dict[str, list[float | None]]
    events: dict[str, float] = {}
    """What happened, and at which second."""


class Record(BaseModel):
    """What trials and outcomes share: the case and repeat that they belong to."""

    factors: dict[str, Level] = {}
    """The case, with any level that the measure adds, such as its `load`."""
    measure: str
    repeat: int = 0
    """Counts starts of the device. Records of one repeat are pooled, because they are not independent."""
    key: str | None = None
    """A digest of the configuration, binaries and hosts, for deciding whether the record may be reused."""
    frame_bytes: float | None = None
    """The mean frame size, with the FCS."""
    metrics: dict[str, float] = {}
    """Readings that cannot be derived from the other fields. One that is missing is left out, never zero."""
    bound: Bound | None = None
    """`lower` when the generator was the limit, so that the device's true rate is at least this one."""
    reason: str | None = None
    """Why the record is invalid, bounded, skipped or failed."""
    details: dict[str, Any] = {}
    """Kept for the reader, and not analysed: commands, placement, steal time, whether the graph ran fused."""


class Trial(Record):
    """One period of traffic: a line of trials.jsonl."""

    purpose: Literal["sample", "search", "ceiling"] = "sample"
    """Only samples enter estimates. A search reports through an Outcome, and a ceiling measures the generator."""
    started_at: float = Field(default_factory=time.time)
    """Seconds since the epoch, on the clock of the telemetry."""
    intended_pps: float | None = None
    """None when the generator sent as fast as it could."""
    offered: int
    received: int
    duration_s: float
    valid: bool = True
    busy_cycles: float | None = None
    """Cycles that the device spent on the packets that reached it, on all its cores."""
    element_cycles: dict[str, float] = {}
    """The same, for each element."""
    counters: dict[str, int] = {}
    """Differences of counters over the trial, such as drops by reason."""
    latency: Latency | None = None
    timeline: Timeline | None = None


def handled(offered: int, counters: dict[str, int]) -> int:
    """The offered packets that reached the device. Under a flood most are lost before it, and cost it nothing."""
    arrived = max((count for name, count in counters.items() if name.endswith(".received")), default=0)
    return min(offered, arrived or offered)


class Outcome(Record):
    """A result that is not one trial, or the lack of a result: a line of outcomes.jsonl."""

    status: Literal["measured", "modelled", "skipped", "failed"] = "measured"
    goal: str | None = None
    """What a search looked for, in words, to be printed beside its number."""


class Manifest(BaseModel):
    """What was run, where and how: manifest.json."""

    format: int = FORMAT
    name: str
    description: str = ""
    status: Literal["running", "complete", "interrupted", "failed"] = "running"
    error: str | None = None
    quick: bool = False
    testbed: str
    started_at: float = Field(default_factory=time.time)
    finished_at: float | None = None
    command: str = ""
    """A shell command that repeats the run."""
    scenario: dict[str, Any] = {}
    """As resolved. Analysis reads its `figures` and `expect`."""
    factors: dict[str, list[Level]] = {}
    """The levels, in the order in which they are shown."""
    cases: list[dict[str, Level]] = []
    """Those planned, so that one without records shows as missing."""
    method: dict[str, Any] = {}
    """What must be equal for two runs to measure the same thing: generator, traffic, durations, search goals."""
    hosts: dict[str, dict[str, Any]] = {}
    """Each host's facts, as listed in RFC 8204 section 3.3."""
    versions: dict[str, str] = {}
    metrics: dict[str, Metric] = {}
    link_gbps: float | None = None
    notes: list[str] = []
    """What a reader of the results must know, such as departures from an RFC."""

    @property
    def warnings(self) -> list[str]:
        return [note for note in self.notes if note.startswith(WARNING)]


RESERVED = frozenset(
    {*Trial.model_fields, *Outcome.model_fields, "metric", "value", "low", "high", "unit", "repeats", "modelled"}
    | {"base", "new", "change", "verdict", "note"}
) - {"frame_bytes", "key", "latency", "counters", "timeline"}
"""Columns of the tables that a run is read into, which therefore cannot name a factor."""
