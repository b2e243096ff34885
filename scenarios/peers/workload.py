"""Writes one job of peers.yml for every dataplane, from one set of routes and rules.

    python workload.py JOB SEED FOLDER

FOLDER gets job.click, flow.click (with FastClick's flow NAT), job.vpp, and allowed.rules: ClassBench rules that
describe traffic which the job must forward in full. denied.rules describes traffic of which it must forward none.
"""

import random
import sys
from ipaddress import IPv4Network
from pathlib import Path
from typing import NamedTuple

JOBS = {
    "forward": (),
    "router": ("router",),
    "acl100": ("firewall",),
    "acl1000": ("firewall",),
    "nat": ("nat",),
    "chain": ("firewall", "nat", "router"),
}
ROUTES = 1000
# Roughly a BGP table's shares, in percent.
LENGTHS = {16: 2, 18: 2, 19: 3, 20: 5, 21: 6, 22: 12, 23: 10, 24: 60}
INSIDE = IPv4Network("10.0.0.0/8")
UNROUTED = IPv4Network("198.18.0.0/15")
HERE, PUBLIC = "192.0.2.1", "192.0.2.100"
HOPS = [f"192.0.2.{host}" for host in range(2, 6)]
NEXT_MAC = "02:00:00:00:01:01"
HIGH_PORTS = (1024, 65535)
PROTOCOLS = {"tcp": 6, "udp": 17}


class Rule(NamedTuple):
    allow: bool
    source: IPv4Network
    destination: IPv4Network
    ports: tuple[int, int] = HIGH_PORTS
    protocol: str = "udp"

    def click(self) -> str:
        low, high = self.ports
        ports = f"dst port {low}" if low == high else f"dst port >= {low} && dst port <= {high}"
        action = "allow" if self.allow else "deny"
        return f"{action} src net {self.source} && dst net {self.destination} && {self.protocol} && {ports}"

    def vpp(self) -> str:
        match = f"src {self.source} dst {self.destination} proto {PROTOCOLS[self.protocol]}"
        return f"{'permit' if self.allow else 'deny'} {match} sport 0-65535 dport {self.ports[0]}-{self.ports[1]}"

    def classbench(self) -> str:
        ports = "{} : {}\t{} : {}".format(*HIGH_PORTS, *self.ports)
        return f"@{self.source}\t{self.destination}\t{ports}\t0x{PROTOCOLS[self.protocol]:02X}/0xFF\n"


def subnet(rng: random.Random, within: IPv4Network, length: int) -> IPv4Network:
    return IPv4Network((int(within[rng.randrange(within.num_addresses)]), max(length, within.prefixlen)), strict=False)


def make_prefixes(rng: random.Random) -> list[IPv4Network]:
    """Each lies in a /16 of its own, so that no rule hides another."""
    blocks = rng.sample(range(11 << 8, 100 << 8), ROUTES)
    lengths = rng.choices(list(LENGTHS), list(LENGTHS.values()), k=ROUTES)
    return [subnet(rng, IPv4Network((block << 16, 16)), length) for block, length in zip(blocks, lengths, strict=True)]


def make_rule(rng: random.Random, prefix: IPv4Network) -> Rule:
    allow, first = rng.random() < 0.75, rng.randrange(1, 60_000)
    return Rule(
        allow,
        subnet(rng, INSIDE, rng.choice([16, 24, 24, 32])),
        subnet(rng, prefix, rng.choice([0, 24, 32])),
        (first, first + (rng.randrange(1000) if rng.random() < 0.25 else 0)),
        "udp" if allow else rng.choice(list(PROTOCOLS)),
    )


def click(steps: tuple[str, ...], routes: dict[IPv4Network, str], rules: list[Rule], nat: str) -> str:
    def listing(lines: list[str]) -> str:
        return ",".join(f"\n    {line}" for line in lines)

    parts = {
        "firewall": [f"IPFilter({listing([*map(Rule.click, rules), 'deny all'])})"],
        "nat": [nat],
        "router": [
            f"DirectIPLookup({listing([f'{prefix} {hop} 0' for prefix, hop in routes.items()])})",
            *("DropBroadcasts", "same_link :: PaintTee(2)", f"options :: IPGWOptions({HERE})", f"FixIPSrc({HERE})"),
            *("ttl :: DecIPTTL", "mtu :: IPFragmenter(1500)"),
        ],
    }
    routing = "router" in steps
    work = [
        *("Classifier(12/0800)", *(["Paint(1)"] if routing else []), "Strip(14)", "CheckIPHeader(CHECKSUM true)"),
        *(element for step in steps for element in parts[step]),
        f"EtherEncap(0x0800, 02:00:00:00:01:02, {NEXT_MAC})",
    ]
    path = [
        "FromDPDKDevice(0, BURST 32, CLEAR false, VERBOSE 0)",
        *(work if steps else ["EtherMirror"]),
        "ToDPDKDevice(1, BLOCKING false, VERBOSE 0)",
    ]
    errors = [f"{name}[1] -> Discard" for name in ("same_link", "options", "ttl", "mtu") if routing]
    return ";\n".join(["DPDKInfo(16383)", "\n  -> ".join(path), *errors, ""])


def vpp(steps: tuple[str, ...], routes: dict[IPv4Network, str], rules: list[Rule]) -> str:
    if not steps:
        return "test l2patch rx port0 tx port1\n"
    lines = ["set interface ip address port0 10.0.0.1/32", f"set interface ip address port1 {HERE}/24"]
    lines += [f"set ip neighbor port1 {hop} {NEXT_MAC} static" for hop in HOPS]
    # Its ACL and NAT are features of the IP path, so it routes in every job.
    table = routes if "router" in steps else {IPv4Network("0.0.0.0/0"): HOPS[0]}
    lines += [f"ip route add {prefix} via {hop} port1" for prefix, hop in table.items()]
    if "firewall" in steps:
        lines += [
            f"set acl-plugin acl {' , '.join(map(Rule.vpp, rules))}",
            "set acl-plugin interface port0 input acl 0",
        ]
    if "nat" in steps:
        lines += ["nat44 plugin enable sessions 131072", f"nat44 add address {PUBLIC}"]
        lines += ["set interface nat44 in port0 out port1"]
    return "\n".join([*lines, ""])


def main(job: str, seed: str, folder: str) -> None:
    rng, steps = random.Random(seed), JOBS[job]
    routes = {prefix: rng.choice(HOPS) for prefix in make_prefixes(rng)}
    if "firewall" in steps:
        rules = [make_rule(rng, prefix) for prefix in list(routes)[: 100 if job == "acl100" else ROUTES]]
    else:
        rules = [Rule(True, INSIDE, prefix) for prefix in routes] + [Rule(False, INSIDE, UNROUTED)]
    files = {
        "job.click": click(steps, routes, rules, f"IPRewriter(pattern {PUBLIC} 1024-65535 - - 0 0)"),
        "flow.click": click(
            steps, routes, rules, f"FlowIPManager_DPDK(CAPACITY 131072, VERBOSE 0) -> FlowIPNAT(SIP {PUBLIC})"
        ),
        "job.vpp": vpp(steps, routes, rules),
        "allowed.rules": "".join(rule.classbench() for rule in rules if rule.allow),
        "denied.rules": "".join(rule.classbench() for rule in rules if not rule.allow),
    }
    for name, text in files.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
