"""Telemetry, workloads and tuning in real runs."""

import os
import shutil
from pathlib import Path

import pytest

from weir.fingerprint import graph, model
from weir.model.role import Placed
from weir.testbed import cores

IDLE = "generator: none\nmeasures: {observe: {duration: 0.4}}\n"


@pytest.mark.exclusive
def test_a_run_has_telemetry_for_each_trial_and_a_fingerprint(run_scenario):
    run = run_scenario("""
        dut: {click: FromDPDKDevice(0) -> ToDPDKDevice(1), flags: [--fuse=off]}
        warmup: 0.02
        measures: {capacity: {duration: 0.4}, latency: {duration: 0.4, loads: [100k]}}
    """)
    rows = run.telemetry.query("role == 'dut'").merge(run.trials, on="started_at")
    for _, trial in rows.groupby("measure"):
        read = trial.dropna(subset="tx_pps")
        packets = (read.tx_pps * (read.interval_s if len(read) > 1 else read.duration_s)).sum()
        assert packets == pytest.approx(trial.received.iloc[0], rel=0.01)
    assert rows.query("measure == 'latency'").load_percent.count() == 1, "a set load is not interrupted"
    assert run.telemetry[run.telemetry.role.isna()].load_percent.isna().all()
    flood, paced = model.load(run.path).configurations
    assert (flood.measure, paced.factors) == ("capacity", {"load": "0.1 Mpps"})
    assert paced.allocated["compute"] == {"cores": 1}
    assert paced.allocated["network"]["ports"] == 2
    assert paced.metrics["load_percent"].deviation is None
    assert "Fingerprint" in run.folder.report.read_text()


@pytest.mark.exclusive
def test_the_warm_up_sends_each_flow_its_bytes_and_the_state_is_read(run_scenario):
    run = run_scenario("""
        dut:
          click: "FromDPDKDevice(0) -> c :: Counter -> MarkIPHeader(14) -> m :: Monitor -> ToDPDKDevice(1)"
          flags: [--fuse=off]
        traffic: {flows: 1000, size: 100}
        warmup: 1us
        warmup_bytes: 50k
        measures: {latency: {duration: 0.1, loads: [100k]}}
        metrics: {seen: {handler: c.count}, state: {handler: m.flow_memory}}
    """)
    [trial] = run.trials.itertuples()
    assert trial.seen - trial.received == 500_000
    use = model.load(run.path).configuration().metrics
    assert use["state_bytes"].mean == pytest.approx(trial.state, rel=0.001)
    assert use["virtual_bytes"].mean > use["memory_bytes"].mean > trial.state


def test_a_run_outlives_its_collector(run_scenario, monkeypatch, tmp_path):
    (tmp_path / "broken.py").write_text("raise SystemExit('no luck')")
    monkeypatch.setattr("weir.fingerprint.collector.__file__", str(tmp_path / "broken.py"))
    run = run_scenario(IDLE + "dut: {command: [sleep, 60]}", "measures.observe.duration=0.05")
    assert run.trials.valid.all()
    assert run.telemetry.empty
    assert "no luck" in run.manifest.notes[-1]


@pytest.mark.parametrize(
    ("tool", "role", "metric"),
    [
        ("stress-ng", "{device: stress_ng, params: {cpu: 1, cpu_method: int64}}", "cpu_percent"),
        ("fio", "{device: fio, params: {size: 1m, rate: 2m, direct: 0}}", "write_calls_per_s"),
        ("iozone", "{device: iozone, params: {size: 1m, direct: false}}", "write_calls_per_s"),
    ],
)
def test_a_tool_runs_as_a_role(run_scenario, tool, role, metric):
    if not (program := os.environ.get(f"WEIR_{tool.upper()}") or shutil.which(tool)):
        pytest.skip(f"{tool} is not installed")
    run = run_scenario(f"{IDLE}dut: {role}", variables={"weir_tools": {tool.replace("-", "_"): program}})
    assert model.load(run.path).configuration().metrics[metric].mean > 1
    assert run.manifest.versions[tool.replace("-", "_")]


@pytest.mark.exclusive
def test_a_sender_reaches_its_receiver(run_scenario):
    run = run_scenario(
        IDLE
        + """roles:
          sink: {device: receiver, flags: [--fuse=off], cores: 0}
          source: {device: sender, params: {rate: 1000}, flags: [--fuse=off], cores: 0}
        """.rstrip()
        + "\nlinks: [[source, sink]]"
    )
    assert run.counters["sink.received"][0] > 0
    assert run.telemetry.query("role == 'source'").tx_pps.max() > 0


def test_a_quota_is_a_cgroup_that_ends_with_the_role(run_scenario):
    run = run_scenario(
        IDLE
        + "factors: {quota: {none: {is: null}, some: {is: 30%}}}\ndut: {command: [sleep, 60], cpu_quota: '${quota.is}'}"
    )
    if run.gaps:
        pytest.skip("this needs root, and cgroups with the cpu controller")
    found = model.load(run.path)
    assert [each.allocated["compute"]["cores"] for each in found.configurations] == [1, 0.3]
    name = found.configuration("quota=some").roles["dut"].cgroup
    assert f"localhost/cgroup/{name}" in graph.build(found, "quota=some")
    assert not list(Path("/sys/fs/cgroup").rglob(name))


def test_memory_is_bound_to_a_node_that_exists(run_scenario):
    if not (shutil.which("numactl") and Path("/sys/devices/system/node/node0").exists()):
        pytest.skip("this needs numactl and a NUMA kernel")
    role = "{command: 'numactl --show; exec sleep 60', node: '${node}', ready: {log: membind}}"
    run = run_scenario(f"{IDLE}factors: {{node: [0, 999]}}\ndut: {role}", "measures.observe.duration=0.05")
    assert "policy: bind" in (run.folder.logs / "dut.log").read_text()
    assert "NUMA node 999" in run.folder.outcomes()[0].reason


def test_cores_come_from_the_named_node():
    roles = {"any": Placed(cores=2), "near": Placed(cores=2, node=1)}
    assert cores.allocate(roles, [3, 2, 1, 0], "h", {"near": [2, 3]}) == {"any": [0, 1], "near": [2, 3]}
    with pytest.raises(cores.Skipped, match="2 free cores on NUMA node 1"):
        cores.allocate(roles, [3, 2, 1, 0], "h", {"near": [3]})
