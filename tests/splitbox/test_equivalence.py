"""Both schemes, with 2, 3 and 5 processors, give exactly the packets of the plain function."""

import random
from ipaddress import ip_address, ip_network

import dp
import pytest
import splitbox_rig as rig
import yaml
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_LSRR, IPOption_NOP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, IPv6ExtHdrRouting
from scapy.layers.l2 import Dot1Q, Ether

from weir.splitbox.sources import read_policy
from weir.splitbox.tree import flatten

VARIANTS = [{"processors": count, "paper": paper, "blinds": 3} for paper in (False, True) for count in (2, 3, 5)]
ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def through_all(folder, tree, frames, plain="Null", variants=VARIANTS):
    """The frames out of `plain`, and those out of each variant."""
    dp.write_pcap(folder / "in.pcap", frames)
    config = f"""source :: FromDump(in.pcap, ACTIVE false, STOP true, FORCE_IP true, BURST 7) -> all :: Tee;
        all -> {plain} -> ToDump(plain.pcap); DriverManager({rig.ONCE});"""
    for number, settings in enumerate(variants, 1):
        inside = rig.parties(rig.deal(tree, folder / str(number), **settings))
        config += f"all [{number}] -> {{ {inside} }} -> ToDump({number}.pcap);"
    dp.run(config, "--simtime", cwd=folder)
    return dp.read_pcap(folder / "plain.pcap"), [dp.read_pcap(folder / f"{n + 1}.pcap") for n in range(len(variants))]


def address(rng, version):
    return str(ip_address(("10.0.0.0", "2001:db8::")[version == 6]) + rng.randrange(16))


def random_test(rng):
    """A pattern, and the same in Python."""
    side, version, low = rng.choice(["src", "dst"]), rng.choice([4, 6]), rng.randrange(1000, 1030)
    net = ip_network(f"{address(rng, version)}/{(32, 128)[version == 6] - rng.randrange(1, 4)}", strict=False)
    high = low + rng.randrange(30)
    return rng.choice(
        [
            (f"{side} net {net}", lambda p: ip_address(p[side]) in net),
            (f"not {side} net {net}", lambda p: ip_address(p[side]) not in net),
            (f"{side} port >= {low} and {side} port <= {high}", lambda p: low <= p[f"{side}_port"] <= high),
            (f"udp or {side} port {low}", lambda p: p["kind"] is UDP or p[f"{side}_port"] == low),
            ("tcp and ip ttl < 40", lambda p: p["kind"] is TCP and p["ttl"] < 40),
        ]
    )


def random_rules(rng, tests, depth=0):
    rules = []
    for _ in range(rng.randint(3, 5)):
        pattern, tests[pattern] = random_test(rng)
        rule = {"match": pattern, "then": rng.choice(["allow", "allow", "drop"])}
        if depth < 2 and rng.random() < 0.4:
            rule["then"] = random_rules(rng, tests, depth + 1)
        addresses = ["192.0.2.77", "172.16.0.0/12", "198.51.100.128/25", "2001:db8:5::9", "fd00::/8"]
        changes = {key: rng.choice(addresses) for key in ("src", "dst")}
        changes |= {key: rng.randrange(65536) for key in ("src_port", "dst_port")}
        rules.append(rule | {"set": dict(rng.sample(sorted(changes.items()), rng.randrange(4)))})
    return rules


def substituted(old, new):
    if isinstance(new, int):
        return new
    old, net = ip_address(old), ip_network(new)
    return str(net[int(old) & int(net.hostmask)] if old.version == net.version else old)


def plain_tree(rules, tests, packet, result):
    for rule in rules:
        if tests[rule["match"]](packet):
            result = result | {key: substituted(result[key], new) for key, new in rule["set"].items()}
            if isinstance(rule["then"], list):
                return plain_tree(rule["then"], tests, packet, result)
            return result if rule["then"] == "allow" else None
    return None


def build(p):
    """Scapy computes the checksums afresh."""
    ends = {"src": p["src"], "dst": p["dst"]}
    if ":" in p["src"]:
        ip = IPv6(**ends, hlim=p["ttl"]) / IPv6ExtHdrHopByHop() if p["extra"] else IPv6(**ends, hlim=p["ttl"])
    else:
        ip = IP(**ends, ttl=p["ttl"], options=[IPOption_NOP()] * 4 * p["extra"])
    link = ETHER / Dot1Q(vlan=7) if p["tagged"] else ETHER
    return bytes(link / ip / p["kind"](sport=p["src_port"], dport=p["dst_port"]) / p["payload"])


@pytest.mark.parametrize("seed", range(4))
def test_random_trees(tmp_path, seed):
    rng, tests = random.Random(seed), {}
    rules = random_rules(rng, tests)
    packets = [
        {side: address(rng, version) for side in ("src", "dst")}
        | {side: rng.randrange(995, 1050) for side in ("src_port", "dst_port")}
        | {"kind": rng.choice([TCP, UDP]), "ttl": rng.randrange(1, 80), "payload": rng.randbytes(rng.randrange(1460))}
        | {"extra": rng.random() < 0.2, "tagged": rng.random() < 0.2}
        for version in rng.choices([4, 6], k=120)
    ]
    results = [plain_tree(rules, tests, packet, packet) for packet in packets]
    expected = [build(result) for result in results if result]
    assert None in results and any(result not in packets for result in results if result)
    tree = rig.compile_policy(tmp_path, yaml.safe_dump(rules), "policy.yml")
    variants = [*VARIANTS, {"packets_per_key": 8}, {"paper": True, "dummies": 0.5}]
    for frames in through_all(tmp_path, tree, map(build, packets), variants=variants)[1]:
        assert frames == expected


