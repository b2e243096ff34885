"""A compiled graph gives what its chain gives. `make tsan` runs this under ThreadSanitizer."""

import itertools
import os
from collections import defaultdict

import pytest
from chain_kit import captured_traffic, graphs, mixed_traffic, run_chain, run_policy
from hypothesis import example, given, settings
from hypothesis import strategies as st

from weir.chain.branches import shape
from weir.chain.functions import STAND_INS

pytestmark = pytest.mark.exclusive

# Each function, and the handlers that show its state.
FUNCTIONS = {
    "monitor": ("Monitor", ["flows", "count", "byte_count"]),
    "tally": ("Monitor(CAPACITY 5)", ["flows", "untracked"]),
    "firewall": (STAND_INS["Firewall"], []),
    "conntrack": ("IPFilter(allow dst port 53, allow dst port 80, allow icmp, CONNTRACK true)", ["flow_count"]),
    "ids": (STAND_INS["IDS"], ["hits", "count", "flow_count"]),
    "ips": (STAND_INS["IPS"], ["hits", "count", "flow_count"]),
    "http": ("HTTPParser", ["requests", "flow_count"]),
    "nat": ("IPRewriter(pattern 192.0.2.1 1024-65535# - - 0 0)", ["flow_count"]),
    "lb": ("LoadBalancer(172.16.0.1:8080, 172.16.0.2, [fd00::9]:8080)", ["back_ends"]),
    "vpn": ("VPNEncap(192.0.2.1, 192.0.2.2, 256, KEY_FILE key, PROTOCOL ah)", ["count"]),
    "shaper": ("TrafficShaper(1000Gbps)", ["count"]),
    "ttl": ("DecIPTTL", []),
    "mirror": ("EtherMirror", []),
    "encap": ("EtherEncap(0x88b5, 2:0:0:0:0:3, 2:0:0:0:0:4)", []),
}
# Readers are drawn more often, since little can run beside a function that comes after a writer.
CHAINS = st.builds(
    lambda readers, others: list(dict.fromkeys(readers + others)),
    st.lists(st.sampled_from(["monitor", "tally", "ids", "http", "mirror"]), max_size=2),
    st.lists(st.sampled_from(list(FUNCTIONS)), min_size=2, max_size=5, unique=True),
)
OPTIONS = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["parallel"] * 5 + ["pipeline"]),
        "cores": st.integers(2, 3),
        "reuse": st.booleans(),
        "header_only": st.booleans(),
        "mergers": st.integers(1, 2),
    }
)


def by_hosts(frames):
    """A flow keeps its hosts' merger, and a function may rewrite the addresses, but not their place in the frame."""
    groups = defaultdict(list)
    for frame in frames:
        groups[frame[12:14] + frame[23:24] + frame[26:38]].append(frame)
    return groups


def compare(folder, chain, options, rules=None):
    """Without rules, the policy is the plain chain."""
    (folder / "key").write_text("ab" * 32)
    frames = mixed_traffic() + captured_traffic()
    if "ttl" in chain:  # it would take IPv6 for IPv4, and write into an address
        frames = [frame for frame in frames if b"\x86\xdd" not in frame[12:22]]
    read = [f"{name}.{handler}" for name in chain for handler in FUNCTIONS[name][1]]
    declarations = {name: f"{name} :: {FUNCTIONS[name][0]}" for name in chain}
    text = "\n".join([*declarations.values(), rules or " -> ".join(chain)])
    [graph] = graphs(text)
    order = itertools.chain(*graph.stages) if rules else chain
    expected = run_chain(folder, " -> ".join(map(declarations.get, order)), frames, read=read)
    found = run_policy(folder, text, frames, read=read, **options)

    if options.get("mergers", 1) == 1:
        assert found.frames == expected.frames
    elif {"vpn", "encap", "nat", "lb"}.intersection(chain):  # these hide which flow a packet was in
        assert sorted(found.frames) == sorted(expected.frames)
    else:
        assert by_hosts(found.frames) == by_hosts(expected.frames)
    for handler in read:
        assert sorted(found.handlers[handler].splitlines()) == sorted(expected.handlers[handler].splitlines()), handler
    return shape(graph.forks)


@settings(max_examples=int(os.environ.get("WEIR_CHAINS", 10)))
@given(CHAINS, OPTIONS)
@example(["vpn", "monitor", "firewall", "lb"], {"cores": 4})
@example(["ids", "monitor", "lb"], {"cores": 3, "mergers": 2})
@example(["monitor", "tally", "firewall"], {"cores": 3, "mergers": 3})
@example(["mirror", "monitor", "nat"], {"cores": 2})
@example(["monitor", "ttl", "http", "shaper"], {"cores": 2})
@example(["monitor", "encap", "tally", "vpn"], {"cores": 2})
def test_random_chains(tmp_path_factory, chain, options):
    compare(tmp_path_factory.mktemp("chain"), chain, options)


@pytest.mark.parametrize(
    ("branches", "cores"),
    [
        ("monitor -> tally | ids -> http", 4),
        ("monitor | firewall -> nat -> shaper", 4),
        ("monitor | ips -> vpn", 3),
        ("monitor | lb -> tally -> encap", 2),
        ("ids -> lb | monitor -> mirror", 4),
    ],
)
def test_branches_of_several_functions(tmp_path, branches, cores):
    chains = [branch.split(" -> ") for branch in branches.split(" | ")]
    rules = " ".join(f"{'Sequence' if chain[1:] else 'Chain'}({', '.join(chain)})" for chain in chains)
    assert compare(tmp_path, list(itertools.chain(*chains)), {"cores": cores}, rules) == f"({branches})"


@pytest.mark.skipif("WEIR_TSAN" in os.environ, reason="ThreadSanitizer does not follow a fork")
def test_functions_as_processes(tmp_path):
    found = compare(tmp_path, ["ids", "nat", "monitor", "firewall"], {"processes": True})
    assert found == "(ids | nat) -> (monitor | firewall)"
    found = compare(tmp_path, ["monitor", "nat", "tally"], {"processes": True}, "monitor\nnat -> tally")
    assert found == "(monitor | nat -> tally)"
