"""TrafficShaper, in simulated time."""

import pytest
from dp import read_pcap, run, write_pcap


def shape(tmp_path, lengths, shaper, pauses, timing=False):
    """How many packets have left after each pause, and the lengths of all that did."""
    write_pcap(tmp_path / "in", map(bytes, lengths))
    steps = "".join(f"wait {pause}, print $(s.count), " for pause in pauses)
    config = f"FromDump(in, TIMING {timing}) -> s :: TrafficShaper({shaper}) -> ToDump(out); Script({steps} stop)"
    counts = run(config, "--simtime", cwd=tmp_path).stdout.split()
    return list(map(int, counts)), list(map(len, read_pcap(tmp_path / "out")))


def test_a_burst_passes_and_the_rest_is_paced(tmp_path):
    counts, _ = shape(tmp_path, [976] * 50, "10kBps, BURST 3000, OVERHEAD 24, CAPACITY 20", [0.099, 0.002, 1, 5])
    assert counts == [3, 4, 14, 23]


def test_a_packet_longer_than_the_bucket_still_leaves_at_the_rate(tmp_path):
    assert shape(tmp_path, [1000] * 4, "1kBps, BURST 100", [0.9, 0.2, 1])[0] == [1, 2, 3]


def test_a_policer_keeps_its_share(tmp_path):
    counts, _ = shape(tmp_path, [100] * 1000, "25kBps, BURST 200, CAPACITY 0", [2], timing=True)
    assert counts == [pytest.approx(250, abs=3)]


def test_short_packets_do_not_overtake(tmp_path):
    lengths = [1000, 1000, 60, 1000, 60, 60]
    assert shape(tmp_path, lengths, "1kBps, BURST 1500", [10])[1] == lengths
