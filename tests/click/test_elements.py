"""The general elements, with Scapy as the judge of their packets."""

import random

import dp
import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR, fragment
from scapy.layers.inet6 import (
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6ND_Redirect,
    ICMPv6NDOptSrcLLAddr,
    ICMPv6TimeExceeded,
    IPv6,
    IPv6ExtHdrDestOpt,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether

A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
ENDS = {"src": "1.0.0.1", "dst": "2.0.0.2"}
ENDS6 = {"src": "2001:db8::1", "dst": "2001:db8::2"}
DATA = b"odd payload"
SEGMENT = TCP(sport=1, dport=2, seq=3, ack=4) / DATA
LINK = Ether(src=A, dst=B)

CHANGES = {
    "UDPIPEncap(1.0.0.1, 1, 2.0.0.2, ntp)": (DATA, IP(**ENDS, id=0, ttl=250) / UDP(sport=1, dport=123) / DATA),
    "UDPIP6Encap(2001:db8::1, 1, 2001:db8::2, 2)": (DATA, IPv6(**ENDS6, hlim=255) / UDP(sport=1, dport=2) / DATA),
    "MarkIPHeader -> SetIPChecksum -> SetTCPChecksum -> CheckTCPHeader": (
        IP(**ENDS, chksum=1) / TCP(sport=1, dport=2, seq=3, ack=4, chksum=1) / DATA,
        IP(**ENDS) / SEGMENT,
    ),
    "MarkIPHeader -> StoreIPAddress(9.9.9.9, dst) -> SetIPDSCP(46) -> IPMirror": (
        IP(**ENDS) / SEGMENT,
        IP(src="9.9.9.9", dst="1.0.0.1", tos=184) / TCP(sport=2, dport=1, seq=4, ack=3) / DATA,
    ),
    "MarkIPHeader -> ICMPError(2.0.0.9, unreachable, needfrag, PMTU 1200)": (
        IP(**ENDS) / SEGMENT,
        IP(src="2.0.0.9", dst="1.0.0.1", id=0, ttl=200) / ICMP(type=3, code=4, nexthopmtu=1200) / IP(**ENDS) / SEGMENT,
    ),
    "CheckIP6Header -> ICMP6Error(::9, 3, 0)": (
        IPv6(**ENDS6) / SEGMENT,
        IPv6(src="::9", dst=ENDS6["src"], hlim=255) / ICMPv6TimeExceeded() / bytes(IPv6(**ENDS6) / SEGMENT),
    ),
    "CheckIP6Header -> CheckTCPHeader -> DecIP6HLIM": (
        bytes(IPv6(**ENDS6) / SEGMENT) + b"padding",
        IPv6(**ENDS6, hlim=63) / SEGMENT,
    ),
    "VLANEncap(7, 5)": (LINK / IP(**ENDS), LINK / Dot1Q(vlan=7, prio=5) / IP(**ENDS)),
    f"ARPResponder(2.0.0.0/8 {B})": (
        LINK / ARP(hwsrc=A, psrc="1.0.0.1", pdst="2.0.0.2"),
        Ether(src=B, dst=A) / ARP(op=2, hwsrc=B, psrc="2.0.0.2", hwdst=A, pdst="1.0.0.1"),
    ),
    "Pad(9000)": (DATA, DATA.ljust(9000, b"\0")),
}


@pytest.mark.parametrize("elements", CHANGES)
def test_packets_change_as_scapy_expects(tmp_path, elements):
    before, after = CHANGES[elements]
    assert dp.through(tmp_path, elements, [before]).frames == [bytes(after)]


def test_fused_kernels_agree_on_damaged_packets(tmp_path):
    chance = random.Random(1)
    frames = []
    for whole in [IP(**ENDS, options=[IPOption_RR()]) / SEGMENT, IP(**ENDS) / ICMP() / DATA, IP(**ENDS) / UDP()] * 100:
        frame = bytearray(bytes(whole))
        frame[chance.randrange(len(frame))] = chance.randrange(256)
        frames.append(frame[: chance.randrange(15, 2 * len(frame))])
    path = (
        "MarkIPHeader -> IPPrint(PAYLOAD hex, OUTFILE printed) -> IPReassembler -> IPMirror -> SetIPECN(ce) "
        "-> ToIPSummaryDump(dump, BAD_PACKETS true, FIELDS ip_opt tcp_opt payload icmp_code_name) "
        f"-> IPEncap(4, 1.0.0.1, DST_ANNO) -> EtherVLANEncap(0x800, {A}, {B}, 5) -> VLANDecap -> Truncate(70)"
    )
    plain = dp.through(tmp_path, path, frames, "--fuse=off").frames
    assert len(plain) > 200
    assert dp.through(tmp_path, path, frames, "--fuse=on").frames == plain


def test_fragments_in_any_order_make_the_datagram(tmp_path):
    whole = IP(**ENDS, id=5) / UDP() / random.Random(1).randbytes(5000)
    pieces = fragment(whole, 400)
    pieces = [*random.Random(2).sample(pieces, len(pieces))]
    overlapping = [IP(**ENDS, id=6, flags="MF") / bytes(16), IP(**ENDS, id=6, frag=1) / bytes(16)]
    frames = [pieces[0], *overlapping, *pieces]
    assert dp.through(tmp_path, "MarkIPHeader -> IPReassembler", frames).frames == [bytes(whole)]


def test_neighbour_discovery_resolves_and_then_caches(tmp_path):
    extra = f"nd[1] -> ToDump(asked.pcap) -> IP6NDAdvertiser(2001:db8::/64 {B}) -> ToDump(told.pcap) -> [1]nd"
    packet = IPv6(**ENDS6) / SEGMENT
    path = f"GetIP6Address(24) -> nd :: IP6NDSolicitor(2001:db8::1, {A})"
    assert dp.through(tmp_path, path, [packet] * 3, extra=extra).frames == [bytes(LINK / packet)] * 3
    query = (
        IPv6(src=ENDS6["src"], dst="ff02::1:ff00:2") / ICMPv6ND_NS(tgt=ENDS6["dst"]) / ICMPv6NDOptSrcLLAddr(lladdr=A)
    )
    assert dp.read_pcap(tmp_path / "asked.pcap") == [bytes(Ether(src=A, dst="33:33:ff:00:00:02") / query)]
    assert Ether(dp.read_pcap(tmp_path / "told.pcap")[0])[ICMPv6ND_NA].tgt == ENDS6["dst"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Queue -> RatedUnqueue(1000)", 1000 + 20),
        ("Queue -> Shaper(300) -> Unqueue", 300),
        ("Queue -> BandwidthShaper(80kbps) -> Unqueue", 100),
        ("Queue -> LinkUnqueue(500ms, 80kbps)", 50),
        ("Queue -> TimedUnqueue(10ms, 2)", 200),
    ],
)
def test_rates_hold_for_a_simulated_second(path, expected):
    config = f"InfiniteSource(LENGTH 100) -> {path} -> c :: Counter -> Discard; DriverManager(wait 1)"
    assert int(dp.read(config, ["c.count"], "--simtime")["c.count"]) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    ("scheduler", "counts"),
    [("RoundRobinSched", [60, 60]), ("PrioSched", [120, 0]), ("StrideSched(1, 3)", [30, 90]), ("DRRSched", [100, 20])],
)
def test_schedulers_share_as_promised(scheduler, counts):
    config = f"a :: InfiniteSource(LENGTH 100), b :: InfiniteSource(LENGTH 500) => {scheduler} -> Unqueue(LIMIT 120)"
    values = dp.read(config + " -> Discard; DriverManager(wait 1)", ["a.count", "b.count"], "--simtime")
    assert list(map(int, values.values())) == pytest.approx(counts, abs=1)


