"""What an operator asks of a cluster. Each works whether or not a controller is running beside it."""

import time
from collections.abc import Callable
from pathlib import Path

from weir.cluster.controller import Controller, View, log
from weir.cluster.member import Refused, id_of
from weir.cluster.scaling import Scaler
from weir.cluster.store import State
from weir.model.errors import BadInput, TestbedError

PATIENCE = 120
START_PATIENCE = 30
"""Scaling waits so many seconds for a standby that it has called up."""


def wait(controller: Controller, what: str, done: Callable[[View], object]) -> View:
    deadline = time.monotonic() + PATIENCE
    while not done(view := controller.step()):
        if time.monotonic() > deadline:
            raise TestbedError(f"gave up waiting for {what} after {PATIENCE} s")
        time.sleep(controller.spec.interval)
    return view


def _require(controller: Controller, *names: str) -> View:
    for name in names:
        controller.spec.runtime(name)
    view = controller.step()
    for name in names:
        if not view.is_live(name):
            raise TestbedError(f"{name} is not a live member of the cluster")
    return view


def _answers(view: View, name: str, before: View) -> bool:
    """One that only misses a poll is still a member, and its flows go on moving."""
    if view.state.members.get(name) != before.state.members[name]:
        raise TestbedError(f"{name} left the cluster while its flows were moving")
    return view.is_live(name)


def _refuse_failure(view: View, name: str) -> None:
    if cause := view.workloads[name]["migration_error"]:
        refusals = [f"; {other}: {each['refusal']}" for other, each in view.workloads.items() if each.get("refusal")]
        raise TestbedError(f"flows stay on {name}, because {cause}{''.join(refusals)}")


def migrate(controller: Controller, source: str, target: str, flows: int | None = None) -> tuple[int, float]:
    """Returns how many moved, and in how many milliseconds."""
    if source == target:
        raise BadInput(f"{source} is both the source and the target")
    before = _require(controller, source, target)
    controller.members[source].set_migration_target(id_of(before.state.members[target]), flows)
    view = wait(
        controller, "the flows", lambda view: _answers(view, source, before) and not view.workloads[source]["migrating"]
    )
    _refuse_failure(view, source)
    return view.workloads[source]["migrated"], view.workloads[source]["migration_ms"]


def _set_drained(controller: Controller, name: str, drained: bool) -> None:
    def change(state: State) -> None:
        state.drained = sorted({*state.drained, name} if drained else {*state.drained} - {name})
        if not drained:
            state.parked = [other for other in state.parked or [] if other != name]

    controller.amend(change)


def drain(controller: Controller, name: str) -> None:
    """Returns once the runtime can be stopped with no loss. If its flows cannot move, it takes new ones again."""
    before = _require(controller, name)
    if not set(before.serving()) - {name}:
        raise TestbedError(f"no other runtime takes flows, so {name} cannot be drained")
    _set_drained(controller, name, True)

    def is_empty(view: View) -> bool:
        if not _answers(view, name, before):
            return False
        if view.workloads[name]["aborted"] > before.workloads[name]["aborted"]:
            _refuse_failure(view, name)
        # A barrier stands while packets of flows that it has yet to claim may be on their way to it.
        switches = [view.workloads.get(switch, {}) for switch in controller.spec.switches]
        if any(switch.get("epoch") != view.state.epoch or switch["barrier"] for switch in switches):
            return False
        own = controller.members[name].poll_workload() or {}
        return own.get("flows") == 0 and not own["moves"] and not own["backlog"] and _is_settled(controller, view)

    try:
        wait(controller, f"{name} to drain", is_empty)
    except TestbedError:
        _set_drained(controller, name, False)
        controller.step()
        raise


def _is_settled(controller: Controller, view: View) -> bool:
    live = [view.workloads[name] for name in view.runtimes() if view.is_live(name)]
    return all(each["epoch"] == view.state.epoch and (each["protected"] or each["replica"] == "none") for each in live)


def resume(controller: Controller, name: str) -> None:
    controller.spec.runtime(name)
    _set_drained(controller, name, False)
    _require(controller, name)
    fill(controller, name)


def fill(controller: Controller, name: str) -> None:
    """Gives a runtime its share of the flows."""
    view = wait(controller, "the new view", lambda view: _is_settled(controller, view))
    flows = {each: view.workloads[each]["flows"] for each in view.serving()}
    fair = sum(flows.values()) // max(len(flows), 1)
    for other in sorted(flows, key=flows.__getitem__, reverse=True):
        if (surplus := min(flows[other] - fair, fair - flows.get(name, fair))) > 0:
            flows[name] += migrate(controller, other, name, surplus)[0]


def upgrade(controller: Controller, name: str, config: Path | None) -> None:
    """Drains the runtime, restarts it or replaces its configuration, and brings flows back."""
    member = controller.members[controller.spec.runtime(name)]
    if not config and not member.spec.start:
        raise BadInput(f"{name} has no `start` command, so give --config")
    text = config.read_text(encoding="utf-8-sig") if config else ""
    old = _require(controller, name).state.members[name]
    drain(controller, name)
    if config:
        try:
            member.write("hotconfig", text, PATIENCE)
        except Refused as error:
            resume(controller, name)
            raise BadInput(f"{config}: {error}") from None
    else:
        member.write("stop")
        # If only one other is left, this was its replica, and its output would wait until the silence was noticed.
        controller.amend(lambda state: state.expel(name) if state.members.get(name) == old else None)
        wait(controller, f"{name} to stop", lambda view: name not in view.workloads)
        if member.process:
            member.process.wait(PATIENCE)
        member.start()

    def has_rejoined(view: View) -> bool:
        if not config and member.process and member.process.poll():
            raise TestbedError(f"{name} did not start again, and stays drained; see {member.folder / name}.log")
        return view.is_live(name) and view.state.members[name] != old

    wait(controller, f"{name} to join again", has_rejoined)
    resume(controller, name)


def supervise(controller: Controller, scaler: Scaler | None, filling: dict[str, float]) -> None:
    """One round. `filling` keeps the runtimes that are still owed their share, and when each was called up."""
    view = controller.step()
    controller.revive(view)
    for name in filling.keys() & set(view.serving()):
        del filling[name]
        fill(controller, name)
    awaited = any(time.monotonic() - called < START_PATIENCE for called in filling.values())
    if scaler and not awaited and (parked := scaler.decide(view)) is not None:
        called_up = [name for name in view.state.parked or [] if name not in parked]
        log.info("scaling %s", f"out to {', '.join(called_up)}" if called_up else f"in: parking {parked[-1]}")
        # Not `amend`: if another controller has acted meanwhile, the decision is stale.
        if controller.store.replace(
            view.state, view.state.model_copy(update={"parked": parked, "epoch": view.state.epoch + 1})
        ):
            filling |= dict.fromkeys(called_up, time.monotonic())


def run(controller: Controller) -> None:
    scaler = Scaler(controller.spec.scaling) if controller.spec.scaling else None
    filling: dict[str, float] = {}
    while True:
        try:
            supervise(controller, scaler, filling)
        except TestbedError as error:
            log.warning("%s", error)
            time.sleep(1)
        time.sleep(controller.spec.interval)
