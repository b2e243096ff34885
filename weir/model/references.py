"""Checks that the names in a scenario refer to something."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from weir.model.document import Table, locate, refuse
from weir.model.errors import suggestion
from weir.model.measure import BackToBack, Loaded, Observe, Sampled, Search
from weir.model.role import GENERATOR
from weir.model.run import LOAD, RESERVED, Level
from weir.model.scenario import SIMPLE_ROLE, Setup, Sweep
from weir.model.template import check_levels

BUILT_IN = ("here", "prepared", "run")

Reference = tuple[tuple[Any, ...], str | None, Collection[str]]


def check_sweep(sweep: Sweep, data: Table, levels: Mapping[str, Sequence[Level]]) -> None:
    for section, names in (("factors", sweep.factors), ("variables", sweep.variables)):
        for name in names:
            if name in BUILT_IN or (section == "factors" and name in {*RESERVED, LOAD}):
                raise refuse(data, (section, name), "Weir uses this name itself; choose another")
            if section == "variables" and name in sweep.factors:
                raise refuse(data, (section, name), "a factor has the same name")
    for section, selections in (("cases", sweep.cases), ("exclude", sweep.exclude)):
        for index, selection in enumerate(selections):
            check_levels(selection, levels, f"{locate(data, (section, index))[0]}: {section}")
    users: dict[tuple[Any, ...], Any] = {("compare",): sweep.compare} if sweep.compare else {}
    users |= {("figures", index): figure for index, figure in enumerate(sweep.figures)}
    users |= {("expect", index): check for index, check in enumerate(sweep.expect)}
    for path, user in users.items():
        for name in user.factor_names():
            if name != LOAD and name not in sweep.factors:
                raise refuse(data, path, f"unknown factor {name!r}{suggestion(name, [*sweep.factors, LOAD])}")
        for key in ("where", "relative_to"):
            chosen = {name: level for name, level in getattr(user, key, {}).items() if name != LOAD}
            check_levels(chosen, levels, f"{locate(data, (*path, key))[0]}: {key}")


def check_setup(setup: Setup, data: Table) -> None:
    if not setup.cast:
        raise refuse(data, (), "there is nothing to measure: give `dut` or `roles`")
    if GENERATOR in setup.roles or (setup.dut and SIMPLE_ROLE in setup.roles):
        raise refuse(data, ("roles", GENERATOR if GENERATOR in setup.roles else SIMPLE_ROLE), "this name is taken")
    for path, name, valid in _references(setup):
        if name is not None and name not in valid:
            raise refuse(data, path, f"{name!r} is not valid here{suggestion(name, valid)}")
    if setup.has_traffic and not any(GENERATOR in link.between for link in setup.wiring):
        raise refuse(data, ("links",), "no link reaches the generator; write `generator: none` if that is meant")
    for name, measure in setup.measures.items():
        if not setup.has_traffic and not isinstance(measure, Observe):
            raise refuse(data, ("measures", name), "without a generator, the only kind of measure is `observe`")
        if setup.has_traffic and isinstance(measure, Observe):
            raise refuse(data, ("measures", name), "`observe` is for `generator: none`; with traffic use `timeline`")
    for name, role in setup.cast.items():
        linked = any(name in link.between for link in setup.wiring)
        if role.device == "command" and linked and role.ready is None:
            path = ("roles", name) if name in setup.roles else (name,)
            raise refuse(data, path, "say when it is ready for traffic, as in `ready: {log: started}`")


def _references(setup: Setup) -> Iterator[Reference]:
    roles = list(setup.cast)
    everyone = [*roles, GENERATOR] if setup.has_traffic else roles
    placed = {**setup.cast, GENERATOR: setup.generator}
    owners = [name for name in everyone if placed[name].share is None]
    for name, role in placed.items():
        yield ("roles", name, "share") if name in setup.roles else (name, "share"), role.share, owners
    for index, link in enumerate(setup.links or []):
        for end in link.between:
            yield ("links", index), end, everyone
    for name, reading in setup.metrics.items():
        yield ("metrics", name, "role"), reading.role, roles
    rates = ["capacity", "line_rate"]
    for name, measure in setup.measures.items():
        if isinstance(measure, Loaded | BackToBack):
            yield ("measures", name, "of"), measure.of, rates
        if isinstance(measure, Search):
            rates = [*rates, *measure.goals]
        if isinstance(measure, Observe):
            yield ("measures", name, "until"), measure.until, roles
        for index, event in enumerate(measure.events if isinstance(measure, Sampled) else []):
            for key in ("role", "kill", "start"):
                yield ("measures", name, "events", index, key), getattr(event, key), roles
