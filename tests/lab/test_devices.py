"""Each device does each job of peers.yml: it forwards what it should, and only that. Absent tools are skipped."""

import json
import shutil

import pytest
import yaml
from lab_kit import PATIENT, program, tools

from weir.model import install

pytestmark = pytest.mark.exclusive


def run(folder, scenario, check=True):
    (folder / "tools.json").write_text(json.dumps({"all": {"hosts": {"localhost": {"weir_tools": tools()}}}}))
    (folder / "scenario.yml").write_text(yaml.safe_dump({"repeats": 1, "telemetry": False, **PATIENT, **scenario}))
    done = program(
        "weir", "run", folder / "scenario.yml", "-i", folder / "tools.json", "--out", folder / "run", check=check
    )
    return [json.loads(line) for line in (folder / "run/trials.jsonl").read_text().splitlines()] if check else done


@pytest.mark.parametrize(("device", "config"), [("weir", "job.click"), ("fastclick", "job.click"), ("vpp", "job.vpp")])
def test_the_chain_of_peers_forwards_all_that_is_allowed_and_nothing_else(tmp_path, device, config):
    tools(*{device} - {"weir"})
    program("python", install.SCENARIOS / "peers/workload.py", "chain", 7, tmp_path)
    scenario = {
        "factors": {"rules": ["allowed", "denied"]},
        "dut": {"device": device, "config": config},
        "traffic": {"rules": "${rules}.rules", "flows": 2000},
        "warmup": 0.05,
        "measures": {"capacity": {"duration": 0.3}},
    }
    trials = {trial["factors"]["rules"]: trial for trial in run(tmp_path, scenario) if "offered" in trial}
    assert trials["allowed"]["received"] == trials["allowed"]["offered"] == trials["allowed"]["counters"]["dut.sent"]
    assert trials["denied"]["received"] == 0 < trials["denied"]["offered"]


@pytest.mark.skipif(not shutil.which("dpdk-testpmd"), reason="there is no dpdk-testpmd")
def test_testpmd_counts_what_the_generator_counts(tmp_path):
    measures = {"latency": {"loads": "2kpps", "duration": 0.5}}
    scenario = {"testbed": "local", "dut": {"device": "testpmd"}, "warmup": 0, "measures": measures}
    trial = next(trial for trial in run(tmp_path, scenario) if trial.get("intended_pps") == 2000)
    assert trial["offered"] == trial["counters"]["dut.received"] == trial["counters"]["dut.sent"] > 0


def test_a_command_that_vpp_refuses_is_bad_input(tmp_path):
    tools("vpp")
    (tmp_path / "bad.vpp").write_text("set interface ip adress port0 10.0.0.1/24\n")
    done = run(tmp_path, {"dut": {"device": "vpp", "config": "bad.vpp"}}, check=False)
    assert done.returncode == 2
    assert "adress" in done.stderr
