"""One run, from the request to the report."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from weir.agent import Connection, Host
from weir.loop import manifest, observers, own_testbed
from weir.loop.blocks import Blocks
from weir.loop.journal import Journal
from weir.loop.preflight import Job, Preflight, run_step
from weir.loop.request import Request
from weir.loop.status import INTERRUPTED, Progress, Status
from weir.model.errors import BadInput, TestbedError, WeirError
from weir.model.inventory import read_lab
from weir.model.plan import Plan
from weir.model.run import Manifest
from weir.model.run_folder import MANIFEST, TRIALS, RunFolder
from weir.testbed import ONE_HOST, Testbed
lazy from weir.analysis.report import conclude
lazy from weir.lab.wiring import check_wiring

QUICK_LIMIT_S = 100.0
"""Leaves the rest of two minutes for the report."""
FAILED_CHECK = 1


@dataclass(frozen=True)
class Reachable:
    """A host of the inventory."""

    connection: Connection = field(default_factory=Connection)
    variables: Mapping[str, Any] = field(default_factory=dict)


def execute(
    request: Request,
    inventory: Mapping[str, Reachable] | None = None,
    local_variables: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Status:
    """Never raises for a cause that a user can mend: the status has the exit code and the message."""
    run = _Run(request, progress or Progress(request.status))
    status = run.progress.status
    try:
        with ExitStack() as stack:
            run.measure(inventory or {}, local_variables or {}, stack)
    except KeyboardInterrupt:
        status.exit_code, status.error = INTERRUPTED, "interrupted"
    except WeirError as error:
        status.exit_code, status.error = error.exit_code, str(error)
    except OSError as error:
        status.exit_code, status.error = TestbedError.exit_code, f"{error.filename or run.path}: {error.strerror}"
    try:
        run.conclude()
    except KeyboardInterrupt:
        status.exit_code, status.error = INTERRUPTED, f"interrupted; `weir report {run.path}` draws the report"
    except (OSError, WeirError) as error:
        status.exit_code = status.exit_code or getattr(error, "exit_code", TestbedError.exit_code)
        status.error = status.error or f"no report was written: {error}"
    status.write(request.status)
    return status


class _Run:
    def __init__(self, request: Request, progress: Progress) -> None:
        self.request = request
        self.progress = progress
        self.path = Path()
        self.journal: Journal | None = None

    def measure(self, inventory: Mapping[str, Reachable], variables: Mapping[str, Any], stack: ExitStack) -> None:
        request = self.request
        controller = stack.enter_context(Host("the controller", variables=variables))
        plan = request.plan(Path(controller.dir))
        self.path = request.folder(plan.sweep.name)
        lab = read_lab({name: host.variables for name, host in inventory.items()}) if inventory else None
        chosen, unavailable = request.chosen_testbed(), None
        if not (lab and lab.links) and any(case.setup.testbed == "netns" for case in plan.cases):
            if controller.is_root:
                own_testbed.run(request.model_copy(update={"out": self.path}), plan, controller, self.progress)
                return
            unavailable = "namespace hosts need root"
        if lab and not lab.links and "dut" not in lab.roles:
            inventory, lab = {}, None
        elif lab and (chosen in ONE_HOST or not lab.links):
            inventory = {lab.host_for("dut"): inventory[lab.host_for("dut")]}
        hosts = {}
        for name, host in sorted((inventory or {"localhost": Reachable(variables=variables)}).items()):
            hosts[name] = stack.enter_context(Host(name, host.connection, host.variables))
            hosts[name].lock(f"the run of {plan.sweep.name:.25} that began at {time.strftime('%X')}")
        testbed = Testbed(hosts, lab, None if chosen not in ONE_HOST and lab and lab.links else chosen)
        self.progress.step("checking the scenario")
        preflight = Preflight(testbed, controller)
        jobs = [Job(case, skipped=unavailable) if unavailable else preflight.job(case) for case in plan.cases]
        jobs += [Job(case, skipped="a quick run has no time for it") for case in plan.left_out]
        if all(job.skipped for job in jobs) and not plan.quick:
            raise TestbedError(f"no case can run: {'; '.join(dict.fromkeys(job.skipped or '' for job in jobs))}")
        if lab and lab.links and testbed.chosen not in ONE_HOST:
            self.progress.step("checking the links")
            check_wiring(lab, {name: testbed.cabled_site(name) for name in hosts if lab.cables(name)})
        journal = self._open(manifest.describe(plan, jobs, testbed, preflight.versions, request.command()), jobs)
        if plan.sweep.awake:
            testbed.keep_awake(stack)
        self._run_blocks(plan, jobs, testbed, journal)
        for step in plan.sweep.finally_:
            values: dict[str, str | list[str]] = {"folder": str(self.path)}
            run_step(controller, step, plan.cases[0].folder, self.path, values)

    def conclude(self) -> None:
        status = self.progress.status
        if not self.journal:
            return
        folder = self.journal.folder
        ending: Literal["complete", "interrupted", "failed"] = (
            "interrupted" if status.exit_code == INTERRUPTED else "failed" if status.exit_code else "complete"
        )
        error = status.error if ending == "failed" else None
        if ending != "complete":
            again = f"{self.request.command()} --out {self.path} --resume"
            status.error += f"\nFinished trials are kept. To go on: {again}"
        folder.finish(ending, error)
        if ending != "interrupted":
            self.progress.step("drawing the report")
            conclusion = conclude(folder.path)
            status.text = f"{self._resumption()}{conclusion.text}"
            status.exit_code = status.exit_code or (0 if conclusion.passed else FAILED_CHECK)

    def _resumption(self) -> str:
        if not (self.journal and self.request.resume):
            return ""
        aside = f" {self.journal.set_aside} of another configuration, build or host went to superseded-trials.jsonl."
        return f"Resumed: {self.journal.reused} trials were reused.{aside if self.journal.set_aside else ''}\n\n"

    def _open(self, described: Manifest, jobs: Sequence[Job]) -> Journal:
        if self.request.resume and (self.path / MANIFEST).exists():
            folder = RunFolder(self.path)
            if folder.manifest.name != described.name:
                raise BadInput(f"{self.path} is a run of {folder.manifest.name}, not of {described.name}")
            journal = Journal(folder)
            journal.resume({job.key for job in jobs if job.key})
            # A warning about trials holds for as long as they are kept.
            warnings = folder.manifest.warnings if folder.rows(TRIALS) else []
            notes = list(dict.fromkeys([*described.notes, *warnings]))
            folder.manifest = described.model_copy(update={"started_at": folder.manifest.started_at, "notes": notes})
            folder.save_manifest()
        else:
            try:
                journal = Journal(RunFolder.create(self.path, described))
            except (FileExistsError, NotADirectoryError, PermissionError) as error:
                raise BadInput(f"cannot make the run folder {self.path}: {error.strerror}; choose another") from None
        self.journal = journal
        return journal

    def _run_blocks(self, plan: Plan, jobs: Sequence[Job], testbed: Testbed, journal: Journal) -> None:
        telemetry = plan.sweep.telemetry
        watching = observers.start(testbed.hosts, journal.folder, telemetry) if telemetry.enabled else []
        deadline = self.request.started_at + QUICK_LIMIT_S if plan.quick else float("inf")
        blocks = Blocks(plan, jobs, testbed, journal, self.progress, watching, deadline)
        try:
            blocks.run()
        finally:
            for observer in watching:
                with contextlib.suppress(TestbedError):
                    observer.close()
        if not (blocks.errors or plan.quick or any(each.metrics for each in journal.folder.outcomes())):
            trials = [trial for trial in journal.folder.trials() if trial.purpose == "sample"]
            if trials and not any(trial.valid for trial in trials):
                raise TestbedError(f"no trial was valid; the last, because {trials[-1].reason}")
        if errors := list(dict.fromkeys(blocks.errors)):
            raise TestbedError("\n".join([*errors[:3], *[f"and {len(errors) - 3} more failures"][: len(errors) > 3]]))
