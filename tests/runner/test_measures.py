"""Measures against a device whose capacity, buffer and loss are known, in virtual time."""

import random
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from weir.generators import Counts, Load
from weir.loop import measures, stage, validity
from weir.loop.bench import Bench
from weir.loop.blocks import Blocks
from weir.loop.departures import departures
from weir.loop.journal import Journal
from weir.loop.rig import Rig
from weir.model.errors import TestbedError
from weir.model.install import SCENARIOS
from weir.model.plan import load_plan
from weir.model.run import Manifest, Trial
from weir.model.run_folder import RunFolder


@dataclass
class Fluid:
    """A generator, and behind it a queue that drains at a fixed rate."""

    capacity: float = 5e6
    buffer: int = 1000
    fastest: float = 20e6
    stalls: float = 0
    """For each second, the chance of a pause that loses 300 frames."""
    dies_after: float = float("inf")
    seconds: float = 0
    inside_device = True

    def __post_init__(self):
        self.chance = random.Random(1)
        self.site = type("Site", (), {"cpus": []})

    def begin(self, load):
        self.load = load

    def finish(self):
        rate = min(self.load.pps or self.fastest, self.fastest)
        duration = min(self.load.duration_s, (self.load.packets or float("inf")) / rate)
        self.seconds += duration
        if self.seconds > self.dies_after:
            raise TestbedError("the generator died")
        offered = round(rate * duration)
        received = min(offered, int(self.capacity * duration + self.buffer))
        stalled = self.chance.random() < self.stalls * duration
        return Counts(offered, received - 300 * stalled, duration, 64)


