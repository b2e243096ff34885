"""A scenario: what holds for the whole run (Sweep), and what factors may change from case to case (Setup)."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from weir.model.base import BitRate, Bytes, LocalFile, Model, Name, Offset, Ratio, Scalar, Seconds
from weir.model.compare import Compare
from weir.model.expect import Expect
from weir.model.figure import Figure, Levels, Names
from weir.model.measure import Capacity, Latency, Measures
from weir.model.role import GENERATOR, GeneratorRole, Link, LinkKind, Reading, Role, Step
from weir.model.run import Metric
from weir.model.traffic import Traffic

Testbed = Annotated[Literal["replay", "local", "netns", "lab"], BeforeValidator(lambda name: str(name).lower())]
SIMPLE_ROLE = "dut"


def _levels(value: Any) -> Any:
    """Both ways to write a factor, as levels with the values that each one carries."""
    if isinstance(value, dict):
        return {level: {} if carried is None else carried for level, carried in value.items()}
    levels = value if isinstance(value, list) else [value]
    if any(not isinstance(level, Scalar) for level in levels):
        raise ValueError("a level is a number or a text; to carry more, write `level: {key: value}`")
    if len(set(levels)) < len(levels):
        raise ValueError("a level is given twice")
    return {level: {} for level in levels}


Factor = Annotated[
    dict[Scalar, dict[str, Any]],
    Field(min_length=1),
    BeforeValidator(_levels, json_schema_input_type=Scalar | list[Scalar] | dict[str, dict[str, Any] | None]),
]


class Telemetry(Model):
    """Collects the use of resources on every host."""

    enabled: bool = True
    """`telemetry: false` says the same."""
    interval: Annotated[Seconds, Field(ge=0.01)] = 0.1
    """The time between samples."""
    intrusive: bool = False
    """Takes every sample at a set load too, although that may cost frames and tail latency."""
    figures: bool = False
    """Draws the fingerprint and the resource graph in the report."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"enabled": data} if isinstance(data, bool | str) else data


class Sweep(Model):
    name: str = Field(pattern=r"^\w[\w.-]*$", max_length=80)
    """By default the file's."""
    description: str = ""
    """Its first line is shown by `weir list`."""
    factors: dict[Name, Factor] = {}
    """Each has a list of levels, or named levels that carry values. `${factor}` and `${factor.key}` stand for them."""
    variables: dict[Name, Any] = {}
    """Values for `${name}` that are the same in all cases, and that `--set` can change."""
    cases: list[dict[str, Levels]] = []
    """Runs only the combinations that match one of these. By default all."""
    exclude: list[dict[str, Levels]] = []
    """Leaves out the combinations that match one of these."""
    repeats: int = Field(6, ge=1, le=10_000)
    """Blocks. Each runs every case once, in a random order, with every role started afresh."""
    seed: int = 1
    """For the order within blocks."""
    telemetry: Telemetry = Telemetry()
    """Collectors on every host."""
    awake: bool = False
    """Makes idle CPUs poll, so that a hypervisor does not move them. It takes effect with root and a cpuidle driver."""
    finally_: list[Step] = Field([], alias="finally")
    """Commands to run after the last trial and before the report. `${run.folder}` is the run folder."""
    units: dict[str, Metric] = {}
    """Labels, units and directions of metrics that do not come from `metrics`."""
    figures: list[Figure] = []
    """By default Weir chooses them."""
    expect: list[Expect] = []
    """Checks that decide the exit code."""
    compare: Compare | None = None
    """Makes it an A/B run."""
    notes: list[str] = []
    """For the report."""
    quick: dict[str, Any] = {}
    """Keys that replace the scenario's under `--quick`."""


class Limits(Model):
    """What makes a trial invalid."""

    rate_error: Ratio = 0.01
    """How far the offered rate may be from the intended one."""
    duration_error: Ratio = 0.05
    """How far the real duration may be from the intended one."""
    allow_extra: bool = False
    """Lets more frames come back than went out, for devices that copy or fragment."""


class ReplaySettings(Model):
    """For the `replay` testbed. Others ignore them."""

    buffers: int = Field(0, ge=0)
    """Enlarges the working set, by holding back this many packet buffers before they are used again."""
    ring: int | None = Field(None, ge=1)
    """The frames that the receive ring holds. By default what the program asks for."""
    shares: list[Annotated[int, Field(ge=1, le=1_000_000)]] = Field([], max_length=64)
    """A weight for each receive queue. A set load and `ring` are then divided among the queues in that ratio."""


class Setup(Model):
    testbed: Testbed = "replay"
    """Used when there is no inventory with links. `--testbed` overrides it."""
    dut: Role | None = None
    """The device under test, when it is the only role."""
    roles: dict[Name, Role] = {}
    """Several roles, started in this order."""
    links: list[Link] | None = None
    """By default two, from the generator to the first role and back."""
    link: LinkKind = "memif"
    """The kind of the links within a host."""
    link_rate: BitRate | None = None
    """Limits loads to this line rate. In a lab it is by default the speed of the generator's port."""
    dataplane: LocalFile | None = None
    """Another build of weir-dp, for all `weir` roles."""
    generator: GeneratorRole = GeneratorRole()
    """Its name, or its name and place."""
    traffic: Traffic = Traffic()
    """What the generator sends."""
    replay: ReplaySettings = ReplaySettings()
    """The working set and the ring."""
    warmup: Offset = 0.2
    """Traffic that is sent after each start, and not counted. It goes on until each flow was sent three times."""
    warmup_bytes: Bytes = 0
    """The warm-up also goes on until each flow was sent so many bytes, for state that grows as a flow goes on."""
    drain: Seconds = 0.05
    """How long to wait for frames that are still on their way when a trial ends."""
    rest: Offset = 0
    """A pause before each trial, for the device to settle."""
    measures: Measures = Field({"capacity": Capacity(), "latency": Latency()})
    """Taken in this order. A measure's `kind` is by default its name."""
    metrics: dict[Name, Reading] = {}
    """More metrics, read from the roles."""
    limits: Limits = Limits()
    """What makes a trial invalid."""
    prepare: list[Step] = []
    """Commands that make input files in the private folder `${prepared}`, before anything starts."""
    needs: Names = []
    """Programs on the controller without which the case is skipped."""
    skip: str | None = None
    """Skips the case, with this reason."""

    @property
    def cast(self) -> dict[str, Role]:
        """All roles but the generator."""
        return ({SIMPLE_ROLE: self.dut} if self.dut else {}) | self.roles

    @property
    def first_role(self) -> str:
        return next(iter(self.cast))

    @property
    def has_traffic(self) -> bool:
        return self.generator.name != "none"

    @property
    def wiring(self) -> list[Link]:
        if self.links is not None or not self.has_traffic:
            return self.links or []
        return [Link(between=(GENERATOR, self.first_role)), Link(between=(self.first_role, GENERATOR))]


class Scenario(Setup, Sweep):
    """A Weir scenario. Any value of a case may hold `${factor}`, `${variable}`, `${here}` or `${prepared}`."""
