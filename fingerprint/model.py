"""The fingerprint file. As with a run's records, a field is never renamed or removed, and a new one has a default."""

import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from weir.model.errors import BadInput, suggestion
from weir.model.run import Level

FORMAT = 1
FILE = "fingerprint.json"
MAX_BYTES = 256 << 20


class Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Resource(Part):
    """A piece of hardware."""

    kind: str
    """`core`, `cache`, `numa`, `nic` or `disk`."""
    name: str
    cpus: list[int] = []
    """The CPUs that it holds, serves or is near."""
    size_bytes: int | None = None
    pci: str | None = None


class Attachment(Part):
    kind: str
    name: str
    """The interface or the PCI address, if the port has one."""
    gbps: float | None = None


class Deployment(Part):
    """What one role was given."""

    host: str
    program: str = ""
    cpus: list[int] = []
    """Where it may run."""
    quota_cores: float | None = None
    memory_bytes: int | None = None
    """Its cgroup's limit, or else the host's memory."""
    cgroup: str | None = None
    namespace: str | None = None
    """Its network namespace, unless that is the host's."""
    ports: list[Attachment] = []
    queues: int = 1
    disk: str | None = None
    storage_bytes: int | None = None
    """The size of the file system that it works in."""


class Use(Part):
    """The spread is over samples, and is absent with fewer than three."""

    mean: float
    deviation: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None


class Configuration(Part):
    name: str
    factors: dict[str, Level] = {}
    measure: str | None = None
    duration_s: float
    samples: int
    roles: dict[str, Deployment] = {}
    allocated: dict[str, dict[str, float]] = {}
    """By domain."""
    use: dict[str, dict[str, Use]] = {}
    """By domain and metric, summed over the roles."""
    hosts: dict[str, dict[str, float]] = {}
    """The mean use of each whole host."""

    @property
    def metrics(self) -> dict[str, Use]:
        return {name: use for domain in self.use.values() for name, use in domain.items()}


class Fingerprint(Part):
    format: int
    name: str
    testbed: str | None = None
    interval_s: float
    hardware: dict[str, list[Resource]] = {}
    configurations: list[Configuration]

    def configuration(self, name: str | None = None) -> Configuration:
        """By default the first."""
        for each in self.configurations:
            if name in (None, each.name):
                return each
        names = [each.name for each in self.configurations]
        raise BadInput(f"{self.name} has no configuration {name!r}{suggestion(name, names)}")

    def save(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1, exclude_defaults=True) + "\n", encoding="utf-8")


class _Header(BaseModel):
    format: int


def load(path: str | os.PathLike[str]) -> Fingerprint:
    """Reads a fingerprint file, or that of a run folder."""
    file = Path(path).expanduser()
    file = file / FILE if file.is_dir() else file
    try:
        if file.stat().st_size > MAX_BYTES:
            raise BadInput(f"{file}: a fingerprint is at most {MAX_BYTES >> 20} MiB")
        text = file.read_text(encoding="utf-8-sig")
        if (found := _Header.model_validate_json(text).format) > FORMAT:
            raise BadInput(f"{file} has format {found}, and this Weir reads up to {FORMAT}; upgrade Weir")
        return Fingerprint.model_validate_json(text)
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file} is not a fingerprint: it is not UTF-8 text") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise BadInput(f"{file} is not a fingerprint: {cause}") from None
