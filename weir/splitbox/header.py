"""The header string: the bits of a packet that a policy reads, and its conditions as masks and values over them.

It is a row of little-endian 16-bit lanes, handled here as one integer. The first eight are those of the firewall's key
(dataplane/filter/matcher.h), so most policies fit one AES block.
"""

import itertools
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from weir.model.errors import BadInput
from weir.splitbox.policy import Condition, Term

BLOCK_LANES = 8
MAX_LANES = 128
MAX_ENTRIES = 1 << 17
LENGTH_LANE = 7
"""The transport length, and then, once the thresholds are taken from it, the number of the mask."""

_FACTS = ["protocol", "ipv4", "ipv6", "fragment", "transp_length", "ip_length", "ether_length"]
_LAYERS = ["fact", "ether", "ip", "transp"]
_FACT_BITS = {"protocol": 96, "ipv4": 104, "ipv6": 105, "fragment": 106}
_SPARE_BITS = range(107, 112)
_FIXED_BYTES = {("ip", 12 + n): 56 - 8 * n for n in range(8)} | {("transp", n): 88 - 8 * n for n in range(4)}


class Match(NamedTuple):
    mask: int
    value: int


class Lane(NamedTuple):
    """A `struct filter_field`."""

    layer: int
    bits: int
    offset: int


@lru_cache(maxsize=4096)
def prefixes(mask: int, low: int, high: int) -> tuple[Match, ...]:
    """Disjoint matches on the leading bits of `mask` that together hold where `low <= x & mask <= high`."""
    if low == high:
        return () if low & ~mask else (Match(mask, low),)

    def cover(value: int, free: int) -> Iterator[Match]:
        if low <= value and value | free <= high:
            yield Match(mask ^ free, value)
        elif value <= high and value | free >= low:
            top = 1 << free.bit_length() - 1
            yield from cover(value, free ^ top)
            yield from cover(value | top, free ^ top)

    return tuple(cover(0, mask))


@lru_cache(maxsize=1024)
def _bytes_of(field: str) -> tuple[str, int, int]:
    layer, offset, length = re.findall(r"\w+", field)
    return layer, int(offset), int(length)


class Header:
    """Grows as terms need more of the packet."""

    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        """Those after the first block."""
        self.thresholds: dict[tuple[int, int], int] = {}
        """The bit that says whether a lane is at least a number."""
        self.reach = [0] * 256
        """For each protocol, how many transport bytes are read. Fragments may not cut or overwrite those."""
        self._spare = list(_SPARE_BITS)

    @property
    def width(self) -> int:
        """In bytes."""
        return 16 * (1 + math.ceil(len(self.lanes) / BLOCK_LANES))

    def matches(self, term: Term) -> Iterator[Match]:
        """The term holds where any of these does."""
        self._extend_reach(term)
        choices = [self._alternatives(condition) for condition in term]
        if math.prod(map(len, choices)) > MAX_ENTRIES:
            raise BadInput(f"the ranges of one rule make more than {MAX_ENTRIES:,} prefixes")
        for parts in itertools.product(*choices):
            mask = value = 0
            for part in parts:
                if (value ^ part.value) & mask & part.mask:
                    break
                mask, value = mask | part.mask, value | part.value
            else:
                yield Match(mask, value)

    def _extend_reach(self, term: Term) -> None:
        ends = [sum(_bytes_of(each.field)[1:]) for each in term if each.field.startswith("transp[")]
        named = [range(each.low, each.high + 1) for each in term if (each.field, each.mask) == ("protocol", 0xFF)]
        for protocol in named[-1] if named else range(256):
            self.reach[protocol] = max([self.reach[protocol], *ends])

    def _alternatives(self, condition: Condition) -> list[Match]:
        field, mask, low, high = condition
        if field.endswith("_length"):
            lane = LENGTH_LANE if field == "transp_length" else self._lane(Lane(0, 16, _FACTS.index(field)))
            reached = self._threshold(lane, low) if low else 0
            passed = self._threshold(lane, high + 1) if high < 0xFFFF else 0
            return [Match(reached | passed, reached)]
        places = [(0, 0xFF, _FACT_BITS[field])] if field in _FACT_BITS else list(self._places(*_bytes_of(field)))
        return [
            Match(*(sum((number >> shift & ones) << bit for shift, ones, bit in places) for number in match))
            for match in prefixes(mask, low, high)
        ]

    def _places(self, layer: str, offset: int, length: int) -> Iterator[tuple[int, int, int]]:
        """For each piece of a field: its shift in the field, its mask, and its first bit in the string."""
        end = offset + length
        while offset < end:
            fixed = _FIXED_BYTES.get((layer, offset))
            size = 1 if fixed is not None or offset + 1 == end else 2
            bit = 16 * self._lane(Lane(_LAYERS.index(layer), 8 * size, offset)) if fixed is None else fixed
            offset += size
            yield 8 * (end - offset), (1 << 8 * size) - 1, bit

    def _lane(self, lane: Lane) -> int:
        return BLOCK_LANES + self.lanes.index(lane) if lane in self.lanes else self._new_lane(lane)

    def _new_lane(self, lane: Lane) -> int:
        self.lanes.append(lane)
        if BLOCK_LANES + len(self.lanes) > MAX_LANES:
            raise BadInput(f"the rules read more than {MAX_LANES - BLOCK_LANES} 16-bit fields beyond the IPv4 5-tuple")
        return BLOCK_LANES + len(self.lanes) - 1

    def _threshold(self, lane: int, least: int) -> int:
        if (lane, least) not in self.thresholds:
            if not self._spare:
                first = 16 * self._new_lane(Lane(0, 8, 0))
                self._spare = list(range(first, first + 16))
            self.thresholds[lane, least] = self._spare.pop()
        return 1 << self.thresholds[lane, least]
