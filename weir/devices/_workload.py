"""What the load tools share."""

from collections.abc import Mapping
from typing import ClassVar

from weir.devices._outside import Outside


class Workload(Outside):
    """A role's `params` replace the defaults of the same name, and its `flags` follow them."""

    defaults: ClassVar[Mapping[str, str]] = {}

    def missing(self) -> str | None:
        if self.site.host.which(self.program):
            return None
        return f"{self.site.host.name} has no {self.program}: install it, or give its path as weir_tools.{self.tool}"

    def settings(self) -> dict[str, str]:
        return {**self.defaults, **{name: self.fill_text(value) for name, value in self.role.params.items()}}

    def launch(self, argv: list[str], ready: str) -> None:
        """Returns once its output matches `ready`."""
        self.process = self.site.start([*argv, *self.fill(self.role.flags)], self.environment())
        self.process.wait_for(ready, self.role.ready_timeout)
        self.await_ready()

    def stop(self) -> None:
        super().stop()
        if self.process and not self.site.host.lost:
            self.site.host.call("remove", self.site.path("data"))

    def data_file(self) -> str:
        """In the host's `weir_scratch`, and removed with the role."""
        return self.site.host.write(f"{self.site.path('data')}/file", "")
