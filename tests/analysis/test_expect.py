import pytest
from simulated_runs import steady, trial, write_run

import weir
from weir.model.run import Outcome

BIG = {"size": 1518}


def verdicts(tmp_path, expect, records, **manifest):
    scenario = {"expect": [{"metric": "mpps", **expect}]}
    run = weir.load(write_run(tmp_path, records, {"size": [64, 1518]}, scenario=scenario, **manifest))
    return run.checks.verdict.tolist()


@pytest.mark.parametrize(
    ("expect", "quick", "expected"),
    [
        ({"at_least": 4}, False, ["pass", "pass"]),
        ({"at_least": 5.5}, False, ["pass", "fail"]),
        ({"at_least": 5.5}, True, ["pass", "inconclusive"]),
        ({"at_least": 9}, True, ["pass", "fail"]),
        ({"at_most": 6, "where": BIG}, False, ["pass"]),
        ({"at_least": 1.9, "at_most": 2.1, "relative_to": BIG}, False, ["pass"]),
        ({"at_least": 2.5, "relative_to": BIG}, False, ["fail"]),
        ({"at_least": 1, "metric": "mpss"}, False, ["fail"]),
        ({"at_least": 1, "where": {"size": 65}}, False, ["fail"]),
        ({"at_least": 1, "where": {"size": 65}}, True, ["inconclusive"]),
    ],
)
def test_limits(tmp_path, expect, quick, expected):
    assert verdicts(tmp_path, expect, steady({64: 10, 1518: 5}), quick=quick) == expected


@pytest.mark.parametrize(
    ("expect", "expected"),
    [
        ({"at_least": 4}, "pass"),
        ({"at_least": 6}, "inconclusive"),
        ({"at_most": 6}, "inconclusive"),
        ({"at_most": 4}, "fail"),
    ],
)
def test_a_lower_bound_decides_only_what_it_can(tmp_path, expect, expected):
    assert verdicts(tmp_path, expect | {"where": BIG}, [trial(5, factors=BIG, bound="lower")]) == [expected]


def test_a_ratio_to_a_lower_bound_is_an_upper_bound(tmp_path):
    records = [*steady({64: 10}), trial(5, factors=BIG, bound="lower")]
    assert verdicts(tmp_path, {"at_least": 1.5, "relative_to": BIG}, records) == ["inconclusive"]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([], "fail"),
        ([trial(5, factors=BIG, valid=False)], "fail"),
        ([Outcome(measure="capacity", factors=BIG, status="failed")], "fail"),
        ([Outcome(measure="capacity", factors=BIG, status="skipped")], "skipped"),
    ],
)
def test_a_case_without_a_result_never_passes(tmp_path, records, expected):
    assert verdicts(tmp_path, {"at_least": 1}, steady({64: 10}) + records) == ["pass", expected]


def test_throughput_means_capacity_and_not_the_load_of_a_latency_measure(tmp_path):
    records = [*steady({64: 10, 1518: 5}), trial(0.5, measure="latency", factors=BIG | {"load": "10%"})]
    assert verdicts(tmp_path, {"at_least": 4}, records) == ["pass", "pass"]
