"""The real generator, sink and elements in simulated time, under the real measures."""

import json
import subprocess
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from hdrh.histogram import HdrHistogram

from weir.generators._tester import counts_from, load_arguments, traffic_arguments
from weir.loop import measures
from weir.loop.bench import Bench
from weir.loop.journal import Journal
from weir.loop.rig import Rig
from weir.model.install import dataplane
from weir.model.run import Manifest
from weir.model.run_folder import RunFolder


class Simulated:
    inside_device = True
    site = SimpleNamespace(cpus=[])

    def __init__(self, traffic, device):
        self.traffic, self.device = traffic, device

    def begin(self, load):
        self.load = load

    def finish(self):
        config = f"""
            g :: TrafficGenerator({traffic_arguments(self.traffic)}, {load_arguments(self.load)})
                -> {self.device} -> TrafficSink(g);
            DriverManager(wait {self.load.duration_s + self.load.drain_s}s, stop)"""
        return counts_from(
            json.loads(subprocess.check_output([dataplane(), "--simtime", "-h", "g.report", "-e", config])),
            self.traffic,
        )


@pytest.fixture
def measure(plan, tmp_path):
    def take(device, text):
        setup = plan(f"dut: wire.click\nmeasures: {text}").cases[0].setup
        folder = RunFolder.create(tmp_path / "run", Manifest(name="known", testbed="local"))
        rig = Rig(setup, Simulated(setup.traffic, device), {})
        bench = Bench(setup, {}, 0, "key", Journal(folder), lambda: nullcontext(rig))
        for name, each in setup.measures.items():
            measures.take(bench, name, each)
        return folder

    return take


def test_loss_and_delay(measure):
    device = "RandomSample(DROP 0.02) -> SetTimestamp -> Queue -> DelayUnqueue(500us)"
    [trial] = measure(device, "{latency: {loads: 50k}}").trials()
    assert trial.valid
    assert 1 - trial.received / trial.offered == pytest.approx(0.02, abs=0.002)
    histogram = HdrHistogram.decode(trial.latency.histogram)
    assert histogram.get_value_at_percentile(50) == pytest.approx(500e3, rel=0.01)
    assert trial.latency.lost / (trial.latency.lost + histogram.get_total_count()) == pytest.approx(0.02, abs=0.005)


def test_capacity(measure):
    search = "{search: {max_rate: 30k, min_rate: 1k, width: 1%, goals: {ndr: {duration_sum: 1}}}}"
    [outcome] = measure("Queue(16) -> RatedUnqueue(10000, BURST_SIZE 4)", search).outcomes()
    assert (outcome.metrics["ndr_mpps"], outcome.bound) == (pytest.approx(0.01, rel=0.02), None)
