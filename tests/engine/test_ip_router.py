"""The standard IP router's elements, against Scapy."""

import pytest
from dp import read_pcap, through
from scapy.all import IP, UDP, Ether, IPOption_LSRR, IPOption_RR, IPOption_Timestamp, defragment

ETHER = Ether(src="02:00:00:00:00:aa", dst="02:00:00:00:00:01")
OUT = Ether(src="02:00:00:00:00:02", dst="02:00:00:00:00:bb")
ROUTER = """Classifier(12/0800) -> Paint(1) -> Strip(14) -> check :: CheckIPHeader(INTERFACES 10.0.0.1/24)
    -> routes :: RadixIPLookup(20.0.0.0/8 192.168.1.2 0) -> DropBroadcasts -> options :: IPGWOptions(192.168.1.1)
    -> FixIPSrc(192.168.1.1) -> ttl :: DecIPTTL -> mtu :: IPFragmenter(600)
    -> EtherEncap(0x0800, 02:00:00:00:00:02, 02:00:00:00:00:bb)"""

both_paths = pytest.mark.parametrize("fuse", ["--fuse=off", "--fuse=on"])


def packet(size=18, **fields):
    return IP(**{"src": "10.0.0.5", "dst": "20.1.2.3", "ttl": 64} | fields) / UDP(sport=1, dport=2) / (b"x" * size)


@both_paths
def test_forwards_with_one_less_ttl_and_a_right_checksum(tmp_path, fuse):
    # These identifications take the checksum across its carry and through zero.
    first = int.from_bytes(bytes(packet(id=0))[10:12])
    ids = [(first + step) % 0xFFFF for step in (0, 1, 2, 255, 256, 257, 258)]
    result = through(tmp_path, ROUTER, [bytes(ETHER / packet(id=i)) + b"padding" for i in ids], fuse)
    assert result.frames == [bytes(OUT / packet(id=i, ttl=63)) for i in ids]
    assert result.stats["fused"] == (fuse == "--fuse=on")


@both_paths
def test_each_fault_is_dropped_under_its_reason(tmp_path, fuse):
    good = bytes(ETHER / packet())
    faults = [packet(version=5), packet(ihl=4), packet(ihl=15), packet(len=47), packet(len=19), packet(chksum=1)]
    faults += [packet(src="10.0.0.255"), packet(dst="30.0.0.1"), packet(ttl=1), packet(ttl=0), packet(700, flags="DF")]
    result = through(tmp_path, ROUTER, [good[:33], *(ETHER / fault for fault in faults)], fuse)
    assert result.frames == []
    assert result.stats["drops"] == {
        "check": {
            "tiny packet": 1,
            "bad IPv4 version": 1,
            "bad IPv4 header length": 1,
            "bad IPv4 length": 3,
            "bad IPv4 checksum": 1,
            "bad source address": 1,
        },
        "routes": {"no route": 1},
        "ttl": {"TTL expired": 2},
        "mtu": {"must stay whole": 1},
    }


@both_paths
def test_no_truncation_is_read_past_its_end(tmp_path, fuse):
    frame = bytes(ETHER / packet(options=[IPOption_RR(routers=["0.0.0.0"] * 2)]))
    result = through(tmp_path, ROUTER, [frame[:length] for length in range(len(frame) + 1)], fuse)
    assert len(result.frames) == 1


@both_paths
def test_fragments_reassemble_and_keep_their_place_in_line(tmp_path, fuse):
    options = [IPOption_LSRR(routers=["1.2.3.4"]), IPOption_RR(pointer=8, routers=["5.6.7.8"])]
    frames = [ETHER / packet(id=1), ETHER / packet(1400, id=2, options=options), ETHER / packet(id=3)]
    out = [Ether(frame)[IP] for frame in through(tmp_path, ROUTER, frames, fuse).frames]
    assert [ip.id for ip in out] == [1, 2, 2, 2, 3]
    assert max(ip.len for ip in out) <= 600
    assert [type(option) for option in out[2].options if option.option] == [IPOption_LSRR]
    assert bytes(defragment(out[1:4])[0].payload) == bytes(IP(bytes(frames[1][IP])).payload)


def test_options_are_filled_in_and_bad_ones_pointed_at(tmp_path):
    options = [
        [IPOption_RR(routers=["0.0.0.0"])],
        [IPOption_Timestamp(flg=1, pointer=5)],
        [IPOption_RR(pointer=2, routers=["0.0.0.0"])],
    ]
    frames = [ETHER / packet(options=each) for each in options]
    result = through(tmp_path, ROUTER, frames, "--simtime", extra="options[1] -> ToDump(bad.pcap, ENCAP IP)")
    record, stamp = (Ether(frame)[IP].options[0] for frame in result.frames)
    assert (record.pointer, record.routers) == (8, ["192.168.1.1"])
    assert (stamp.internet_address, stamp.timestamp) == ("192.168.1.1", 1_000_000_000 % 86400 * 1000)
    assert read_pcap(tmp_path / "bad.pcap") == [bytes(frames[2][IP])]


def test_headers_fit_in_front_of_a_packet_without_headroom(tmp_path):
    result = through(tmp_path, " -> ".join(["EtherEncap(1, 2:0:0:0:0:1, 2:0:0:0:0:2)"] * 30), [b"payload"])
    assert result.frames == [bytes.fromhex("020000000002 020000000001 0001") * 30 + b"payload"]


@pytest.mark.parametrize("others", [0, 20])
def test_classifier_takes_the_first_match(tmp_path, others):
    patterns = ["0/0102030405", "0/01 !1/0203", "1/?2%0f 2/80%80", *(f"9/{i:02x}" for i in range(others)), "-"]
    marks = "".join(f"c[{i}] -> EtherEncap({i}, 0:0:0:0:0:0, 0:0:0:0:0:0) -> o;" for i in range(1, len(patterns)))
    frames = [bytes.fromhex(text) for text in ("0102030405", "010204", "01", "00f2ff", "01020304", "00f27f")]
    path = f"c :: Classifier({', '.join(patterns)}) -> EtherEncap(0, 0:0:0:0:0:0, 0:0:0:0:0:0) -> o :: Counter"
    result = through(tmp_path, path, frames, extra=marks)
    assert [frame[13] for frame in result.frames] == [0, 1, 1, 2, 3 + others, 3 + others]
