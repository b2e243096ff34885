"""What a function does to packets, and from that whether two may run side by side."""

from dataclasses import dataclass, replace
from typing import Any, Self

ADDRESSES = frozenset({"src ip", "dst ip"})
PORTS = frozenset({"src port", "dst port"})
TUPLE = ADDRESSES | PORTS
STRUCTURE = frozenset({"protocol", "ip other", "length"})
"""Whatever uses the network packet finds its way by these."""
NETWORK = TUPLE | STRUCTURE | {"ttl", "transport other", "payload"}
FIELDS = NETWORK | {"ether", "annotations"}
_FLAGS = ("drops", "resizes", "keeps", "delays", "emits")


@dataclass(frozen=True)
class Profile:
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    drops: bool = False
    resizes: bool = False
    keeps: bool = False
    delays: bool = False
    emits: bool = False

    @classmethod
    def described(cls, data: dict[str, Any] | None) -> Self:
        """From weir-dp's JSON. An element that declares nothing is taken to do everything."""
        if data is None:
            return cls(FIELDS, FIELDS, **dict.fromkeys(_FLAGS, True))
        flags = {flag: data.get(flag, False) for flag in _FLAGS}
        return cls(frozenset(data["reads"]), frozenset(data["writes"]), **flags)

    def as_json(self) -> dict[str, Any]:
        flags = {flag: getattr(self, flag) for flag in _FLAGS}
        return {"reads": sorted(self.reads), "writes": sorted(self.writes), **flags}

    def __or__(self, other: Self) -> Self:
        flags = {flag: getattr(self, flag) or getattr(other, flag) for flag in _FLAGS}
        return replace(self, reads=self.reads | other.reads, writes=self.writes | other.writes, **flags)

    def __str__(self) -> str:
        parts = [
            f"{verb} {listed(fields)}" for verb, fields in [("reads", self.reads), ("writes", self.writes)] if fields
        ]
        return "; ".join([*parts, *(flag for flag in _FLAGS if getattr(self, flag))]) or "nothing"

    @property
    def changes(self) -> bool:
        return bool(self.writes) or self.resizes

    @property
    def uses(self) -> frozenset[str]:
        """The fields that its result may depend on. A write may be conditional, so it counts as a read."""
        used = FIELDS if self.resizes else self.reads | self.writes
        if "payload" in used:  # an ICMP error's payload quotes the tuple, and a NAT rewrites that too
            used |= TUPLE
        if used & (NETWORK - {"length"}):  # the annotations mark where the headers are
            used |= STRUCTURE | {"annotations"}
        return used


def listed(fields: frozenset[str]) -> str:
    return "the whole packet" if fields >= NETWORK else ", ".join(sorted(fields))


def obstacle(first: Profile, second: Profile, a: str, b: str) -> str | None:
    """Why `b` must wait for `a`, or None if running them side by side gives the same packets and the same state."""
    for name, profile in [(a, first), (b, second)]:
        if profile.emits:
            return f"{name} may make packets of its own"
    if first.resizes:
        return f"{a} adds or removes headers"
    if first.delays:
        return f"{a} may hold a packet back"
    if shared := first.writes & second.uses:
        return f"{a} writes {listed(shared - {'annotations'} or shared)}, which {b} uses"
    if first.drops and (second.keeps or second.delays):
        return f"{a} may drop a packet, which must then leave no trace in the state of {b}"
    return None


def can_write_in_place(writer: Profile, others: list[Profile]) -> bool:
    """NFP's dirty-memory reuse. Two writers would race on a checksum, and each function has its own annotations."""
    written = writer.writes - {"annotations"}
    return not writer.resizes and not any(other.changes or written & other.uses for other in others)
