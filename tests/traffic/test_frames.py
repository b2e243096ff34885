"""What the generator puts on the wire, judged by Scapy."""

import gzip
import itertools
import struct
from collections import Counter
from ipaddress import ip_address, ip_network

import dp
import pytest
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, rdpcap

from weir.generators._tester import traffic_arguments
from weir.model.traffic import Traffic


@pytest.fixture
def generate(tmp_path):
    def frames(count, extra="", **settings):
        arguments = traffic_arguments(Traffic(**settings))
        outputs = "g[0], g[1]" if settings.get("bidirectional") else "g"
        dump = tmp_path / "sent.pcap"
        dp.run(
            f"g :: TrafficGenerator({arguments}, LIMIT {count}, STOP true {extra}); "
            f"{outputs} -> ToDump({dump}, SNAPLEN 0)",
            "--simtime",
        )
        with RawPcapReader(str(dump)) as reader:
            sent = [frame for frame, _ in reader]
        assert len(sent) == count
        return sent

    return frames


def tuple_of(frame):
    return frame[26:38]


def with_fresh_checksums(frame):
    packet = Ether(frame)
    for layer in (IP, UDP, TCP):
        if layer in packet:
            del packet[layer].chksum
    return bytes(packet)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"size": 67},
        {"protocol": "tcp"},
        {"size": "imix", "churn": 0.3},
        {"size": [65, 9000, 128], "protocol": "tcp", "flows": 3},
        {"ip": 6, "size": [72, 201]},
        {"ip": 6, "protocol": "tcp", "bidirectional": True},
        {"track": False, "payload": "zeros"},
    ],
    ids=str,
)
def test_frames_have_their_sizes_and_checksums(generate, settings):
    traffic = Traffic(**settings)
    for frame, size in zip(generate(48, **settings), itertools.cycle(traffic.sizes)):
        packet = Ether(frame)
        assert len(frame) + 4 == size
        assert (packet[IP].len + 14 if traffic.ip_version == 4 else packet[IPv6].plen + 54) == len(frame)
        assert {"udp": UDP, "tcp": TCP}[traffic.protocol] in packet
        assert frame == with_fresh_checksums(frame)


def test_flows_use_up_small_ranges_exactly(generate):
    sent = generate(240, flows=120, src="10.0.0.1-10.0.0.3", dst="10.1.0.0/30", src_port="7-11", dst_port="80-81")
    expected = itertools.product(range(0x0A000001, 0x0A000004), range(0x0A010000, 0x0A010004), range(7, 12), (80, 81))
    assert Counter(struct.unpack("!IIHH", tuple_of(frame)) for frame in sent) == dict.fromkeys(expected, 2)
    assert list(map(tuple_of, sent[:120])) != list(map(tuple_of, sent[120:])), "the first pass is shuffled"


def test_queues_share_the_flows(generate):
    assert set(Counter(map(tuple_of, generate(30_000, ", QUEUES 3", flows=30_000))).values()) == {1}


def test_zipf_follows_its_law(generate):
    counts = sorted(Counter(map(tuple_of, generate(40_000, flows=5000, distribution="zipf"))).values(), reverse=True)
    shares = [1 / rank for rank in range(1, 5001)]
    for top in (1, 10, 100):
        assert sum(counts[:top]) / 40_000 == pytest.approx(sum(shares[:top]) / sum(shares), rel=0.04)


def test_trains_are_mostly_short(generate):
    sent = generate(30_000, distribution="trains", flows=10_000)
    lengths = Counter(len(list(train)) for _, train in itertools.groupby(map(tuple_of, sent)))
    assert 110 < max(lengths) <= 128
    assert lengths[1] > lengths[4] > lengths[30]


def test_churn_starts_new_flows_at_its_share(generate):
    flows = set(map(tuple_of, generate(20_000, flows=100, churn="10%")))
    assert len(flows) == pytest.approx(100 + 2000, rel=0.07)


def test_replies_mirror_their_flows(generate):
    sent = generate(200, flows=100, bidirectional=True)
    flows = {struct.unpack("!IIHH", tuple_of(frame)) for frame in sent}
    assert len(flows) == 200
    assert flows == {(dst, src, dst_port, src_port) for src, dst, src_port, dst_port in flows}


def test_tcp_sequence_numbers_advance(generate):
    assert [Ether(frame).seq for frame in generate(3, flows=1, protocol="tcp", size=158)] == [1, 101, 201]


