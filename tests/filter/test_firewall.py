"""Fragments, connection tracking, handlers and the shared captures."""

import pytest
from dp import run, through, write_pcap
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrRouting
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap, wrpcap

LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
OUT, BACK = IP(src="10.0.0.1", dst="8.8.8.8"), IP(src="8.8.8.8", dst="10.0.0.1")
SIX = IPv6(src="fd00::1", dst="2001:db8::1")
TRACKING = "CONNTRACK true, deny dst port 23, allow src net 10.0.0.0/8 or fd00::/8"


def check(tmp_path, rules, cases, *flags, **more):
    """`cases` pairs each packet with whether it passes."""
    frames = [bytes(LINK / packet).ljust(60, b"\xff") for packet, _ in cases]
    result = through(tmp_path, f"MarkIPHeader(14) -> f :: IPFilter({rules})", frames, *flags, **more)
    assert result.frames == [frame for frame, (_, passes) in zip(frames, cases, strict=True) if passes]
    return result


def test_nothing_slips_past_a_rule(tmp_path):
    syn = bytes(TCP(dport=22, flags="S"))
    ends = {"src": "10.0.0.1", "dst": "8.8.8.8"}
    chain = SIX / IPv6ExtHdrDestOpt() / IPv6ExtHdrRouting()
    cases = [
        (OUT / TCP(dport=22, flags="A"), True),
        (OUT / TCP(dport=22, flags="S"), False),
        (IP(**ends, proto=6, flags="MF") / syn[:8], False),
        (IP(**ends, proto=6, frag=1) / syn[8:], False),
        (IP(**ends, proto=6, frag=3) / syn, True),
        *((piece, True) for piece in fragment(OUT / UDP() / bytes(16), 8)),
        (IP(**ends, ihl=15, proto=6) / syn, False),
        (chain / TCP(dport=22, flags="A"), True),
        (chain / TCP(dport=22, flags="S"), False),
        (SIX / IPv6ExtHdrFragment(nh=6, m=1) / syn[:8], False),
        (SIX / IPv6ExtHdrFragment(nh=6, offset=1) / syn[8:], False),
        (SIX / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrDestOpt(nh=60), False),
        (SIX / IPv6ExtHdrFragment() / IPv6ExtHdrFragment(nh=6) / syn, False),
    ]
    check(tmp_path, "deny dst port 22 and syn, allow all", cases)


@pytest.mark.parametrize("fuse", ["off", "on"])
def test_only_answers_come_in(tmp_path, fuse):
    query = OUT / UDP(sport=5000, dport=53)
    error = ICMP(type=3, code=3) / query
    cases = [
        (BACK / TCP(sport=80, dport=4000, flags="SA"), False),
        (OUT / TCP(sport=4000, dport=80, flags="S"), True),
        (BACK / TCP(sport=80, dport=4000, flags="SA"), True),
        (BACK / TCP(sport=80, dport=4000, flags="S"), False),
        (BACK / TCP(sport=80, dport=4000, flags="A") / b"data", True),
        (BACK / TCP(sport=80, dport=4001, flags="A"), False),
        (OUT / TCP(sport=4000, dport=23, flags="S"), False),
        (BACK / TCP(sport=23, dport=4000, flags="SA"), False),
        (BACK / error, False),
        (query, True),
        (BACK / error, True),
        (IP(src="8.8.8.8", dst="10.0.0.2") / error, False),
        *((piece, True) for piece in fragment(BACK / UDP(sport=53, dport=5000) / bytes(100), 48)),
        *((piece, False) for piece in fragment(BACK / UDP(sport=53, dport=5001) / bytes(100), 48)),
        (OUT / ICMP(type=8, id=7), True),
        (BACK / ICMP(type=0, id=7), True),
        (BACK / ICMP(type=8, id=7), False),
        (SIX / UDP(sport=1, dport=2), True),
        (IPv6(src=SIX.dst, dst=SIX.src) / UDP(sport=2, dport=1), True),
        (IPv6(src=SIX.dst, dst=SIX.src) / UDP(sport=2, dport=3), False),
    ]
    result = check(tmp_path, TRACKING, cases, f"--fuse={fuse}", read=["f.flow_count"])
    assert int(result.handlers["f.flow_count"]) == 4


