"""MoonGen and pktgen-dpdk: recorded results and the Lua that needs no DPDK always, the real tools where there are any.

With WEIR_RECORD=1 the test of the real tools writes recorded/*.jsonl anew.
"""

import math
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_kit import HERE, tools
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from weir import generators
from weir.agent import Host, Port, Site
from weir.analysis.histogram import Histogram
from weir.generators import Load
from weir.generators._scripted import SCRIPTS, lua
from weir.generators.pktgen import periods
from weir.model.errors import TestbedError
from weir.model.role import Link
from weir.model.traffic import Traffic
from weir.testbed import links

NAMES = ("moongen", "pktgen")
LOADS = [Load(0.5, 10_000, timeline_s=0.1), Load(0.5, 2000, latency=True), Load(5, packets=101)]
PORTS = [
    Port("af_packet", f"net_af_packet{n}", mac=f"02:00:00:00:0{n}:01", peer_mac=f"02:00:00:00:0{n}:02") for n in (0, 1)
]
needs_luajit = pytest.mark.skipif(not shutil.which("luajit"), reason="there is no luajit")
LISTEN = """
import socket, sys
listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
print("listening", flush=True)
while True:
    print(listener.recv(2000).hex(), flush=True)
"""


@contextmanager
def opened(generator):
    try:
        generator.open()
        yield generator
    finally:
        generator.close()


@contextmanager
def played(name, recording, linger=20):
    with Host(variables={"weir_tools": {name: str(HERE / "recorded/play")}}) as host:
        site = Site(
            "generator", host, [host.cpus[0]] * 2, PORTS, env={"RECORDING": str(recording), "LINGER": str(linger)}
        )
        with opened(generators.find(name)(site, Traffic())) as generator:
            yield generator


@contextmanager
def looped(name, traffic):
    """The real tool, on the two ends of one veth pair in a private namespace."""
    with Host(variables={"weir_tools": tools(name)}) as host, ExitStack() as stack:
        spaces = links.Namespaces(host, stack)
        site = Site("generator", host, host.cpus[:2], prefix=spaces.enter("loop"))
        links.make_veth(0, 1, site, site, spaces.pid("loop"))
        links.join(0, Link(between=("a", "b")), "af_packet", site, site)
        yield stack.enter_context(opened(generators.find(name)(site, traffic)))


def check_counts(paced, timed, burst):
    assert 0 < paced.received <= paced.offered <= 5000
    assert paced.timeline.time_s[0] == pytest.approx(0, abs=0.1)
    assert 0 < Histogram.decode(timed.latency.histogram).total <= timed.received
    assert (burst.offered, burst.received, burst.frame_bytes) == (101, 101, 64)


def check_frames(frames, traffic, macs):
    flows = set()
    for index, frame in enumerate(frames):
        packet = Ether(frame)
        ip, transport = packet[{4: IP, 6: IPv6}[traffic.ip_version]], packet[{"udp": UDP, "tcp": TCP}[traffic.protocol]]
        flows.add((ip.src, ip.dst, transport.sport, transport.dport))
        assert (packet.src, packet.dst, len(frame) + 4) == (*macs, traffic.sizes[index % len(traffic.sizes)])
        assert (ip.ttl if traffic.ip_version == 4 else ip.hlim) == traffic.ttl
        assert 80 <= transport.dport <= 89
        # Scapy then works the lengths and checksums out by itself.
        for layer, fields in [(ip, ("len", "chksum", "plen")), (transport, ("len", "chksum"))]:
            for field in set(fields) & set(layer.fields):
                delattr(layer, field)
        assert bytes(packet) == frame
    assert len(flows) == traffic.flows


@pytest.mark.parametrize("name", NAMES)
def test_recorded_results_become_counts(name):
    with played(name, HERE / f"recorded/{name}.jsonl") as generator:
        paced, timed, burst = map(generator.run, LOADS)
    check_counts(paced, timed, burst)
    assert paced.offered == paced.received == 5000
    assert paced.offered / paced.duration_s == pytest.approx(10_000, rel=0.01)
    assert paced.timeline.values["mpps"] == pytest.approx([0.01] * 5, rel=0.1)
    assert timed.offered / timed.duration_s == pytest.approx(2000, rel=0.01)
    assert (timed.latency.lost, timed.invalid) == (0, None)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("", "exited with status 0\n  the recording has ended"),
        ('{"error":"port 1 has no link"}\n', "port 1 has no link"),
    ],
)
def test_only_a_result_counts_as_success(tmp_path, last, message):
    (tmp_path / "results").write_text('{"driver":"net_af_packet"}\n' + last)
    with played("moongen", tmp_path / "results", 0) as generator, pytest.raises(TestbedError, match=message):
        generator.run(LOADS[0])


def test_frames_that_the_generator_itself_dropped_are_not_the_devices_loss(tmp_path):
    recording = (HERE / "recorded/moongen.jsonl").read_text().replace('"generator_missed":0', '"generator_missed":7')
    (tmp_path / "results").write_text(recording)
    with played("moongen", tmp_path / "results") as generator:
        assert "dropped 7 frames" in generator.run(LOADS[0]).invalid


