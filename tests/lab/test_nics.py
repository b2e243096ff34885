"""What Weir asks of DPDK on hosts that have NICs, several NUMA nodes or many CPUs. The hosts are described."""

import json
from types import SimpleNamespace

import dp
import pytest

from weir.agent import Port, Site
from weir.generators import Counts, Load, _tester
from weir.generators.builtin import Builtin
from weir.generators.moongen import Moongen
from weir.model.traffic import Traffic
from weir.testbed.cores import usable_cpus

NICS = [Port("pci", pci="0000:3b:00.1"), Port("pci", pci="0000:3b:00.0")]


def host(**attributes):
    return SimpleNamespace(name="server", dir="/tmp/weir-1", vars={}, put=str, **attributes)


def test_roles_get_whole_cores_beside_the_nic_first():
    files = {f"/sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}" for n in range(8)}
    nic = {"/sys/bus/pci/devices/0000:3b:00.0/local_cpulist": "0-1,4-5"}
    server = host(
        cpus=list(range(8)),
        gather=lambda patterns: files if "*" in "".join(patterns) else {path: nic[path] for path in patterns},
    )
    assert usable_cpus(server) == [3, 2, 1, 0, 7, 6, 5, 4]
    assert usable_cpus(server, ["0000:3b:00.0"]) == [1, 0, 3, 2, 5, 4, 7, 6]


@pytest.mark.parametrize(
    ("cpus", "spare", "words"),
    [
        ([2, 3], False, "-l 2,3 --main-lcore 2"),
        ([2], True, "--lcores 2@2,3@2 --main-lcore 2"),
        ([127, 191], False, "--lcores 0@127,1@191 --main-lcore 0"),
        ([191], True, "--lcores 0@191,1@191 --main-lcore 0"),
    ],
)
def test_lcores_keep_below_dpdks_limit(cpus, spare, words):
    assert Site("dut", host(), cpus).eal(spare)[:4] == words.split()


def test_moongen_is_skipped_on_a_cpu_that_it_cannot_name():
    assert "weir_cpus up to 126" in Moongen(Site("generator", host(), [127]), Traffic()).missing()


@pytest.mark.parametrize(("size", "mtu"), [(1518, None), ("aah", 2094), (9000, 8982)])
def test_nics_get_the_mtu_that_the_traffic_needs(size, mtu):
    options = Site("dut", host(), [1], NICS, mtu=Traffic(size=size).jumbo_mtu).weir_dp_options()
    ours = options[options.index("--") + 1 :]
    assert ours == ["--port-ids", "1,0", *(["--mtu", str(mtu)] if mtu else []), "--cpus", "1"]


def test_the_generators_configuration_for_nics_is_valid():
    generator = Builtin(Site("generator", host(), [1], NICS), Traffic(size=9000, bidirectional=True))
    assert dp.run(generator.configuration(), "--check", "--mtu", "8982").returncode == 0


@pytest.mark.parametrize(
    ("missed", "drops", "pps", "reason"),
    [
        (0, {}, 1e6, ""),
        (7, {}, 1e6, "itself dropped 7 frames"),
        (0, {"out0": {"link down": 9}}, 1e6, "did not take 9 frames"),
        (7, {}, None, ""),
    ],
)
def test_what_the_generators_own_nic_loses_is_not_the_devices_loss(monkeypatch, missed, drops, pps, reason):
    monkeypatch.setattr(_tester.Tester, "finish", lambda self: Counts(100, 90, 1, 64))
    stats = {"ports": [{"rx_missed": 0}, {"rx_missed": 50}], "drops": {}}
    generator = Builtin(Site("generator", host(), [1], NICS), Traffic())
    generator.control = SimpleNamespace(read=lambda _: json.dumps(stats), write=lambda *_: None)
    generator.begin(Load(1, pps))
    stats["ports"][1]["rx_missed"] += missed
    stats["drops"] = drops | {"TrafficSink@4": {"counted": 90}}
    counts = generator.finish()
    assert counts.counters["generator_missed"] == missed
    assert reason in counts.invalid if reason else counts.invalid is None