def test_payloads_carry_any_text(generate):
    text = 'GET /ä, "$x" \\ )\r\n'
    assert generate(1, size=128, payload_text=text)[0][42:].startswith(text.encode() * 2)


def test_a_payload_file_is_cut_into_frames(generate, tmp_path):
    (tmp_path / "body").write_bytes(body := bytes(range(240)))
    assert b"".join(frame[42:-6] for frame in generate(20, payload_file=tmp_path / "body")) == body


def test_destinations_come_from_a_routes_file_as_people_save_it(generate, tmp_path):
    text = "\ufeffPrefix,Gateway\r\n\r\n; note\r\n11.0.0.0/24,1.1.1.1\r\n12.3.0.0/16 2.2.2.2 0\r\n0.0.0.0/0\n::1/128"
    (routes := tmp_path / "routes.gz").write_bytes(gzip.compress(text.encode()))
    destinations = {ip_address(frame[30:34]) for frame in generate(200, routes=routes)}
    hits = [{a for a in destinations if a in ip_network(prefix)} for prefix in ("11.0.0.0/24", "12.3.0.0/16")]
    assert hits[0] | hits[1] == destinations
    assert min(map(len, hits)) > 50


@pytest.mark.parametrize("text", ["1.1.1.1 11.0.0.0/24 0\n1.1.1.1 11.0.0.7 0", "Via;Prefix\n1.1.1.1;11.0.0.0/24"])
def test_a_gateway_before_the_prefix_is_not_taken_for_it(generate, tmp_path, text):
    (routes := tmp_path / "routes").write_text(text)
    assert {frame[30:33] for frame in generate(20, routes=routes)} == {bytes([11, 0, 0])}


def test_a_routes_file_whose_first_column_turns_out_not_to_be_the_prefix_is_refused(generate, tmp_path):
    (routes := tmp_path / "routes").write_text("1.1.1.1 11.0.0.7\n1.1.1.1 11.0.0.0/24")
    with pytest.raises(AssertionError, match="routes:2: the prefix is not the first word"):
        generate(1, routes=routes)


def test_headers_match_classbench_rules(generate, tmp_path):
    (rules := tmp_path / "rules").write_text(
        "@10.0.0.0/8\t11.1.1.1/32\t0 : 65535\t80 : 81\t0x06/0xFF\t0x0000/0x0200\t\n"
        "@10.0.0.0/8\t11.2.2.2/32\t0 : 65535\t0 : 65535\t0x01/0xFF\t0x0000/0x0000\t\n"
        "@10.0.0.0/8\t11.3.3.3/32\t0 : 65535\t53 : 53\t0x11/0xFF\t0x0000/0x0000\t\n"
    )
    sent = generate(60, rules=rules)
    seen = {(packet.proto, packet[IP].dst, packet.dport) for packet in map(Ether, sent)}
    assert seen == {(6, "11.1.1.1", 80), (6, "11.1.1.1", 81), (17, "11.3.3.3", 53)}
    assert sent == list(map(with_fresh_checksums, sent))


def test_every_public_capture_is_replayed_in_a_loop(generate, test_data):
    for path in sorted((test_data / "pcap").iterdir()):
        packets = [packet for packet in rdpcap(str(path), 50) if len(packet.original) <= 9212]
        sent = generate(1000, capture=path)
        assert sent[0] in sent[1:], path.name
        for packet, frame in zip(packets, sent, strict=False):
            if isinstance(packet, Ether):
                assert frame == packet.original.ljust(max(60, packet.wirelen or 0), b"\0"), path.name
            elif network := packet.getlayer(IP) or packet.getlayer(IPv6):
                assert frame[14:].startswith(network.original), path.name


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("FLOW 3", "", "did you mean 'FLOWS'"),
        ("SIZE 64, SRC 2001:2::1", "", "need 72 bytes"),
        ("LATENCY true", "", "needs a RATE"),
        ("ROUTES input", "10.0.0.0/8\n10.0.0.0/33\n", "input:2: "),
        ("RULES input", "@10.0.0.0/8 oops\n", "input:1: "),
        ("CAPTURE input", "not a capture", "cannot replay input"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, arguments, content, message):
    (tmp_path / "input").write_text(content)
    result = dp.run(f"TrafficGenerator({arguments}, LIMIT 1, STOP true) -> Discard", check=False, cwd=tmp_path)
    assert result.returncode != 0
    assert message in result.stderr
