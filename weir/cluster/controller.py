"""Brings the members in line with the stored state, and the state in line with what the members report.

Each round starts from the store and from the members, so a controller can die at any point, and several can run. An
epoch is stored before any member hears of it, and members refuse older ones.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from weir.cluster import spec
from weir.cluster.member import Member, Refused, Unreachable, Workload, id_of, label_of, parts_of
from weir.cluster.store import EtcdStore, FileStore, State, Store

log = logging.getLogger("weir.cluster")

REMEMBERED_EXPULSIONS = 256


@dataclass
class View:
    state: State
    workloads: dict[str, Workload]
    """Of those that answered."""

    def is_live(self, name: str) -> bool:
        return name in self.workloads and self.workloads[name]["member"] == self.state.members.get(name)

    def is_closed(self, name: str) -> bool:
        return name in self.state.drained or name in (self.state.parked or [])

    def runtimes(self) -> list[str]:
        """The members among them, by ID."""
        words = self.state.members
        return sorted(
            (name for name in words if words[name].startswith("runtime")), key=lambda name: id_of(words[name])
        )

    def serving(self) -> list[str]:
        return [name for name in self.runtimes() if self.is_live(name) and not self.is_closed(name)]


def _obstacle(name: str, word: str, members: dict[str, str]) -> str | None:
    """Why the members would refuse a view with this one. No crash could be noticed while they did."""
    for other, held in members.items():
        if other != name and label_of(held) == label_of(word):
            return f"{other} is {label_of(word)} too"
        if other != name and 0 != parts_of(held) != parts_of(word) != 0:
            return f"its RUNTIMES is {parts_of(word)}, and {other}'s is {parts_of(held)}"
    return None


class Controller:
    def __init__(self, path: Path) -> None:
        self.spec = spec.load(path)
        folder = path.absolute().parent
        self.members = {
            name: Member(name, member, member.element or kind, folder, self.spec.dead_after)
            for kind, group in (("switch", self.spec.switches), ("runtime", self.spec.runtimes))
            for name, member in group.items()
        }
        self.store: Store = (
            EtcdStore(self.spec.etcd, self.spec.name)
            if self.spec.etcd
            else FileStore(folder / (self.spec.state or f"{path.stem}.state.json"))
        )
        self._started: dict[str, float] = {}
        self._complaints: dict[str, str] = {}

    def close(self) -> None:
        for member in self.members.values():
            member.close()

    def look(self) -> View:
        view = View(self.store.read(), {})
        for name, member in self.members.items():
            with self._tolerating(name):
                if workload := member.poll_workload():
                    view.workloads[name] = workload
        return view

    def amend(self, change: Callable[[State], object]) -> None:
        """For an operator's wish, which must not be lost to another writer."""
        while True:
            old = self.store.read()
            new = self._draft(old)
            change(new)
            if new == old or self._commit(old, new):
                return

    def step(self) -> View:
        view = self.look()
        new = self._next_state(view)
        if new != view.state:
            if not self._commit(view.state, new):
                return view
            view.state = new
        if self.spec.switches.keys() <= view.state.members.keys():
            self._notify(view)
            self._drain(view)
        return view

    def revive(self, view: View) -> None:
        """Starts what should run and does not, and ends what was expelled so that it can start again."""
        for name, member in self.members.items():
            workload = view.workloads.get(name)
            if not member.spec.start or time.monotonic() < self._started.get(name, 0):
                continue
            with self._tolerating(name):
                if workload and workload["member"] in view.state.expelled:
                    member.write("stop")
                elif not workload and not view.is_closed(name) and not self._is_heard(view, name) and member.start():
                    self._started[name] = time.monotonic() + 5
                    log.info("starting %s", name)

    def _draft(self, state: State) -> State:
        draft = state.model_copy(deep=True)
        if draft.parked is None:
            draft.parked = [name for name, runtime in self.spec.runtimes.items() if runtime.standby]
        return draft

    def _commit(self, old: State, new: State) -> bool:
        new.epoch = max(new.epoch, old.epoch + 1)
        if not self.store.replace(old, new):
            return False
        for name in old.members.keys() | new.members.keys():
            if old.members.get(name) != new.members.get(name):
                log.info("epoch %d: %s %s", new.epoch, name, "joins" if name in new.members else "is expelled")
        return True

    def _silences(self, view: View, name: str) -> list[float]:
        """In seconds, at each switch that has the present view."""
        label = label_of(view.state.members.get(name, ""))
        switches = [view.workloads[each] for each in self.spec.switches if view.is_live(each)]
        current = [switch["silence_ms"] for switch in switches if switch["epoch"] == view.state.epoch]
        return [silences[label] / 1000 for silences in current if label in silences]

    def _is_heard(self, view: View, name: str) -> bool:
        return any(silence < self.spec.dead_after for silence in self._silences(view, name))

    def _is_dead(self, view: View, name: str) -> bool:
        """By the switches' word, so that a controller that is cut off expels nobody. If a switch hears no runtime at
        all, and this one answers us, the fault is more likely the switch's."""
        silences = self._silences(view, name)
        if not silences or max(silences) < self.spec.dead_after:
            return False
        if not (workload := view.workloads.get(name)):
            return True
        if workload["epoch"] < view.state.epoch and not workload["expelled"]:
            return False  # it cannot speak to a switch that it has yet to be told of
        return any(max(self._silences(view, other)) < self.spec.dead_after for other in view.runtimes())

    def _next_state(self, view: View) -> State:
        new = self._draft(view.state)
        for name in list(new.members):
            if name not in self.members or (name in self.spec.runtimes and self._is_dead(view, name)):
                new.expel(name)
        for name, workload in view.workloads.items():
            word = workload["member"]
            if workload["expelled"] or word in new.expelled or word == new.members.get(name):
                continue
            if obstacle := _obstacle(name, word, new.members):
                self._complain(name, f"{name} cannot join: {obstacle}")
                continue
            if name in new.members:
                new.expelled.append(new.members[name])
            new.members[name] = word
        new.expelled = new.expelled[-REMEMBERED_EXPULSIONS:]
        # Somebody must take new flows.
        serving = [name for name in self.spec.runtimes if name in new.members and name not in new.drained]
        if view.state.members.keys() - new.members.keys() and new.parked and set(serving) <= set(new.parked):
            new.parked.remove((serving or new.parked)[0])
        # The members may be ahead of a state that was lost.
        newest = max((workload["epoch"] for workload in view.workloads.values()), default=0)
        if newest > new.epoch and self.store.read() == view.state:
            new.epoch = newest + 1
        return new

    def _notify(self, view: View) -> None:
        state, ring = view.state, view.runtimes()
        closed = [f"drain/{id_of(state.members[name])}" for name in ring if view.is_closed(name)]
        text = " ".join([str(state.epoch), *state.members.values(), *closed])
        for name, workload in view.workloads.items():
            suspect = workload["member"] in state.expelled and not workload["expelled"] and workload["epoch"]
            if workload["epoch"] < state.epoch and (view.is_live(name) or suspect):
                with self._tolerating(name):
                    self.members[name].notify_cluster_config(text)
                    view.workloads[name] = self.members[name].poll_workload() or workload
        for name in filter(view.is_live, ring):
            with self._tolerating(name):
                # The new replica comes first, so that the recovered flows are copied to it only once.
                if view.workloads[name]["replica"] != (replica := self._replica_of(view, name)):
                    self.members[name].set_replica(replica)
                for dead in view.workloads[name]["dead"]:
                    self.members[name].recover(dead)

    def _replica_of(self, view: View, name: str) -> str:
        """The next by ID. One that is drained may be about to stop, so it comes last."""
        ring = view.runtimes()
        others = ring[ring.index(name) + 1 :] + ring[: ring.index(name)]
        others.sort(key=lambda other: other in view.state.drained)
        return str(id_of(view.state.members[others[0]])) if others and self.spec.replicate else "none"

    def _drain(self, view: View) -> None:
        serving = view.serving()
        for name in view.runtimes():
            workload = view.workloads.get(name, {})
            if (
                serving
                and view.is_closed(name)
                and view.is_live(name)
                and workload["flows"]
                and not workload["migrating"]
            ):
                if workload["migration_error"]:
                    self._complain(name, f"{name} does not drain: {workload['migration_error']}")
                flows = {other: view.workloads[other]["flows"] for other in serving}
                target = min(serving, key=flows.__getitem__)
                fair = -(-(sum(flows.values()) + workload["flows"]) // len(serving))
                with self._tolerating(name):
                    self.members[name].set_migration_target(id_of(view.state.members[target]), fair - flows[target])

    def _complain(self, name: str, text: str) -> None:
        if self._complaints.get(name) != text:
            self._complaints[name] = text
            log.warning("%s", text)

    @contextlib.contextmanager
    def _tolerating(self, name: str) -> Iterator[None]:
        """The next round tries again."""
        try:
            yield
        except (Refused, Unreachable) as error:
            self._complain(name, str(error))
