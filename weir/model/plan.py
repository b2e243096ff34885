"""Turns a scenario file and the user's changes into checked cases."""

import hashlib
import itertools
import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from weir.model import document, duration, references, settings
from weir.model.document import Table, refuse
from weir.model.errors import BadInput, suggestion
from weir.model.install import SCENARIOS
from weir.model.run import Level
from weir.model.scenario import Setup, Sweep
from weir.model.template import Template, as_text, matches

MAX_COMBINATIONS = 100_000
MAX_CASES = 5_000
QUICK_REPEATS = 2
QUICK_PLAN_S = 60.0
"""Leaves half of a quick run's two minutes for Ansible, slow starts and the report."""
SWEEP_KEYS = {field.alias or name for name, field in Sweep.model_fields.items()}


@dataclass(frozen=True)
class Case:
    levels: dict[str, Level]
    setup: Setup
    folder: Path
    """The scenario's."""
    prepared: Path
    """Where its `prepare` steps put their files. Cases with the same steps share it."""
    written: Table
    """The setup as it was written, for errors that name a line."""

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={as_text(level)}" for name, level in self.levels.items()) or "the only case"

    def refuse(self, path: Sequence[Any], cause: str) -> BadInput:
        return refuse(self.written, path, cause)

    def refuse_role(self, role: str, key: str, cause: str) -> BadInput:
        return self.refuse(("roles", role, key) if role in self.setup.roles else (role, key), cause)


@dataclass(frozen=True)
class Plan:
    path: Path
    sweep: Sweep
    cases: list[Case]
    written: Table
    quick: bool = False
    left_out: list[Case] = field(default_factory=list)
    """What a quick run has no time for."""

    def seconds(self, cases: Sequence[Case] | None = None) -> float:
        """How long all repeats of the cases should take."""
        cases = self.cases if cases is None else cases
        limits = {each.repeats for case in cases for each in case.setup.measures.values() if each.repeats}
        edges = sorted({0, self.sweep.repeats} | {limit for limit in limits if limit < self.sweep.repeats})
        return sum(
            (end - start) * duration.repeat_seconds(case.setup, start)
            for start, end in itertools.pairwise(edges)
            for case in cases
        )


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SCENARIOS.glob("*.yml"))}


def find(name: str) -> Path:
    """A file, or the name of a scenario that comes with Weir."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    known = shipped()
    if name.removesuffix(".yml") in known:
        return known[name.removesuffix(".yml")]
    nearby = [str(file) for pattern in ("*.y*ml", "*.click") for file in path.parent.glob(pattern)]
    hint = suggestion(name, [*known, *nearby], list_all=False) or "; `weir list` shows the scenarios"
    raise BadInput(f"{name}: {'a folder, not a scenario' if path.is_dir() else 'no such file or scenario'}{hint}")


def read(path: Path) -> Table:
    """A Click file stands for a scenario that measures it."""
    if path.suffix.lower() not in (".click", ".conf"):
        return document.read(path)
    data = document.parse("{repeats: 6, measures: {capacity: {duration: 0.5}, latency: {duration: 0.5}}}", str(path))
    data.put("dut", path.name.replace("${", "$${"), str(path))
    return data  # type: ignore[no-any-return]


def load_plan(path: Path, scratch: Path, changes: Sequence[str] = (), quick: bool = False) -> Plan:
    """`scratch` is where prepared files will go. Nothing is written yet."""
    data = read(path)
    for key in data:
        if key not in settings.KEYS:
            raise refuse(data, (key,), f"unknown key{suggestion(key, settings.KEYS)}")
    if "name" not in data:
        data.put("name", re.sub(r"^\W|[^\w.-]", "_", path.stem)[:80], data.place)
    context = {"folder": path.absolute().parent}
    declared = _sweep(data, context)
    repeats_place = data.places.get("repeats")
    if quick and declared.quick:
        document.overlay(data, data["quick"])
        for name, levels in data["quick"].get("factors", {}).items():
            _choose_levels(data["factors"], name, levels, declared)
    for change in changes:
        settings.apply(data, change)
    sweep = _sweep(data, context)
    known = {name: [*declared.factors.get(name, ()), *levels] for name, levels in sweep.factors.items()}
    known.setdefault("testbed", list(get_args(Setup.model_fields["testbed"].annotation)))
    references.check_sweep(sweep, data, known)
    plan = Plan(path, sweep, list(_cases(sweep, data, known, context["folder"], scratch)), data, quick)
    if not plan.cases:
        raise refuse(data, ("cases",) if sweep.cases else ("exclude",), "this leaves no case to run")
    return _shortened(plan, keep_repeats=data.places.get("repeats") != repeats_place) if quick else plan


def _sweep(data: Table, context: Mapping[str, Any]) -> Sweep:
    return document.validate(Sweep, data.only(SWEEP_KEYS), context)


def _choose_levels(factors: Table, name: str, levels: Any, declared: Sweep) -> None:
    """Under `quick`, a list picks among named levels, and they keep what they carry."""
    carried = declared.factors.get(name, {})
    if any(carried.values()) and not isinstance(levels, Table):
        place = factors.places[name]
        chosen = Table(place)
        for level in levels if isinstance(levels, list) else [levels]:
            if level not in list(carried):
                raise BadInput(f"{place}: {name} has no level {level!r}{suggestion(level, carried)}")
            chosen.put(level, carried[level], place)
        factors[name] = chosen


def _with_testbed(levels: Mapping[str, Level], data: Table) -> dict[str, Level]:
    """`when`, `cases` and `exclude` may name the testbed as if it were a factor."""
    return {"testbed": str(data.get("testbed", Setup.model_fields["testbed"].default)).lower(), **levels}


def _places(factors: Mapping[str, list[Level]], wanted: Mapping[str, Any], data: Table) -> Iterator[tuple[int, ...]]:
    """Each combination that `wanted` matches, as its levels' numbers. Trying all of them would take seconds."""
    if matches(_with_testbed({}, data), {name: choice for name, choice in wanted.items() if name not in factors}):
        allowed = (
            [number for number, level in enumerate(levels) if matches({name: level}, {name: wanted.get(name, level)})]
            for name, levels in factors.items()
        )
        yield from itertools.product(*allowed)


