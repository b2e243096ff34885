"""How long a case takes, and how `--quick` shortens it."""

import math

from weir.model.measure import (
    AnyMeasure,
    BackToBack,
    Capacity,
    FrameLoss,
    Goal,
    Latency,
    Measure,
    Observe,
    Sampled,
    Search,
    Soak,
)
from weir.model.scenario import Setup

START_S = 0.25
"""To start and stop one role."""
QUICK_TRIAL_S = 0.1
QUICK_TIMELINE_S = 3.0
CSIT_TRIALS = 21


def goal_durations(measure: Search, goal: Goal) -> tuple[float, float]:
    """Of one final trial, and their sum."""
    final = goal.duration or measure.duration
    return final, max(final, goal.duration_sum or final * (CSIT_TRIALS if goal.exceed else 1))


def measure_seconds(measure: Measure, pause: float) -> float:
    """Exact for fixed trials, and typical for searches. `pause` is the time between trials."""
    each = measure.duration + pause
    match measure:
        case Capacity():
            return each * (measure.trials + measure.paced)
        case Search():
            finals = sum(total / final * (final + pause) for final, total in _all_durations(measure))
            return min(measure.timeout, 1.3 * finals + 8 * (min(measure.duration, 1) + pause))
        case Latency():
            return each * len(measure.loads)
        case FrameLoss():
            return each * math.ceil(0.5 / measure.step)
        case BackToBack():
            return max(measure.duration, pause) * measure.searches * 12
        case Soak():
            return measure.duration + pause * math.ceil(measure.duration / measure.interval)
    return each


def _all_durations(measure: Search) -> list[tuple[float, float]]:
    return [goal_durations(measure, goal) for goal in measure.goals.values()]


def measures_of(setup: Setup, repeat: int) -> dict[str, AnyMeasure]:
    return {name: each for name, each in setup.measures.items() if each.repeats is None or repeat < each.repeats}


def repeat_seconds(setup: Setup, repeat: int) -> float:
    if setup.skip or not (measures := measures_of(setup, repeat)):
        return 0.0
    start = START_S * (len(setup.cast) + setup.has_traffic) + setup.warmup * setup.has_traffic
    return start + sum(measure_seconds(measure, setup.drain + setup.rest) for measure in measures.values())


def shortened(setup: Setup) -> Setup:
    measures = {name: _shortened(measure) for name, measure in setup.measures.items()}
    pauses = {"warmup": min(setup.warmup, QUICK_TRIAL_S), "drain": min(setup.drain, QUICK_TRIAL_S / 2), "rest": 0}
    return setup.model_copy(update={"measures": measures, **pauses})


def _shortened(measure: Measure) -> Measure:
    trial = min(measure.duration, QUICK_TRIAL_S)
    changes: dict[str, object] = {"duration": trial}
    match measure:
        case Capacity():
            changes["trials"] = 1
        case Search():
            goals = {
                name: goal.model_copy(update={"duration": None, "duration_sum": trial * (3 if goal.exceed else 1)})
                for name, goal in measure.goals.items()
            }
            changes |= {"goals": goals, "width": max(measure.width, 0.05), "timeout": min(measure.timeout, 5)}
        case FrameLoss():
            changes["step"] = max(measure.step, 0.1)
        case BackToBack():
            changes = {"duration": trial / 5, "longest": min(measure.longest, trial), "searches": 1, "width": 0.1}
        case Soak():
            changes = {"duration": min(measure.duration, 4 * trial), "interval": min(measure.interval, trial)}
        case Observe(until=str()):
            changes = {}
        case Sampled():
            scale = min(1.0, QUICK_TIMELINE_S / measure.duration)
            changes = {
                "duration": measure.duration * scale,
                "sample": max(measure.sample * scale, min(measure.sample, 0.02)),
                "events": [event.model_copy(update={"at": event.at * scale}) for event in measure.events],
            }
    return measure.model_copy(update=changes)
