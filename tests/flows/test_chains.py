"""Functions that share a FlowTable behave as they do with tables of their own."""

import random

import dp
import pytest
from flow_rig import exchange
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import PcapReader

NAT, VIP, SERVERS = "192.0.2.1", "198.51.100.7", ["172.16.0.1", "172.16.0.2"]
CHAIN = f"""
    wall :: IPFilter(allow src net 10.0.0.0/8 && dst port 80, deny all, CONNTRACK true, REPLY_OUTPUT 1);
    nat :: IPRewriter(pattern {NAT} 1024-1043# - - 0 1, drop);
    spread :: LoadBalancer({", ".join(SERVERS)});
    watch :: Monitor;
    wall -> nat -> spread -> watch -> out0;
    spread [1] -> [1] nat [1] -> wall [1] -> out1;
"""
SEPARATE = CHAIN + "in0 -> wall; in1 -> [1] spread;"
SHARED = CHAIN + "in0 -> table :: FlowTable -> wall; in1 -> [1] table [1] -> [1] spread;"


def conversation(count):
    rng = random.Random(1)
    for _ in range(count):
        transport = rng.choice([TCP, UDP])
        if rng.random() < 0.5:
            ports = {"sport": rng.randint(1, 12), "dport": rng.choice([80, 80, 80, 22])}
            yield 0, IP(src=f"10.0.0.{rng.randint(1, 2)}", dst=VIP) / transport(**ports)
        else:
            yield 1, IP(src=rng.choice(SERVERS), dst=NAT) / transport(sport=80, dport=rng.randint(1024, 1045))


@pytest.mark.parametrize("fuse", ["off", "on"])
def test_one_table_gives_the_same_packets_and_counts_as_four(tmp_path, fuse):
    events = [(port, bytes(packet)) for port, packet in conversation(500)]
    script = "print watch.flow_count, print nat.size, print wall.flow_count, print spread.back_ends"
    separate = exchange(tmp_path, SEPARATE, events, script=script)
    shared = exchange(tmp_path, SHARED, events, script=script + ", print table.flow_count", flags=[f"--fuse={fuse}"])
    assert shared.sent == separate.sent
    assert shared.printed[:-1] == separate.printed
    assert sum(output for output, _ in shared.sent) > 30
    # Denied packets and stray replies made no record.
    assert shared.printed[-1] == shared.printed[2]


def test_replies_may_come_on_another_thread():
    """Tasks take the threads in turn, so the Unqueue is on the second."""
    config = """
        nat :: IPRewriter(pattern 192.0.2.1 1024 - - 0 1, drop);
        answer :: IPRewriter(pattern 198.19.0.1 80 192.0.2.1 1024 0 0);
        source :: TrafficGenerator(FLOWS 1, DST 198.19.0.1, DST_PORT 80, LIMIT 3000)
            -> MarkIPHeader(14) -> nat -> Queue(3000)
            -> other :: Unqueue -> answer -> [1] nat [1]
            -> IPFilter(allow dst net 198.18.0.0/16) -> back :: Counter(COUNT_CALL 3000 stop) -> Discard;"""
    assert dp.run(config, "-j", "2", "--fuse=off", "-h", "back.count", timeout=60).stdout.split() == ["3000"]


def test_two_tables_before_one_function_are_refused():
    config = "m :: Monitor -> Discard; Idle -> a :: FlowTable -> m; Idle -> b :: FlowTable -> m"
    assert "two flow tables, 'a' and 'b'" in dp.run(config, "-q", check=False).stderr


@pytest.mark.parametrize("table", ["FlowTable", "Null"])
def test_every_public_capture_passes_through_every_function(tmp_path, test_data, table):
    packets = []
    for path in sorted((test_data / "pcap").iterdir()):
        with PcapReader(str(path)) as capture:
            for frame in capture:
                network = frame.getlayer("IP") or frame.getlayer("IPv6") or frame
                packets.append(bytes(Ether(bytes(12) + b"\x08\x00")) + (network.original or b"")[:9000])
    functions = [
        "IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)",
        "UDPRewriter(pattern 192.0.2.2 1024-1030 - - 0 0, MAPPING_CAPACITY 5, GUARANTEE 0)",
        "ICMPPingRewriter(pattern 192.0.2.1 - 0-65535 0 0)",
        "IPAddrRewriter(pattern 192.0.2.0/24 - 0 0)",
        "IPAddrPairRewriter(pattern 192.0.2.0/24 - 0 0)",
        "LoadBalancer(172.16.0.1:80, [fd00::1]:80)",
    ]
    branches = [f"f{number} :: {function}" for number, function in enumerate(functions)]
    branches += ["ICMPRewriter(f0 f2 f3)", "FTPPortMapper(f0, f0, 0)"]
    config = "MarkIPHeader(14) -> tee :: Tee;" + "".join(
        f"tee [{number}] -> {table} -> {branch} -> Monitor -> Discard;" for number, branch in enumerate(branches)
    )
    outcome = dp.through(tmp_path, config + f"tee [{len(branches)}] -> watch :: Monitor", packets, read=["f0.size"])
    assert outcome.frames == packets
    assert int(outcome.handlers["f0.size"]) > 50