def _combinations(sweep: Sweep, data: Table) -> list[dict[str, Level]]:
    if (count := math.prod(map(len, sweep.factors.values()))) > MAX_COMBINATIONS:
        raise refuse(data, ("factors",), f"{count:,} combinations; the limit is {MAX_COMBINATIONS:,}")
    factors = {name: list(levels) for name, levels in sweep.factors.items()}
    places = sorted({place for wanted in sweep.cases or [{}] for place in _places(factors, wanted, data)})
    named = ({name: factors[name][number] for name, number in zip(factors, place, strict=True)} for place in places)
    chosen = [
        levels
        for levels in named
        if not any(matches(_with_testbed(levels, data), unwanted) for unwanted in sweep.exclude)
    ]
    if len(chosen) > MAX_CASES:
        raise refuse(data, ("factors",), f"{len(chosen):,} cases; the limit is {MAX_CASES:,}")
    return chosen


def _cases(sweep: Sweep, data: Table, known: Mapping[str, list[Level]], folder: Path, scratch: Path) -> Iterator[Case]:
    setup_data = data.only(Setup.model_fields)
    used: set[str] = set()
    for levels in _combinations(sweep, data):
        values: dict[str, Any] = {**sweep.variables, **levels, "here": str(folder), "prepared": ""}
        for name, level in levels.items():
            values |= {f"{name}.{key}": value for key, value in sweep.factors[name][level].items()}
        chosen = _with_testbed(levels, data)
        steps = Template(chosen, values, known).fill(setup_data.only(["prepare"]), data.place)
        prepared = scratch / hashlib.sha256(repr(steps).encode()).hexdigest()[:12]
        written = Template(chosen, values | {"prepared": str(prepared)}, known, used).fill(setup_data, data.place)
        setup = document.validate(Setup, written, {"folder": folder, "prepared": prepared})
        references.check_setup(setup, written)
        yield Case(levels, setup, folder, prepared, written)
    for name, carried in sweep.factors.items():
        # A factor may be used only by a part that the chosen levels leave out.
        if name not in used and len(carried) > 1 and not re.search(rf"\$\{{\s*{name}\b", repr(data)):
            raise refuse(data, ("factors", name), f"nothing uses ${{{name}}}, so its cases would all be the same")


def _shortened(plan: Plan, keep_repeats: bool) -> Plan:
    def repeated(times: int) -> Plan:
        return replace(plan, sweep=plan.sweep.model_copy(update={"repeats": min(times, plan.sweep.repeats)}))

    plan = replace(plan, cases=[replace(case, setup=duration.shortened(case.setup)) for case in plan.cases])
    if not keep_repeats:
        plan = repeated(QUICK_REPEATS)
    if plan.seconds() > QUICK_PLAN_S:
        plan = repeated(1)
    count = max(1, int(len(plan.cases) * QUICK_PLAN_S / max(plan.seconds(), QUICK_PLAN_S)))
    kept = set(random.Random(plan.sweep.seed).sample(range(len(plan.cases)), count))
    return replace(
        plan,
        cases=[case for index, case in enumerate(plan.cases) if index in kept],
        left_out=[case for index, case in enumerate(plan.cases) if index not in kept],
    )
