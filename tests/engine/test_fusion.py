"""The fused path is held to the unfused one, on random graphs and packets."""

import json
import random
import subprocess

import pytest
from dp import ROOT, read, read_pcap, run, write_pcap
from scapy.all import IP, TCP, UDP, Dot1Q, Ether, IPOption_RR, IPv6

# Each with its number of outputs, and the handlers to compare.
ELEMENTS = [
    ("Classifier(12/0800, 12/86dd, -)", 3, []),
    ("Classifier(0/45 !9/11, 1/?0%0f, -)", 3, []),
    ("Counter", 1, ["count", "byte_count"]),
    ("Paint(1)", 1, []),
    ("Paint(2, 24)", 1, []),
    ("PaintTee(1)", 2, []),
    ("PaintSwitch", 3, []),
    ("Strip(14)", 1, []),
    ("Truncate(70)", 1, []),
    ("EtherEncap(0x0800, 2:0:0:0:0:1, 2:0:0:0:0:2)", 1, []),
    ("EtherMirror", 1, []),
    ("VLANDecap", 1, []),
    ("CheckIPHeader(OFFSET 14)", 2, ["count", "drop_details"]),
    ("CheckIPHeader(OFFSET 14, BADSRC 10.0.0.1)", 1, ["count", "drop_details"]),
    ("MarkIPHeader(14)", 1, []),
    ("GetIPAddress(IP src)", 1, []),
    ("RadixIPLookup(10.0.0.0/8 0, 10.0.0.2/31 20.0.0.1 1, 20.0.0.0/8 1)", 2, []),
    ("IPGWOptions(9.9.9.9)", 2, ["drops"]),
    ("DecIPTTL", 2, ["drops"]),
    ("IPFragmenter(100)", 1, ["drops", "fragments"]),
    ("IPClassifier(udp, tcp && dst port < 2, -)", 3, []),
    ("SetIPChecksum", 1, []),
    ("UDPIPEncap(1.1.1.1, 1, 2.2.2.2, 2)", 1, []),
]


def random_frame(rng):
    address = lambda: f"{rng.choice([10, 20, 30])}.0.0.{rng.randrange(4)}"  # noqa: E731
    options = [IPOption_RR(pointer=rng.choice([2, 4]), routers=["0.0.0.0"])] * (rng.random() < 0.2)
    ip = IP(src=address(), dst=address(), ttl=rng.choice([1, 2, 64, 64]), flags=rng.choice([0, 0, 2]), options=options)
    link = Ether(src="2:0:0:0:0:3", dst="2:0:0:0:0:4")
    link = link / Dot1Q() if rng.random() < 0.1 else link
    network = ip if rng.random() < 0.9 else IPv6(src="1::1", dst="2::2")
    frame = bytearray(
        bytes(link / network / rng.choice([UDP, TCP])(dport=rng.randrange(4)) / rng.randbytes(rng.randrange(200)))
    )
    if rng.random() < 0.15:
        frame[rng.randrange(34)] = rng.randrange(256)
    return bytes(frame[: rng.randrange(1, len(frame))] if rng.random() < 0.1 else frame)


def random_graph(rng, name, rejoin):
    """Connections go forward only. Each output that is left over has a capture file of its own."""
    chosen = [("CheckIPHeader(OFFSET 14)", 2, ["count"])] * (rng.random() < 0.7) + rng.choices(ELEMENTS, k=9)
    # With paths that rejoin, a batch is regrouped, which an element that numbers packets would show.
    chosen = [element for element in chosen if not (rejoin and element[0].startswith("UDPIPEncap"))]
    text = f"FromDump(in.pcap, STOP true) -> Queue(1000) -> {name} :: Unqueue(BURST 32, ACTIVE false);"
    handlers, loose = [], [name]
    for i, (element, outputs, readable) in enumerate(chosen):
        text += f"{name}e{i} :: {element};"
        for _ in range(1 + (rejoin and len(loose) > 1 and rng.random() < 0.5)):
            text += f"{loose.pop(-1 if rng.random() < 0.7 else rng.randrange(len(loose)))} -> {name}e{i};"
        loose += [f"{name}e{i}[{port}]" for port in reversed(range(outputs))]
        handlers += [f"{name}e{i}.{handler}" for handler in readable]
    # The annotations become bytes, after an element that ends the pass.
    show = "SpendCycles(0) -> Resize(-4) -> StoreIPAddress(0)"
    return text + "".join(f"{end} -> {show} -> ToDump({name}-{i}.out);" for i, end in enumerate(loose)), handlers


@pytest.mark.parametrize("rejoin", [False, True])
def test_fused_and_unfused_give_the_same_packets_and_counters(tmp_path, rejoin):
    rng = random.Random(rejoin)
    write_pcap(tmp_path / "in.pcap", [random_frame(rng) for _ in range(400)])
    names = [f"g{i}" for i in range(5)]
    graphs = [random_graph(rng, name, rejoin) for name in names]
    release = "".join(f"write {name}.active true, " for name in names)
    config = "".join(text for text, _ in graphs) + f"DriverManager(pause {len(names)}, {release} wait 1s)"

    def outcome(*flags):
        handlers = ["stats", *(name for _, some in graphs for name in some)]
        values = read(config, handlers, "--simtime", *flags, cwd=tmp_path)
        stats = json.loads(values.pop("stats"))
        assert stats["fused"] == ("--fuse=on" in flags)
        files = {path.name: (sorted if rejoin else list)(read_pcap(path)) for path in tmp_path.glob("*.out")}
        return values, stats["drops"], stats["ledger"], files

    unfused = outcome("--fuse=off")
    assert sum(map(len, unfused[-1].values())) > 400
    assert outcome("--fuse=on") == unfused
    assert outcome("--fuse=off", "--no-batch") == unfused


def test_all_kernels_can_share_one_translation_unit():
    sources = {each["source"] for each in json.loads(run("", "--describe").stdout)["classes"] if each["kernel"]}
    flags = subprocess.check_output(["pkg-config", "--cflags", "libdpdk", "glib-2.0"], text=True).split()
    command = ["cc", "-fsyntax-only", "-DWEIR_FUSED", "-D_GNU_SOURCE", f"-I{ROOT}/dataplane", *flags, "-x", "c", "-"]
    result = subprocess.run(
        command, input="".join(f'#include "{s}"\n' for s in sorted(sources)), text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr
