"""Run folders with known contents, for the tests and benchmarks of the analysis."""

import itertools

import numpy as np
import pandas as pd
from hdrh.histogram import HdrHistogram

from weir.analysis.comparison.sequential import StoppingRule
from weir.model.compare import Compare
from weir.model.run import Latency, Manifest, Outcome, Timeline, Trial
from weir.model.run_folder import OUTCOMES, TRIALS, RunFolder

MARKUP = "<b>$x_1$</b> & =1|\\"


def write_run(path, records, factors=None, **manifest):
    factors = factors or {}
    cases = [dict(zip(factors, levels, strict=True)) for levels in itertools.product(*factors.values())]
    defaults = {"name": "simulated", "testbed": "replay", "status": "complete", "factors": factors, "cases": cases}
    RunFolder.create(path, Manifest(**defaults | manifest))
    for name, kind in ((TRIALS, Trial), (OUTCOMES, Outcome)):
        lines = (record.model_dump_json(exclude_none=True) + "\n" for record in records if isinstance(record, kind))
        (path / name).write_text("".join(lines))
    return path


def trial(mpps, repeat=0, measure="capacity", factors=None, **fields):
    packets = round(mpps * 1e6)
    defaults = {"offered": packets, "received": packets, "duration_s": 1.0, "frame_bytes": 64}
    return Trial(measure=measure, repeat=repeat, factors=factors or {}, **defaults | fields)


def latency(microseconds, lost=0):
    histogram = HdrHistogram(1, 10**10, 3)
    values, counts = np.unique(np.round(np.asarray(microseconds) * 1000, -1), return_counts=True)
    for value, count in zip(values, counts, strict=True):
        histogram.record_value(int(value), int(count))
    return Latency(histogram=histogram.encode().decode(), lost=lost)


def steady(rates, repeats=8, noise=0.005, seed=0, factor="size"):
    """Capacity trials: `rates` maps each level of the factor to its Mpps."""
    random = np.random.default_rng(seed)
    return [
        trial(mpps * random.normal(1, noise), repeat, factors={factor: level})
        for repeat in range(repeats)
        for level, mpps in rates.items()
    ]


def study(path, **manifest):
    """A run with something for every kind of figure."""
    random = np.random.default_rng(1)
    factors = {"engine": ["fused", "batched", MARKUP], "size": [64, 256, 1518], "cores": [1, 2]}
    records = []
    for repeat, (rank, engine), size, cores in itertools.product(
        range(6), enumerate(factors["engine"]), factors["size"], factors["cores"]
    ):
        case = {"engine": engine, "size": size, "cores": cores}
        mpps = 40 / (1 + rank) * cores**0.9 / (1 + size / 500) * random.normal(1, 0.03)
        spent = {"lookup": 9e6 * mpps * (1 + rank), "check": 6e6 * mpps, "ttl": 2e6 * mpps}
        bound = {"bound": "lower", "reason": "the generator was the limit"} if mpps > 55 else {}
        cycles = {"busy_cycles": sum(spent.values()), "element_cycles": spent}
        records.append(trial(mpps, repeat, factors=case, frame_bytes=size, **cycles, **bound))
        if size == 64 and cores == 1:
            for load in (0.1, 0.5, 0.9):
                probes = latency(2 + rank + random.lognormal(load * (1 + rank), 0.6, 600))
                received = round(mpps * load * 1e6 * (1 - rank * load**8 / 100))
                records.append(
                    trial(mpps * load, repeat, "latency", case | {"load": load}, latency=probes, received=received)
                )
    for rank, engine in enumerate(factors["engine"]):
        for cores in (4, 8):
            case = {"engine": engine, "size": 64, "cores": cores}
            records.append(
                Outcome(
                    measure="capacity", factors=case, status="modelled", metrics={"mpps": 35 / (1 + rank) * cores**0.85}
                )
            )
        times = np.arange(0, 3, 0.05)
        dip = (times > 1) & (times < 1.1 + 0.2 * rank)
        values = {
            "mpps": (np.where(dip, 1, 5 - rank) + random.normal(0, 0.05, 60)).tolist(),
            "latency_p99_us": np.where(dip, 400.0, 20.0).tolist(),
        }
        timeline = Timeline(
            time_s=times.tolist(), values=values, events={"crash": 1, "detected": 1.1, "recovered": 1.6}
        )
        records.append(
            trial(4, 0, "failover", {"engine": engine, "size": 64, "cores": 1, "load": 0.5}, timeline=timeline)
        )
    records.append(trial(1, 0, factors=case, valid=False, reason="the generator fell 12% short"))
    facts = {"hosts": {"dut": {"cpu": "Simulated CPU", "kernel": "6.1"}}, "command": "weir run study.yml"}
    return write_run(path, records, factors, **facts | manifest)


