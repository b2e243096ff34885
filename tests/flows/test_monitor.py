import csv

from flow_rig import exchange
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, fragment6


def monitored(tmp_path, arguments, packets, script):
    config = f"in0 -> f :: Monitor({arguments}) -> out0"
    outcome = exchange(tmp_path, config, [(0, packet) for packet in packets], ports=(1, 1), script=script)
    assert [packet for _, packet in outcome.sent] == list(map(bytes, packets))
    return outcome.printed


def test_counts_both_directions_and_fragments(tmp_path):
    out, back = IP(src="10.0.0.1", dst="10.0.0.2"), IP(src="10.0.0.2", dst="10.0.0.1")
    six = IPv6(src="fd00::1", dst="fd00::2") / IPv6ExtHdrHopByHop() / IPv6ExtHdrFragment(id=9) / UDP(sport=3, dport=4)
    pieces = fragment(out / UDP(sport=1, dport=2) / bytes(40), 16) + fragment6(six / bytes(1500), 1280)
    padded = bytes(back / TCP(sport=2, dport=1)) + bytes(6)
    packets = [
        out / TCP(sport=1, dport=2) / b"abc",
        padded,
        padded,
        *pieces,
        out / ICMP(id=7),
        back / ICMP(type=0, id=7),
    ]
    rows = list(csv.reader(monitored(tmp_path, "", packets, "print f.flows, print f.flows 1")))
    largest = ["17", "fd00::1", "3", "fd00::2", "4", "2", str(1508 + 2 * 56), "0", "0"]
    assert rows[1:5] == [
        ["6", "10.0.0.1", "1", "10.0.0.2", "2", "1", "43", "2", "80"],
        ["17", "10.0.0.1", "1", "10.0.0.2", "2", "3", "108", "0", "0"],
        largest,
        ["1", "10.0.0.1", "7", "10.0.0.2", "0", "1", "28", "1", "28"],
    ]
    assert rows[5:] == [rows[0], largest]


def test_passes_what_it_cannot_track(tmp_path):
    ip = IP(src="10.0.0.1", dst="10.0.0.2")
    packets = [*(ip / UDP(sport=port) for port in (1, 2, 3, 1)), IP(len=10), IP(frag=5, proto=17) / b"x"]
    script = "print f.count, print f.untracked, print f.flow_count, write f.reset, print f.flow_count"
    assert monitored(tmp_path, "CAPACITY 2", packets, script) == ["6", "3", "2", "0"]
