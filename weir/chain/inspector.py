"""Derives a function's profile by running it on packets, while weir-dp traps each access that it makes to them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from weir.chain.functions import Catalogue, Function
from weir.chain.profile import Profile
from weir.chain.text import quoted
from weir.model.errors import BadInput

# Wide accesses show only at a page boundary, which moves on by one of 16 fields with each packet.
_PACKETS = 64
_MARKS = {"198.18.0.0/16": "MarkIPHeader(14)", "2001:2::/64": "MarkIP6Header(14)"}


class Inspection(NamedTuple):
    observed: Profile
    declared: Profile
    packets: int

    @property
    def undeclared(self) -> Profile:
        seen, declared = self.observed, self.declared
        return Profile(
            seen.reads - declared.uses,
            seen.writes - declared.writes,
            drops=seen.drops and not declared.drops,
            resizes=seen.resizes and not declared.resizes,
            delays=seen.delays and not declared.delays,
        )

    @property
    def declaration(self) -> str:
        """As C, for the element's class."""
        seen = self.observed
        masks = [
            f".{verb} = {' | '.join('FIELD_' + field.upper().replace(' ', '_') for field in sorted(fields))}"
            for verb, fields in [("reads", seen.reads), ("writes", seen.writes)]
            if fields
        ]
        flags = [f".{flag} = true" for flag in ("drops", "resizes", "keeps") if getattr(seen, flag)]
        return f"PROFILE({', '.join(masks + flags)})"


def inspect(function: Function, catalogue: Catalogue, captures: Sequence[Path] = ()) -> Inspection:
    if not function.elements:
        raise BadInput(f"Weir has no element for {function.name}")
    sources = [
        f"TrafficGenerator(SRC {source}, TCP {tcp}, SIZE 128, FLOWS 3, LIMIT {_PACKETS}, STOP true) -> {mark}"
        for source, mark in _MARKS.items()
        for tcp in ("false", "true")
    ]
    sources += [f"FromDump({quoted(str(capture))}, STOP true, FORCE_IP true)" for capture in captures]
    config = f"""
        split :: NFPSplit(WINDOW 4096) -> runtime :: NFPRuntime(0, CHECK observe)
            -> {" -> ".join(function.elements)} -> NFPMerge -> Discard;
        {"".join(f"{source} -> split;" for source in sources)}
        DriverManager(pause {len(sources)}, wait 1ms, stop)"""
    report = json.loads(catalogue.dataplane.run("--simtime", "-h", "runtime.observed", config=config))
    observed = Profile.described(report)
    # No trap sees the length, which is in a register. And a function with reasons to drop may drop other packets.
    reads = observed.reads | {"length"} | (observed.writes - {"annotations"})
    reasons = any(catalogue.classes[element.partition("(")[0].strip()]["reasons"] for element in function.elements)
    observed = replace(observed, reads=reads, drops=observed.drops or reasons)
    return Inspection(observed, function.profile, report["packets"])
