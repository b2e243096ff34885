import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import weir
from weir.fingerprint import graph, likeness, model, resources, summary
from weir.fingerprint.model import Attachment, Configuration, Deployment, Fingerprint

REFERENCE = Path(__file__).parents[2] / "results/reference/fingerprint"
SERVER = """<topology version="2.0"><object type="Machine" cpuset="0x00000001,,0x00000003">
 <object type="Package" cpuset="0x00000001,,0x00000002">
  <object type="NUMANode" os_index="1" cpuset="0x00000001,,0x00000002" local_memory="4096"/>
  <object type="L3Cache" cpuset="0x00000001,,0x00000002" cache_size="1024">
   <object type="Core" cpuset="0x00000001,,0x00000002"/>
  </object>
  <object type="Bridge">
   <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0200 [8086:1572]"/>
   <object type="PCIDev" pci_busid="0000:82:00.0" pci_type="0108">
    <object type="OSDev" name="nvme0n1" osdev_type="0"/>
   </object>
  </object>
 </object>
 <object type="Core" cpuset="0x00000001"/>
</object></topology>"""


def test_roles_add_up_and_the_generator_does_not():
    rows = [
        {"role": role, "step": step, "cpu_percent": value}
        for role, values in {"a": [10, 20, 30], "b": [5, 5, 5], "generator": [99] * 3, None: [150] * 3}.items()
        for step, value in enumerate(values)
    ]
    frame = pd.DataFrame(rows).assign(started_at=1.0, host="h", interval_s=0.1, rx_pps=None)
    shared = Deployment(host="h", cpus=[1], memory_bytes=8)
    made = summary.condense("x", frame, {"a": shared, "b": shared})
    assert made.metrics == {"cpu_percent": model.Use(mean=25, deviation=10, p50=25, p95=34, p99=34.8)}
    assert made.hosts == {"h": {"cpu_percent": 150}}
    assert (made.allocated["compute"], made.allocated["memory"]) == ({"cores": 1}, {"memory_bytes": 8})


def test_the_graph_leads_from_the_service_to_its_own_hardware():
    role = Deployment(
        host="h", cpus=[64], namespace="n", disk="nvme0n1p2", ports=[Attachment(kind="pci", name="0000:81:00.0")]
    )
    chosen = Configuration(name="x", duration_s=1, samples=1, roles={"dut": role})
    hardware = {"h": resources.from_hwloc(SERVER)}
    built = graph.build(Fingerprint(format=1, name="x", interval_s=1, hardware=hardware, configurations=[chosen]))

    def kinds(target):
        return [built.nodes[node]["kind"] for node in nx.shortest_path(built, "service", target)[1:]]

    assert kinds("h/numa/NUMA node 1") == ["process", "core", "cache", "numa"]
    assert kinds("h/nic/0000:81:00.0") == ["process", "namespace", "port", "nic"]
    assert kinds("h/disk/nvme0n1") == ["process", "disk"]
    assert [node for node, kind in built.nodes(data="kind") if kind == "core"] == ["h/core/CPU 1,64"]


def test_each_repeat_of_the_reference_run_is_nearest_to_its_own_workload():
    run = weir.load(REFERENCE)
    known, fresh = summary.of_run(run, [0]), summary.of_run(run, [1])
    assert len(fresh.configurations) >= 8
    for each in fresh.configurations:
        nearest = likeness.nearest(each, [known])[0].configuration
        assert nearest.name == each.name
        assert likeness.distance(each, each) == 0


def test_a_released_fingerprint_opens_whole_and_compares(cli):
    file = Path(__file__).parent / "released/fingerprint.json"
    released = model.load(file)
    assert json.loads(released.model_dump_json(exclude_defaults=True)) == json.loads(file.read_text())
    for name in ("workload=stress", "workload=fio", "workload=ids"):
        assert likeness.nearest(model.load(REFERENCE).configuration(name), [released])[0].configuration.name == name
    code, printed = cli("fingerprints", "compare", file, REFERENCE)
    assert (code, printed.count("Distance: ")) == (0, 10)


def test_a_command_is_measured_from_its_start_to_its_end(cli):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    code, printed = cli("fingerprint", "--", "sh", "-c", '"$0" -S -c "$1"; exit 4', sys.executable, burn)
    made = model.load("sh.fingerprint.json").configuration()
    assert (code, "status 4" in printed) == (4, True)
    assert made.metrics["cpu_percent"].mean / 100 * made.duration_s == pytest.approx(0.3, abs=0.05)


def test_a_running_process_is_left_running_and_a_command_is_not(cli):
    with subprocess.Popen(["sleep", "60"]) as process:
        assert cli("fingerprint", "--pid", process.pid, "--duration", "50ms", "--name", "sleep")[0] == 0
        assert process.poll() is None
        process.kill()
    assert cli("fingerprint", "--duration", "50ms", "--", "sleep", "1000")[0] == 0
    assert "Distance: 0.000" in cli("fingerprints", "compare", "sleep.fingerprint.json", "sleep.fingerprint.json")[1]
    ranked = cli("fingerprints", "nearest", "sleep.fingerprint.json", ".", REFERENCE, "--top", 99)[1]
    sources = [line.split()[1] for line in ranked.splitlines()[3:]]
    assert sorted(sources) == ["fingerprint"] * 10 + ["sleep"], "the second file is found, and not the one asked about"


def test_the_figures_and_the_graph_are_drawn(cli):
    assert cli("fingerprints", "draw", REFERENCE, "--configuration", "workload=packets")[0] == 0
    means = pd.read_csv("figures/fingerprint-mean.csv", index_col="configuration")
    assert means.write_bytes_per_s["workload=fio"] == pytest.approx(20 << 20, rel=0.05)
    assert pd.isna(means.load_percent["workload=stress"])
    layers = {node["layer"] for node in json.loads(Path("figures/resource-graph.json").read_text())["nodes"]}
    assert layers == {"service", "virtual", "physical"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fingerprint"], "give a command"),
        (["fingerprint", "--", "no-such-program"], "cannot run no-such-program"),
        (["fingerprint", "--interval", "fast", "true"], "--interval: expected a time"),
        (["fingerprint", "-o", "no/where.json", "true"], "cannot write"),
        (["fingerprints", "show", "later.json"], "upgrade Weir"),
        (["fingerprints", "show", "other.json"], "is not a fingerprint: format: Field required"),
        (["fingerprints", "show", REFERENCE, "--configuration", "workload=nta"], "did you mean 'workload=nat'"),
    ],
)
def test_bad_input_is_named(cli, words, message):
    Path("later.json").write_text('{"format": 99}')
    Path("other.json").write_text("{}")
    code, printed = cli(*words)
    assert code == 2
    assert message in printed
