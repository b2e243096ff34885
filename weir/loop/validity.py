"""What makes a trial invalid."""

import math
from collections.abc import Iterator

from weir.generators import Load
from weir.model.run import Trial
from weir.model.scenario import Setup

CLOCK_SLACK_S = 0.005
BURST_SLACK_S = 50e-6
"""A burst may last only microseconds, and its first frames are made with cold caches."""
BATCH_SLACK = 64
"""Frames: generators send in batches, and a stack may send a few frames of its own."""


def faults(trial: Trial, load: Load, setup: Setup) -> Iterator[str]:
    if trial.offered <= 0 or trial.duration_s <= 0:
        yield "nothing was sent"
        return
    yield from _pacing_faults(trial, load, setup)
    if trial.received > trial.offered and not setup.limits.allow_extra:
        yield f"more came back ({trial.received:,}) than went out ({trial.offered:,})"
    if fallen := [name for name, change in {"received": trial.received, **trial.counters}.items() if change < 0]:
        yield f"the counter {fallen[0]} went backwards"
    if len(setup.cast) == 1:
        slack = BATCH_SLACK + trial.offered // 1000
        accepted, sent = (trial.counters.get(f"{setup.first_role}.{name}") for name in ("received", "sent"))
        if accepted is not None and accepted > trial.offered + slack and not setup.limits.allow_extra:
            yield f"the device counted {accepted:,} frames in, and the generator only {trial.offered:,} out"
        if sent is not None and trial.received > sent + slack:
            yield f"the generator counted {trial.received:,} frames back, and the device only {sent:,} out"


def _pacing_faults(trial: Trial, load: Load, setup: Setup) -> Iterator[str]:
    limits, traffic = setup.limits, setup.traffic
    if load.packets is not None:
        if trial.offered != load.packets:
            yield f"the generator sent {trial.offered:,} frames of a burst of {load.packets:,}"
    elif abs(trial.duration_s - load.duration_s) > limits.duration_error * load.duration_s + CLOCK_SLACK_S:
        yield f"it lasted {trial.duration_s:.3f} s instead of {load.duration_s:g} s"
    # A capture's own gaps average to the load only over the whole capture.
    if load.pps is None or traffic.pacing == "capture":
        return
    due = load.pps * trial.duration_s
    if load.packets is not None and due > trial.offered:
        due = max(trial.offered, due - load.pps * BURST_SLACK_S)
    chance = {"poisson": 4 * math.sqrt(due), "burst": traffic.burst}.get(traffic.pacing, 0)
    if abs(trial.offered - due) > limits.rate_error * due + chance + min(BATCH_SLACK, 2 + due / 10):
        verb = "fell short" if trial.offered < due else "overshot"
        yield f"the generator {verb}: {trial.offered / trial.duration_s:,.0f} pps instead of {load.pps:,.0f}"
