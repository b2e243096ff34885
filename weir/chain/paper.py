"""NFP's own analysis (Sun et al., SIGCOMM 2017): its Tables 2 and 3, and Algorithm 1. It is not sound."""

import itertools
from dataclasses import replace
from typing import Literal, NamedTuple

from weir.chain.profile import ADDRESSES, PORTS, TUPLE, Profile

PAYLOAD = frozenset({"payload"})
Verdict = Literal["no copy", "copy", "serial"]


class Row(NamedTuple):
    share: int
    """Percent of the functions in enterprise networks; 0 where the paper gives none."""
    profile: Profile
    """With state, and with the answers that a cache or a proxy gives itself, which Algorithm 1 does not look at."""


TABLE_2 = {
    "Firewall": Row(26, Profile(TUPLE, drops=True)),
    "IDS": Row(20, Profile(TUPLE | PAYLOAD, keeps=True)),
    "Gateway": Row(19, Profile(ADDRESSES, keeps=True)),
    "LB": Row(10, Profile(TUPLE, ADDRESSES, keeps=True)),
    "Caching": Row(10, Profile(frozenset({"src ip", "src port"}) | PAYLOAD, keeps=True, emits=True)),
    "VPN": Row(7, Profile(ADDRESSES | PAYLOAD, PAYLOAD, resizes=True, keeps=True)),
    "NAT": Row(0, Profile(TUPLE, TUPLE, keeps=True)),
    "Proxy": Row(0, Profile(ADDRESSES, ADDRESSES, keeps=True, emits=True)),
    "Compression": Row(0, Profile(PAYLOAD, PAYLOAD | {"length"})),
    "Shaper": Row(0, Profile(keeps=True, delays=True)),
    "Monitor": Row(0, Profile(TUPLE, keeps=True)),
}

_ACTIONS = ("read", "write", "add/rm", "drop")
# For Order(row, before, column). "field" is a copy if both act on the same field.
_TABLE_3 = {
    "read": ("no copy", "field", "copy", "no copy"),
    "write": ("serial", "field", "copy", "no copy"),
    "add/rm": ("serial", "serial", "copy", "no copy"),
    "drop": ("serial", "serial", "serial", "no copy"),
}


def _actions(profile: Profile) -> list[tuple[str, str | None]]:
    known = ADDRESSES | PORTS | PAYLOAD
    profile = replace(profile, reads=profile.reads & known, writes=profile.writes & known)
    flagged = [("add/rm", profile.resizes), ("drop", profile.drops)]
    return [
        *(("read", field) for field in sorted(profile.reads)),
        *(("write", field) for field in sorted(profile.writes)),
        *((action, None) for action, does in flagged if does),
    ]


def algorithm_1(first: Profile, second: Profile) -> tuple[Verdict, str]:
    """The verdict, and for a serial one the cell of Table 3 that gives it."""
    verdict: Verdict = "no copy"
    for (action, field), (later, later_field) in itertools.product(_actions(first), _actions(second)):
        cell = _TABLE_3[action][_ACTIONS.index(later)]
        if cell == "serial":
            return "serial", f"{action} before {later}"
        if cell == "copy" or (cell == "field" and field == later_field):
            verdict = "copy"
    return verdict, ""


def obstacle(first: Profile, second: Profile, a: str, b: str) -> str | None:
    verdict, cell = algorithm_1(first, second)
    return f"NFP's Table 3 keeps {cell} in sequence" if verdict == "serial" else None
