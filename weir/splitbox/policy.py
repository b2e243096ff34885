"""A policy: a tree of rules in which the first match of each list decides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple

OUTPUTS = 256
"""The client paints a packet with its output, in one byte."""


class Condition(NamedTuple):
    """Holds if `low <= field & mask <= high`. The fields are those of IPFilter's `rules_json`."""

    field: str
    mask: int
    low: int
    high: int


Term = list[Condition]
Rewrites = Mapping[str, IPv4Network | IPv6Network | int]
"""By `src`, `dst`, `src6`, `dst6`, `src_port` and `dst_port`. A network replaces only its leading bits."""


@dataclass
class Rule:
    terms: list[Term]
    """The rule matches if all conditions of any term hold."""
    then: int | list[Rule] | None
    """An output, more rules, or None to drop."""
    rewrites: Rewrites = field(default_factory=dict)
