"""The trial loop on the real dataplane and generators. Nothing here depends on how fast they are."""

import json
import os

import pytest

from weir.agent import Host, Port, Site
from weir.model.run_folder import RunFolder

pytestmark = pytest.mark.exclusive
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

PACED = """
    repeats: 1
    warmup: 0.05
    drain: 0.5
    dut: wire.click
    traffic: {flows: 16}
    measures: {latency: {duration: 0.5, loads: 1k}}
    metrics: {seen: {handler: seen.count, take: difference}}
    limits: {rate_error: 99%, duration_error: 99%}
"""


def samples(tmp_path):
    return [trial for trial in RunFolder(tmp_path / "out").trials() if trial.purpose == "sample"]


@pytest.mark.parametrize(
    "settings",
    [
        ["testbed=replay"],
        pytest.param(["testbed=local", "link=memif"], marks=two_cores),
        pytest.param(["testbed=local", "link=vhost-user"], marks=two_cores),
        pytest.param(["testbed=local", "link=veth", "dut.needs=root"], marks=two_cores),
    ],
    ids=" ".join,
)
def test_generator_and_device_agree(scenario, run_here, tmp_path, marked, settings):
    status = run_here(scenario(PACED), *settings)
    if "no case can run" in status.error:
        pytest.skip(status.error)
    assert status.exit_code == 0, status.error
    [trial] = samples(tmp_path)
    assert trial.offered == trial.received == trial.counters["dut.received"] == trial.metrics["seen"] > 0
    assert trial.latency.lost == 0
    assert RunFolder(tmp_path / "out").manifest.warnings == []
    assert not marked()


def test_a_capture_is_the_traffic(scenario, run_here, tmp_path):
    from scapy.layers.inet import IP, UDP, Ether
    from scapy.utils import wrpcap

    macs = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
    wrpcap(
        str(tmp_path / "two.pcap"), [Ether(**macs) / IP(src="198.18.0.1") / UDP() / bytes(size) for size in (54, 954)]
    )
    assert run_here(scenario(PACED), "traffic={capture: two.pcap}").exit_code == 0
    [trial] = samples(tmp_path)
    assert trial.frame_bytes == pytest.approx(550, abs=10)
    assert trial.offered == trial.received == trial.metrics["seen"] > 0


def test_a_write_event_shows_on_the_timeline(scenario, run_here, tmp_path):
    path = scenario("""
        repeats: 1
        dut: {click: "FromDPDKDevice(0) -> gate :: Switch(0) -> ToDPDKDevice(1)"}
        measures:
          timeline: {load: 1k, duration: 1, sample: 0.1, events: [{at: 0, name: close, write: gate.switch -1}]}
        metrics: {gate: gate.switch}
        limits: {rate_error: 99%, duration_error: 99%}
    """)
    assert run_here(path).exit_code == 0
    [trial] = samples(tmp_path)
    assert list(trial.timeline.events) == ["close"]
    assert trial.timeline.values["gate"][-1] == -1
    assert trial.received < trial.offered


def test_a_click_error_names_its_line_before_anything_starts(scenario, run_here, tmp_path):
    path = scenario(PACED)
    (tmp_path / "wire.click").write_text("FromDPDKDevice(0)\n -> EtherMiror -> ToDPDKDevice(1);")
    status = run_here(path)
    assert status.exit_code == 2
    assert "wire.click:2" in status.error
    assert "EtherMirror" in status.error
    assert not (tmp_path / "out").exists()


def test_a_device_that_returns_nothing_says_where_it_dropped(scenario, run_here):
    status = run_here(
        scenario(PACED),
        "dut={click: 'FromDPDKDevice(0) -> seen :: Counter -> hole :: Discard'}",
        "measures.latency.loads=50%",
    )
    assert status.exit_code == 3
    assert "nothing came back; most frames are counted under dut.drops.hole" in status.error


def test_the_manifest_describes_the_run(scenario, run_here, tmp_path):
    run_here(scenario(PACED), "traffic.size=imix")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["status"] == "complete"
    assert {"kernel", "boot_line", "online_cpus"} <= manifest["hosts"]["localhost"].keys()
    assert {"weir", "weir-dp"} <= manifest["versions"].keys()
    assert sorted(set(manifest["method"]["traffic.size"])) == [64, 570, 1518]
    assert "wire.click" in samples(tmp_path)[0].details["commands"]["dut"]


def test_nics_are_numbered_as_they_are_cabled():
    with Host() as host:
        nics = [Port("pci", pci="0000:3b:00.1"), Port("pci", pci="0000:3b:00.0")]
        assert "--port-ids 1,0" in " ".join(Site("dut", host, ports=nics).weir_dp_options())
        site = Site("dut", host, ports=[Port("null", "net_null0"), Port("null", "net_null1")])
        config = host.write("send.click", "InfiniteSource(LIMIT 5, STOP true) -> ToDPDKDevice(0)")
        done = site.run([host.weir_dp, *site.weir_dp_options(), "--port-ids", "1,0", "-h", "stats", config])
    assert [(port["port"], port["tx"]) for port in json.loads(done.stdout)["ports"] if port["tx"]] == [(1, 5)]


def test_a_damaged_capture_is_bad_input(scenario, run_here, tmp_path):
    (tmp_path / "junk.pcap").write_text("junk")
    status = run_here(scenario("dut: wire.click\ntraffic: {capture: junk.pcap}"))
    assert (status.exit_code, "s.yml:2: traffic: cannot replay" in status.error) == (2, True), status.error