@pytest.mark.parametrize(
    ("name", "traffic", "kind", "reason"),
    [
        ("moongen", {}, "memif", "cannot drive memif ports"),
        ("pktgen", {}, "memif", "cannot drive memif ports"),
        ("moongen", {"distribution": "zipf"}, "pci", "traffic.distribution"),
        ("moongen", {"size": 9000}, "pci", "longer than 1518"),
        ("pktgen", {"size": "imix"}, "pci", "one frame size"),
        ("pktgen", {"src": "2001:2::/64"}, "pci", "only IPv4"),
        ("pktgen", {"pacing": "poisson"}, "pci", "no poisson pacing"),
        ("pktgen", {"flows": 30_000}, "pci", "at most 24576 flows"),
        (
            "pktgen",
            {"flows": 16, "src": "1.0.0.0/30", "dst": "2.0.0.0/30", "src_port": 1, "dst_port": 1},
            "pci",
            "gives 4",
        ),
    ],
)
def test_what_a_tool_cannot_do_is_refused(name, traffic, kind, reason):
    assert generators.find(name).refusals(Traffic(), [Port("pci")] * 2, latency=True) == []
    (refusal,) = generators.find(name).refusals(Traffic(**traffic), [Port(kind)] * 2)
    assert reason in refusal


@given(st.integers(1, 2000), st.lists(st.integers(1, 3000), min_size=4, max_size=4))
def test_stepping_fields_never_leave_their_ranges_or_make_more_flows_than_asked(flows, sizes):
    chosen = periods(flows, sizes)
    assert all(period <= size for period, size in zip(chosen, sizes, strict=True))
    assert len({tuple(frame % period for period in chosen) for frame in range(2 * flows)}) == math.lcm(*chosen) <= flows
    assert math.lcm(*chosen) == flows or max(sizes) < flows


@needs_luajit
@pytest.mark.parametrize(
    "settings", [{}, {"size": "imix", "ttl": 9}, {"protocol": "tcp", "size": 65}, {"ip": 6, "size": 99}]
)
def test_moongen_fills_valid_frames(settings):
    traffic = Traffic(flows=50, dst_port="80-89", **settings)
    with Host() as host:
        job = generators.find("moongen")(Site("generator", host, ports=PORTS), traffic).job()
        script = f"""
            local ffi, job = require "ffi", {lua(job)}
            local fill = dofile({lua(str(SCRIPTS / "moongen_frames.lua"))})(job, job.streams[1])
            local buffer = {{buf_addr = ffi.new("uint8_t[2048]"), data_off = 0}}
            ffi.copy(buffer.buf_addr + job.header_bytes, job.payload, #job.payload)
            for frame = 0, 119 do
              fill({{[0] = buffer}}, 1, frame, 2 ^ 32 - 60 + frame, 0x8001)
              for at = 0, buffer.pkt_len - 1 do io.write(bit.tohex(buffer.buf_addr[at], 2)) end
              print()
            end"""
        printed = subprocess.run(["luajit", "-"], input=script, capture_output=True, text=True, check=True).stdout
    frames = [bytes.fromhex(line) for line in printed.split()]
    assert len(frames) == 120
    check_frames(frames, traffic, (PORTS[0].mac, PORTS[0].peer_mac))


@needs_luajit
def test_nic_timestamps_keep_the_tail_and_count_lost_probes():
    with Host() as host:
        probe = generators.find("moongen")(Site("generator", host, ports=PORTS), Traffic()).job()["probe"]
    packet = Ether(probe)
    del packet[IP].chksum
    assert (bytes(packet), packet[UDP].dport) == (probe, 319)
    arguments = ["luajit", HERE / "nic_clock.lua", SCRIPTS / "moongen_nic_clock.lua"]
    printed = subprocess.run(arguments, input=probe, capture_output=True, check=True).stdout
    # The probe that took 3.5 ms also stands for the two that were due behind it for longer than an interval.
    assert printed.decode().split() == ["5000", "3500000", "2500000", "1500000", "lost", "1"]


@pytest.mark.exclusive
@pytest.mark.parametrize("name", NAMES)
def test_the_real_tool_counts_what_it_sends(name):
    with looped(name, Traffic()) as generator:
        check_counts(*map(generator.run, LOADS))
        if os.environ.get("WEIR_RECORD"):
            results = sorted(Path(generator.site.host.dir).glob("*.result.*"))
            (HERE / f"recorded/{name}.jsonl").write_text("".join(path.read_text() for path in results))


@pytest.mark.exclusive
@pytest.mark.parametrize("name", NAMES)
def test_the_real_tool_sends_the_scenarios_frames_both_ways(name):
    traffic = Traffic(flows=30, size=128, ttl=9, dst_port="80-89", protocol="tcp", bidirectional=True)
    with looped(name, traffic) as generator:
        site = generator.site
        listener = site.host.start("listener", [*site.prefix, site.host.python, "-c", LISTEN])
        listener.wait_for("listening", 20)
        counts = generator.run(Load(20, 500, packets=121))
        listener.wait_for(r"(\n[0-9a-f]+){121}\n", 10)
        frames = [bytes.fromhex(line) for line in listener.output().split()[1:]]
    assert counts.offered == counts.received == 121
    out, back = ([frame for frame in frames if Ether(frame).src == port.mac] for port in site.ports)
    check_frames(out, traffic, (site.ports[0].mac, site.ports[0].peer_mac))
    assert {(Ether(frame)[IP].dst, Ether(frame).dport) for frame in back} == {
        (Ether(frame)[IP].src, Ether(frame).sport) for frame in out
    }
