"""The metrics that Weir knows by name."""

from collections.abc import Mapping

from weir.model.run import Metric

PERCENTILES = {"p50": 50.0, "p90": 90.0, "p99": 99.0, "p999": 99.9, "p9999": 99.99}

WIRE_OVERHEAD_BYTES = 20
"""The preamble and the gap between frames."""

ELEMENT_PREFIX = "cycles."
"""Before an element's name, it names that element's cycles per packet."""

METRICS = {
    "mpps": Metric(label="Throughput", unit="Mpps", better="higher"),
    "gbps": Metric(label="Layer 2 throughput", unit="Gb/s", better="higher"),
    "l1_gbps": Metric(label="Layer 1 throughput", unit="Gb/s", better="higher"),
    "ndr_mpps": Metric(label="NDR", unit="Mpps", better="higher"),
    "pdr_mpps": Metric(label="PDR", unit="Mpps", better="higher"),
    "offered_mpps": Metric(label="Offered load", unit="Mpps"),
    "loss_percent": Metric(label="Loss", unit="%", better="lower"),
    "cycles_per_packet": Metric(label="Cost", unit="cycles/packet", better="lower"),
    "latency_mean_us": Metric(label="Mean latency", unit="µs", better="lower"),
    **{
        f"latency_{name}_us": Metric(label=f"p{percent:g} latency", unit="µs", better="lower")
        for name, percent in PERCENTILES.items()
    },
    "latency_max_us": Metric(label="Maximum latency", unit="µs", better="lower"),
    "probes_lost": Metric(label="Lost probes", better="lower"),
}

# Any other name is understood by its last word.
_ENDINGS = {
    **{unit.lower(): Metric(unit=unit, better="higher") for unit in ("pps", "kpps", "Mpps", "IOPS")},
    **{f"{prefix.lower()}bps": Metric(unit=f"{prefix}b/s", better="higher") for prefix in ("", "k", "M", "G")},
    **{unit: Metric(unit=unit, better="lower") for unit in ("ns", "ms", "s", "cycles")},
    "us": Metric(unit="µs", better="lower"),
    "percent": Metric(unit="%"),
    "bytes": Metric(unit="bytes"),
}
_TELLING_WORDS = {
    "higher": {"throughput", "goodput", "bandwidth", "capacity", "ndr", "pdr"},
    "lower": {"latency", "delay", "jitter", "rtt", "loss", "lost", "drop", "drops", "dropped", "errors", "cycles"},
}


def describe(name: str, declared: Mapping[str, Metric] | None = None) -> Metric:
    """A metric's label, unit and direction: as declared, as built in, or as far as its name tells."""
    words = "".join(c if c.isalnum() else " " for c in name.lower().replace("µ", "u")).split() or [name]
    if name in METRICS:
        known = METRICS[name]
    elif name.startswith(ELEMENT_PREFIX):
        known = Metric(label=name.removeprefix(ELEMENT_PREFIX), unit="cycles/packet", better="lower")
    else:
        per_second = words[-2:-1] == ["per"] or "/s" in name
        ending = None if per_second else _ENDINGS.get(words[-1])
        stem = name.rpartition("_")[0] if ending else name
        known = (ending or Metric()).model_copy(update={"label": (stem or name).replace("_", " ")})
        told = [better for better, telling in _TELLING_WORDS.items() if telling.intersection(words)]
        if told:
            known = known.model_copy(update={"better": told[0] if len(told) == 1 else None})
    if declared and name in declared:
        return known.model_copy(update=declared[name].model_dump(exclude_defaults=True))
    return known


def title(name: str, declared: Mapping[str, Metric] | None = None) -> str:
    """For an axis or a column."""
    metric = describe(name, declared)
    return f"{metric.label} ({metric.unit})" if metric.unit else str(metric.label)
