"""The hook for collectors that watch every host while a run lasts."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Protocol

from weir.agent import Host
from weir.devices import Device
from weir.generators import Generator, Load
from weir.model.run import Level, Trial
from weir.model.run_folder import RunFolder
from weir.model.scenario import Telemetry

OBSERVERS = ["weir.loop.telemetry:Recorder"]
"""Each as `module:Class`. The class is called with the hosts, the run folder and the scenario's `telemetry`."""


class Observer(Protocol):
    def started(
        self, levels: Mapping[str, Level], repeat: int, devices: Mapping[str, Device], generator: Generator | None
    ) -> None:
        """A case's roles are running and warm. `host.started` lists all their processes, the generator's too."""

    def trial_begins(self, load: Load) -> None:
        """No frame is on its way yet."""

    def trial_ended(self, trial: Trial) -> None:
        """It may have failed. It is stored next, with any details that are added here."""

    def stopping(self) -> None:
        """They are about to end."""

    def close(self) -> None:
        """The run has ended, in whatever way, and the report comes next. A host may have been lost."""


def start(hosts: Mapping[str, Host], folder: RunFolder, settings: Telemetry) -> list[Observer]:
    return [resolve_name(name)(hosts, folder, settings) for name in OBSERVERS]
