"""The playbooks themselves, on a tree that stands in for the kernel."""

import json
import re
import subprocess

import yaml
from lab_kit import contents, program, unpack

from weir.lab.bundle import bundle
from weir.model import install


def inventory(folder, **variables):
    host = {"ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3", **variables}
    (folder / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": {"box": host}}}))
    return folder / "hosts.yml"


def provision(hosts, *options):
    said = program("ansible-playbook", "-i", hosts, install.PLAYBOOKS / "provision.yml", *options).stdout
    return int(re.search(r"changed=(\d+)", said)[1])


def test_the_roles_check_apply_once_and_undo(tmp_path):
    root = unpack("server", tmp_path / "root")
    (root / "proc/irq/30/smp_affinity_list").write_text("0,2\n")
    ports = {"a": {"pci": "0000:3b:00.0"}, "b": {"pci": "0000:3b:00.1"}}
    hosts = inventory(tmp_path, weir_root=str(root), weir_cpus="2-3", weir_ports=ports, weir_links=[["box/a", "box/b"]])
    before = contents(root)
    assert provision(hosts, "--tags", "hugepages,vfio,governor,irq_affinity", "--check") == 4
    assert contents(root) == before
    # No kernel answers in this tree, so a card could not really be bound.
    tags = "--tags", "hugepages,governor,irq_affinity"
    assert [provision(hosts, *tags), provision(hosts, *tags)] == [3, 0]
    assert provision(hosts, *tags, "-e", "weir_state=absent") == 3
    assert contents(root) == before


def test_a_dataplane_that_does_not_load_is_built_on_the_host(tmp_path, monkeypatch):
    (sources := tmp_path / "built/share/weir/dataplane").mkdir(parents=True)
    (sources / "meson.build").write_text("executable('weir-dp', 'main.c', install: true)\n")
    (sources / "main.c").write_text("int main(void) { return 42; }\n")
    (foreign := tmp_path / "built/bin/weir-dp").parent.mkdir()
    foreign.write_bytes(b"\x7fELF for another architecture")
    monkeypatch.setenv("WEIR_DP", str(foreign))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    hosts = inventory(tmp_path, weir_prefix=str(tmp_path / "host"))
    assert provision(hosts, "--tags", "deploy") == 2
    (deployed,) = (tmp_path / "host").iterdir()
    assert subprocess.run([deployed / "bin/weir-dp"], check=False).returncode == 42
    assert provision(hosts, "--tags", "deploy") == 0
    assert provision(hosts, "--tags", "deploy", "-e", "weir_state=absent") == 1
    assert not deployed.exists()


def test_the_system_meson_accepts_the_sources_that_are_deployed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    subprocess.run(["tar", "-xf", bundle()["archive"], "-C", tmp_path], check=True)
    setup = ["/usr/bin/meson", "setup", tmp_path / "build", tmp_path / "share/weir"]
    done = subprocess.run(setup, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_the_doctor_names_each_cause_and_its_mend(tmp_path):
    ports = {"a": {"pci": "0000:3b:00.0"}, "b": {"interface": "ens9"}}
    settings = {"weir_ports": ports, "weir_links": [["box/a", "box/b"]], "weir_tools": {"moongen": "/absent/MoonGen"}}
    hosts = inventory(tmp_path, weir_root=str(unpack("server", tmp_path / "root")), **settings)
    done = program("weir", "doctor", "-i", hosts, "--json", check=False)
    missing = {found["text"]: found["mend"] for found in json.loads(done.stdout)["box"] if found["level"] == "missing"}
    assert done.returncode == 3
    assert missing["port a: 0000:3b:00.0 is not bound to vfio-pci"].endswith("provision.yml --limit box --tags vfio")
    assert "port b: there is no interface ens9" in missing
    assert "weir_tools.moongen" in missing["moongen: there is no program /absent/MoonGen"]


def test_the_doctor_refuses_a_misspelt_inventory(tmp_path):
    done = program("weir", "doctor", "-i", inventory(tmp_path, weir_ports={"a": {"pcie": "x"}}), check=False)
    assert done.returncode == 2
    assert "host box: weir_ports.a.pcie: unknown key; did you mean 'pci'?" in done.stderr


def test_a_host_beside_the_testbed_is_not_provisioned(tmp_path):
    roots = {name: unpack("server", tmp_path / name) for name in ("box", "gateway")}
    hosts = {name: {"weir_root": str(root)} for name, root in roots.items()}
    shared = {"ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3"}
    groups = {"all": {"hosts": hosts, "vars": shared}, "dut": {"hosts": {"box": None}}}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump(groups))
    before = {name: contents(root) for name, root in roots.items()}
    provision(tmp_path / "hosts.yml", "--tags", "governor")
    assert [name for name, root in roots.items() if contents(root) != before[name]] == ["box"]
