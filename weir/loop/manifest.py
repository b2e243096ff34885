"""Describes a run before its first trial."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import Any

from weir.agent import Host
from weir.loop import identity
from weir.loop.departures import departures
from weir.loop.preflight import Job
from weir.model.install import version
from weir.model.plan import Case, Plan
from weir.model.run import Manifest, Metric
from weir.testbed import Testbed

_METHOD = {
    "generator",
    "traffic",
    "replay",
    "measures",
    "warmup",
    "warmup_bytes",
    "drain",
    "link",
    "link_rate",
    "limits",
}
_UNITS = {
    "throughput_mpps": Metric(label="Throughput without loss", unit="Mpps", better="higher"),
    "busy_percent": Metric(label="Load of the cores", unit="%"),
    "burst_frames": Metric(label="Back-to-back", unit="frames", better="higher"),
    "implied_buffer_us": Metric(label="Implied buffer time", unit="µs", better="higher"),
    "corrected_buffer_us": Metric(label="Corrected buffer time", unit="µs", better="higher"),
}


def describe(plan: Plan, jobs: Sequence[Job], testbed: Testbed, versions: dict[str, str], command: str) -> Manifest:
    sweep, cases = plan.sweep, [job.case for job in jobs]
    running = [job.case for job in jobs if not job.skipped]
    kind = " and ".join(dict.fromkeys(map(testbed.kind, cases)))
    rates = {testbed.line_rate(case) for case in running}
    rate = rates.pop() if len(rates) == 1 else None
    readings = {
        name: Metric(label=reading.label, unit=reading.unit, better=reading.better)
        for case in cases
        for name, reading in case.setup.metrics.items()
    }
    resolved = [{"factors": case.levels, **case.setup.model_dump(mode="json", exclude_unset=True)} for case in cases]
    return Manifest(
        name=sweep.name,
        description=sweep.description,
        quick=plan.quick,
        testbed=kind,
        command=command,
        scenario=sweep.model_dump(mode="json", by_alias=True, exclude={"quick"}) | {"resolved": resolved},
        factors={
            name: [level for level in levels if any(case.levels[name] == level for case in cases)]
            for name, levels in sweep.factors.items()
        },
        cases=[case.levels for case in cases],
        method=_common_method(running or cases),
        hosts={name: _facts(host, testbed) for name, host in testbed.hosts.items()},
        versions={
            "weir": version(),
            **versions,
            **{each: metadata.version(each) for each in ("ansible-core", "MLRsearch")},
        },
        metrics=_UNITS | readings | sweep.units,
        link_gbps=rate and rate / 1e9,
        notes=[
            *sweep.notes,
            *departures([case.setup for case in running], kind, bool(rate or rates - {None}), sweep.repeats),
        ],
    )


def _common_method(cases: Sequence[Case]) -> dict[str, Any]:
    """What factors change is told by the factors."""
    methods = []
    for case in cases:
        method = identity.portable(case.setup.model_dump(include=_METHOD), case)
        if not case.setup.traffic.capture:
            method["traffic"]["size"] = list(case.setup.traffic.sizes)  # tools disagree on what `imix` means
        methods.append(dict(_flattened(method, "")))
    return {name: value for name, value in methods[0].items() if all(each.get(name) == value for each in methods)}


def _flattened(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value not in (None, []):
            yield f"{prefix}{name}", value


def _facts(host: Host, testbed: Testbed) -> dict[str, Any]:
    ports = {}
    for near, _ in testbed.lab.cables(host.name) if testbed.lab else []:
        assert testbed.lab
        port = testbed.lab.port(near)
        device = f"/sys/bus/pci/devices/{port.pci}" if port.pci else f"/sys/class/net/{port.interface}/device"
        files = ("vendor", "device", "driver", "numa_node", "current_link_speed", "current_link_width")
        told = host.gather([f"{device}/{name}" for name in files])
        ports[near.port] = port.model_dump(exclude_none=True, exclude={"driver"} if port.pci else None) | {
            path.rpartition("/")[2]: text.rpartition("/drivers/")[2] for path, text in told.items()
        }
    return host.facts | ({"ports": ports} if ports else {})
