import hashlib
import random

import dp
import pytest
from actor_rig import build_tallies, members, simulate, view
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

BLANK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
CAPTURE = "in :: FromDump(in.pcap, TIMING true, ACTIVE false) -> MarkIPHeader(14) -> [1] s0;"
START = [view(1, "s0 r0 r1 r2"), "write in.active true", "wait 500ms"]


def tokens_by_runtime(folder, frames):
    dp.write_pcap(folder / "in.pcap", frames)
    config = members([f"m{id} :: MPTCPAffinity" for id in range(3)]) + CAPTURE + "s0[1] -> ToDump(out.pcap);"
    tokens = simulate(folder, config, START, [f"m{id}.tokens" for id in range(3)])
    assert sorted(dp.read_pcap(folder / "out.pcap")) == sorted(map(bytes, frames))
    return [text.split() for text in tokens]


@pytest.mark.parametrize(("version", "digest"), [(0, hashlib.sha1), (1, hashlib.sha256)])
def test_mptcp_subflows_meet(folder, version, digest):
    frames, expected = [], [[], [], []]
    for connection in range(8):
        key = random.Random(connection).randbytes(8)
        token = digest(key).digest()[:4]
        capable, join = bytes([version, 1]) + key, b"\x10\x01" + token + bytes(4)
        ports = {"sport": 80, "dport": 1000 + connection}
        frames.append(
            IP(src="10.9.0.1", dst="10.1.0.1") / TCP(**ports, flags="SA", options=[("NOP", None), (30, capable)])
        )
        frames += [
            IP(src=f"10.{path}.0.1", dst="10.9.0.1") / TCP(sport=2000 + connection, options=[("MSS", 1400), (30, join)])
            for path in (2, 3)
        ]
        expected[int.from_bytes(token, "big") % 3] += [token.hex()] * 3
    assert list(map(sorted, tokens_by_runtime(folder, [BLANK / frame for frame in frames]))) == list(
        map(sorted, expected)
    )


@pytest.mark.parametrize(("name", "subflows"), [("tcpdump-mptcp-v0.pcap", 2), ("tcpdump-mptcp-v1.pcap", 1)])
def test_captured_mptcp_connections_end_on_one_runtime(folder, test_data, name, subflows):
    frames = [BLANK / packet[IP] for packet in rdpcap(str(test_data / "pcap" / name))]
    [tokens] = filter(None, tokens_by_runtime(folder, frames))
    assert tokens == tokens[:1] * subflows


def test_flows_with_one_content_meet_and_are_restored(folder):
    contents = [[random.Random(10 * content + part).randbytes(500) for part in range(5)] for content in range(3)]
    frames = [
        BLANK / IP(src="10.9.0.1", dst=f"10.1.0.{client}") / TCP(seq=500 * part, flags="A") / contents[client % 3][part]
        for client in range(12)
        for part in range(5)
    ]
    frames += [frames[-1], *[BLANK / IP(src="10.9.0.1", dst="10.1.0.1") / UDP() / bytes(100)] * 2]  # retries
    dp.write_pcap(folder / "in.pcap", frames)
    config = members(["Deduplicate"] * 3) + CAPTURE + "s0[1] -> far :: Reduplicate -> ToDump(out.pcap);"
    [repeats] = simulate(folder, config, START, ["far.repeats"])
    assert dp.read_pcap(folder / "out.pcap") == list(map(bytes, frames))
    # All but each content's first flow, apart from first payloads, which are sent before their flow moves.
    assert 9 * 4 <= int(repeats) <= 9 * 5


def test_a_reference_to_missed_content_is_dropped_and_its_retransmission_is_whole(tmp_path):
    first, second = (BLANK / IP(src="10.9.0.1", dst=f"10.1.0.{host}") / TCP() / bytes(200) for host in (1, 2))
    chain = "MarkIPHeader(14) -> Deduplicate -> IPFilter(deny dst host 10.1.0.1, allow all) -> far :: Reduplicate"
    passage = dp.through(tmp_path, chain, [first, second, second])
    assert passage.frames == [bytes(second)]
    assert passage.stats["drops"]["far"] == {"unknown content": 1}


def test_a_new_version_of_a_function_takes_over_the_old_state(folder):
    config = members(["Tally1", "new :: Tally2"])
    config += "g :: TrafficGenerator(FLOWS 10, ACTIVE false) -> MarkIPHeader(14) -> [1] s0 [1] -> TrafficSink(g);"
    steps = [
        view(1, "s0 r0 r1", "drain/1"),
        'writeq g.begin "RATE 10000, LIMIT 1000"',
        "wait 50ms",
        "write r0.migrate 1",
    ]
    steps += ["wait 10ms", "write r1.migrate 0"]
    packets, r0, r1 = simulate(folder, config, steps, ["new.packets", "r0", "r1"], *build_tallies(folder))
    assert (packets, r1["flows"]) == ("1000", 10)
    assert "Tally (state version 1) cannot read this state of version 2" in r0["refusal"]
