"""What a measure works with: trials of one repeat of one case, checked and stored."""

import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from weir.generators import Load
from weir.generators.base import MISSED
from weir.loop import validity
from weir.loop.journal import Journal
from weir.loop.rig import Rig
from weir.model.errors import TestbedError
from weir.model.measure import LoadValue, Sampled
from weir.model.metrics import WIRE_OVERHEAD_BYTES
from weir.model.run import LOAD, Bound, Level, Outcome, Trial
from weir.model.scenario import Setup

PROBE_S = 0.5
PROBE_TRIES = 3
NO_LOSS = 0.005
NEAR_CEILING = 0.97
SATURATED_PERCENT = 95
"""A device that is the limit makes hardly any empty polls: it reads 98% or more."""
PACED_SHARE = 0.95
"""Pacing costs the generator something, so it is asked for a little less than it can flood."""
REPLAY_HEADROOM = 1.5

Purpose = Literal["sample", "search", "ceiling"]


class Rate(NamedTuple):
    pps: float
    bound: Bound | None = None


@dataclass
class Bench:
    setup: Setup
    levels: dict[str, Level]
    repeat: int
    key: str
    journal: Journal
    start: Callable[[], AbstractContextManager[Rig]]
    """Called only when a trial is needed that the journal does not have."""
    from_memory: bool = False
    """The generator is inside the device, and so is never the limit."""
    line_bps: float | None = None
    ceiling_pps: float | None = None
    on_trial: Callable[[Trial], None] = lambda trial: None
    measure: str = ""
    rates: dict[str, Rate] = field(default_factory=dict)
    """What earlier measures found, for loads that are given as percentages."""
    rig: Rig | None = None
    _flood: Trial | None = None
    _frame_bytes: float | None = None
    _stack: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        """Ends the roles. Another trial would start them afresh."""
        self.rig = None
        self._stack.close()

    def trial(
        self,
        load: Load,
        purpose: Purpose = "sample",
        level: Level | None = None,
        sampled: Sampled | None = None,
        reuse: bool = True,
        saturating: bool = False,
        rest: float = 0,
    ) -> Trial:
        """`saturating` says that the load is meant to be more than the device can take."""
        load = replace(load, drain_s=self.setup.drain)
        asked = f"{purpose}, {load.duration_s:g} s, {f'{load.pps:.9g} pps' if load.pps else 'flood'}"
        asked += f", {load.packets} frames" if load.packets else ""
        trial = self.journal.recall(self.key, self.repeat, self.measure, asked) if reuse else None
        if trial is None:
            trial = self._run(load, sampled, max(rest, self.setup.rest))
            trial.purpose, trial.measure, trial.repeat, trial.key = purpose, self.measure, self.repeat, self.key
            trial.factors = self.levels | ({} if level is None else {LOAD: level})
            trial.details["asked"] = asked
            if saturating and trial.valid and (reason := self._other_limit(trial)):
                trial.bound, trial.reason = "lower", reason
            self.journal.add(trial)
        self.on_trial(trial)
        self._frame_bytes = trial.frame_bytes or self._frame_bytes
        if trial.details.get("fatal"):
            raise TestbedError(trial.reason)
        if load.pps is None and load.packets is None and trial.valid and self.setup.has_traffic:
            self._flood = trial
        return trial

    def report(self, **fields: Any) -> None:
        """Stores a result that is not one trial."""
        case = {"factors": self.levels, "measure": self.measure, "repeat": self.repeat, "key": self.key}
        self.journal.add(Outcome.model_validate({**case, "frame_bytes": self._frame_bytes, **fields}))

    def flood(self) -> Trial:
        """A trial at the generator's full speed: this repeat's latest, or a short new one."""
        duration = min(PROBE_S, *(measure.duration for measure in self.setup.measures.values()))
        for _ in range(PROBE_TRIES):
            trial = self._flood or self.trial(Load(duration), "search", saturating=True)
            if trial.valid:
                return trial
        raise TestbedError(f"no valid trial at full speed in {PROBE_TRIES} tries: {trial.reason}")

    def line_pps(self) -> float | None:
        if not self.line_bps:
            return None
        traffic = self.setup.traffic
        size = (traffic.capture and self.flood().frame_bytes) or statistics.fmean(traffic.sizes)
        return self.line_bps / ((size + WIRE_OVERHEAD_BYTES) * 8) * (2 if traffic.bidirectional else 1)

    def limiting_line_pps(self) -> float | None:
        """The line rate, if the generator can reach it."""
        line = self.line_pps()
        if line is None or self.from_memory:
            return line
        return line if line * (1 - self.setup.limits.rate_error) <= offered_pps(self.flood()) else None

    def top_pps(self) -> float:
        """The highest load worth asking for."""
        if line := self.limiting_line_pps():
            return line
        if self.from_memory:
            return REPLAY_HEADROOM * offered_pps(self.flood())
        # Into a full ring a flood can count faster than frames can be sent and received.
        return PACED_SHARE * min(offered_pps(self.flood()), self.ceiling_pps or float("inf"))

    def rate(self, name: str) -> Rate:
        if name == "line_rate":
            if not (line := self.line_pps()):
                raise TestbedError("no line rate is known: set `link_rate`, or the ports' `speed` in the inventory")
            return Rate(line)
        if name == "capacity" and name not in self.rates:
            flood = self.flood()
            self.rates[name] = Rate(min(received_pps(flood), self.line_pps() or float("inf")), flood.bound)
        if name not in self.rates or self.rates[name].pps <= 0:
            raise TestbedError(f"there is no {name} to take a percentage of{self._explain_silence()}")
        return self.rates[name]

    def pps(self, load: LoadValue, of: str) -> float:
        return load.value * self.rate(of).pps if load.relative else load.value

    def _run(self, load: Load, sampled: Sampled | None, rest: float) -> Trial:
        fresh = self.rig is None
        self.rig = self.rig or self._stack.enter_context(self.start())
        trial = self.rig.trial(load, sampled, rest)
        if fresh:
            trial.details["commands"] = self.rig.commands()
        if trial.valid and self.rig.generator and (faults := list(validity.faults(trial, load, self.setup))):
            trial.valid, trial.reason = False, "; ".join(faults)
        return trial

    def _other_limit(self, trial: Trial) -> str | None:
        """Why the device may be faster than this trial shows."""
        if self.from_memory and trial.intended_pps is None:
            return None
        if (missed := trial.counters.get(MISSED, 0)) > NO_LOSS * trial.received:
            return f"the generator itself dropped {missed:,} frames that came back"
        overloaded = sum(count for name, count in trial.counters.items() if name.endswith(".overloaded"))
        # A device that drops by design has still kept up if it took in all that was sent.
        accepted = trial.counters.get(f"{self.setup.first_role}.received", 0) if len(self.setup.cast) == 1 else 0
        if max(accepted - overloaded, trial.received) >= (1 - NO_LOSS) * trial.offered:
            source = "the line rate" if trial.intended_pps else "all that the generator could send"
            return f"the device kept up with {source}"
        # Pauses of the machine lose frames even when the device has time to spare.
        if overloaded <= NO_LOSS * trial.offered and (busiest := self._busiest_percent(trial)) < SATURATED_PERCENT:
            return f"the device was only {busiest:.0f}% busy"
        if self.ceiling_pps and received_pps(trial) >= NEAR_CEILING * self.ceiling_pps:
            return f"at the generator's ceiling of {self.ceiling_pps / 1e6:.3g} Mpps"
        return None

    def _busiest_percent(self, trial: Trial) -> float:
        """Of the roles. It is 100 when one does not tell, or when an average could hide a saturated core."""
        roles = self.setup.cast
        single = all((role.threads or len(role.cpus) or role.cores) == 1 for role in roles.values())
        if not single or trial.details.get("shared_core"):
            return 100
        names = [f"{name}_busy_percent" for name in roles] if len(roles) > 1 else ["busy_percent"]
        return max(trial.metrics.get(name, 100) for name in names)

    def _explain_silence(self) -> str:
        if not self._flood or self._flood.received:
            return ""
        drops = sorted((count, name) for name, count in self._flood.counters.items() if ".drops." in name)
        return ", since nothing came back" + (f"; most frames are counted under {drops[-1][1]}" if drops else "")


def offered_pps(trial: Trial) -> float:
    return trial.offered / trial.duration_s


def received_pps(trial: Trial) -> float:
    return trial.received / trial.duration_s


def loss(trial: Trial) -> float:
    return max(0, trial.offered - trial.received) / trial.offered if trial.offered else 1.0
