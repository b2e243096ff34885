"""Measures devices whose capacity, loss and delay are set, in real time on the `local` testbed."""

import tempfile
from pathlib import Path

from _docs import Figures
from hdrh.histogram import HdrHistogram

from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.run_folder import RunFolder

CAPACITY, LOSS, DELAY_US = 100e3, 0.02, 500
SHAPER = f"Queue(800) -> RatedUnqueue({CAPACITY:.0f}, BURST_SIZE 400)"
"""Its queue and bucket ride out the machine's pauses, and let 1.2% more than the capacity through in a second."""
SIGNS = {None: "", "lower": "≥ ", "upper": "≤ "}


def measure(scratch: Path, elements: str, measures: str, more: str = "") -> RunFolder:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "known.yml").write_text(
        f"testbed: local\nrepeats: 1\ntelemetry: false\nfigures: [{{name: all, kind: table}}]\n{more}\n"
        f"dut: {{click: 'FromDPDKDevice(0) -> {elements} -> ToDPDKDevice(1)'}}\nmeasures: {measures}\n"
    )
    status = execute(Request(scenario=str(folder / "known.yml"), out=folder / "run"))
    if status.error:
        raise SystemExit(status.error)
    return RunFolder(folder / "run")


def main() -> None:
    show = Figures()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        run = measure(scratch, SHAPER, "{capacity: , search: {timeout: 70}}")
        flood = next(trial for trial in run.trials() if trial.measure == "capacity")
        rates = [("Capacity", flood.received / flood.duration_s / 1e6, flood.bound)]
        for outcome in run.outcomes():
            rates += [(f"`{name}`", rate, outcome.bound) for name, rate in outcome.metrics.items() if "_mpps" in name]
        for name, rate, bound in rates:
            show(f"{name} of a shaper", f"{SIGNS[bound]}{rate * 1e3:.1f} kpps", f"{CAPACITY / 1e3:.0f} ± 2%")
        spent = sum(trial.duration_s for trial in run.trials() if trial.measure == "search")
        show("The trials of that search", f"{spent:.0f} s", "a tenth of ten trials of 60 s")

        slow = f"RandomSample(DROP {LOSS}) -> SetTimestamp -> Queue(4096) -> DelayUnqueue({DELAY_US}us)"
        trial = measure(scratch, slow, "{latency: {loads: 100k, duration: 2}}").trials()[-1]
        assert trial.latency
        median = HdrHistogram.decode(trial.latency.histogram).get_value_at_percentile(50) / 1e3
        show("Loss", f"{1 - trial.received / trial.offered:.2%}{'' if trial.valid else ', invalid'}", f"{LOSS:.0%}")
        show("Median delay", f"{median:.1f} µs", f"{DELAY_US} µs")

        hard = "warmup: 0\ntraffic: {flows: 10M, distribution: zipf}"
        trial = measure(scratch, "Counter", "capacity", hard).trials()[-1]
        found = f"{SIGNS[trial.bound]}{trial.received / trial.duration_s / 1e6:.2f} Mpps"
        show("A device faster than a generator of 10 million Zipf flows", found, "a lower bound")
    show.publish("method.md", "known device")


if __name__ == "__main__":
    main()