ONE_CORE = {"size": 64, "cores": 1}
FIGURES = [
    {"name": "bars", "kind": "bars", "x": "size", "where": {"cores": 2}},
    {"name": "ablation", "kind": "bars", "x": "engine", "where": ONE_CORE, "relative_to": {"engine": "batched"}},
    {"name": "stacked", "kind": "bars", "metric": "cycles.*", "stacked": True, "where": {"size": 64}},
    {"name": "throughput", "kind": "throughput", "where": {"cores": 2}, "link_gbps": 40, "width": "ieee"},
    {"name": "scaling", "kind": "scaling", "x": "cores", "where": {"size": 64}},
    {"name": "line", "kind": "line", "x": "size", "metric": "gbps", "panels": "cores", "width": "acm-wide"},
    {"name": "load", "kind": "load", "measure": "latency", "width": "ieee-wide"},
    {"name": "cdf", "kind": "cdf", "where": {"load": 0.9}},
    {"name": "tail", "kind": "tail", "where": {"load": [0.1, 0.9]}},
    {"name": "heatmap", "kind": "heatmap", "x": "size", "y": "engine", "where": {"cores": 2}},
    {"name": "timeline", "kind": "timeline"},
    {"name": "table", "kind": "table", "metric": ["mpps", "cycles_per_packet"], "where": {"size": 64}},
]


def noisy_side(random, cases=20, repeats=12, noise=0.02, drop=0.0, stalls=0.0):
    """A row for each repeat. `drop` slows the first case, and `stalls` is the share of repeats that lose 30%."""
    mpps = np.linspace(5, 50, cases)[:, None] * random.normal(1, noise, (cases, repeats))
    mpps[0] *= 1 - drop
    mpps[random.random(mpps.shape) < stalls] *= 0.7
    return pd.DataFrame({"case": np.repeat(np.arange(cases), repeats), "mpps": mpps.ravel()})


def ab_run(path, slowdowns, noise, budget, seed=0, trial_s=1.0):
    """An A/B run in virtual time under the real stopping rule. `slowdowns` holds each case's true drop."""
    random = np.random.default_rng(seed)
    spec = Compare(factor="build", budget=budget)
    factors = {"build": ["base", "new"], "case": list(range(len(slowdowns)))}
    folder = RunFolder(write_run(path, [], factors, started_at=0, scenario={"compare": spec.model_dump()}))
    records = []
    rule = StoppingRule(spec, clock=lambda: len(records) * trial_s)
    cases, block = folder.manifest.cases, 0
    while cases:
        with (path / TRIALS).open("a") as file:
            for case in cases:
                mpps = 10 * (1 - slowdowns[case["case"]] * (case["build"] == "new"))
                records.append(
                    trial(mpps * random.normal(1, noise[case["case"]]), block, factors=case, frame_bytes=None)
                )
                file.write(records[-1].model_dump_json(exclude_none=True) + "\n")
        cases, block = rule.next_block(folder), block + 1
    return path
