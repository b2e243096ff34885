"""What `weir allocate` is asked, and what it answers."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from weir.model import document
from weir.model.base import BitRate, Bytes, Model, PacketRate, Ratio, Seconds
from weir.model.errors import BadInput, suggestion

FORMAT = 1
WIRE_OVERHEAD_BYTES = 20
MAX_CHAINS = 2000
MAX_HOSTS = 1000


def _names(value: Any) -> Any:
    return re.split(r"\s*(?:->|,)\s*", value.strip()) if isinstance(value, str) else value


def _plausible(size: float) -> float:
    if 0 < size < 1e6:
        raise ValueError(f"that is only {size:g} bytes; write it with a unit, such as 500MB or 16GiB")
    return size


Memory = Annotated[Bytes, AfterValidator(_plausible)]
Label = Annotated[str, BeforeValidator(str), Field(pattern=r"^\w[\w.-]*$", max_length=60)]
Function = Annotated[str, AfterValidator(str.lower)]


class Chain(Model):
    functions: Annotated[list[Function], BeforeValidator(_names), Field(min_length=1, max_length=32)]
    rate: PacketRate
    size: int = Field(64, ge=64, le=9216)
    loss: Ratio = 0.001
    p99: Seconds | None = None
    memory: Memory | None = None
    """For its rules and state. By default what its functions took in the profiles."""
    hosts: Annotated[list[Label], BeforeValidator(_names)] = Field([])
    """It may run only on these. By default anywhere."""
    share: bool = True
    """Whether other chains may run on its core."""

    @property
    def bps(self) -> float:
        return self.rate * (self.size + WIRE_OVERHEAD_BYTES) * 8


class Host(Model):
    cores: int = Field(ge=0, le=4096)
    link: BitRate | None = None
    memory: Memory | None = None
    speed: float = Field(1, gt=0, le=100)
    """Of a core, as a multiple of the profiled one."""
    neighbours: bool | None = None
    """Whether other cores compete for its cache and memory. By default, if it has more than one."""
    count: int = Field(1, ge=1, le=MAX_HOSTS)
    """Stands for this many equal hosts, named NAME-1 and so on."""


class Problem(Model):
    profiles: Path
    """A run of the `profiles` scenario."""
    hosts: dict[Label, Host] = Field(min_length=1)
    chains: dict[Label, Chain] = Field(min_length=1, max_length=MAX_CHAINS)


class Slot(BaseModel):
    """Cores that run some chains: several on one core, or one spread by flow over several."""

    host: str
    cores: list[int] = Field(min_length=1)
    """Among those that the host offers, counted from 0."""
    chains: list[str]
    burst: int
    load: float
    """The predicted share of the cores' time."""
    capacity_mpps: float
    """Predicted, for traffic that is divided among the chains as their rates are."""
    memory_bytes: int | None = None


class Allocation(BaseModel):
    """The stored answer. A field is never renamed or removed, and a new one has a default."""

    format: Literal[1] = 1
    cores: int
    bound: int
    """No allocation has fewer cores."""
    moved: list[str] | None = None
    """After replanning, the chains that changed their core."""
    moves_bound: int | None = None
    slots: list[Slot]


def read_problem(path: Path) -> tuple[Problem, document.Table]:
    """With each host under its own name. The table knows the line of every value."""
    data = document.read(path, "an allocation problem", "`profiles`, `hosts` and `chains`")
    problem = document.validate(Problem, data, {})
    if sum(host.count for host in problem.hosts.values()) > MAX_HOSTS:
        raise document.refuse(data, ("hosts",), f"there may be {MAX_HOSTS:,} hosts")
    groups = {
        name: [f"{name}-{number + 1}" for number in range(host.count)] if host.count > 1 else [name]
        for name, host in problem.hosts.items()
    }
    hosts: dict[str, Host] = {}
    for name, members in groups.items():
        if taken := hosts.keys() & members:
            raise document.refuse(data, ("hosts", name), f"two hosts are named {min(taken)}")
        hosts |= dict.fromkeys(members, problem.hosts[name])
    chains = {}
    for name, chain in problem.chains.items():
        for host in (host for host in chain.hosts if host not in groups and host not in hosts):
            raise document.refuse(data, ("chains", name, "hosts"), f"unknown host {host!r}{suggestion(host, groups)}")
        allowed = [member for host in chain.hosts for member in groups.get(host, [host])]
        chains[name] = chain.model_copy(update={"hosts": allowed})
    profiles = path.parent / problem.profiles.expanduser()
    return problem.model_copy(update={"profiles": profiles, "hosts": hosts, "chains": chains}), data


def read_allocation(path: Path) -> Allocation:
    file = path / "allocation.json" if path.is_dir() else path
    try:
        return Allocation.model_validate_json(file.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadInput(f"{file} is not an allocation of format {FORMAT}: {place} {first['msg']}") from None
