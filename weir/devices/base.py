"""What the trial loop asks of a device under test, or of any other role."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from weir.agent import Control, HandlerError, Process, Site
from weir.model.mentions import mentioned_files
from weir.model.role import Role
from weir.model.template import fill_late


@dataclass(frozen=True)
class Counters:
    """Totals since the device started. What it cannot tell is left out."""

    received: int | None = None
    """On all its ports."""
    sent: int | None = None
    others: dict[str, int] = field(default_factory=dict)
    """Such as drops by reason, and `overloaded` for those that a lower load would avoid. None may ever fall."""
    busy_cycles: float | None = None
    """Spent on polls that found packets."""
    idle_cycles: float | None = None
    element_cycles: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


class Device(ABC):
    """One start of one role.

    A new device is one module in this package, named as scenarios name it, with one subclass. Failures raise
    TestbedError. `missing`, `check`, `programs` and `version` are called before the run, when no link is made yet.
    """

    kernel: ClassVar[bool] = False
    """It forwards between kernel interfaces, so it needs such links, and gets a namespace of its own on `local`."""

    def __init__(self, site: Site, role: Role, values: Mapping[str, str | list[str]] | None = None) -> None:
        self.site = site
        self.role = role
        self.values = dict(values or {})
        """What `${run.NAME}` stands for."""
        self.process: Process | None = None
        """Set by `start`, if it has a process. A trial in which that ends is invalid."""
        self.control: Control | None = None
        """Set by `start`, if it has handlers."""

    def missing(self) -> str | None:
        """What its host lacks, such as an outside tool. The case is then skipped."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raises BadInput if its configuration is wrong."""

    def programs(self) -> list[str]:
        """Paths on the host. A resumed run reuses trials only if these have the same content."""
        return []

    def version(self) -> str | None:
        return None

    @abstractmethod
    def start(self) -> None:
        """Returns when it is ready for traffic."""

    def counters(self) -> Counters:
        return Counters()

    def stop(self) -> None:
        """Safe at any time, and more than once."""
        if self.control:
            self.control.close()
        if self.process:
            self.process.stop()

    def handlers(self) -> Control:
        if self.control is None:
            raise HandlerError(f"{self.site.name}: a {self.role.device} device has no handlers")
        return self.control

    def fill(self, words: Sequence[str]) -> list[str]:
        return fill_late(words, self.values)

    def fill_text(self, text: str) -> str:
        return " ".join(self.fill([text]))

    def config_path(self) -> str:
        """The role's `config` or `click`, as a file on the host."""
        if self.role.config:
            for name, path in mentioned_files(self.role.config).items():
                if not name.startswith("/") and ".." not in name:
                    self.site.host.mirror(name, path)
            if self.site.host.connection.remote:  # a library is looked for beside the file that requires it
                return self.site.host.write(f"{self.site.name}-{self.role.config.name}", self.role.config.read_bytes())
            return self.site.host.put(self.role.config)
        return self.site.host.write(self.site.path("click"), self.fill_text(self.role.click or ""))

    def parameters(self) -> list[str]:
        """The role's `params` and `files`, as `NAME=value`."""
        values = {name: self.fill_text(value) for name, value in self.role.params.items()} | self.files()
        return [f"{name}={value}" for name, value in values.items()]

    def files(self) -> dict[str, str]:
        return {name: self.site.host.put(path) for name, path in self.role.files.items()}

    def environment(self) -> dict[str, str]:
        return self.files() | {name: self.fill_text(value) for name, value in self.role.env.items()}

    def await_ready(self) -> None:
        """Waits until the role is under its CPU quota, and for what its `ready` names."""
        ready, timeout = self.role.ready, self.role.ready_timeout
        if self.process is None:
            return
        deadline = time.monotonic() + timeout
        while self.role.cpu_quota and not self._in_own_cgroup(self.process) and self.process.wait(0.01) is None:
            if time.monotonic() > deadline:
                raise self.process.failure(f"did not enter its cgroup within {timeout:g} s")
        if ready is None:
            return
        if ready.log:
            self.process.wait_for(ready.log, timeout)
        while (ready.file and not self.site.host.exists(self._on_host(ready.file))) or (
            ready.run and self.site.run(self.fill(ready.run), timeout, self.environment(), check=False).code
        ):
            if self.process.wait(0.02) is not None or time.monotonic() > deadline:
                raise self.process.failure(f"was not ready within {timeout:g} s")

    def _in_own_cgroup(self, process: Process) -> bool:
        groups = self.site.host.gather([f"/proc/{process.pid}/cgroup"]).values()
        return any(self.site.cgroup_name in each for each in groups)

    def _on_host(self, path: str) -> str:
        filled = self.fill_text(path)
        return filled if filled.startswith("/") else f"{self.site.host.dir}/{filled}"
