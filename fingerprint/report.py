"""Fingerprints as tables, and their part of a run's report."""

import json
from collections.abc import Sequence
from pathlib import Path

from weir.analysis.figures.style import Plot
from weir.analysis.pages import Section
from weir.analysis.run import Run
from weir.analysis.table import Table
from weir.fingerprint import likeness, summary
from weir.fingerprint.metrics import METRICS
from weir.fingerprint.model import FILE, Configuration, Fingerprint
lazy from weir.fingerprint import figures, graph

_OVERVIEW = ("cpu_percent", "load_percent", "memory_bytes", "rx_pps", "tx_pps", "read_bytes_per_s", "write_bytes_per_s")
_PAGE_ROWS = 200


def section(run: Run) -> Section | None:
    """Also writes the run's fingerprint."""
    fingerprint = summary.of_run(run)
    if not (fingerprint and fingerprint.configurations):
        return None
    fingerprint.save(run.path / FILE)
    wanted = run.manifest.scenario.get("telemetry", {}).get("figures")
    plots = pictures(fingerprint, run.path) if wanted else []
    return Section("Fingerprint", plots=plots, tables=[overview(fingerprint).head(_PAGE_ROWS, f"See {FILE}.")])


def pictures(fingerprint: Fingerprint, folder: Path, configuration: str | None = None) -> list[Plot]:
    """Also writes the resource graph as data."""
    resources = graph.build(fingerprint, configuration)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "resource-graph.json").write_text(json.dumps(graph.as_data(resources), indent=1), encoding="utf-8")
    return [*figures.draw(fingerprint), graph.draw(resources)]


def overview(fingerprint: Fingerprint) -> Table:
    rows = [
        [each.name, number(each.allocated.get("compute", {}).get("cores")), *(_mean(each, name) for name in _OVERVIEW)]
        for each in fingerprint.configurations
    ]
    note = "Percentages are of one core, and load_percent leaves out empty polls. A dash is a reading that is lacking."
    return Table(["Configuration", "Cores", *_OVERVIEW], rows, "Mean use", note, range(1, 2 + len(_OVERVIEW)))


def details(configuration: Configuration) -> Table:
    metrics, rows = configuration.metrics, []
    for name, kind in METRICS.items():
        whole = [means.get(name) for means in configuration.hosts.values()]
        if name in metrics or any(mean is not None for mean in whole):
            own = [getattr(metrics.get(name), key, None) for key in ("mean", "deviation", "p50", "p95", "p99")]
            rows.append([kind.domain, name, *map(number, [*own, *whole])])
    given = [f"{name} {number(value)}" for domain in configuration.allocated.values() for name, value in domain.items()]
    title = f"{configuration.name}: {configuration.samples} samples in {configuration.duration_s:g} s"
    header = [
        "Domain",
        "Metric",
        "Mean",
        "Deviation",
        "p50",
        "p95",
        "p99",
        *(f"All of {host}" for host in configuration.hosts),
    ]
    return Table(header, rows, title, f"Allocated: {', '.join(given) or 'unknown'}.", range(2, len(header)))


def comparison(base: Configuration, new: Configuration) -> Table:
    gaps, rows = likeness.gaps(base, new), []
    for name in (name for name in METRICS if name in base.metrics or name in new.metrics):
        before, after = base.metrics.get(name), new.metrics.get(name)
        change = f"{after.mean / before.mean - 1:+.1%}" if before and after and before.mean else "–"
        rows.append([name, _mean(base, name), _mean(new, name), change, f"{gaps[name]:.2f}" if name in gaps else "–"])
    title = base.name if base.name == new.name else f"{base.name} against {new.name}"
    note = f"Distance: {likeness.distance(base, new):.3f}"
    return Table(["Metric", "Base", "New", "Change", "Gap"], rows, title, note, range(1, 5))


def ranking(wanted: Configuration, matches: Sequence[likeness.Match]) -> Table:
    rows = [[f"{each.distance:.3f}", each.fingerprint.name, each.configuration.name] for each in matches]
    return Table(["Distance", "Fingerprint", "Configuration"], rows, f"Nearest to {wanted.name}", numeric=range(1))


def number(value: float | None) -> str:
    if value is None:
        return "–"
    size, prefix = next((each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(value) >= each[0]), (1, ""))
    return f"{round(value / size, 3):.4g}{prefix}"


def _mean(configuration: Configuration, metric: str) -> str:
    return number(getattr(configuration.metrics.get(metric), "mean", None))
