"""What telemetry measures, and how a collector's totals become rows of rates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Sample = tuple[float, Mapping[str, Mapping[str, float]]]
"""A time on the host's clock, and the readings of each role."""


class Kind(NamedTuple):
    domain: str
    slight: float | None = None
    """Values below this are noise. A metric without it tells of the surroundings, so no likeness is judged by it."""
    weight: float = 1
    scatter: float = 0.1
    """About how much it differs between two starts of one workload."""


METRICS = {
    "cpu_percent": Kind("compute", 5, 3),
    "load_percent": Kind("compute", 2, 3),
    "system_percent": Kind("compute", 10),
    "wait_percent": Kind("compute"),
    "steal_percent": Kind("compute"),
    "switches_per_s": Kind("compute", 500, 0.5),
    "cycles_per_s": Kind("compute"),
    "instructions_per_s": Kind("compute", 1e8),
    "cache_misses_per_s": Kind("compute", 1e6),
    "power_w": Kind("compute"),
    "memory_bytes": Kind("memory", 4e6, 2, 0.005),
    "virtual_bytes": Kind("memory", 4e6, 2, 0.002),
    "state_bytes": Kind("memory", 1e5, 2, 0.01),
    "faults_per_s": Kind("memory", 2000, 0.5),
    "rx_pps": Kind("network", 100),
    "tx_pps": Kind("network", 100),
    "rx_bps": Kind("network", 1e5),
    "tx_bps": Kind("network", 1e5),
    "drops_per_s": Kind("network"),
    "read_bytes_per_s": Kind("storage", 1e6),
    "write_bytes_per_s": Kind("storage", 1e6),
    "read_calls_per_s": Kind("storage", 200, 0.5),
    "write_calls_per_s": Kind("storage", 200, 0.5),
    "read_iops": Kind("storage"),
    "write_iops": Kind("storage"),
    "disk_busy_percent": Kind("storage"),
    "cpu_pressure_percent": Kind("pressure"),
    "memory_pressure_percent": Kind("pressure"),
    "io_pressure_percent": Kind("pressure"),
}
_OF_TRAFFIC = {name for name, kind in METRICS.items() if kind.domain == "network"} | {"load_percent"}
_DIPPING = {"cpu_percent", "system_percent"}
"""A child's share is rounded down as it passes to its parent's totals. Any other total that falls has started over."""


def rows(samples: Sequence[Sample], interval: float, traffic_s: float | None = None) -> Iterator[dict[str, Any]]:
    """A row for each role and each step between samples. The host's own has the role None.

    The last sample follows the drain. What grows only with traffic is therefore spread over `traffic_s` alone.
    """
    start = samples[0][0]
    end = min(samples[-1][0] - start, traffic_s or float("inf"))
    kept = [samples[0], *(each for each in samples[1:-1] if each[0] - start < end - interval / 2), samples[-1]]
    earlier: dict[tuple[str, str], tuple[float, float]] = {}
    for step, (clock, subjects) in enumerate(kept):
        now = clock - start
        for role, readings in subjects.items():
            values = {}
            for name, total in readings.items():
                if name.endswith("_bytes"):
                    values[name] = total
                    continue
                then, before = earlier.get((role, name), (now, total))
                if total < before and name not in _DIPPING:
                    then, before = now, total
                earlier[role, name] = now, max(total, before)
                if (passed := (min(now, end) if name in _OF_TRAFFIC else now) - then) > 0:
                    values[name] = max(total - before, 0) / passed
            if step and values:
                offset = kept[step - 1][0] - start
                place = {"role": role or None, "step": step - 1, "time_s": offset, "interval_s": min(now, end) - offset}
                yield place | {name: float(f"{value:.4g}") for name, value in values.items()}
