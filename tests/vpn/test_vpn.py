"""VPNEncap and VPNDecap against Scapy's IPsec."""

import pytest
from dp import read_pcap, run, through, write_pcap
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.ipsec import AH, ESP, SecurityAssociation
from scapy.layers.l2 import Ether

SPI = 0x1234
ESP_KEY, AH_KEY = bytes(range(100, 136)), bytes(range(32))
ENDS = {4: ("192.0.2.1", "192.0.2.2"), 6: ("2001:db8::1", "2001:db8::2")}
INNER = [bytes(IP(src="10.0.0.1", dst="10.0.0.2", tos=0xB8) / UDP() / bytes(size)) for size in (0, 1, 2, 3, 1472)]
INNER.append(bytes(IPv6(src="fd00::1", dst="fd00::2") / UDP() / b"six"))


def parse(packet):
    return (IPv6 if packet[0] >> 4 == 6 else IP)(packet)


def framed(packet):
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / parse(packet))


class Peer:
    """Scapy at the other end, and the arguments that match it."""

    def __init__(self, folder, protocol="esp", version=4, key_bytes=16, high=None):
        esp_key = ESP_KEY[: key_bytes + 4]
        keys = {"esp": [esp_key], "ah": [AH_KEY], "ah+esp": [esp_key, AH_KEY]}[protocol]
        (folder / "key").write_text("\r\n".join(key.hex() for key in keys))
        self.folder, self.version = folder, version
        self.arguments = f"{SPI}, KEY_FILE {folder}/key, PROTOCOL {protocol}, ESN {high is not None}"
        outer = (IPv6 if version == 6 else IP)(src=ENDS[version][0], dst=ENDS[version][1])
        self.extended = {"esn_en": high is not None, "esn": high or 0}
        self.layers = []
        if "esp" in protocol:
            self.layers.append(
                SecurityAssociation(
                    ESP, SPI, crypt_algo="AES-GCM", crypt_key=esp_key, tunnel_header=outer, **self.extended
                )
            )
        if "ah" in protocol:
            header = None if self.layers else outer
            self.layers.append(
                SecurityAssociation(
                    AH, SPI, auth_algo="SHA2-256-128", auth_key=AH_KEY, tunnel_header=header, **self.extended
                )
            )

    def seal(self, packet, sequence):
        self.layers[0].seq_num = sequence
        sealed = parse(bytes(self.layers[0].encrypt(parse(packet))))
        if len(self.layers) == 1:
            return bytes(sealed)
        # Scapy's encrypt() would parse the ESP and sign that, so its AH gets opaque bytes.
        ah = AH(nh=50, payloadlen=5, spi=SPI, seq=sequence, icv=bytes(16))
        if self.version == 6:
            ah.payloadlen, ah.padding = 6, bytes(4)
        outer = type(sealed)(src=sealed.src, dst=sealed.dst) / ah / bytes(sealed.payload)
        return bytes(self.layers[1].auth_algo.sign(outer, AH_KEY))

    def open(self, packet):
        for layer in reversed(self.layers):
            packet = bytes(layer.decrypt(parse(packet)))
        return packet

    def encap(self, more=""):
        return f"VPNEncap({', '.join(ENDS[self.version])}, {self.arguments}, NONCE_FILE {self.folder}/nonces {more})"

    def send(self, packets, more="", *flags):
        return through(
            self.folder, f"MarkIPHeader(14) -> {self.encap(more)}", list(map(framed, packets)), *flags
        ).frames

    def receive(self, packets, more=""):
        chain = f"MarkIPHeader(14) -> vpn :: VPNDecap({self.arguments} {more})"
        return through(self.folder, chain, [bytes(framed(INNER[0])[:14]) + packet for packet in packets]).frames


@pytest.mark.parametrize(
    "settings",
    [("esp", 4, 16), ("esp", 6, 32), ("esp", 4, 24, 7), ("ah", 4), ("ah", 6, 16, 7), ("ah+esp", 4), ("ah+esp", 6)],
    ids=str,
)
def test_both_directions_agree_with_scapy(tmp_path, settings):
    peer = Peer(tmp_path, *settings)
    start = f", SEQUENCE {peer.extended['esn'] << 32}"
    sent = peer.send(INNER, start)
    assert [peer.open(frame[14:]) for frame in sent] == INNER
    assert {Ether(frame).payload.version for frame in sent} == {peer.version}
    received = peer.receive([peer.seal(packet, index + 1) for index, packet in enumerate(INNER)], start)
    assert received == list(map(framed, INNER))


def test_the_outer_header(tmp_path):
    inner = bytes(IP(src="10.0.0.1", dst="10.0.0.2", tos=0xB9, flags="DF") / UDP())
    outer = Ether(Peer(tmp_path).send([inner], ", TTL 9")[0])[IP]
    assert (outer.src, outer.dst, outer.tos, outer.flags, outer.ttl, outer[ESP].seq) == (*ENDS[4], 0xB9, "DF", 9, 1)
    checksum, outer.chksum = outer.chksum, None
    assert IP(bytes(outer)).chksum == checksum


