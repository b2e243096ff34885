"""The hook for collectors that watch every host while a run lasts."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Protocol

from weir.agent import Host
from weir.devices import Device
from weir.generators import Generator
from weir.model.run import Level
from weir.model.run_folder import RunFolder

OBSERVERS: list[str] = []
"""Each as `module:Class`. The class is called with the hosts, the run folder and the sampling interval."""


class Observer(Protocol):
    """Trials are stamped with the controller's clock, and `host.call("clock")` reads a host's."""

    def started(
        self, levels: Mapping[str, Level], repeat: int, devices: Mapping[str, Device], generator: Generator | None
    ) -> None:
        """A case's roles are running and warm. `host.started` lists all their processes, the generator's too."""

    def stopping(self) -> None:
        """They are about to end."""

    def close(self) -> None:
        """The run has ended, in whatever way, and the report comes next. A host may have been lost."""


def start(hosts: Mapping[str, Host], folder: RunFolder, interval: float) -> list[Observer]:
    return [resolve_name(name)(hosts, folder, interval) for name in OBSERVERS]
