"""Policies, traffic and runs for the tests of service chains."""

import functools
import json
import os
import random
import struct
from pathlib import Path

import dp
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import Dot1Q, Ether

from weir.chain import click, policy
from weir.chain.functions import Catalogue
from weir.chain.graph import compile_policy
from weir.chain.layout import Options, lay_out

CATALOGUE = Catalogue()
PROGRAM = Path(os.environ["WEIR_TSAN"]).resolve() if "WEIR_TSAN" in os.environ else dp.DP
SOURCE, SINK = "FromDump(in.pcap, STOP true, FORCE_IP true, BURST 8)", "ToDump(out.pcap)"
ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def graphs(text, analysis="sound"):
    return compile_policy(policy.parse(text, CATALOGUE), analysis)


def layouts(text, kind="parallel", analysis="sound", **options):
    # A loaded machine must not look like a stalled function.
    options = Options(**{"timeout": 100, "patience": 100, **options})
    return [lay_out(graph, kind, options) for graph in graphs(text, analysis)]


def run(folder, config, frames, *flags, read=()):
    dp.write_pcap(folder / "in.pcap", frames)
    # GLib's own allocator passes memory between threads under a lock that ThreadSanitizer cannot see.
    options = {"program": PROGRAM, "cwd": folder, "env": {"TSAN_OPTIONS": "exitcode=99", "G_SLICE": "always-malloc"}}
    values = dp.read(config, [*read, "stats"], "--fuse=off", "--no-pin", *flags, **options)
    stats = json.loads(values.pop("stats"))
    return dp.Passage(dp.read_pcap(folder / "out.pcap"), values, stats)


def run_policy(folder, text, frames, *flags, read=(), **options):
    laid = layouts(text, **options)
    threads = 1 if options.get("processes") else max(layout.cores for layout in laid)
    return run(folder, click.configuration(laid, SOURCE, SINK), frames, "-j", threads, *flags, read=read)


def run_chain(folder, path, frames, *flags, read=()):
    return run(folder, f"{SOURCE} -> {path} -> {SINK}", frames, *flags, read=read)


def udp(sport=1000, dport=80, src="10.0.0.1", payload=b"payload!", **ip):
    return ETHER / IP(src=src, dst="10.1.0.1", **ip) / UDP(sport=sport, dport=dport) / payload


@functools.cache
def mixed_traffic():
    """Both IP versions, with options, tags, errors, fragments, jumbo frames, and checksums that are absent or wrong."""
    rng, frames = random.Random(1), []
    for number in range(40):
        ends = {"src": f"10.0.0.{number % 5}", "dst": "10.1.0.1"}
        ports = {"sport": 1000 + number % 7, "dport": [23, 53, 80, 443][number % 4]}
        data = rng.randbytes(rng.choice([0, 5, 100, 1400])) + rng.choice([b"", b"WEIR-ALERT", b"WEIR-DROP"])
        v4, v6 = IP(**ends, ttl=rng.choice([1, 64, 64, 64])), IPv6(src=f"fd00::{number % 3 + 1}", dst="fd00:1::1")
        kinds = [
            v4 / UDP(**ports) / data,
            v4 / TCP(**ports, flags="PA", seq=number * 3000, options=[("Timestamp", (number, 0))]) / data,
            v6 / UDP(**ports) / data,
            v4 / UDP(**ports, chksum=rng.choice([0, 1])) / data,
            IP(**ends, options=[IPOption_NOP()] * 8) / UDP(**ports) / data,
            v6 / IPv6ExtHdrDestOpt() / TCP(**ports, flags="S"),
            v4 / ICMP(id=number % 3) / data,
            v4 / ICMP(type=3, code=3) / IP(src=ends["dst"], dst=ends["src"]) / UDP(sport=53, dport=1001),
            IP(**ends, id=number, frag=5, proto=17) / data,
            v4 / UDP(**ports) / bytes(5000),
        ]
        frames += [bytes(ETHER / kind) for kind in [*kinds[:2], kinds[2 + number % 8]]]
        frames.append(bytes(ETHER / Dot1Q(vlan=5) / kinds[0]))
    return frames * 3  # more than a stage's window


@functools.cache
def captured_traffic():
    """The first frames of each public Ethernet capture, where there are any."""
    folder = Path(os.environ.get("WEIR_TEST_DATA", "/nonexistent")) / "pcap"
    ethernet = [path for path in sorted(folder.glob("*.pcap")) if _is_ethernet(path.read_bytes())]
    return [frame for path in ethernet for frame in dp.read_pcap(path)[:150] if len(frame) < 60000]


def _is_ethernet(data):
    magic, *_, link_type = struct.unpack_from("<IHH4I", data)
    return magic in (0xA1B2C3D4, 0xA1B23C4D) and link_type == 1