@pytest.mark.parametrize("protocol", ["esp", "ah", "ah+esp"])
def test_replayed_altered_and_cut_packets_are_dropped(tmp_path, protocol):
    peer = Peer(tmp_path, protocol)
    marked = {n: bytes(IP(src="10.0.0.1", dst="10.0.0.2", id=n) / UDP()) for n in (2, 1, 100, 68, 69, 5000)}
    sealed = {n: peer.seal(packet, n) for n, packet in marked.items()}
    far = sealed[5000]
    altered = [far[:i] + bytes([far[i] ^ 1]) + far[i + 1 :] for i in range(20, len(far))]
    cut = [far[:length] for length in range(20, len(far))]
    offered = [sealed[2], *altered, *cut, *(sealed[n] for n in (1, 2, 100, 68, 69, 69))]
    assert peer.receive(offered, ", WINDOW 32") == [framed(marked[n]) for n in (2, 1, 100, 69)]


def test_congestion_in_the_tunnel_reaches_the_inner_packet(tmp_path):
    peer = Peer(tmp_path)
    # RFC 6040, figure 4: for each inner mark, the result under the outer marks 0 to 3. None is a drop.
    table = {0: [0, 0, 0, None], 1: [1, 1, 1, 3], 2: [2, 1, 2, 3], 3: [3, 3, 3, 3]}
    arriving, expected = [], []
    for make in (
        lambda mark: bytes(IP(src="10.0.0.1", dst="10.0.0.2", tos=0xB8 | mark) / UDP()),
        lambda mark: bytes(IPv6(src="fd00::1", dst="fd00::2", tc=0xB8 | mark, fl=0xFFFFF) / UDP()),
    ):
        for inner, results in table.items():
            for outer, result in enumerate(results):
                sealed = peer.seal(make(inner), len(arriving) + 1)
                arriving.append(sealed[:1] + bytes([outer]) + sealed[2:])
                expected += [] if result is None else [framed(make(result))]
    assert peer.receive(arriving) == expected


def test_sequence_numbers_never_wrap(tmp_path):
    sent = Peer(tmp_path).send(INNER, f", SEQUENCE {2**32 - 3}")
    assert [Ether(frame)[ESP].seq for frame in sent] == [2**32 - 2, 2**32 - 1]


def test_extended_numbers_cross_32_bits(tmp_path):
    peer, start = Peer(tmp_path, high=0), f", SEQUENCE {2**32 - 3}"
    sent = [frame[14:] for frame in peer.send(INNER, start)]
    assert peer.receive(sent[::-1], start) == [framed(packet) for packet in INNER[::-1]]


def test_a_packet_moves_the_window_for_the_next_of_its_batch(tmp_path):
    peer = Peer(tmp_path, high=0)
    sent = [peer.send(INNER[:1], f", SEQUENCE {last}")[0][14:] for last in (3 * 2**30, 2**32 + 4)]
    assert peer.receive(sent) == [framed(INNER[0])] * 2


def test_no_nonce_repeats_across_restarts(tmp_path):
    peer = Peer(tmp_path)
    frames = peer.send(INNER, "", "--simtime") + peer.send(INNER, "", "--simtime")
    nonces = [int.from_bytes(frame[42:50]) for frame in frames]
    assert nonces == sorted(set(nonces))
    assert nonces[-1] < int((tmp_path / "nonces").read_text())
    (tmp_path / "nonces").unlink()
    assert not {frame[42:50] for frame in frames} & {frame[42:50] for frame in peer.send(INNER, "", "--simtime")}


def test_no_nonce_or_sequence_number_repeats_across_threads(tmp_path):
    write_pcap(tmp_path / "in", [framed(INNER[0])] * 2000)
    source = "FromDump(in, STOP true) -> MarkIPHeader(14) -> vpn"
    config = f"vpn :: {Peer(tmp_path).encap()} -> ToDump(out); {source}; {source}; DriverManager(wait, wait)"
    run(config, "-j", "2", cwd=tmp_path)
    packets = [frame[14:] for frame in read_pcap(tmp_path / "out")]
    offsets = {int.from_bytes(packet[28:36]) - int.from_bytes(packet[24:28]) for packet in packets}
    assert len(offsets) > 1, "each thread has its own range"
    assert (
        len(packets) == len({packet[24:28] for packet in packets}) == len({packet[28:36] for packet in packets}) == 4000
    )


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (ESP_KEY[:19].hex(), "KEY_FILE key", "40, 56 or 72"),
        (ESP_KEY[:20].hex() + " 00", "KEY_FILE key", "more words"),
        (ESP_KEY[:20].hex(), "KEY_FILE key, PROTOCOL ah", "64 hexadecimal"),
        ("", f"KEY_FILE {ESP_KEY.hex()}", "KEY_FILE"),
        ("", "TTL 3", "either KEY_FILE"),
        (ESP_KEY[:20].hex(), "KEY_FILE key, UNSAFE_IV 1", "--simtime"),
        (ESP_KEY[:20].hex(), "KEY_FILE key, NONCE_FILE key", "does not hold a nonce counter"),
    ],
    ids=["short", "extra", "ah", "key as path", "none", "iv", "counter"],
)
def test_bad_keys_are_explained_but_not_shown(tmp_path, text, arguments, message):
    (tmp_path / "key").write_text(text)
    result = run(f"Idle -> VPNEncap(1.0.0.1, 1.0.0.2, 256, {arguments}) -> Discard", "-q", cwd=tmp_path, check=False)
    assert result.returncode != 0
    assert message in result.stderr
    assert ESP_KEY[:8].hex() not in result.stdout + result.stderr