def test_a_summary_dump_survives_a_round_trip_however_it_was_saved(tmp_path):
    fields = "timestamp ip_src sport ip_dst dport ip_proto ip_opt tcp_flags tcp_opt payload"
    lines = [
        '1.000000001 1.0.0.1 1 2.0.0.2 2 T rr{1.2.3.4}+2 SA mss1400;sackok;ts1:2;99=1:2 "a b\\000"',
        '2.500000 1.0.0.1 3 2.0.0.2 4 U ts.preip{1.0.0.1=1^1.0.0.2}++3 - - ""',
    ]
    (tmp_path / "in").write_bytes("\r\n".join([f"\ufeff!data {fields}", "", *lines]).encode())
    config = f"FromIPSummaryDump(in, STOP true, CHECKSUM true) -> CheckIPHeader -> ToIPSummaryDump(-, FIELDS {fields})"
    assert dp.run(config, cwd=tmp_path).stdout.splitlines()[2:] == lines


def test_a_bad_summary_line_fails_the_run_and_is_named(tmp_path):
    (tmp_path / "in").write_text("!data src\n1.0.0.1\n1.0.0\n")
    result = dp.run("FromIPSummaryDump(in) -> Discard", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "in:3: ip_src: expected an IP address" in result.stderr


def test_icmpv6_errors_are_not_about_errors_redirects_or_groups(tmp_path):
    ping = IPv6(**ENDS6) / IPv6ExtHdrDestOpt() / ICMPv6EchoRequest()
    to_group = IPv6(src=ENDS6["src"], dst="ff0e::1") / SEGMENT
    unanswered = [IPv6(**ENDS6) / IPv6ExtHdrDestOpt() / ICMPv6TimeExceeded(), IPv6(**ENDS6) / ICMPv6ND_Redirect()]
    for error, answered in {"3, 0": [ping], "2, 0": [ping, to_group], "4, 2": [ping, to_group]}.items():
        errors = dp.through(tmp_path, f"CheckIP6Header -> ICMP6Error(::9, {error})", [*unanswered, ping, to_group])
        assert [frame[48:] for frame in errors.frames] == list(map(bytes, answered))


def test_only_valid_neighbour_solicitations_are_answered(tmp_path):
    asking, option = ICMPv6ND_NS(tgt=ENDS6["dst"]), ICMPv6NDOptSrcLLAddr(lladdr=A)
    testing = LINK / IPv6(src="::", dst="ff02::1:ff00:2") / asking
    invalid = [
        testing / option,
        LINK / IPv6(src="::", dst=ENDS6["dst"]) / asking,
        LINK / IPv6(**ENDS6) / ICMPv6ND_NS(tgt="ff02::1"),
        LINK / IPv6(**ENDS6, hlim=254) / asking,
    ]
    answers = dp.through(tmp_path, f"IP6NDAdvertiser(::/0 {B})", [*invalid, testing]).frames
    assert [(Ether(frame)[IPv6].dst, Ether(frame)[ICMPv6ND_NA].S) for frame in answers] == [("ff02::1", 0)]


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("UDPIPEncap(1.0.0.1, 1, 2.0.0.2, 2)", lambda n: IP(**ENDS, id=n, ttl=250) / UDP(sport=1, dport=2)),
        ("UDPIP6Encap(2001:db8::1, 1, 2001:db8::2, 2)", lambda n: IPv6(**ENDS6, hlim=255) / UDP(sport=1, dport=2)),
        ("ICMPPingEncap(1.0.0.1, 2.0.0.2, IDENTIFIER 7)", lambda n: IP(**ENDS, id=n, ttl=255) / ICMP(id=7, seq=n)),
    ],
)
def test_checksums_are_right_at_every_length_and_over_an_old_one(tmp_path, path, headers):
    payloads = [random.Random(length).randbytes(length) for length in range(1, 140)]
    wanted = [bytes(headers(number) / payload) for number, payload in enumerate(payloads)]
    assert dp.through(tmp_path, path, payloads).frames == wanted
    again = "SetICMPChecksum" if "ICMP" in path else "SetUDPChecksum"
    assert dp.through(tmp_path, f"{path} -> {again}", payloads).frames == wanted


