"""Condenses telemetry into a fingerprint."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from weir.analysis.run import Run
from weir.fingerprint import store
from weir.fingerprint.metrics import METRICS
from weir.fingerprint.model import FORMAT, Configuration, Deployment, Fingerprint, Use
from weir.model.role import GENERATOR
from weir.model.template import as_text

LEAST_SAMPLES = 3


def of_run(run: Run, repeats: Iterable[int] | None = None) -> Fingerprint | None:
    """A configuration for each case, measure and load, from its valid trials. None without telemetry."""
    parts, telemetry = store.read_resources(run.folder.telemetry), run.telemetry
    if not parts or telemetry.empty:
        return None
    wanted = None if repeats is None else set(repeats)
    groups: defaultdict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    for trial in run.trial_rows:
        if trial.get("valid", True) and (wanted is None or trial.get("repeat", 0) in wanted):
            groups[tuple(trial.get("factors", {}).items()), trial["measure"]].append(trial)
    deployed = {frozenset(case.levels.items()): case.roles for part in parts for case in part.cases}
    declared = {name for levels in deployed for name, _ in levels}
    ranks = {(name, level): rank for name, levels in run.factors.items() for rank, level in enumerate(levels)}
    measures = {measure for _, measure in groups} - {"ceiling"}
    positions, configurations = telemetry.groupby("started_at").indices, []
    for levels, measure in sorted(groups, key=lambda key: ([ranks[each] for each in key[0]], key[1])):
        trials = groups[levels, measure]
        # The probes that lead up to a sample are under another load than the sample's.
        trials = [trial for trial in trials if trial.get("purpose", "sample") == "sample"] or trials
        if found := [positions[trial["started_at"]] for trial in trials if trial.get("started_at") in positions]:
            words = [f"{name}={as_text(level)}" for name, level in levels] + [measure] * (len(measures) > 1)
            roles = deployed.get(frozenset(each for each in levels if each[0] in declared), {})
            made = condense(", ".join(words) or run.manifest.name, telemetry.iloc[np.concatenate(found)], roles)
            configurations.append(made.model_copy(update={"factors": dict(levels), "measure": measure}))
    return Fingerprint(
        format=FORMAT,
        name=run.manifest.name,
        testbed=run.manifest.testbed,
        interval_s=parts[-1].interval_s,
        hardware={host: found for part in parts for host, found in part.hardware.items()},
        configurations=configurations,
    )


def condense(name: str, rows: pd.DataFrame, roles: Mapping[str, Deployment]) -> Configuration:
    """`rows` are telemetry. The generator is no part of the service that it loads."""
    names = [metric for metric in METRICS if metric in rows]
    values, weights = rows[names].to_numpy(float), rows["interval_s"].to_numpy(float)
    _, moments = np.unique(rows[["started_at", "step"]].to_numpy(float), axis=0, return_inverse=True)
    moments, subjects, hosts = moments.ravel(), rows["role"].fillna("").to_numpy(), rows["host"].to_numpy()
    count = int(moments.max()) + 1
    # Traffic starts a few milliseconds into a trial, which would pass for variation in its first and last samples.
    steps, last = rows["step"].to_numpy(), rows.groupby("started_at")["step"].transform("max").to_numpy()
    inner = (last <= LEAST_SAMPLES) | ((steps > 0) & (steps < last))
    means: defaultdict[str, float] = defaultdict(float)
    series: dict[str, Any] = {}
    for role in sorted(set(subjects) - {"", GENERATOR}):
        own = subjects == role
        spread = np.full((count, len(names)), np.nan)
        spread[moments[own & inner]] = values[own & inner]
        for metric, mean in _means(names, values[own], weights[own]).items():
            means[metric] += mean
            series[metric] = series.get(metric, 0) + spread[:, names.index(metric)]
    use: defaultdict[str, dict[str, Use]] = defaultdict(dict)
    for metric in (metric for metric in names if metric in means):
        use[METRICS[metric].domain][metric] = _use(means[metric], series[metric], len(set(rows["started_at"])))
    whole = {host: (hosts == host) & (subjects == "") for host in sorted(set(hosts))}
    return Configuration(
        name=name,
        duration_s=_short(weights[np.unique(moments, return_index=True)[1]].sum()),
        samples=count,
        roles=dict(roles),
        allocated=allocated(roles.values()),
        use=dict(use),
        hosts={host: _means(names, values[own], weights[own]) for host, own in whole.items()},
    )


def allocated(roles: Iterable[Deployment]) -> dict[str, dict[str, float]]:
    """What roles share is counted once."""
    roles = list(roles)
    if not roles:
        return {}
    cores = len({(role.host, cpu) for role in roles for cpu in role.cpus})
    ports = [port for role in roles for port in role.ports]
    memory = {(role.host, role.memory_bytes) for role in roles}
    storage = {(role.host, role.disk): role.storage_bytes for role in roles}
    found: dict[str, dict[str, float]] = {
        "compute": {"cores": min(cores, sum(min(role.quota_cores or cores, len(role.cpus)) for role in roles))},
        "memory": {"memory_bytes": sum(size or 0 for _, size in memory)},
        "network": {
            "queues": sum(role.queues * len(role.ports) for role in roles),
            "link_bps": sum(port.gbps or 0 for port in ports) * 1e9,
        },
        "storage": {"storage_bytes": sum(size or 0 for size in storage.values())},
    }
    known = {domain: {name: value for name, value in each.items() if value} for domain, each in found.items()}
    known["network"]["ports"] = len(ports)
    return known


def _means(names: list[str], values: Any, weights: Any) -> dict[str, float]:
    time, total = weights @ ~np.isnan(values), weights @ np.nan_to_num(values)
    return {name: _short(total[index] / time[index]) for index, name in enumerate(names) if time[index] > 0}


def _use(mean: float, series: Any, trials: int) -> Use:
    series = series[~np.isnan(series)]
    if len(series) < LEAST_SAMPLES or len(series) <= trials:  # one reading of each trial shows nothing of its course
        return Use(mean=_short(mean))
    p50, p95, p99 = map(_short, np.percentile(series, [50, 95, 99]))
    return Use(mean=_short(mean), deviation=_short(series.std(ddof=1)), p50=p50, p95=p95, p99=p99)


def _short(value: float) -> float:
    return float(f"{value:.4g}")
