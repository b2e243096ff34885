"""Devices of known capacity, loss and delay are measured as having them. Time is simulated, so the bounds are tight."""

import json

import dp
import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, wrpcap

from weir.analysis.histogram import Histogram
from weir.generators import Load
from weir.generators._tester import counts_from, load_arguments, traffic_arguments
from weir.model.traffic import Traffic

DELAY = "SetTimestamp -> Queue(10000) -> DelayUnqueue(2ms)"
CAPACITY = "Queue(50) -> RatedUnqueue(100000, BURST_SIZE 2)"


def measure(device, load, others="", **settings):
    traffic = Traffic(**settings)
    config = f"""
        g :: TrafficGenerator({traffic_arguments(traffic)}, {load_arguments(load)}, STOP true);
        g -> {device} -> sink :: TrafficSink(g); {others}"""
    return counts_from(json.loads(dp.run(config, "--simtime", "-h", "g.report").stdout), traffic)


def microseconds(counts, *percents):
    return list(Histogram.decode(counts.latency.histogram).at(percents))


@pytest.mark.parametrize("pacing", ["constant", "poisson", "burst"])
def test_delay(pacing):
    counts = measure(DELAY, Load(0.1, 50_000, latency=True), pacing=pacing)
    assert (counts.offered, counts.received, counts.duration_s, counts.latency.lost) == (5000, 5000, 0.1, 0)
    assert microseconds(counts, 0.01, 100) == pytest.approx([2000, 2000], rel=0.002)


def test_capacity_loss_and_delay_together():
    device = f"{CAPACITY} -> RandomSample(DROP 0.05) -> {DELAY}"
    below, above = (measure(device, Load(0.3, pps, latency=True)) for pps in (90_000, 200_000))
    assert 1 - below.received / below.offered == pytest.approx(0.05, abs=0.004)
    assert below.latency.lost == below.offered - below.received
    assert microseconds(below, 50) == pytest.approx([2000], rel=0.002)
    assert above.received / above.duration_s == pytest.approx(95_000, rel=0.01)
    assert microseconds(above, 50) == pytest.approx([2000 + 50 * 10], rel=0.01)


def test_a_generator_that_cannot_keep_up_falls_short():
    counts = measure("SpendCycles(10000)", Load(0.1, 1e6))
    assert counts.received == counts.offered
    assert counts.offered / counts.duration_s == pytest.approx(100_000, rel=0.01)


def test_duplicates_are_not_received_twice():
    counts = measure("copies :: Tee", Load(0.01, 1e5), "copies[1] -> sink")
    assert (counts.received, counts.counters["duplicates"], counts.counters["reordered"]) == (1000, 1000, 0)


def test_reordering_is_not_loss():
    counts = measure("paths :: RoundRobinSwitch", Load(0.01, 1e5), f"paths[1] -> {DELAY} -> sink")
    assert (counts.received, counts.counters["reordered"]) == (1000, 499)


def test_sequence_numbers_survive_rewriting_and_tunnels():
    device = "Strip(14) -> CheckIPHeader -> DecIPTTL -> UDPIPEncap(1.1.1.1, 1, 2.2.2.2, 2)"
    counts = measure(f"{device} -> EtherEncap(0x0800, 2:0:0:0:0:1, 2:0:0:0:0:2)", Load(0.01, 1e5), size="imix")
    assert (counts.received, counts.counters["foreign"]) == (1000, 0)


@pytest.mark.parametrize("track", [True, False])
def test_icmp_errors_are_not_throughput(track):
    device = "Strip(14) -> CheckIPHeader -> ICMPError(1.1.1.1, 11, 0) -> EtherEncap(0x0800, 2:0:0:0:0:1, 2:0:0:0:0:2)"
    counts = measure(device, Load(0.01, 1e4), track=track)
    assert counts.received == 0
    assert "ICMP" in counts.invalid


def test_a_device_that_changes_payloads_needs_tracking_off():
    device = r"StoreData(54, \<ff ff ff ff ff ff>)"
    assert "track: false" in measure(device, Load(0.01, 1e4)).invalid
    counts = measure(device, Load(0.01, 1e4), track=False)
    assert (counts.received, counts.invalid) == (100, None)


def test_a_timeline_shows_an_outage():
    outage = "Script(wait 39.99ms, write gate.switch -1, wait 30ms, write gate.switch 0)"
    counts = measure(f"gate :: Switch(0) -> {DELAY}", Load(0.1, 1e4, latency=True, timeline_s=0.02), outage)
    assert counts.timeline.time_s == [0, 0.02, 0.04, 0.06, 0.08]
    assert counts.timeline.values["offered_mpps"] == [0.01] * 5
    assert counts.timeline.values["loss_percent"] == [0, 0, 100, 50, 0]
    assert counts.timeline.values["mpps"] == pytest.approx([0.009, 0.01, 0.001, 0.004, 0.01])
    delay = pytest.approx(2000, rel=0.002)
    assert counts.timeline.values["latency_mean_us"] == [delay, delay, None, delay, delay]


@pytest.fixture
def capture(tmp_path):
    packets = [Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2") / IP() / UDP() / bytes(100) for _ in range(3)]
    for packet, time in zip(packets, (10, 11, 14), strict=True):
        packet.time = time
    wrpcap(str(path := tmp_path / "three.pcap"), packets)
    return path


def test_a_capture_is_timed_by_probes_between_its_frames(capture):
    counts = measure(DELAY, Load(0.1, 1e5, latency=True), capture=capture)
    assert (counts.received, counts.latency.lost, counts.details["capture_frames"]) == (10_000, 0, 3)
    assert counts.frame_bytes == pytest.approx(0.99 * 146 + 0.01 * 64)
    assert microseconds(counts, 1, 100) == pytest.approx([2000, 2000], rel=0.002)


def test_a_capture_can_keep_its_own_gaps(capture, tmp_path):
    measure(f"SetTimestamp -> ToDump({tmp_path}/sent)", Load(0.012, 500), capture=capture, pacing="capture")
    with RawPcapReader(str(tmp_path / "sent")) as reader:
        times = [record.sec + record.usec / (1e9 if reader.nano else 1e6) for _, record in reader]
    assert [round((time - times[0]) * 1000) for time in times] == [0, 1, 4, 6, 7, 10]
