import os
import shutil
import subprocess

import dp
import pytest
from chain_kit import SINK, SOURCE, mixed_traffic, run, run_chain, udp
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

NAT = "IPRewriter(pattern 192.0.2.1 1024-65535# - - 0 0)"
FIREWALL = "IPFilter(deny dst port 23, allow all)"


def through(folder, arguments, functions, frames, before=""):
    loops = "".join(f"box [{port}] -> {each} -> [{port}] box;" for port, each in enumerate(functions, 1))
    config = f"box :: ParaBox({arguments}) -> {SINK}; {SOURCE} -> {before} box; {loops} DriverManager(pause, wait 2s)"
    return run(folder, config, frames, "--simtime", read=["box.lost"])


@pytest.mark.parametrize(
    ("chain", "functions"),
    [
        ("1+2+3", [NAT, "EtherMirror", FIREWALL]),
        ("1 2 + 3", ["Monitor", "LoadBalancer(172.16.0.1, [fd00::9])", "EtherMirror"]),
        ("1+2", [NAT, "VLANEncap(7)"]),
    ],
)
def test_same_bytes_as_in_sequence(tmp_path, chain, functions):
    frames = mixed_traffic()[:160]
    expected = run_chain(tmp_path, " -> ".join(functions), frames)
    found = through(tmp_path, chain, functions, frames)
    assert found.frames == expected.frames
    assert int(found.handlers["box.lost"]) == len(frames) - len(expected.frames)
    assert found.stats["ledger"]["held"] == 0


def test_every_router_takes_its_hop(tmp_path):
    found = through(tmp_path, "1+2+3", ["DecIPTTL", "DecIPTTL", f"{NAT} -> DecIPTTL"], [udp(ttl=64)])
    assert found.frames == [bytes(udp(1024, src="192.0.2.1", ttl=61))]


@pytest.mark.parametrize("functions", [["DecIPTTL", "Null"], ["Null", "DecIPTTL"], ["DecIPTTL", "DecIPTTL"]])
def test_hops_beside_a_bridge_and_at_the_end_of_a_packets_life(tmp_path, functions):
    frames = [udp(ttl=ttl) for ttl in (64, 3, 2, 1)]
    expected = run_chain(tmp_path, " -> ".join(functions), frames)
    assert through(tmp_path, "1+2", functions, frames).frames == expected.frames


def test_payload_changes_merge_with_one_checksum(tmp_path):
    store = "StoreData({}, {}) -> SetUDPChecksum".format
    found = through(tmp_path, "1+2+3", [store(42, "P"), store(45, "L"), NAT], [udp()])
    assert found.frames == [bytes(udp(1024, src="192.0.2.1", payload=b"PayLoad!"))]


def test_conflicting_writes_are_dropped_and_not_mixed(tmp_path):
    found = through(
        tmp_path, "1+2", [f"IPRewriter(pattern {to} - - - 0 0)" for to in ("10.0.0.2", "10.0.9.1")], [udp()]
    )
    assert found.frames == []
    assert found.stats["drops"]["box"]["conflicting writes"] == 1


def test_alike_packets_are_told_apart(tmp_path):
    """They differ only in what a NAT may change, so the paper's hash takes the second for the first."""
    frames, functions = [udp(dport=23), udp(dport=80)], [FIREWALL, "Null"]
    assert through(tmp_path, "1+2", functions, frames).frames == [bytes(frames[1])]
    hashed = through(tmp_path, "1+2, UNSAFE_HASH true", [FIREWALL, "EtherMirror -> " + NAT], frames)
    assert [Ether(frame)[UDP].sport for frame in hashed.frames] == [1024]  # the port of the packet that was denied


def test_steering_table_and_its_limits(tmp_path):
    paint = "c :: IPClassifier(dst port 80, -); c [1] -> Paint(1) -> box; c -> Paint(0) ->"
    frames = [udp(dport=80), *(udp(port, 23) for port in range(6))]
    found = through(tmp_path, "1, 1+2, CAPACITY 4", [NAT, FIREWALL], frames, paint)
    assert [Ether(frame)[IP].src for frame in found.frames] == ["192.0.2.1"]
    assert found.stats["drops"]["box"].items() >= {"table full": 2, "timed out": 4}.items()


@pytest.mark.exclusive
@pytest.mark.skipif(os.geteuid() or not (shutil.which("nft") and shutil.which("tc")), reason="needs root, nft and tc")
@pytest.mark.parametrize("ports", ["1 2", "1 3", "1 2 3"])
def test_nftables_and_tc(tmp_path, ports):
    frames = [udp(2000 + number, 23 if number % 5 == 0 else 443, "198.18.0.9") for number in range(20)]
    dp.write_pcap(tmp_path / "in.pcap", frames)
    expected = [
        bytes(udp(frame.sport, frame.dport, "192.0.2.1", ttl=64 - len(ports.split())))[14:]
        for frame in frames
        if frame.dport != 23 or "2" not in ports
    ]
    names = enumerate(["nat", "firewall", "shaper"])
    devices = [word for number, name in names for word in ("--vdev", f"net_af_packet{number},iface={name}")]
    loops = "".join(f"box [{n + 1}] -> ToDPDKDevice({n}); FromDPDKDevice({n}) -> [{n + 1}] box;" for n in range(3))
    wait = f"DriverManager(pause, label again, wait 1ms, goto again $(lt $(box.count) {len(expected)}))"
    for chain in (ports, ports.replace(" ", "+")):
        config = f"{SOURCE} -> box :: ParaBox({chain}, TIMEOUT 100) -> {SINK}; {loops} {wait}"
        command = ["sh", dp.ROOT / "scenarios/chains/kernel-functions.sh", dp.RELEASE, "--fuse=off", *devices]
        subprocess.run([*command, "-e", config], cwd=tmp_path, check=True, timeout=60)
        assert [frame[14:] for frame in dp.read_pcap(tmp_path / "out.pcap")] == expected