def test_a_full_table_refuses_only_new_connections(tmp_path):
    cases = [(OUT / UDP(sport=port), port < 3) for port in (1, 2, 3, 1)] + [(BACK / UDP(dport=2), True)]
    check(tmp_path, f"{TRACKING}, CAPACITY 2", cases)


def test_connections_expire_and_replies_take_their_own_output(tmp_path):
    def tcp(header, port, flags):
        ports = (port, 80) if header is OUT else (80, port)
        return header / TCP(sport=ports[0], dport=ports[1], flags=flags) / b"x"

    timeline = [
        *((1, tcp(header, port, "A")) for port in (1, 2) for header in (OUT, BACK)),
        (1, tcp(OUT, 2, "R")),
        (1, OUT / UDP()),
        (9, BACK / UDP()),
        (30, BACK / UDP()),
        (30, tcp(BACK, 2, "A")),
        (30, tcp(BACK, 1, "A")),
        (200, tcp(BACK, 1, "A")),
    ]
    packets = [LINK / packet for _, packet in timeline]
    for packet, (time, _) in zip(packets, timeline, strict=True):
        packet.time = time
    wrpcap(str(tmp_path / "in"), packets)
    config = f"""FromDump(in, TIMING true, STOP true) -> MarkIPHeader(14)
        -> f :: IPFilter({TRACKING}, REPLY_OUTPUT 1, TIMEOUT 10, TCP_TIMEOUT 100) -> Discard; f[1] -> ToDump(replies)"""
    run(config, "--simtime", cwd=tmp_path)
    assert list(map(bytes, rdpcap(str(tmp_path / "replies")))) == [bytes(packets[i]) for i in (1, 3, 6, 9)]


def test_rules_change_at_run_time_or_not_at_all(tmp_path):
    write_pcap(tmp_path / "in", [LINK / OUT / UDP()])
    config = """s :: FromDump(in, ACTIVE false) -> Strip(14) -> MarkIPHeader
        -> c :: IPClassifier(tcp, -) -> f :: IPFilter(deny all) -> Discard; c[1] -> Discard;
        Script(write c.pattern0 udp, write f.rules allow dst port 53, write f.rules allow nonsense,
               write s.active true, wait 1, print $(f.hits), print $(f.reads), stop)"""
    result = run(config, "--simtime", check=False, cwd=tmp_path)
    fields = result.stdout.splitlines()
    assert result.stdout.startswith("1\tdst port 53\n")
    assert ("dst port" in fields, "src port" in fields) == (True, False)
    assert "nonsense" in result.stderr


@pytest.mark.parametrize("protocol", ["esp", "ah+esp"])
def test_the_shared_captures_pass_through_every_function(tmp_path, test_data, protocol):
    """All that the firewall allows comes out of the tunnel as it went in."""
    captures = sorted((test_data / "pcap").iterdir())
    sources = "".join(f"FromDump({path}, STOP true, FORCE_IP true) -> f;\n" for path in captures)
    tunnel = f"256, EPHEMERAL true, PROTOCOL {protocol}"
    config = f"""f :: IPFilter(CONNTRACK true, deny tcp[40:4] 7, deny ether[0] 0x33, deny ip6 and icmp6, allow all)
        -> TrafficShaper(1Gbps, CAPACITY 0, BURST 100000000) -> into :: VPNEncap(fd00::1, fd00::2, {tunnel})
        -> out :: VPNDecap({tunnel}) -> Discard; {sources} DriverManager({"wait, " * len(captures)} stop)"""
    result = run(config, "-h", "into.count", "-h", "out.count")
    sealed, opened = (int(word) for word in result.stdout.split() if word.isdigit())
    assert sealed == opened > 1000
