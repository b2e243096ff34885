"""A long run on one start of the device, to show what drifts or leaks."""

import math
import statistics

from weir.generators import Load
from weir.loop.bench import Bench, received_pps
from weir.model.measure import Soak
from weir.model.run import Trial


def soak(bench: Bench, measure: Soak) -> None:
    count = math.ceil(round(measure.duration / measure.interval, 6))
    interval = measure.duration / count
    load = Load(interval, bench.pps(measure.load, measure.of), latency=bench.setup.traffic.track)
    # Parts of an interrupted soak were on another start of the device, so it is taken whole or not at all.
    if bench.journal.concluded(bench.key, bench.repeat, bench.measure):
        return
    trials: dict[float, Trial] = {}
    memory: dict[float, float] = {}
    for index in range(count):
        trial = bench.trial(load, reuse=False)
        seconds = (index + 1) * interval
        trials |= {seconds: trial} if trial.valid else {}
        if bench.rig and (held := bench.rig.memory_bytes()):
            memory[seconds] = held
    if not trials:
        bench.report(status="skipped", reason=f"no valid trial: {trial.reason}")
        return
    rates = {seconds: received_pps(trial) for seconds, trial in trials.items()}
    metrics = {
        "soak_worst_mpps": min(rates.values()) / 1e6,
        "soak_lost_frames": float(sum(max(0, trial.offered - trial.received) for trial in trials.values())),
    }
    if len(rates) > 1 and (mean := statistics.fmean(rates.values())):
        metrics["soak_drift_percent"] = 100 * _slope(rates) * measure.duration / mean
    if len(memory) > 1:
        metrics["soak_memory_growth_bytes"] = _slope(memory) * measure.duration
    bench.report(metrics=metrics, details={"valid_trials": len(trials), "trials": count})


def _slope(series: dict[float, float]) -> float:
    return statistics.linear_regression(list(series), list(series.values())).slope
