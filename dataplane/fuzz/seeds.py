"""The inputs that each fuzzer starts from, and the words that it splices in."""

import gzip
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_RR, IPOption_Timestamp, fragment
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptDstLLAddr, IPv6, IPv6ExtHdrFragment
from scapy.layers.ipsec import AH, ESP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from weir.splitbox.bundles import Settings, make_bundles, write_bundles
from weir.splitbox.sources import read_policy
from weir.splitbox.tree import flatten

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
SEPARATOR = b"~~~~"
PATHS = (HERE / "paths.click").read_text()
REFERENCE = (ROOT / "docs/elements.md").read_text()
SHAPES = ["Idle -> {} -> Discard", "Idle -> Queue -> {} -> Discard", "Idle -> {}", "{} -> Discard", "{}"]
NUMBERS = ["-1", "255", "65535", "65536", "2147483648", "4294967295", "18446744073709551615", "1e300", "0.0000001"]


def conversations() -> list[bytes]:
    ether = Ether(src="02:00:00:00:00:02", dst="02:00:00:00:00:01")
    out, back = IP(src="10.0.0.2", dst="10.9.9.9"), IP(src="10.9.9.9", dst="10.0.0.2")
    translated, six = IP(src="10.9.9.9", dst="192.0.2.1"), IPv6(src="fd00::2", dst="fd00::1", hlim=1)
    body = gzip.compress(b"hello world", mtime=0)
    answer = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n"
    request = b"GET /a/./%62?c=%u0041 HTTP/1.1\r\nHost: h\r\nCookie: id=1\r\nContent-Length: 1\r\n\r\nx"
    web, reply = TCP(sport=2000, dport=80, flags="A", seq=1, ack=1), TCP(sport=80, dport=2000, flags="A", seq=1, ack=1)
    groups = [
        [
            out / TCP(sport=2000, dport=80, options=[("MSS", 1460), ("SAck", (1, 2)), ("Timestamp", (1, 2))]),
            back / TCP(sport=80, dport=2000, flags="SA", ack=1),
            out / TCP(sport=2000, dport=80, flags="A", seq=21, ack=1) / request[20:],
            out / web / request[:20],
            back / reply / (answer % (len(body), body)),
        ],
        [
            out / TCP(sport=2001, dport=21, flags="A") / b"PORT 10,0,0,2,7,208\r\n",
            translated / TCP(sport=21, dport=2001),
        ],
        [out / UDP(sport=2002) / b"an evil PO\x01abcd", translated / ICMP(type=3) / IP(src="192.0.2.1") / UDP()],
        fragment(IP(src="10.0.0.2", dst="10.0.0.1") / ICMP() / bytes(40), 24),
        [
            IP(src="10.0.0.2", ttl=1, options=[IPOption_RR(routers=["0.0.0.0"]), IPOption_Timestamp()])
            / UDP()
            / bytes(80)
        ],
        [six / IPv6ExtHdrFragment() / web / request, six / UDP()],
        [six / ICMPv6ND_NS(tgt="fd00::1"), six / ICMPv6ND_NA(tgt="fd00::1") / ICMPv6NDOptDstLLAddr()],
        [ARP(op=op, psrc="10.0.0.9", pdst="10.0.0.1", hwsrc=ether.src) for op in (1, 2)] + [Dot1Q() / out / UDP()],
        [out / ESP(spi=256, seq=1, data=bytes(60)), out / AH(spi=256, seq=1, nh=50, payloadlen=5, icv=bytes(60))],
    ]
    return [SEPARATOR.join(bytes(ether / packet) for packet in group) for group in groups]


def packets() -> Iterator[bytes]:
    for frames in conversations():
        for path in range(PATHS.count("paths[")):
            yield bytes([path, 20]) + frames


def click() -> Iterator[bytes]:
    texts = [path.read_text() for path in ROOT.glob("scenarios/**/*.click")]
    texts += re.findall(r"```\n(.*?)```", "".join(page.read_text() for page in ROOT.glob("docs/*.md")), re.DOTALL)
    uses = re.findall(r"\b[A-Z]\w+\([^()]*\)", "".join(texts) + PATHS)
    uses += [f"{name}(1)" for name in re.findall(r"^### (\w+)", REFERENCE, re.MULTILINE)]
    for use in uses:
        texts += [shape.format(use) for shape in SHAPES]
    texts.append("elementclass A { $a, K $b = 2 | input -> Paint(${a-1}) -> output || ... } define($x 1) A($x) => A")
    return (text.encode() for text in texts)


