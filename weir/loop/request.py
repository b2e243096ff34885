"""What a user asks for. It travels to the playbook as a file."""

import shlex
import time
from pathlib import Path

from pydantic import BaseModel, Field

from weir.model.errors import BadInput
from weir.model.plan import Plan, find, load_plan
from weir.model.run_folder import MANIFEST

RESULTS = Path("results")


class Request(BaseModel):
    scenario: str
    out: Path | None = None
    settings: list[str] = []
    testbed: str | None = None
    inventory: list[str] = []
    quick: bool = False
    resume: bool = False
    ansible: list[str] = []
    """More arguments for ansible-playbook."""
    status: Path | None = None
    """Where progress and the exit code are written."""
    started_at: float = Field(default_factory=time.time)

    def plan(self, scratch: Path) -> Plan:
        chosen = [f"testbed={self.testbed}"] if self.testbed else []
        return load_plan(find(self.scenario), scratch, [*self.settings, *chosen], self.quick)

    def chosen_testbed(self) -> str | None:
        """The one that the user named, in either way."""
        named = [value for name, _, value in (each.partition("=") for each in self.settings) if name == "testbed"]
        chosen = self.testbed or next((name for name in named[-1:] if "," not in name and "$" not in name), None)
        return chosen and chosen.strip().lower()

    def folder(self, name: str) -> Path:
        if self.out:
            return self.out.expanduser().absolute()
        if not self.resume:
            return (RESULTS / f"{name}-{time.strftime('%Y%m%d-%H%M%S', time.localtime(self.started_at))}").absolute()
        if not (earlier := sorted(RESULTS.glob(f"{name}-{'[0-9]' * 8}-{'[0-9]' * 6}/{MANIFEST}"))):
            raise BadInput(f"there is no run of {name} in {RESULTS}/ to resume; name its folder with --out")
        return earlier[-1].parent.absolute()

    def command(self) -> str:
        words = ["weir", "run", self.scenario, *(word for setting in self.settings for word in ("--set", setting))]
        words += ["--testbed", self.testbed] if self.testbed else []
        words += [word for inventory in self.inventory for word in ("-i", inventory)]
        return shlex.join([*words, *(["--quick"] if self.quick else [])])
