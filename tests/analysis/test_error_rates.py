"""The gate's false alarms and its power, on seeded simulations."""

import numpy as np
import pytest
from simulated_runs import noisy_side

import weir
from weir.analysis.comparison.change import judge, measure_change
from weir.analysis.trend import segment

ROUNDS = 250
ALARMS = ("regression", "improvement")


@pytest.mark.parametrize(("stalls", "least_caught"), [(0, 0.9), (0.05, 0.7)])
def test_false_alarms_and_a_drop_of_5_percent(stalls, least_caught):

    random = np.random.default_rng(2544)
    alarms = caught = 0
    for _ in range(ROUNDS):
        base, new = noisy_side(random, stalls=stalls), noisy_side(random, stalls=stalls)
        alarms += weir.compare(base, new, metric="mpps", by="case").verdict.isin(ALARMS).any()
        slowed = noisy_side(random, drop=0.05, stalls=stalls)
        caught += weir.compare(base, slowed, metric="mpps", by="case").verdict[0] == "regression"
    assert alarms <= 0.02 * ROUNDS
    assert caught >= least_caught * ROUNDS


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("shape", ["wide", "skewed", "two speeds"])
def test_noise_far_above_the_threshold_keeps_the_error_rate(shape, paired):
    random = np.random.default_rng(1242)
    draw = {
        "wide": lambda: random.normal(1, 0.15, 12),
        "skewed": lambda: 1 - random.exponential(0.05, 12),
        "two speeds": lambda: random.choice([1, 2], 12) * random.normal(1, 0.01, 12),
    }[shape]
    changes = (measure_change(dict(enumerate(draw())), dict(enumerate(draw())), True, 0.02, paired) for _ in range(800))
    # Chance allows up to 27 of 800 at a true rate of 2%.
    assert sum(judge(change, True, 0.03) in ALARMS for change in changes) <= 27


def test_change_points_are_found_and_noise_and_odd_runs_are_not():
    random = np.random.default_rng(9411)
    false = found = 0
    for _ in range(100):
        values = random.normal(0, 0.01, 40)
        values[7] -= 0.3
        false += len(segment(values, 0.02, 0.03)) > 2
        values[25:] -= 0.05
        edges = segment(values, 0.02, 0.03)
        found += len(edges) == 3 and abs(edges[1] - 25) <= 1
    assert false <= 2
    assert found >= 95
