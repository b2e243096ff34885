"""The pattern language, against predicates written in Python."""

import json
import operator
import random
from ipaddress import ip_address, ip_network
from types import SimpleNamespace

import pytest
from dp import run, through
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop

HOSTS = {4: ["10.0.0.1", "10.0.0.2", "10.1.0.1", "192.168.7.9"], 6: ["2001:db8::1", "2001:db8:1::1", "fe80::1"]}
PORTS = [7, 22, 53, 80, 1023, 1024, 65535]


def draw_packet(rng):
    p = SimpleNamespace(version=rng.choice([4, 4, 6]), proto=rng.choice([6, 6, 17, 1]), ttl=rng.choice([1, 64, 255]))
    p.src, p.dst = (ip_address(rng.choice(HOSTS[p.version])) for _ in range(2))
    p.sport, p.dport, p.tos = rng.choice(PORTS), rng.choice(PORTS), rng.choice([0, 1, 3, 0xB8])
    p.flags, p.type = rng.choice([0x02, 0x12, 0x10, 0x11, 0x04]), rng.choice([0, 3, 8])
    offset, more = rng.choice([(0, 0)] * 4 + [(0, 1), (10, 0)])
    p.first, p.frag = offset == 0, bool(offset or more)
    p.ports, p.tcp = p.first and p.proto != 1, p.first and p.proto == 6
    transport = {6: TCP(sport=p.sport, dport=p.dport, flags=p.flags), 17: UDP(sport=p.sport, dport=p.dport)}
    p.transport = bytes(IP() / transport.get(p.proto, ICMP(type=p.type)) / bytes(48 if p.frag else 24))[20:]
    common = {"src": str(p.src), "dst": str(p.dst)}
    if p.version == 4:
        options = [IPOption_NOP()] * rng.choice([0, 0, 4, 40])
        header = IP(**common, ttl=p.ttl, tos=p.tos, proto=p.proto, frag=offset, flags=more, options=options)
    else:
        header = IPv6(**common, hlim=p.ttl, tc=p.tos)
        for extension in [IPv6ExtHdrHopByHop(), IPv6ExtHdrDestOpt()][: rng.randrange(3)]:
            header /= extension
        if p.frag:
            header /= IPv6ExtHdrFragment(offset=offset, m=more)
        header.lastlayer().nh = p.proto
    p.wire = bytes(header / p.transport)
    return p


def inside(address, network):
    return address in ip_network(network)


TESTS = {
    "tcp": lambda p: p.proto == 6,
    "ip proto 17": lambda p: p.proto == 17,
    "proto != tcp": lambda p: p.proto != 6,
    "ip proto > 5": lambda p: p.proto > 5,
    "tcpudp": lambda p: p.proto != 1,
    "ip": lambda p: p.version == 4,
    "ip6": lambda p: p.version == 6,
    "ip6 udp": lambda p: p.version == 6 and p.proto == 17,
    "ip vers 6": lambda p: p.version == 6,
    "src host 10.0.0.1": lambda p: inside(p.src, "10.0.0.1"),
    "10.0.0.2": lambda p: inside(p.src, "10.0.0.2") or inside(p.dst, "10.0.0.2"),
    "src and dst net 10.0.0.0/8": lambda p: inside(p.src, "10.0.0.0/8") and inside(p.dst, "10.0.0.0/8"),
    "dst net 10.0.0.0 mask 255.255.0.0": lambda p: inside(p.dst, "10.0.0.0/16"),
    "dst != 192.168.0.0/16": lambda p: not inside(p.dst, "192.168.0.0/16"),
    "src host & 0.0.0.255 == 0.0.0.1": lambda p: p.version == 4 and int(p.src) & 255 == 1,
    "src 10.0.0.1 or 10.1.0.1": lambda p: inside(p.src, "10.0.0.1") or inside(p.src, "10.1.0.1"),
    "dst net inner": lambda p: inside(p.dst, "10.0.0.0/24"),
    "dst inner": lambda p: inside(p.dst, "10.0.0.2"),
    "src net 2001:db8::/47": lambda p: inside(p.src, "2001:db8::/47"),
    "dst host fe80::1": lambda p: inside(p.dst, "fe80::1"),
    "www": lambda p: p.ports and 80 in (p.sport, p.dport),
    "dst udp port dns": lambda p: p.ports and p.proto == 17 and p.dport == 53,
    "tcp src port 22 or 80": lambda p: p.tcp and p.sport in (22, 80),
    "src tcp port != 22": lambda p: p.tcp and p.sport != 22,
    "dst port>=1024": lambda p: p.ports and p.dport >= 1024,
    "port > 1023": lambda p: p.ports and max(p.sport, p.dport) > 1023,
    "port < 1024": lambda p: p.ports and max(p.sport, p.dport) < 1024,
    "src port & 10 == 2": lambda p: p.ports and p.sport & 10 == 2,
    "src port & 0x405 > 4": lambda p: p.ports and p.sport & 0x405 > 4,
    "syn": lambda p: p.tcp and p.flags & 2,
    "fin ack": lambda p: p.tcp and p.flags & 0x11 == 0x11,
    "tcp opt rst": lambda p: p.tcp and p.flags & 4,
    "tcp[13] & 0x14": lambda p: p.tcp and p.flags & 0x14,
    "tcp win 8192": lambda p: p.tcp,
    "icmp type echo": lambda p: p.first and p.proto == 1 and p.type == 8,
    "icmp type != 3": lambda p: p.first and p.proto == 1 and p.type != 3,
    "unreachable": lambda p: p.first and p.proto == 1 and p.type == 3,
    "ip frag": lambda p: p.frag,
    "unfrag": lambda p: not p.frag,
    "ip ttl <= 64": lambda p: p.ttl <= 64,
    "ip dscp 46": lambda p: p.tos >> 2 == 46,
    "ip tos > 1": lambda p: p.tos > 1,
    "ect": lambda p: p.tos & 3,
    "ip ce": lambda p: p.tos & 3 == 3,
    "ip hl > 5": lambda p: p.version == 4 and p.wire[0] & 15 > 5,
    "ip len < 60": lambda p: p.version == 4 and len(p.wire) < 60,
    "ip[16:4] > 0x0a000001": lambda p: p.version == 4 and int(p.dst) > 0x0A000001,
    "transp[1:2] >= 0x1600": lambda p: p.first and p.transport[1:3] >= b"\x16\0",
    "udp[40] 0": lambda p: p.first and p.proto == 17 and len(p.transport) > 40,
    "src ether host 2:0:0:0:0:1": lambda p: True,
    "TRUE": lambda p: True,
}


