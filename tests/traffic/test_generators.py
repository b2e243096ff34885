"""The two generators as processes. Only counts are asserted, since the machine may be busy."""

import shutil

import dp
import pytest

from weir.agent import Host, Port, Site
from weir.generators import Load
from weir.generators.builtin import Builtin
from weir.generators.replay import Replay
from weir.model.errors import BadInput, TestbedError
from weir.model.traffic import Traffic

pytestmark = pytest.mark.exclusive

FORWARD = "FromDPDKDevice(0) -> EtherMirror -> ToDPDKDevice(1);"
BURST = Load(30, packets=20_000)


@pytest.fixture
def host():
    with Host(variables={"weir_dp": str(dp.DP)}) as host:
        yield host


def replay_site(host):
    ports = [Port("replay", f"net_null{index}") for index in range(2)]
    return Site("dut", host, ports=ports, env={"ASAN_OPTIONS": "verify_asan_link_order=0"})


def replay(host, config, traffic, *options, **settings):
    site = replay_site(host)
    generator = Replay(site, traffic, **settings)
    site.env |= generator.prepare()
    device, control = site.start_weir_dp(host.write("dut.click", config), ["--fuse", "off", *options])
    generator.open(device)
    return generator, device, control


def test_replay_floods_and_paces(host):
    generator, device, _ = replay(host, FORWARD, Traffic(size="imix"), ring=4096, buffers=500)
    flood, paced = generator.run(BURST), generator.run(Load(0.1, 30_000, latency=True))
    assert (flood.offered, flood.received, flood.invalid) == (20_000, 20_000, None)
    assert (paced.offered, paced.received, paced.latency.lost) == (3000, 3000, 0)
    assert device.stop() == 0


def test_replay_loses_what_overflows_its_ring(host):
    generator, _, _ = replay(host, FORWARD, Traffic(pacing="burst", burst=1000), ring=100)
    counts = generator.run(Load(0.1, 10_000, drain_s=2))
    assert (counts.offered, counts.received, counts.counters["ring_overflow"]) == (1000, 100, 900)


def test_replay_feeds_both_directions_of_several_queues(host):
    config = "".join(
        f"FromDPDKDevice({port}, QUEUE {queue}) -> c{port}{queue} :: Counter -> ToDPDKDevice({1 - port});"
        for port in range(2)
        for queue in range(2)
    )
    generator, _, control = replay(host, config, Traffic(bidirectional=True), "-j", "2", ring=4096)
    counts = generator.run(Load(0.1, 40_000, drain_s=2))
    assert (counts.received, counts.counters["foreign"], counts.counters["reordered"]) == (4000, 0, 0)
    assert [int(control.read(f"c{name}.count")) for name in ("00", "01", "10", "11")] == [1000] * 4


def test_replay_refuses_a_working_set_that_the_pool_cannot_spare(host):
    with pytest.raises(BadInput, match="can spare"):
        replay(host, FORWARD, Traffic(), buffers=1_000_000)


def test_replay_notices_a_program_that_it_is_not_in(host, monkeypatch):
    monkeypatch.setattr("weir.generators.replay.ATTACH_S", 0.1)
    site = replay_site(host)
    with pytest.raises(TestbedError, match="did not attach"):
        Replay(site, Traffic()).open(site.start(["sleep", "10"]))


@pytest.mark.skipif(not shutil.which("dpdk-testpmd"), reason="testpmd is not installed")
def test_replay_chains_jumbo_frames_under_another_program(host):
    host.vars["weir_dp"] = str(dp.RELEASE)
    site = replay_site(host)
    generator = Replay(site, Traffic(size=[64, 9000]), ring=4096)
    site.env |= generator.prepare()
    cores = ["--lcores", f"(0,1)@{host.cpus[0]}", "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "-m", "256"]
    options = ["--stats-period=100", "--no-mlockall", "--no-flush-rx", "--total-num-mbufs=8191"]
    generator.open(site.start(["dpdk-testpmd", *cores, "--vdev=net_null0", "--vdev=net_null1", "--", *options]))
    counts = generator.run(Load(0.1, 20_000, drain_s=2))
    assert (counts.received, counts.counters["foreign"], counts.frame_bytes) == (2000, 0, 4532)


def test_builtin_counts_what_comes_round_a_loop(host):
    generator = Builtin(Site("generator", host, ports=[Port("ring", "net_ring0")]), Traffic(size="imix"))
    generator.open()
    for _ in range(2):
        counts = generator.run(Load(30, packets=5000, drain_s=2))
        assert (counts.offered, counts.received, counts.counters["foreign"]) == (5000, 5000, 0)
    # All of this burst is due within a microsecond, so it is certain to be late.
    assert generator.run(Load(30, 1e9, packets=500, drain_s=2)).offered == 500
    generator.close()
