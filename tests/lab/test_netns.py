"""Namespace hosts, reached over SSH through a jump host, and what is checked or set up on them."""

import json
import os
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from lab_kit import PATIENT, needs_hosts, program

from weir.agent import Connection, Host
from weir.agent.channel import agent_command
from weir.lab import netns
from weir.lab.wiring import check_wiring
from weir.model import install
from weir.model.errors import BadInput, TestbedError
from weir.model.inventory import read_lab
from weir.testbed import Testbed

pytestmark = [needs_hosts, pytest.mark.exclusive]
NAME = f"lab-{os.getpid()}"


@pytest.fixture(scope="module")
def inventory():
    yield netns.up(NAME, jump=True, become=True)
    netns.down(NAME)


@pytest.fixture(scope="module")
def variables(inventory):
    everything = yaml.safe_load(inventory.read_text())["all"]
    return {
        name: {**everything["vars"], **own, "group_names": [group]}
        for group, members in everything["children"].items()
        for name, own in members["hosts"].items()
    }


def ssh(variables, name):
    return ["ssh", *variables[name]["ansible_ssh_common_args"].split(), variables[name]["ansible_host"]]


def shell(variables, name, command):
    return subprocess.run([*ssh(variables, name), command], capture_output=True, text=True, input="", check=True).stdout


@pytest.fixture(scope="module")
def hosts(inventory, variables):
    program("ansible-playbook", "-i", inventory, install.PLAYBOOKS / "provision.yml")
    with ExitStack() as stack:
        opened = {}
        for name in variables:
            deployed = shell(variables, name, "sudo sh -c 'ls ~/.cache/weir/deployments/*/bin/weir-dp'").strip()
            connection = Connection([*ssh(variables, name), f"sudo {agent_command('python3')}"], remote=True)
            opened[name] = stack.enter_context(Host(name, connection, variables[name] | {"weir_dp": deployed}))
        yield opened


def check(hosts, variables, wait_s=30, **changes):
    lab = read_lab({name: given | changes.get(name, {}) | changes.get("all", {}) for name, given in variables.items()})
    testbed = Testbed(hosts, lab)
    check_wiring(lab, {name: testbed.cabled_site(name) for name in hosts}, wait_s)


def test_hosts_share_no_files_and_see_neither_the_project_nor_each_other(variables):
    look = (
        f"id -un; hostname; ls /tmp {shlex.quote(str(install.PACKAGE))}/* 2>/dev/null | grep -c 'mine\\|VERSION'; true"
    )
    assert shell(variables, "tester", f"touch /tmp/mine; {look}").split() == ["weir-user", "tester", "1"]
    assert shell(variables, "server", look).split() == ["weir-user", "server", "0"]


def test_this_machine_has_no_route_of_its_own_to_hosts_behind_the_jump_host(variables):
    routes = subprocess.check_output(["ip", "-json", "route", "show", "match", variables["server"]["ansible_host"]])
    assert [route for route in json.loads(routes) if route.get("dev", "").startswith("weir")] == []


def test_a_name_that_is_taken_is_refused_and_keeps_its_hosts(inventory):
    with pytest.raises(BadInput, match="is up already"):
        netns.up(NAME)
    assert inventory.exists()


def test_the_wiring_passes_as_declared(hosts, variables):
    check(hosts, variables)


def test_crossed_cables_are_named(hosts, variables):
    crossed = {"weir_links": [["tester/out", "server/out"], ["tester/back", "server/in"]]}
    with pytest.raises(TestbedError, match="server/in should be linked to tester/back, and hears tester/out"):
        check(hosts, variables, 2, all=crossed)


def test_the_interface_that_carries_ssh_is_refused_before_anything_is_sent(hosts, variables):
    ports = variables["server"]["weir_ports"] | {"in": {"interface": "control"}}
    started = len(hosts["tester"].started)
    with pytest.raises(TestbedError, match="server/in: control carries SSH"):
        check(hosts, variables, server={"weir_ports": ports})
    assert len(hosts["tester"].started) == started


def test_a_link_that_is_down_is_named(hosts, variables):
    hosts["server"].run(["ip", "link", "set", "dev", "out", "down"])
    try:
        with pytest.raises(TestbedError, match="tester/back: back has no link"):
            check(hosts, variables)
    finally:
        hosts["server"].run(["ip", "link", "set", "dev", "out", "up"])


def test_linux_forwards_between_its_ports_and_is_then_as_before(hosts, inventory, variables, tmp_path):
    def state():
        return shell(
            variables, "server", "ip rule; ip route show table all; cat /proc/sys/net/ipv4/conf/*/[fr][op][r_]*"
        )

    before = state()
    scenario = {"dut": {"device": "linux"}, "repeats": 1, "warmup": 0, "telemetry": False, "figures": [], **PATIENT}
    scenario["measures"] = {"latency": {"loads": "2kpps", "duration": 0.5}}
    (tmp_path / "linux.yml").write_text(yaml.safe_dump(scenario))
    program("weir", "run", tmp_path / "linux.yml", "-i", inventory, "--out", tmp_path / "run")
    trials = [json.loads(line) for line in (tmp_path / "run/trials.jsonl").read_text().splitlines()]
    trial = next(trial for trial in trials if trial.get("intended_pps") == 2000)
    assert trial["offered"] == trial["received"] == trial["counters"]["dut.sent"] > 0
    assert state() == before


def test_down_leaves_nothing():
    def links():
        return {link["ifname"] for link in json.loads(subprocess.check_output(["ip", "-json", "link"]))}

    name, before = f"{NAME}-plain", links()
    path = Path(program("weir", "testbed", "up", "--name", name).stdout.strip())
    made, pids = links() - before, subprocess.check_output(["ip", "netns", "pids", f"weir.{name}.server"]).split()
    program("weir", "testbed", "down", "--name", name)
    assert made and pids
    assert not made & links()
    assert not [pid for pid in pids if Path(f"/proc/{int(pid)}/ns/net").exists()]
    assert not list(Path("/run/netns").glob(f"weir.{name}.*"))
    assert not path.parent.exists()
    assert not netns.down(name)