def draw_pattern(rng, depth):
    if depth == 0:
        text = rng.choice(list(TESTS))
        # A bare value would borrow the qualifiers of the test before it, so a true one without any comes first.
        return f"(ether[5] 0 and {text})", TESTS[text]
    (a, f), (b, g), (c, h) = (draw_pattern(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice(
        [
            (f"not {a}", lambda p: not f(p)),
            (f"({a} && {b})", lambda p: f(p) and g(p)),
            (f"!({a} {b})", lambda p: not (f(p) and g(p))),
            (f"({a} or {b} and {c})", lambda p: f(p) or (g(p) and h(p))),
            (f"({a} ? {b} : {c})", lambda p: g(p) if f(p) else h(p)),
        ]
    )


@pytest.mark.parametrize("fuse", ["off", "on"])
def test_patterns_agree_with_python(tmp_path, fuse):
    """Every packet is offered once for each pattern, whose number is in its Ethernet destination."""
    rng = random.Random(1)
    patterns = [*TESTS.items(), *(draw_pattern(rng, 3) for _ in range(120))]
    packets = [draw_packet(rng) for _ in range(100)]
    rules = ", ".join(f"allow ether[0:2] {index} and ({text})" for index, (text, _) in enumerate(patterns))
    offers = {
        index.to_bytes(2) + bytes.fromhex("00000000 020000000001 0800") + packet.wire: (text, bool(holds(packet)))
        for index, (text, holds) in enumerate(patterns)
        for packet in packets
    }
    chain = f"MarkIPHeader(14) -> IPFilter({rules})"
    passed = set(
        through(tmp_path, chain, list(offers), f"--fuse={fuse}", extra="AddressInfo(inner 10.0.0.2/24)").frames
    )
    assert {text for frame, (text, expected) in offers.items() if (frame in passed) != expected} == set()


def test_json_has_the_normal_form():
    rules = "deny src net 10.0.0.0/8 and dst udp port < 1024, allow all"
    document = json.loads(run(f"Idle -> f :: IPFilter({rules}) -> Discard", "-q", "-h", "f.rules_json").stdout)
    deny, allow = document["rules"]
    [term] = deny["terms"]
    assert {c["field"]: (c["low"], c["high"]) for c in term} == {
        "ipv4": (1, 1),
        "ip[12:4]": (10 << 24, (11 << 24) - 1),
        "protocol": (17, 17),
        "transp_length": (4, 65535),
        "transp[2:2]": (0, 1023),
    }
    assert (deny["output"], allow["output"], allow["terms"]) == (None, 0, [[]])


def test_a_long_negated_list_stays_small():
    hosts = " or ".join(f"src 10.{i}.0.1" for i in range(200))
    result = run(f"Idle -> f :: IPFilter(allow not ({hosts})) -> Discard", "-q", "-h", "f.rules_json")
    assert len(json.loads(result.stdout)["rules"][0]["terms"]) == 202


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("alow tcp", "did you mean 'allow'"),
        ("3 tcp", "output 3, which is not connected"),
        ("allow tcp dst prot 80", "did you mean 'port'"),
        ("allow dst port 70000", "70000 is out of range"),
        ("allow src 10.0.0.256", "cannot read '10.0.0.256'"),
        ("allow src host > 10.0.0.1", "only with == and !="),
        ("allow tcp and", "ends where a test should follow"),
        ("allow tcp udp", "'udp' conflicts"),
        ("allow icmp port 7", "no ports"),
        ("allow echo", "ambiguous"),
        ("allow 80", "expected a field"),
        ("allow ip[0:5] 1", "1 to 4 bytes"),
        ("allow tcp ? syn", "expected ':'"),
        ("allow " + "(" * 600 + "tcp" + ")" * 600, "nested more than"),
        ("allow " + " ".join(f"(ip[{i}:2] {' or '.join(map(str, range(70)))})" for i in (0, 2, 4)), "too many"),
        ("file missing.rules", "cannot read missing.rules"),
    ],
    ids=operator.itemgetter(slice(24)),
)
def test_a_bad_rule_is_explained(rule, message):
    result = run(f"Idle -> IPFilter(deny udp,\n{rule}) -> Discard", "-q", check=False)
    assert result.returncode != 0
    assert message in result.stderr
