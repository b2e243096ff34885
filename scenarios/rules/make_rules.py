"""Prints seeded rules for benchmarks: make_rules.py firewall|ids COUNT."""

import random
import string
import sys
from ipaddress import IPv4Network


def prefix(rng: random.Random, first_byte: int) -> IPv4Network:
    return IPv4Network((first_byte << 24 | rng.getrandbits(24), rng.choice([16, 20, 24, 24, 28, 32])), strict=False)


def firewall_rule(rng: random.Random, number: int) -> str:
    """In ClassBench's format, from which the generator can draw matching packets."""
    port = rng.randrange(1, 60000)
    last_port = port + rng.choice([0, 0, 0, rng.randrange(1000)])
    source_ports, protocol = rng.choice(["0 : 65535", "1024 : 65535"]), rng.choice(["0x06", "0x11"])
    return f"@{prefix(rng, 10)}\t{prefix(rng, 100)}\t{source_ports}\t{port} : {last_port}\t{protocol}/0xFF"


def ids_rule(rng: random.Random, number: int) -> str:
    content = "".join(rng.choices(string.ascii_letters, k=rng.randint(6, 24)))
    case = rng.choice(["", " nocase;"])
    return f'alert udp any any -> any any (msg:"Rule {number}"; content:"{content}";{case} sid:{9100000 + number};)'


if __name__ == "__main__":
    make, rng = {"firewall": firewall_rule, "ids": ids_rule}[sys.argv[1]], random.Random(1)
    for number in range(int(sys.argv[2])):
        print(make(rng, number))
