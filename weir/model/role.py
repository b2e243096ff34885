"""Who takes part in a case: roles, the links between them, and what is prepared for them and read from them."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from weir.model.base import CoreShare, LocalFile, Model, Name, Scalar, Seconds
from weir.model.figure import Levels, Names
from weir.model.template import as_text

GENERATOR = "generator"


def _word(value: Any) -> Any:
    return as_text(value) if isinstance(value, bool | int | float) else value


def _words(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _command(value: Any) -> Any:
    return ["sh", "-c", value] if isinstance(value, str) else value


def _link_kind(value: Any) -> Any:
    name = value.lower().replace("-", "_") if isinstance(value, str) else value
    return "af_packet" if name == "veth" else name


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]
Word = Annotated[str, BeforeValidator(_word, json_schema_input_type=Scalar)]
Words = Annotated[list[Word], BeforeValidator(_words, json_schema_input_type=str | list[Scalar])]
Command = Annotated[
    list[Word], Field(min_length=1), BeforeValidator(_command, json_schema_input_type=str | list[Scalar])
]
LinkKind = Annotated[
    Literal["memif", "vhost_user", "af_packet", "af_xdp", "tap", "kernel"], BeforeValidator(_link_kind)
]


class Conditional(Model):
    when: dict[str, Levels] = {}
    """Keeps this part only in the cases with these levels."""


class Placed(Model):
    host: str | None = None
    """A host or group of the inventory. By default the group `generator` for the generator, and `dut` for the rest."""
    cores: int = Field(1, ge=0, le=1024)
    """How many cores it has to itself. With 0 it is not pinned. A case that needs more than there are is skipped."""
    cpus: list[Annotated[int, Field(ge=0)]] = []
    """Exactly these CPUs, instead of `cores`."""
    node: int | None = Field(None, ge=0)
    """The NUMA node that its `cores` are taken from."""
    share: Name | None = None
    """Runs on the cores of this other role."""


class Ready(Model):
    """How a program says that it is ready for traffic. All that are given must hold."""

    log: Pattern | None = None
    """A regular expression to find in its output."""
    file: str | None = None
    """A file or socket that it makes."""
    run: Command | None = None
    """A command that succeeds."""


class Role(Placed, Conditional):
    """One process: weir-dp, another dataplane, or any command."""

    device: str = "weir"
    """What runs: `weir`, `command` (the default when there is a `command`), or another declared device."""
    config: LocalFile | None = None
    """Its configuration file."""
    click: str | None = None
    """The configuration as text, instead of `config`."""
    command: Command | None = None
    """A list of words, or a text for the shell."""
    program: str | None = None
    """Another build of the device's program. For `weir` it is a file on the controller, and is sent to the host."""
    params: dict[Name, Word] = {}
    """Click parameters, passed as `NAME=value`."""
    files: dict[Name, LocalFile] = {}
    """Files sent to the host. Each one's path there is a Click parameter, an environment variable and `${run.NAME}`."""
    flags: Words = []
    """More arguments for the program."""
    eal: Words = []
    """More arguments for DPDK."""
    env: dict[Name, Word] = {}
    """Environment variables."""
    wrapper: Words = []
    """A command to run the program under, such as `chrt --fifo 1`."""
    cpu_quota: CoreShare | None = None
    """The CPU time that it may use, as in 50% of a core. It needs root, and cgroups with the `cpu` controller."""
    cpu_period: Annotated[Seconds, Field(ge=0.001, le=1)] = 0.1
    """The time over which the quota is counted."""
    memory_node: int | None = Field(None, ge=0)
    """The NUMA node of its memory. By default that of `node`. It needs numactl."""
    threads: int | None = Field(None, ge=1, le=1024)
    """By default one for each core."""
    hugepages: bool = False
    """Uses the host's free hugepages, and skips the case if there are none. A role with a NIC always needs them."""
    namespace: Name | None = None
    """Roles that give one name share a private network namespace."""
    ready: Ready | None = None
    """The ready signal of a command that has links."""
    ready_timeout: Seconds = 60
    """How long it may take to become ready."""
    before: list[Command] = []
    """Commands to run in its place before it starts, once its links exist."""
    after: list[Command] = []
    """Commands to run in its place when it has ended, however it ended."""
    needs: Names = []
    """Programs without which the case is skipped. `root` asks for that user."""
    autostart: bool = True
    """With false it waits for a `start` event."""
    may_exit: bool = False
    """Whether it may end by itself with status 0, as a command that does a fixed amount of work does."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"config": data}
        return {"device": "command", **data} if isinstance(data, dict) and "command" in data else data

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.config and self.click:
            raise ValueError("give `config` or `click`, not both")
        if self.device == "weir" and not (self.config or self.click):
            raise ValueError("give a Click file as `config`, Click text as `click`, or a `command`")
        if self.device == "command" and not self.command:
            raise ValueError("`command` is missing")
        return self


class GeneratorRole(Placed):
    """The source and sink of traffic."""

    name: str = "builtin"
    """`builtin`, `moongen`, `pktgen`, or `none` when the roles make their own work."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Link(Conditional):
    """Joins two roles, in both directions. Each role's ports are numbered in the order of its links."""

    between: tuple[Name, Name]
    """Two roles. The generator sends on its first port, and receives on all."""
    kind: LinkKind | None = None
    """By default the scenario's `link`. A link between hosts is whatever the inventory declares."""
    queues: int = Field(1, ge=1, le=64)
    """Queue pairs."""
    options: dict[str, Word] = {}
    """More arguments for the virtual device at both ends, such as memif's `rsize`."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"between": data} if isinstance(data, list) else data


class Step(Conditional):
    """A command on the controller. It runs in the scenario's folder, with Weir's programs on the PATH."""

    run: Command
    """A list of words, or a text for the shell."""
    stdout: str | None = Field(None, pattern=r"^[\w][\w.-]*$")
    """Saves the output under this name in `${prepared}`."""
    random: bool = False
    """What it makes differs each time, as keys do. A resumed run then compares only the files that the steps name."""
    timeout: Seconds = 300
    """How long it may take."""


class Reading(Conditional):
    """A metric that is read from a role with every trial."""

    role: Name | None = None
    """By default the first."""
    handler: str | None = None
    """A read handler, such as `nat.count`."""
    run: Command | None = None
    """Or a command in the role's place."""
    log: bool = False
    """Or the role's output."""
    pattern: Pattern | None = None
    """A regular expression whose first group, in its last match, is the number."""
    field: str | None = None
    """Or a dotted path to the number in JSON."""
    take: Literal["value", "difference", "rate", "per_packet"] = "value"
    """The value after the trial, or its growth: in all, each second, or for each offered packet."""
    scale: float = 1
    """Multiplies the number."""
    label: str | None = None
    """For axes and tables."""
    unit: str = ""
    """For axes and tables."""
    better: Literal["higher", "lower"] | None = None
    """For comparisons."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"handler": data} if isinstance(data, str) else data

    @field_validator("pattern")
    @classmethod
    def _has_group(cls, pattern: str | None) -> str | None:
        if pattern is not None and not re.compile(pattern).groups:
            raise ValueError("put the number's part of the pattern in parentheses")
        return pattern

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if [bool(self.handler), bool(self.run), self.log].count(True) != 1:
            raise ValueError("give one of `handler`, `run` and `log`")
        return self
