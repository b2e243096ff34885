"""How many ordered pairs of functions can run side by side."""

import itertools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from weir.chain import paper
from weir.chain.functions import Catalogue
from weir.chain.profile import Profile, can_write_in_place, obstacle

OWN = ("Firewall", "IDS", "LB", "VPN", "NAT", "Shaper", "Monitor")


class Shares(NamedTuple):
    functions: str
    analysis: str
    parallel_percent: float
    without_copy_percent: float


def _sound(first: Profile, second: Profile) -> paper.Verdict:
    if obstacle(first, second, "a", "b"):
        return "serial"
    in_place = all(can_write_in_place(a, [b]) for a, b in [(first, second), (second, first)] if a.changes)
    return "no copy" if in_place else "copy"


def _by_paper(first: Profile, second: Profile) -> paper.Verdict:
    return paper.algorithm_1(first, second)[0]


def _shares(rows: Mapping[str, paper.Row], judge: Callable[[Profile, Profile], paper.Verdict]) -> tuple[float, float]:
    weights = {"no copy": 0, "copy": 0, "serial": 0}
    for first, second in itertools.permutations(rows.values(), 2):
        weights[judge(first.profile, second.profile)] += first.share * second.share
    total = sum(weights.values())
    return 100 * (total - weights["serial"]) / total, 100 * weights["no copy"] / total


def survey(catalogue: Catalogue) -> tuple[list[Shares], dict[str, str]]:
    """The shares, and why each pair that only the paper runs in parallel must not be."""
    tabled = {name: paper.Row(1, paper.TABLE_2[name].profile) for name in OWN}
    own = {name: paper.Row(1, catalogue.known(name).profile) for name in OWN}
    weighted, equal = "NFP's Table 2, weighted by deployment", "Weir's seven, weighted equally"
    shares = [
        Shares(weighted, "paper", *_shares(paper.TABLE_2, _by_paper)),
        Shares(weighted, "sound", *_shares(paper.TABLE_2, _sound)),
        Shares(equal, "paper", *_shares(tabled, _by_paper)),
        Shares(equal, "sound", *_shares(own, _sound)),
    ]
    unsound = {
        f"{a} before {b}": reason
        for a, b in itertools.permutations(OWN, 2)
        if _by_paper(tabled[a].profile, tabled[b].profile) != "serial"
        and (reason := obstacle(own[a].profile, own[b].profile, a, b))
    }
    return shares, unsound
