"""NDR, PDR and RFC 2544 throughput, by MLRsearch."""

from collections import defaultdict
from typing import Any

from MLRsearch import AbstractMeasurer, Config, GoalResult, MeasurementResult, MultipleLossRatioSearch, SearchGoal

from weir.generators import Load
from weir.loop.bench import Bench, Rate, loss
from weir.model.duration import goal_durations
from weir.model.measure import Goal, Search
from weir.model.run import Trial

LONGEST_FIRST_TRIAL_S = 1.0


class _OutOfTime(Exception):
    pass


class _Measurer(AbstractMeasurer):  # type: ignore[misc]
    def __init__(self, bench: Bench, timeout: float) -> None:
        self.bench = bench
        self.left = timeout
        self.trials: dict[float, list[Trial]] = defaultdict(list)

    def measure(self, intended_duration: float, intended_load: float) -> Any:
        if self.left <= 0:
            raise _OutOfTime
        self.left -= intended_duration
        trial = self.bench.trial(Load(intended_duration, intended_load), "search")
        self.trials[intended_load].append(trial)
        offered = max(trial.offered, 1)
        # An invalid trial can never vouch for a load, so it counts as one that lost more than any goal allows.
        good = min(trial.received, offered) if trial.valid else min(trial.received, int(offered * self._share(trial)))
        return MeasurementResult(intended_duration, intended_load, offered_count=offered, forwarding_count=good)

    def _share(self, trial: Trial) -> float:
        goals = [goal for each in self.bench.setup.measures.values() for goal in getattr(each, "goals", {}).values()]
        reached = trial.offered / max((trial.intended_pps or 0) * trial.duration_s, 1)
        return float(min(reached, 0.99 * (1 - max(goal.loss for goal in goals))))


def search(bench: Bench, measure: Search) -> None:
    goals = {name: _search_goal(measure, goal) for name, goal in measure.goals.items()}
    top = measure.max_rate or bench.top_pps()
    config = Config()
    config.goals = list(dict.fromkeys(goals.values()))
    config.min_load = min(measure.min_rate, top / 10)
    config.max_load = top
    config.warmup_duration = 0
    config.search_duration_max = float("inf")  # the limit is on trial time, so that a resumed search ends the same way
    measurer = _Measurer(bench, measure.timeout)
    algorithm = MultipleLossRatioSearch(config)
    try:
        results, finished = dict(algorithm.search(measurer)), True
    except _OutOfTime:
        targets = algorithm.scaling.goal_to_final_target
        bounds = {goal: algorithm.database.get_relevant_bounds(targets[goal]) for goal in config.goals}
        results, finished = {goal: GoalResult.from_bounds(found) for goal, found in bounds.items()}, False
    for name, goal in goals.items():
        rate, reason = _judge(results[goal], goal, measurer, config.min_load, finished)
        wording = describe(measure, measure.goals[name])
        if rate is None:
            bench.report(status="skipped", goal=wording, reason=f"{name}: {reason}")
            continue
        if rate.bound != "upper":
            bench.rates[name] = rate
        details = {"trial_seconds": measure.timeout - measurer.left}
        bench.report(
            metrics={f"{name}_mpps": rate.pps / 1e6}, bound=rate.bound, reason=reason, goal=wording, details=details
        )


def describe(measure: Search, goal: Goal) -> str:
    final, total = goal_durations(measure, goal)
    allowed = f"at most {goal.loss * 100:g}% loss" if goal.loss else "no loss"
    evidence = f"{final:g} s trials, {total:g} s in all, {goal.exceed:.0%} may exceed" if total > final else ""
    return f"{allowed}, {evidence or f'one {final:g} s trial'}, {measure.width * 100:g}% width"


def _search_goal(measure: Search, goal: Goal) -> Any:
    final, total = goal_durations(measure, goal)
    return SearchGoal(
        loss_ratio=goal.loss,
        exceed_ratio=goal.exceed,
        relative_width=measure.width,
        initial_trial_duration=min(final, LONGEST_FIRST_TRIAL_S),
        final_trial_duration=final,
        duration_sum=total,
        fail_fast=False,
    )


def _judge(
    result: Any, goal: Any, measurer: _Measurer, lowest: float, finished: bool
) -> tuple[Rate | None, str | None]:
    upper = result.relevant_upper_bound
    above = measurer.trials[min(measurer.trials, key=lambda load: abs(load - float(upper)))] if upper else []
    lossy = sum(loss(trial) > goal.loss_ratio for trial in above)
    spoilt = [trial for trial in above if not trial.valid and loss(trial) <= goal.loss_ratio]
    if result.conditional_throughput is None:
        if not finished:
            return None, "the search ran out of time before any load met the goal"
        if len(spoilt) > lossy:
            return None, f"no valid trial even at the lowest load: {spoilt[-1].reason}"
        return Rate(lowest, "upper"), "even the lowest load loses too much"
    pps = float(result.conditional_throughput)
    if not finished:
        return Rate(pps, "lower"), "the search ran out of time"
    if not upper:
        return Rate(pps, "lower"), "the device met the goal at the highest load that can be offered"
    if len(spoilt) > lossy:
        return Rate(pps, "lower"), f"higher loads gave no valid trial: {spoilt[-1].reason}"
    return Rate(pps), None
