"""Measures whose trials are known beforehand."""

import statistics

from weir.generators import Load
from weir.loop.bench import Bench, Rate, received_pps
from weir.model.measure import Capacity, Latency, Observe, Timeline

OVERLOAD = 1.2


def capacity(bench: Bench, measure: Capacity) -> None:
    load = Load(measure.duration, bench.limiting_line_pps())
    if load.pps and bench.from_memory and bench.flood().offered < load.pps * bench.flood().duration_s:
        load = Load(measure.duration)  # the device is slower than the line, and a flood costs it less than pacing
    if measure.paced and bench.from_memory and not load.pps:
        load = Load(measure.duration, OVERLOAD * received_pps(bench.flood()), latency=bench.setup.traffic.track)
    trials = [bench.trial(load, saturating=True) for _ in range(measure.trials)]
    if valid := [trial for trial in trials if trial.valid]:
        bench.rates["capacity"] = Rate(statistics.median(map(received_pps, valid)), valid[0].bound)


def latency(bench: Bench, measure: Latency) -> None:
    for load in measure.loads:
        bench.trial(Load(measure.duration, bench.pps(load, measure.of), latency=True), level=str(load))


def timeline(bench: Bench, measure: Timeline) -> None:
    pps = bench.pps(measure.load, measure.of)
    load = Load(measure.duration, pps, latency=bench.setup.traffic.track, timeline_s=measure.sample)
    bench.trial(load, sampled=measure)
    if measure.events:
        bench.close()


def observe(bench: Bench, measure: Observe) -> None:
    bench.trial(Load(measure.duration), sampled=measure)
    if measure.events or measure.until:
        bench.close()