def test_a_batch_that_leaves_by_many_exits_keeps_each_one_in_order(tmp_path):
    rng = random.Random(1)
    frames = [bytes([rng.randrange(4), number]) + bytes(rng.choice([20, 40])) for number in range(256)]
    dp.write_pcap(tmp_path / "in.pcap", frames)
    config = """FromDump(in.pcap, STOP true, BURST 256) -> Queue -> Unqueue(256) -> c :: Classifier(0/00, 0/01, 0/02);
        c[0] -> ToDump(0.pcap); c[1] -> ToDump(1.pcap); c[2] -> short :: CheckLength(30) -> ToDump(2.pcap);
        short[1] -> ToDump(3.pcap)"""
    dp.run(config, cwd=tmp_path)
    exits = [None if frame[0] == 3 else frame[0] + (frame[0] == 2 and len(frame) > 30) for frame in frames]
    for output in range(4):
        wanted = [frame for frame, taken in zip(frames, exits, strict=True) if taken == output]
        assert dp.read_pcap(tmp_path / f"{output}.pcap") == wanted


def test_one_batch_of_tcp_and_udp_is_translated_with_each_ones_checksum(tmp_path):
    def packets(source):
        segments = [TCP(sport=1, dport=2, flags="A"), UDP(sport=1, dport=2), UDP(sport=3, dport=2, chksum=0)]
        return [bytes(IP(src=source, dst="2.0.0.2") / segment / DATA) for segment in segments] * 8

    dp.write_pcap(tmp_path / "in.pcap", packets("1.0.0.1"))
    path = "Queue -> Unqueue(6) -> MarkIPHeader -> IPRewriter(pattern 9.9.9.9 - - - 0 0)"
    dp.run(f"FromDump(in.pcap, STOP true, BURST 6) -> {path} -> ToDump(out.pcap)", cwd=tmp_path)
    assert dp.read_pcap(tmp_path / "out.pcap") == packets("9.9.9.9")
