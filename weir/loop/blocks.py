"""Runs the cases in interleaved blocks."""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from weir.agent import HostLost, Process
from weir.generators import Load
from weir.loop import measures, stage
from weir.loop.bench import PROBE_S, Bench, Rate, received_pps
from weir.loop.journal import Journal
from weir.loop.observers import Observer
from weir.loop.preflight import Job
from weir.loop.rig import Rig
from weir.loop.status import Progress
from weir.model.duration import measures_of, repeat_seconds
from weir.model.errors import TestbedError
from weir.model.measure import Search
from weir.model.plan import Case, Plan
from weir.model.role import GENERATOR
from weir.model.run import WARNING, Outcome
from weir.testbed import Testbed
lazy from weir.analysis.comparison.sequential import StoppingRule

MAX_FAILURES = 2
"""In a row, after which a case is given up."""
_LOOPS = ("memif", "af_packet", "af_xdp")
"""The links whose two ends one process can hold."""


@dataclass
class Blocks:
    plan: Plan
    jobs: Sequence[Job]
    testbed: Testbed
    journal: Journal
    progress: Progress
    observers: Sequence[Observer] = ()
    deadline: float = float("inf")
    """Cases that have not begun by then are left out."""
    errors: list[str] = field(default_factory=list)
    _failures: Counter[int] = field(default_factory=Counter)
    _ceilings: dict[str, float | None] = field(default_factory=dict)
    _rates: dict[int, dict[str, Rate]] = field(default_factory=dict)

    def run(self) -> None:
        sweep = self.plan.sweep
        ready = [job for job in self.jobs if not job.skipped]
        for job in self.jobs:
            if job.skipped:
                self._note(job, 0, "skipped", job.skipped)
        self.progress.begin(self.plan.seconds([job.case for job in ready]))
        for repeat in range(sweep.repeats):
            self._block(ready, repeat, f"repeat {repeat + 1} of {sweep.repeats}")
        if sweep.compare and sweep.compare.budget and not self.plan.quick:
            rule = StoppingRule(sweep.compare)
            while undecided := rule.next_block(self.journal.folder):
                repeat += 1
                chosen = [job for job in ready if job.case.levels in undecided]
                if not self._block(chosen, repeat, f"repeat {repeat + 1}, of what is undecided"):
                    break

    def _block(self, jobs: Sequence[Job], repeat: int, title: str) -> bool:
        """Each block has its own order, so that drift over time favours no case. False if nothing was left to run."""
        ran = False
        for job in random.Random(f"{self.plan.sweep.seed}/{repeat}").sample(jobs, len(jobs)):
            planned = repeat_seconds(job.case.setup, repeat)
            self.progress.step(f"{title}: {job.case.label}" if job.case.levels else title, planned)
            reused, live = self.journal.reused, self._failures[id(job)] < MAX_FAILURES
            if time.time() + planned > self.deadline:
                if repeat == 0:
                    self._note(job, repeat, "skipped", "a quick run has no time for it")
            elif live and planned:
                self._repeat(job, repeat)
                ran = True
            self.progress.end_step(worked=live and reused == self.journal.reused)
        return ran

    def _repeat(self, job: Job, repeat: int) -> None:
        case, taken = job.case, measures_of(job.case.setup, repeat)
        # A search that only the first repeats make still sets the loads of the later ones.
        over = [each for name, each in case.setup.measures.items() if isinstance(each, Search) and name not in taken]
        earlier = self._rates.get(id(job), {})
        self._rates[id(job)] = {goal: earlier[goal] for search in over for goal in search.goals if goal in earlier}
        bench = Bench(
            case.setup,
            case.levels,
            repeat,
            job.key or "",
            self.journal,
            start=lambda: self._observed(case, repeat),
            from_memory=self.testbed.kind(case) == "replay",
            line_bps=self.testbed.line_rate(case),
            rates=self._rates[id(job)],
            on_trial=lambda trial: self.progress.advance(trial.duration_s + case.setup.drain + case.setup.rest),
        )
        failure = ""
        try:
            bench.ceiling_pps = self._ceiling(job, repeat)
            for name, measure in taken.items():
                measures.take(bench, name, measure)
            self._failures[id(job)] = 0
        except TestbedError as error:
            self._failures[id(job)] += 1
            failure = str(error)
            self.errors.append(f"{case.label}: {failure}" if case.levels else failure)
            self._note(job, repeat, "failed", failure, bench.measure)
            if isinstance(error, HostLost) or any(host.lost for host in self.testbed.hosts.values()):
                raise
        finally:
            bench.close()
            self._save_logs(case, repeat, failure)

    @contextmanager
    def _observed(self, case: Case, repeat: int) -> Iterator[Rig]:
        with stage.running(case, self.testbed) as rig:
            rig.observers = self.observers
            for observer in self.observers:
                observer.started(case.levels, repeat, rig.devices, rig.generator)
            try:
                yield rig
            finally:
                for observer in self.observers:
                    observer.stopping()

    def _ceiling(self, job: Job, repeat: int) -> float | None:
        """What the generator can send and receive with no device, once for each kind of traffic and link."""
        case, setup = job.case, job.case.setup
        if self.testbed.kind(case) != "local" or not setup.has_traffic:
            return None
        link = next(link for link in setup.wiring if GENERATOR in link.between)
        kind = self.testbed.link_kind(case, link)
        signature = repr((setup.generator, setup.traffic, kind, link.queues, link.options))
        if signature not in self._ceilings:
            self._ceilings[signature] = None
            start = lambda: stage.looped(case, self.testbed)  # noqa: E731
            bench = Bench(setup, case.levels, repeat, job.key or "", self.journal, start, measure="ceiling")
            # Without it, a trial in which the device kept up still shows as a lower bound.
            with contextlib.suppress(TestbedError), contextlib.closing(bench):
                duration = min(PROBE_S, *(measure.duration for measure in setup.measures.values()))
                if kind in _LOOPS and (trial := bench.trial(Load(duration), "ceiling")).valid:
                    self._ceilings[signature] = received_pps(trial) or None
        return self._ceilings[signature]

    def _note(self, job: Job, repeat: int, status: str, reason: str, measure: str = "") -> None:
        fields = {"factors": job.case.levels, "repeat": repeat, "key": job.key, "status": status, "reason": reason}
        self.journal.add(Outcome.model_validate({"measure": measure or next(iter(job.case.setup.measures)), **fields}))

    def _save_logs(self, case: Case, repeat: int, failure: str) -> None:
        for host in self.testbed.hosts.values():
            processes, host.started = [p for p in host.started if p.stopped], [p for p in host.started if not p.stopped]
            for process in processes:
                with contextlib.suppress(TestbedError, OSError):
                    output = process.output()
                    self._check_fusion(process, output)
                    if text := "\n".join(filter(None, [self._check_ending(process, failure), output])):
                        with (self.journal.folder.logs / f"{process.name}.log").open("a", encoding="utf-8") as log:
                            log.write(f"=== {case.label}, repeat {repeat}, on {host.name}\n{text.rstrip()}\n")

    def _check_fusion(self, process: Process, output: str) -> None:
        if process.is_weir_dp and "weir-dp: running unfused" in output:
            self._warn(
                process, f"{process.name} on {process.host.name} ran unfused, and so slower. It needs GCC 16 as `cc`"
            )

    def _check_ending(self, process: Process, failure: str) -> str | None:
        """A crash on the way out, or a ledger that does not balance, comes too late to fail any trial."""
        if not (ending := process.is_weir_dp and process.bad_ending()):
            return None
        if ending not in failure:
            self._warn(process, f"{ending} after its trials. They are kept, but may be wrong")
        return ending

    def _warn(self, process: Process, text: str) -> None:
        folder, warning = self.journal.folder, f"{WARNING}{text}; see logs/{process.name}.log."
        if warning not in folder.manifest.notes:
            folder.manifest.notes.append(warning)
            folder.save_manifest()
