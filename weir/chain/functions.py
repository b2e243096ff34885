"""The functions that a policy can name: NFP's, any element of the dataplane, and those that it declares."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

from weir.chain import paper
from weir.chain.dataplane import Dataplane
from weir.chain.profile import Profile
from weir.chain.text import quoted, split_outside
from weir.model.errors import BadInput, suggestion
from weir.model.install import SCENARIOS

_SIGNATURES = quoted(str(SCENARIOS / "rules/benchmark.rules"))
STAND_INS = {
    "Firewall": "IPFilter(deny dst tcp port 23, allow all)",
    "IDS": f"IDS({_SIGNATURES}, QUIET true)",
    "IPS": f"IPS({_SIGNATURES}, QUIET true)",
    "LB": "LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, 172.16.0.4)",
    "Monitor": "Monitor",
    "NAT": "IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)",
    "Shaper": "TrafficShaper(100Gbps)",
    "VPN": "VPNEncap(192.0.2.1, 192.0.2.2, 256, EPHEMERAL true, PROTOCOL ah+esp)",
}
_ALIASES = {
    "fw": "Firewall",
    "nids": "IDS",
    "loadbalance": "LB",
    "loadbalancer": "LB",
    "loadbalancing": "LB",
    "trafficshaper": "Shaper",
    "cache": "Caching",
}


def _folded(name: str) -> str:
    return "".join(name.split()).casefold()


_KNOWN = {_folded(name): name for name in [*STAND_INS, *paper.TABLE_2]} | _ALIASES


@dataclass(frozen=True)
class Function:
    name: str
    elements: tuple[str, ...]
    """Click text. There is none for a function of the paper that Weir can analyse but not run."""
    profile: Profile
    tabled: Profile
    """What the paper's analysis takes it to do."""


class Catalogue:
    def __init__(self, dataplane: Dataplane | None = None) -> None:
        self.dataplane = dataplane or Dataplane()

    @cached_property
    def classes(self) -> dict[str, dict[str, Any]]:
        """As weir-dp describes them, under each of their names."""
        classes = json.loads(self.dataplane.run("--describe"))["classes"]
        return {name: each for each in classes for name in [each["name"], *each["aliases"]]}

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        return {name: Profile.described(each["profile"]) for name, each in self.classes.items()}

    def known(self, name: str) -> Function:
        """A function that needs no declaration."""
        usual = _KNOWN.get(_folded(name))
        if usual is None:
            classes = {_folded(each): each for each in self.profiles}
            if _folded(name) in classes:
                return self._made_of(name, classes[_folded(name)])
            hint = suggestion(name, [*STAND_INS, *paper.TABLE_2, "FW", *self.profiles], list_all=False)
            raise BadInput(f"unknown function {name!r}{hint or f'; declare it as `{name} :: ELEMENT(...)`'}")
        if usual not in STAND_INS:
            return Function(name, (), paper.TABLE_2[usual].profile, paper.TABLE_2[usual].profile)
        function = self._made_of(name, STAND_INS[usual])
        return replace(function, tabled=paper.TABLE_2[usual].profile) if usual in paper.TABLE_2 else function

    def declared(self, name: str, text: str) -> Function:
        """`text` is a known function's name, or elements joined by arrows."""
        return replace(self.known(text), name=name) if re.fullmatch(r"[\w ]+", text) else self._made_of(name, text)

    def _made_of(self, name: str, text: str) -> Function:
        elements = tuple(split_outside(text, "->"))
        profile = reduce(or_, map(self._profile_of, elements))
        return Function(name, elements, profile, profile)

    def _profile_of(self, element: str) -> Profile:
        match = re.fullmatch(r"(\w+)\s*(\(.*\))?", element)
        if not match:
            raise BadInput(f"expected an element, such as `IPFilter(allow all)`, not {element[:60]!r}")
        kind, arguments = match[1], match[2] or ""
        if kind not in self.profiles:
            raise BadInput(f"unknown element {kind!r}{suggestion(kind, self.profiles, list_all=False)}")
        # A class declares the most that it can do. A parameter may hide a keyword, unless it names a file.
        if kind == "IPFilter" and not re.search(r"(?i)conntrack|(?<!file )\$", arguments):
            return replace(self.profiles[kind], keeps=False)
        return self.profiles[kind]


def key(name: str) -> str:
    """The same for every spelling of a function's name."""
    return _folded(_KNOWN.get(_folded(name), name))
