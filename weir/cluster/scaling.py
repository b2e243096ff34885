"""Scaling out and in, by the share of their time that the runtimes spend on packets."""

from dataclasses import dataclass, field

from weir.cluster.controller import View
from weir.cluster.member import Workload
from weir.cluster.spec import Scaling


def load_between(before: Workload, after: Workload) -> float | None:
    elapsed = after["time_s"] - before["time_s"]
    if before["member"] != after["member"] or elapsed <= 0:
        return None
    return float((after["busy_s"] - before["busy_s"]) / elapsed)


@dataclass
class Scaler:
    limits: Scaling
    _marks: dict[str, Workload] = field(default_factory=dict)
    _epoch: int = 0

    def decide(self, view: View) -> list[str] | None:
        """The runtimes that should be parked from now on, if that changes."""
        serving, parked = view.serving(), view.state.parked or []
        current = {name: view.workloads[name] for name in serving}
        # Moving flows is work too, and says nothing of the traffic.
        moving = any(view.workloads[name]["moves"] for name in view.runtimes() if view.is_live(name))
        if moving or self._epoch != view.state.epoch or self._marks.keys() != current.keys():
            self._marks, self._epoch = current, view.state.epoch
            return None
        if not serving or any(
            current[name]["time_s"] - self._marks[name]["time_s"] < self.limits.after for name in serving
        ):
            return None
        loads = {name: load_between(self._marks[name], current[name]) or 0 for name in serving}
        self._marks = current
        spare = [name for name in parked if name not in view.state.drained]
        if spare and max(loads.values()) > self.limits.out_above:
            spare.sort(key=lambda name: not view.is_live(name))
            return [name for name in parked if name != spare[0]]
        if len(serving) > 1 and sum(loads.values()) / (len(serving) - 1) < self.limits.in_below:
            return [*parked, min(reversed(serving), key=lambda name: current[name]["flows"])]
        return None