@pytest.fixture
def measure(plan, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    folder = RunFolder.create(tmp_path / "run", Manifest(name="s", testbed="local"))

    def take(measures_text, generator, **options):
        setup = plan(f"dut: wire.click\nmeasures: {measures_text}").cases[0].setup
        journal = Journal(folder)
        journal.resume({"key"})
        bench = Bench(setup, {}, 0, "key", journal, lambda: nullcontext(Rig(setup, generator, {})), **options)
        for name, each in setup.measures.items():
            measures.take(bench, name, each)
        return folder

    return take


def results(folder):
    return {name: (value, each.bound) for each in folder.outcomes() for name, value in each.metrics.items()}


def bisection(device, top, loss):
    """The classic search: 60 s trials, to the same width."""
    low, high, spent = 0, top, 0
    while high - low > 0.005 * high:
        device.begin(Load(60, middle := (low + high) / 2))
        counts, spent = device.finish(), spent + 60
        low, high = (middle, high) if counts.received >= (1 - loss) * counts.offered else (low, middle)
    return low, spent


def test_capacity_is_what_comes_back(measure):
    [trial] = measure("capacity", Fluid()).trials()
    assert trial.valid
    assert trial.bound is None
    assert trial.received / trial.duration_s == pytest.approx(5e6, rel=0.001)


@pytest.mark.parametrize("capacity", [0.3e6, 5e6, 13.7e6])
def test_the_default_search_matches_bisection_in_a_tenth_of_its_time(measure, capacity):
    device = Fluid(capacity, buffer=256)
    found = results(measure("search", device))
    (ndr, ndr_time), (pdr, pdr_time) = (bisection(Fluid(capacity, buffer=256), 20e6, loss) for loss in (0, 0.005))
    assert found["ndr_mpps"] == (pytest.approx(ndr / 1e6, rel=0.02), None)
    assert found["pdr_mpps"] == (pytest.approx(pdr / 1e6, rel=0.02), None)
    assert device.seconds <= min(ndr_time, pdr_time) / 10


def test_rare_stalls_do_not_move_the_search(measure):
    assert results(measure("search", Fluid(stalls=0.1)))["ndr_mpps"][0] == pytest.approx(5, rel=0.02)


def test_a_slow_generator_gives_lower_bounds(measure):
    folder = measure("[capacity, search]", Fluid(fastest=2e6))
    assert folder.trials()[0].bound == "lower"
    assert {bound for _, bound in results(folder).values()} == {"lower"}
    assert all(1.8 < value <= 2 for value, _ in results(folder).values())


def test_a_generator_that_falls_short_in_a_search_gives_a_lower_bound(measure):
    folder = measure("{search: {max_rate: 10M}}", Fluid(fastest=2e6))
    assert results(folder)["pdr_mpps"] == (pytest.approx(2, rel=0.02), "lower")
    assert any("fell short" in trial.reason for trial in folder.trials() if not trial.valid)


def test_a_result_at_the_ceiling_is_a_lower_bound(measure):
    [trial] = measure("capacity", Fluid(), ceiling_pps=5.05e6).trials()
    assert (trial.bound, "ceiling" in trial.reason) == ("lower", True)


@pytest.mark.parametrize(
    ("counters", "busy", "bound"),
    [
        ({}, 99, None),
        ({}, 68, "lower"),
        ({"generator_missed": 1_000_000}, 99, "lower"),
        ({"dut.received": 20_000_000}, 99, "lower"),  # a firewall
        ({"dut.received": 20_000_000, "dut.overloaded": 15_000_000}, 30, None),  # a shaper
    ],
)
def test_loss_alone_does_not_make_the_device_the_limit(measure, monkeypatch, counters, busy, bound):
    told = Trial(measure="", offered=20_000_000, received=5_000_000, duration_s=1, counters=counters)
    monkeypatch.setattr(Rig, "trial", lambda *_: told.model_copy(update={"metrics": {"busy_percent": busy}}))
    assert measure("capacity", Fluid()).trials()[0].bound == bound


def test_a_device_that_always_loses_has_an_upper_bound(measure):
    assert results(measure("{search: {goals: {ndr: {}}}}", Fluid(stalls=1)))["ndr_mpps"] == (0.01, "upper")


def test_a_search_that_runs_out_of_time_says_so(measure):
    assert all("ran out of time" in each.reason for each in measure("{search: {timeout: 5}}", Fluid()).outcomes())


def test_loads_stop_at_the_line_rate(measure):
    folder = measure("[capacity, throughput]", Fluid(), line_bps=1e9)
    assert results(folder)["throughput_mpps"] == (pytest.approx(1.488, rel=0.001), "lower")
    assert folder.trials()[1].intended_pps == pytest.approx(1_488_095, abs=1)


def test_throughput_ends_with_a_lossless_minute_and_latency_uses_it(measure):
    folder = measure("{throughput: , latency: {loads: 100%, of: throughput}}", Fluid())
    rate = results(folder)["throughput_mpps"][0] * 1e6
    assert rate == pytest.approx(5e6, rel=0.006)
    at_rate = [trial for trial in folder.trials() if trial.intended_pps == pytest.approx(rate)]
    assert any(trial.duration_s == 60 and trial.received == trial.offered for trial in at_rate)
    assert at_rate[-1].factors == {"load": "100%"}


def test_frame_loss_steps_down_until_two_trials_lose_nothing(measure):
    trials = [t for t in measure("frame_loss", Fluid(10e6), line_bps=10e9).trials() if t.purpose == "sample"]
    assert [trial.factors["load"] for trial in trials] == ["100%", "90%", "80%", "70%", "60%", "50%"]
    assert 1 - trials[0].received / trials[0].offered == pytest.approx(1 - 10 / 14.881, abs=0.001)


def test_frame_loss_is_labelled_by_the_line_rate_that_the_generator_cannot_reach(measure):
    folder = measure("frame_loss", Fluid(2e6, fastest=4e6), line_bps=10e9)
    trials = [trial for trial in folder.trials() if trial.purpose == "sample"]
    assert [trial.factors["load"] for trial in trials] == ["25%", "20%", "15%", "10%", "5%"]
    assert trials[0].intended_pps == pytest.approx(14.881e6 / 4, rel=1e-4)
    assert "only 25.5% of the line rate" in folder.outcomes()[0].reason


def test_a_device_that_forwards_nothing_has_an_upper_bound(measure):
    assert results(measure("throughput", Fluid(capacity=0, buffer=0)))["throughput_mpps"] == (0.01, "upper")


def test_the_whole_rfc_2544_scenario_keeps_to_the_rfc(tmp_path, monkeypatch):
    pauses, device = [], Fluid(10e6, buffer=2000, fastest=40e6)
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr(stage, "running", lambda case, testbed: nullcontext(Rig(case.setup, device, {})))
    plan = load_plan(SCENARIOS / "rfc2544.yml", tmp_path / "scratch")
    folder = RunFolder.create(tmp_path / "run", Manifest(name="s", testbed="lab"))
    lab = SimpleNamespace(hosts={}, kind=lambda case: "lab", line_rate=lambda case: 10e9)
    Blocks(plan, [Mock(case=plan.cases[0], key="key", skipped=None)], lab, Journal(folder), Mock()).run()

    assert min(pauses) >= 5
    assert device.load.drain_s >= 2
    throughput, bursts = folder.outcomes()
    timed = [trial for trial in folder.trials() if trial.measure == "latency"]
    assert [(trial.duration_s, trial.valid) for trial in timed] == [(120, True)] * 20
    assert [trial.intended_pps for trial in timed] == [pytest.approx(throughput.metrics["throughput_mpps"] * 1e6)] * 20
    lossy = [trial for trial in folder.trials() if trial.measure == "frame_loss" and trial.purpose == "sample"]
    assert [(trial.factors["load"], trial.duration_s) for trial in lossy] == [
        (f"{n}%", 60) for n in range(100, 10, -10)
    ]
    assert len(bursts.details["lengths"]) == 50
    assert bursts.metrics["corrected_buffer_us"] * 2 * 14.881 == pytest.approx(2000, rel=0.02)
    listed = departures([case.setup for case in plan.cases], "lab", True, plan.sweep.repeats)
    assert not re.search(r"lasted|fewer|shorter|not measured.*bytes|9004|one direction", " ".join(listed))


def test_back_to_back_finds_the_buffer(measure):
    found = results(measure("{back_to_back: {searches: 2, width: 0}}", Fluid(buffer=3000)))
    assert found["burst_frames"] == (pytest.approx(4000, abs=2), None)  # a quarter drains while it arrives
    assert found["corrected_buffer_us"][0] * 20 == pytest.approx(3000, rel=0.01)


def test_back_to_back_of_a_device_that_keeps_up_is_a_lower_bound(measure):
    found = results(measure("{back_to_back: {longest: 1}}", Fluid(capacity=30e6)))
    assert found["burst_frames"] == (20e6, "lower")
    assert "corrected_buffer_us" not in found


def test_a_soak_shows_a_decline(measure):
    class Tiring(Fluid):
        def finish(self):
            self.capacity -= 1e4
            return super().finish()

    found = results(measure("{soak: {load: 6M}}", Tiring()))
    assert found["soak_worst_mpps"][0] == pytest.approx(4.4, rel=0.001)
    assert found["soak_drift_percent"][0] == pytest.approx(-100 * 0.6 / 4.695, rel=0.01)


def test_a_search_resumes_where_it_stopped(measure):
    with pytest.raises(TestbedError):
        measure("search", Fluid(dies_after=15))
    rest = Fluid()
    folder = measure("search", rest)
    assert results(folder)["pdr_mpps"][0] == pytest.approx(5, rel=0.01)
    assert sum(trial.duration_s for trial in folder.trials() if trial.valid) == pytest.approx(rest.seconds + 14.5)
    idle = Fluid()
    assert len(measure("search", idle).outcomes()) == 2
    assert idle.seconds == 0


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({"offered": 980_000, "received": 980_000}, "fell short"),
        ({"offered": 1_020_000}, "overshot"),
        ({"duration_s": 1.1, "offered": 1_100_000}, "lasted 1.100 s"),
        ({"offered": 0}, "nothing was sent"),
        ({"received": 1_000_001}, "more came back"),
        ({"counters": {"dut.rx_missed": -1}}, "went backwards"),
        ({"counters": {"dut.received": 1_100_000}}, "the device counted"),
        ({"counters": {"dut.sent": 900_000}}, "the generator counted"),
    ],
)
def test_validity(plan, changes, fault):
    trial = Trial(**{"measure": "m", "offered": 10**6, "received": 10**6, "duration_s": 1, **changes})
    faults = list(validity.faults(trial, Load(1, 1e6), plan("dut: wire.click").cases[0].setup))
    assert [fault in each for each in faults] == ([True] if fault else [])


def test_a_burst_must_be_whole(plan):
    trial, load = Trial(measure="m", offered=90, received=90, duration_s=1e-5), Load(1, packets=100)
    setup = plan("dut: wire.click").cases[0].setup
    assert list(validity.faults(trial, load, setup))
    assert not list(validity.faults(trial, replace(load, packets=90), setup))


@pytest.mark.parametrize(("late_s", "valid"), [(20e-6, True), (1e-3, False)])
def test_a_burst_at_the_line_rate_may_start_a_little_late(plan, late_s, valid):
    trial = Trial(measure="m", offered=256, received=256, duration_s=256 / 14.88e6 + late_s)
    faults = list(validity.faults(trial, Load(1, 14.88e6, packets=256), plan("dut: wire.click").cases[0].setup))
    assert (faults == []) == valid


def test_departures_from_the_rfc_are_listed(plan):
    def listed(text):
        return " ".join(departures([plan(f"dut: wire.click\nmeasures: {text}").cases[0].setup], "lab", True, 1))

    assert listed("capacity") == ""
    assert "lasted 5 s" in listed("{throughput: {duration: 5}}")
    assert "lasted" not in listed("throughput")
    assert "128, 256, 512, 1024, 1280, 1518 bytes were not measured" in listed("throughput")