@pytest.mark.parametrize(("name", "count"), [("acl1_1k", 60), ("fw1_1k", 60), ("acl1_10k.gz", 12), ("fw1_10k.gz", 6)])
def test_classbench(tmp_path, test_data, name, count):
    path = test_data / "classbench" / name
    traffic = f"TrafficGenerator(RULES {path}, FLOWS 20000, LIMIT 20000, STOP true) -> ToDump(drawn.pcap)"
    dp.run(traffic, cwd=tmp_path, program=dp.RELEASE)
    frames = random.Random(1).sample(dp.read_pcap(tmp_path / "drawn.pcap"), count)
    tree = flatten(read_policy(path, ["allow", "deny"]))
    plain, results = through_all(tmp_path, tree, frames, f"IPFilter(file {path} allow deny)")
    assert 0 < len(plain) < count
    assert results == [plain] * len(VARIANTS)


@pytest.fixture(scope="module")
def captured(test_data, tmp_path_factory):
    """Every IP packet of the captures, behind an Ethernet header."""
    folder = tmp_path_factory.mktemp("captures")
    sources = "".join(f"FromDump({path}, FORCE_IP true) -> all;" for path in sorted(test_data.glob("pcap/*")))
    config = f"all :: StripToNetworkHeader -> ToDump(all.pcap); {sources} DriverManager(wait 1s)"
    dp.run(config, "--simtime", cwd=folder)
    packets = dp.read_pcap(folder / "all.pcap")
    return [bytes(ETHER)[:12] + (b"\x08\x00" if ip[0] >> 4 == 4 else b"\x86\xdd") + ip for ip in packets]


FILTER = """
    deny tcp opt fin
    allow icmp type echo or icmp6
    deny ip frag and ip len > 600
    allow udp and (port 53 or src port > 5000)
    deny ip6 and src net fe80::/10
    allow tcp[20:2] 0x0101 and tcp win > 1000 or ip[40] 0x47 or udp[9] 1 or tcp[30] 0 or ether[70] 3
    allow ether src host 02:00:00:00:00:01 and tcp dst port < 1024 and not src net 141.142.0.0/16
"""


def test_captures_are_filtered_alike(tmp_path, captured):
    tree = rig.compile_policy(tmp_path, FILTER)
    plain, results = through_all(tmp_path, tree, captured, "IPFilter(file policy.rules)")
    assert 100 < len(plain) < len(captured) - 100
    assert results == [plain] * len(VARIANTS)


NAT = "[{set: {src: 192.0.2.1, dst: 'fd00::1', src_port: 7}, then: [{set: {dst: 192.0.2.2, src: 'fd00::2'}}]}]"


def recomputed(frame, translate):
    packet = Ether(frame)
    ip = packet.payload
    if translate:
        ip.src, ip.dst = ("192.0.2.1", "192.0.2.2") if isinstance(ip, IP) else ("fd00::2", "fd00::1")
    if isinstance(ip, IP):
        del ip.chksum
    transport = ip.payload
    while type(transport).__name__.startswith("IPv6ExtHdr"):
        transport = transport.payload
    if translate and isinstance(transport, TCP | UDP):
        transport.sport = 7
    if hasattr(transport, "cksum") and isinstance(ip, IPv6):
        transport.cksum = None
    elif isinstance(transport, TCP) or (isinstance(transport, UDP) and transport.chksum):
        transport.chksum = None
    return bytes(packet)


def test_captures_are_rewritten_with_right_checksums(tmp_path, captured):
    def can_be_recomputed(frame):
        packet = Ether(frame)
        whole = IPv6ExtHdrFragment not in packet and not (IP in packet and packet[IP].flags.MF)
        return whole and recomputed(frame, translate=False) == frame

    frames = list(filter(can_be_recomputed, captured[::4]))
    expected = [recomputed(frame, translate=True) for frame in frames]
    assert len(frames) > 100
    for result in through_all(tmp_path, rig.compile_policy(tmp_path, NAT, "nat.yml"), frames)[1]:
        assert result == expected


def test_rewriting_odd_packets(tmp_path):
    def packets(four, six, port):
        whole = [
            IP(**four) / UDP(sport=port, chksum=0),
            IP(**four) / ICMP(id=5),
            IP(**four, options=[IPOption_LSRR(routers=["10.9.9.9"])]) / TCP(sport=port),
            IPv6(**six) / IPv6ExtHdrRouting(addresses=["2001:db8::77"]) / UDP(sport=port),
            IP(**four) / UDP(sport=port) / bytes(range(256)) / bytes(8700),
        ]
        return [bytes(ETHER / each) for each in [*whole, *fragment(IP(**four) / UDP(sport=port) / bytes(99), 48)]]

    before = packets({"src": "10.0.0.1", "dst": "10.0.0.2"}, {"src": "2001:db8::1", "dst": "2001:db8::2"}, 99)
    after = packets({"src": "192.0.2.1", "dst": "192.0.2.2"}, {"src": "fd00::2", "dst": "fd00::1"}, 7)
    tree = rig.compile_policy(tmp_path, NAT, "nat.yml")
    assert through_all(tmp_path, tree, before, variants=[{}, {"paper": True}])[1] == [after, after]
