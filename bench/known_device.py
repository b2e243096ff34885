"""Measures devices whose capacity, loss and delay are set, in real time on the `local` testbed."""

import tempfile
from pathlib import Path

from hdrh.histogram import HdrHistogram

from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.run_folder import RunFolder

CAPACITY, LOSS, DELAY_US = 100e3, 0.02, 500
SHAPER = f"Queue(800) -> RatedUnqueue({CAPACITY:.0f}, BURST_SIZE 400)"
"""Its queue and bucket ride out the machine's pauses, and let 1.2% more than the capacity through in a second."""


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
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        run = measure(scratch, SHAPER, "{capacity: , search: {timeout: 70}}")
        flood = next(trial for trial in run.trials() if trial.measure == "capacity")
        print(f"capacity: {flood.received / flood.duration_s / 1e6:.4f} Mpps, bound {flood.bound} (set: 0.1, none)")
        for outcome in run.outcomes():
            print(f"{outcome.metrics}, bound {outcome.bound} (target: within 2% of 0.1, none)")
        spent = sum(trial.duration_s for trial in run.trials() if trial.measure == "search")
        print(f"search: {spent:.0f} s of trials (target: a tenth of a bisection in ten trials of 60 s)")

        slow = f"RandomSample(DROP {LOSS}) -> SetTimestamp -> Queue(4096) -> DelayUnqueue({DELAY_US}us)"
        trial = measure(scratch, slow, "{latency: {loads: 100k, duration: 2}}").trials()[-1]
        assert trial.latency
        median = HdrHistogram.decode(trial.latency.histogram).get_value_at_percentile(50) / 1e3
        print(f"loss: {1 - trial.received / trial.offered:.3%} (set: {LOSS:.0%}); valid: {trial.valid}")
        print(f"median latency: {median:.1f} µs (set: {DELAY_US})")

        hard = "warmup: 0\ntraffic: {flows: 10M, distribution: zipf}"
        trial = measure(scratch, "Counter", "capacity", hard).trials()[-1]
        rate = trial.received / trial.duration_s / 1e6
        print(
            f"a device faster than the generator: {rate:.2f} Mpps, bound {trial.bound} (target: lower): {trial.reason}"
        )


if __name__ == "__main__":
    main()