def filter() -> Iterator[bytes]:
    rules = [
        "allow src net 10.0.0.0/24 && dst tcp port 80 or 81\ndeny all",
        "1 not (ip frag or ip ttl < 3) and tcp opt syn ? src host lan : dst port >= web\n2 -",
        "0 ip6 src net fd00::/64 and udp\n3 ip[9:1] & 0x0f == 6 || transp[0:2] != 7",
        "drop icmp type echo or ip tos & 3 > 1 or src or dst net 10.0.0.0 mask 255.0.255.0 or ether src lan",
        "@10.0.0.0/8\t0.0.0.0/0\t0 : 65535\t80 : 90\t0x06/0xFF\t0x0000/0x0200",
    ]
    return (rule.encode() + SEPARATOR + frames for rule in rules for frames in conversations()[2:6])


def rules() -> Iterator[bytes]:
    texts = re.findall(r"RULE '(.*)'", PATHS) + (ROOT / "scenarios/rules/benchmark.rules").read_text().splitlines()[::4]
    texts += [
        "ipvar A [10.0.0.0/8,![10.1.0.0/16,fd00::/8]]\nportvar P [1:80,!7]\ndrop tcp $A any <> !$A $P (\\\n"
        "flags:SA+,12; flow:established,to_server; flowbits:set,a; dsize:1<>90; "
        "threshold:type both,track by_src,count 2,seconds 1; sid:9;)",
        'alert udp any any -> any any (content:"|61|n"; offset:0; depth:9; byte_extract:1,0,n,relative; content:!"x"; '
        "distance:n; within:9; isdataat:2,relative; byte_test:2,&,n,0,string,hex; ttl:<90; fragbits:!M; sid:8;)",
    ]
    return (text.encode() + SEPARATOR + frames for text in texts for frames in conversations()[:3:2])


def control() -> Iterator[bytes]:
    values = [
        "",
        "1",
        "10.1.0.0/16 10.0.0.3 0",
        "fd00::/9 0",
        "172.16.0.2:80 weight 2",
        "10.0.0.7 2:0:0:0:0:7",
        "0 udp",
    ]
    for name, kind in re.findall(r"(\w+) :: (\w+)", PATHS):
        section = REFERENCE.partition(f"### {kind}\n")[2].partition("\n### ")[0]
        for handler in re.findall(r"^\| `([a-z_]+)`", section, re.MULTILINE):
            writes = "".join(f"WRITE {name}.{handler} {value}\n" for value in values)
            yield f"{writes}READ {name}.{handler} 10.0.0.1\r\nREAD {name}.{handler}\n".encode()
    yield b'HELP\r~~~~\nWRITEDATA generator.start 9\n{~~~~"a": 1}READUNTIL 1.name .\nx\n.\n'
    yield b"CHECKWRITE stop\nREAD stats\nQUIT"


def splitbox() -> Iterator[bytes]:
    Path("policy").write_text("deny dst port 22\nallow src net 10.0.0.0/24\ndeny all\n")
    tree = flatten(read_policy(Path("policy")))
    for scheme in ("default", "paper"):
        settings = Settings(paper=scheme == "paper", blinds=8, window=512)
        write_bundles(make_bundles(tree, settings), Path(scheme), replace=True)
    return (
        bytes([scheme, wait, action, 12, 1]) for scheme in (0, 1) for wait in range(0, 60, 4) for action in range(4)
    )


def cluster() -> Iterator[bytes]:
    Path("key").write_text("k" * 32)
    sealed, outside, stages = 40, 43, 5
    for chain in range(8):
        for group in conversations()[:3] + conversations()[5:6]:
            frames = group.split(SEPARATOR)
            for pace in (0, 1):
                parts = [bytes([outside, pace * turn % stages, 0, 0, 0]) + frame for turn, frame in enumerate(frames)]
                yield bytes([chain]) + SEPARATOR.join([*parts, bytes([outside - 1, 3, 0, 0, 0, 0])])
    for place in [*range(1, 32), *range(sealed, outside)]:
        for action in (0, 3, 6):
            yield bytes([8 * (place % 2), place, 0, action, 9, 0, 1])


def words(name: str) -> set[str]:
    """The short strings of the code that the fuzzer reaches, since GLib's comparisons are hidden from it."""
    folders = {
        "filter": ["filter"],
        "rules": ["ids"],
        "packets": ["ids"],
        "splitbox": [],
        "cluster": [],
        "control": ["control", "traffic"],
    }
    files = [path for folder in folders.get(name, ["*"]) for path in HERE.parent.glob(f"{folder}/**/*.c")]
    found = {word for path in files for word in re.findall(r'"([\w:+-]{2,24})"', path.read_text())}
    return found | {*NUMBERS, SEPARATOR.decode()}


if __name__ == "__main__":
    fuzzer = sys.argv[1]
    for number, seed in enumerate(globals()[fuzzer]()):
        Path(f"corpus/seed-{number}").write_bytes(seed)
    Path("words").write_text("".join(f'"{word}"\n' for word in sorted(words(fuzzer))))
