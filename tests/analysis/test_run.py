import json
import math

import numpy as np
import pandas as pd
import pytest
from hdrh.histogram import HdrHistogram
from scipy.stats import binom
from simulated_runs import latency, steady, trial, write_run

import weir
from weir.analysis.estimates import Estimate
from weir.analysis.histogram import Histogram, samples_needed
from weir.model.errors import BadInput
from weir.model.run import Outcome


def test_trials_have_factors_counts_and_derived_rates(tmp_path):
    records = [
        trial(10, factors={"size": 64}, received=9_000_000, intended_pps=1e7, busy_cycles=2e8),
        trial(1, measure="latency", factors={"size": 64, "load": 5}, valid=False, metrics={"flows": 7}),
        trial(0, measure="observe", factors={"size": 64}),
    ]
    trials = weir.load(write_run(tmp_path, records)).trials
    first = trials.iloc[0]
    assert (first["size"], first.intended_pps, first.offered, first.received) == (64, 1e7, 10_000_000, 9_000_000)
    assert (first.mpps, first.loss_percent, first.cycles_per_packet) == (9, 10, 20)
    assert (first.gbps, first.l1_gbps) == pytest.approx((9 * 64 * 8e-3, 9 * 84 * 8e-3))
    assert trials.valid.tolist() == [True, False, True]
    assert repr(trials.load[1]) == "5"
    assert trials.flows[1] == 7
    assert math.isnan(trials.mpps[2])


def test_frames_lost_before_the_device_do_not_lower_its_cost(tmp_path):
    flood = trial(
        100, received=9_000_000, busy_cycles=2e9, element_cycles={"route": 1e9}, counters={"dut.received": 10**7}
    )
    run = weir.load(write_run(tmp_path, [flood]))
    assert run.trials.cycles_per_packet[0] == run.summary.cycles_per_packet[0] == 200
    assert run.summary["cycles.route"][0] == 100


def test_estimates_pool_a_repeat_and_leave_out_what_is_not_a_valid_sample(tmp_path):
    records = [trial(mpps, repeat) for repeat in range(6) for mpps in (repeat + 1, repeat + 3)]
    records += [trial(99, valid=False), trial(99, purpose="search"), trial(99, purpose="ceiling")]
    (row,) = weir.load(write_run(tmp_path, records)).summary.itertuples()
    assert (row.repeats, row.mpps, row.mpps_low, row.mpps_high) == (6, 4.5, 2, 7)


@pytest.mark.parametrize("count", [5, 6, 8, 9, 12, 30, 101, 2000])
def test_the_interval_is_the_narrowest_with_95_percent(count):
    estimate = Estimate({}, "", "", {rank: rank for rank in range(count)})
    estimate.settle()
    if count < 6:
        assert math.isnan(estimate.low)
    else:
        assert estimate.low + estimate.high == count - 1
        assert binom.cdf(estimate.low, count, 0.5) <= 0.025 < binom.cdf(estimate.low + 1, count, 0.5)


@pytest.mark.parametrize("shape", [(1, 10**10, 3), (1, 10**9, 2), (1000, 10**11, 3)])
def test_percentiles_agree_with_the_library(shape):
    reference = HdrHistogram(*shape)
    for value in np.random.default_rng(0).lognormal(9, 2, 1001):
        reference.record_value(int(value))
    percents = [1, 50, 90, 100]
    found = Histogram.decode(reference.encode().decode()).at(percents) * 1000
    assert found == pytest.approx([reference.get_value_at_percentile(p + 0.049) for p in percents])


def test_percentiles_come_from_merged_histograms_with_enough_samples(tmp_path):
    records = [trial(1, 0, latency=latency([10] * 950)), trial(1, 1, latency=latency([1000] * 50, lost=4))]
    summary = weir.load(write_run(tmp_path, records)).summary
    assert summary.latency_p50_us[0] == pytest.approx(10, rel=1e-3)
    assert summary.latency_p99_us[0] == pytest.approx(1000, rel=1e-3)
    assert "latency_p999_us" not in summary
    assert [samples_needed(percent) for percent in (99, 99.9, 99.99)] == [299, 2995, 29956]


def test_a_bound_limits_rates_alone_and_models_stay_apart(tmp_path):
    records = [
        trial(5, bound="lower", busy_cycles=1e8),
        Outcome(measure="capacity", status="modelled", metrics={"mpps": 9}),
    ]
    run = weir.load(write_run(tmp_path, records))
    found = {(each.metric, each.modelled): (each.value, each.bound) for each in run.estimates}
    assert found["mpps", False] == (5, "lower")
    assert found["cycles_per_packet", False] == (20, None)
    assert found["mpps", True] == (9, None)
    assert run.repeats.mpps.tolist() == [5]


def test_loads_are_ordered_by_size(tmp_path):
    loads = ["90%", "5%", "100%", "2 Mpps", "500 kpps"]
    run = weir.load(write_run(tmp_path, [trial(1, factors={"load": load}) for load in loads]))
    assert run.factors["load"] == ["5%", "90%", "100%", "500 kpps", "2 Mpps"]


def test_an_empty_run_has_empty_tables_and_names_what_is_missing(tmp_path):
    run = weir.load(write_run(tmp_path, [], {"size": [64]}))
    assert run.trials.empty and run.summary.empty and run.telemetry.empty and run.checks.empty
    assert {"size", "offered", "valid"} <= set(run.trials)
    assert [(gap.factors, gap.status) for gap in run.gaps] == [({"size": 64}, "missing")]


def test_telemetry_of_all_hosts_is_one_table(tmp_path):
    (write_run(tmp_path, []) / "telemetry").mkdir()
    for host in "ab":
        pd.DataFrame({"host": [host], "value": [1.0]}).to_parquet(tmp_path / "telemetry" / f"{host}.parquet")
    assert weir.load(tmp_path).telemetry.host.tolist() == ["a", "b"]


def test_a_damaged_record_is_named_and_a_torn_or_newer_one_is_no_obstacle(tmp_path):
    file = write_run(tmp_path, steady({64: 1}, repeats=1)) / "trials.jsonl"
    good = json.loads(file.read_text())
    file.write_text(json.dumps(good | {"later_field": 1}) + '\n{"measure": "capa')
    assert len(weir.load(tmp_path).trials) == 1
    file.write_text(json.dumps(good) + "\n" + json.dumps(good | {"offered": "many"}) + "\n")
    with pytest.raises(BadInput, match="record 2: offered"):
        weir.load(tmp_path)


def test_histograms_of_different_layouts_merge_and_a_damaged_one_is_named():
    coarse = HdrHistogram(1000, 10**8, 2)
    parts = [Histogram.decode(coarse.encode().decode()), Histogram.decode(latency([10] * 3).histogram)]
    coarse.record_value(500_000, 2)
    merged = Histogram.merge([*parts, Histogram.decode(coarse.encode().decode())])
    assert (merged.total, merged.at([60, 61]).tolist()) == (5, pytest.approx([10, 500], rel=0.01))
    with pytest.raises(BadInput, match="damaged latency histogram"):
        Histogram.decode(latency([10]).histogram[:-8])
