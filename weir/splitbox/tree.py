"""Flattens a policy into what the processors walk: steps that compare an entry, and leaves."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from weir.model.errors import BadInput
from weir.splitbox.header import LENGTH_LANE, MAX_ENTRIES, Header, Match
from weir.splitbox.policy import Rewrites, Rule

MAX_MASKS = 1 << 16
ACTION_BYTES = 96
_FIELD_BITS = {"src": 32, "dst": 32, "src6": 128, "dst6": 128, "src_port": 16, "dst_port": 16}
"""In the order of `struct rewritable`."""
_EVERYTHING = Match(0, 0)

Changes = dict[str, Match]


class Step(NamedTuple):
    match: Match
    next: int
    """A later step, or the complement of a leaf's number."""


@dataclass
class Tree:
    header: Header = field(default_factory=Header)
    steps: list[Step] = field(default_factory=list)
    actions: list[bytes] = field(default_factory=list)
    """A `struct action` for each leaf. Equal ones stay apart, or a processor would know that they are equal."""
    masks: dict[int, int] = field(default_factory=dict)
    """The number of each. They are sorted, so that the entry does not learn the order of the rules."""
    entries: dict[Match, int] = field(default_factory=dict)

    def numbered(self, mask: int, bits: int) -> int:
        """A mask or a value as it goes into a token."""
        return bits | self.masks[mask] << 16 * LENGTH_LANE

    def packed_steps(self) -> bytes:
        return b"".join(
            struct.pack("<iIi", *((self.masks[match.mask], self.entries[match]) if match.mask else (-1, 0)), following)
            for match, following in self.steps
        )


def flatten(rules: list[Rule]) -> Tree:
    tree = Tree()
    _add_list(tree, rules, {})
    # A packet is judged when its tokens have arrived, so it needs at least one.
    entries = dict.fromkeys(step.match for step in tree.steps if step.match.mask) or {_EVERYTHING: None}
    tree.entries = {match: number for number, match in enumerate(entries)}
    tree.masks = {mask: number for number, mask in enumerate(sorted({match.mask for match in entries}))}
    if len(tree.masks) > MAX_MASKS:
        raise BadInput(f"the policy has {len(tree.masks):,} distinct masks, and the limit is {MAX_MASKS:,}")
    return tree


def _add_list(tree: Tree, rules: list[Rule], inherited: Changes) -> int:
    """Returns the list's first step. A packet that matches none of its rules is dropped."""
    start, spans = len(tree.steps), []
    for rule in [*rules, Rule([[]], None)]:
        first, is_last = len(tree.steps), [] in rule.terms
        for term in [[]] if is_last else rule.terms:
            tree.steps += (Step(match, 0) for match in tree.header.matches(term))
            if len(tree.steps) > MAX_ENTRIES:
                raise BadInput(f"with its ranges as prefixes, the policy has more than {MAX_ENTRIES:,} entries")
        spans.append((rule, range(first, len(tree.steps))))
        if is_last:
            break
    for rule, span in spans:
        changes = _overlaid(inherited, rule.rewrites)
        if isinstance(rule.then, list):
            following = _add_list(tree, rule.then, changes)
        else:
            following = ~len(tree.actions)
            tree.actions.append(_action(rule.then, changes))
        for index in span:
            tree.steps[index] = Step(tree.steps[index].match, following)
    return start


def _overlaid(earlier: Changes, rewrites: Rewrites) -> Changes:
    """A later rewrite of the same bits wins. XORing the two, as the paper does, would cancel them."""
    changes = dict(earlier)
    for name, new in rewrites.items():
        mask, value = (0xFFFF, new) if isinstance(new, int) else (int(new.netmask), int(new.network_address))
        old = changes.get(name, _EVERYTHING)
        changes[name] = Match(old.mask | mask, old.value & ~mask | value)
    return changes


def _action(output: int | None, changes: Changes) -> bytes:
    if output is None:
        return bytes(ACTION_BYTES)
    fields = [(changes.get(name, _EVERYTHING), bits // 8) for name, bits in _FIELD_BITS.items()]
    values = b"".join(change.value.to_bytes(size, "big") for change, size in fields)
    masks = b"".join(change.mask.to_bytes(size, "big") for change, size in fields)
    return struct.pack("<3B5x", True, output, bool(changes)) + values + masks
