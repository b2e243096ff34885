import json

import pytest
from lab_kit import program

from weir.agent import Port, Site
from weir.lab.hostvars import describe_host, lab_of
from weir.model import install
from weir.model.errors import BadInput
from weir.model.inventory import End, read_lab


def lab(ports=None, links=(("a/p", "b/p"),), **more):
    shared = {"weir_links": [list(link) for link in links]}
    first = {"group_names": ["generator"], "weir_ports": ports or {"p": {"interface": "eth1"}}, **shared, **more}
    return read_lab({"a": first, "b": {"group_names": ["dut"], "weir_ports": {"p": {"pci": "3B:00.0"}}, **shared}})


def test_the_shipped_inventory_is_valid_as_ansible_reads_it():
    listed = program("ansible-inventory", "-i", install.PLAYBOOKS / "inventories/two-hosts.yml", "--list").stdout
    example = read_lab(json.loads(listed)["_meta"]["hostvars"])
    assert example.between("server", "tester") == [
        (End("server", "in"), End("tester", "out")),
        (End("server", "out"), End("tester", "back")),
    ]
    assert example.port(End("tester", "out")).speed == 25e9
    assert example.hosts["server"].cpus == [2, 3, 4, 5]


def test_values_are_read_as_people_type_them():
    read = lab({"p": {"pci": " 3B:00.1", "mac": "0C-42-A1-00-00-FF", "speed": "100 Gbps"}}, weir_cpus=["4 - 5", 2])
    port = read.port(End("a", "p"))
    assert (port.pci, port.mac, port.speed) == ("0000:3b:00.1", "0c:42:a1:00:00:ff", 1e11)
    assert read.hosts["a"].cpus == [4, 5, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"ports": {"p": {"interfase": "eth1"}}},
            "host a: weir_ports.p.interfase: unknown key; did you mean 'interface'",
        ),
        ({"ports": {"p": {"pci": 10800.0}}}, "in quotes"),
        ({"ports": {"p": {"interface": "eth1", "mac": 8041827059}}}, "in quotes"),
        ({"ports": {"p": {"interface": "eth1,qpairs=9"}}}, "weir_ports.p.interface"),
        ({"ports": {"p": {"interface": "eth1", "speed": 25}}}, "as in 25G"),
        ({"ports": {"p": {}}}, "either pci or interface"),
        ({"ports": {"p": {"interface": "e"}, "q": {"interface": "e"}}}, "two of weir_ports are e"),
        ({"links": [("a/p", "b/pp")]}, "b has no port 'pp'; did you mean 'p'"),
        ({"links": [("A/p", "b/p")]}, "no host 'A'; did you mean 'a'"),
        ({"links": [("a.p", "b/p")]}, "HOST/PORT"),
        ({"links": [("a/p", "b/p"), ("b/p", "a/p")]}, "uses b/p twice"),
        ({"links": [("a/p",)]}, "list of pairs"),
        ({"weir_cpus": "0-99999999"}, "from 0 to 8191"),
        ({"weir_tools": {"MoonGen": "/x"}}, "did you mean 'moongen'"),
        ({"weir_testbed": "labs"}, "did you mean 'lab'"),
        ({"weir_links": []}, "hosts disagree on weir_links"),
    ],
)
def test_a_mistake_is_refused_with_its_place(change, message):
    with pytest.raises(BadInput, match=message):
        lab(**change)


def test_a_host_is_told_nothing_of_a_port_without_a_link():
    read = lab({"p": {"interface": "eth1"}, "spare": {"pci": "0000:01:00.0"}})
    assert list(describe_host(read, "a")["ports"]) == ["p"]


def test_port_numbers_follow_dpdk_and_not_the_order_of_links():
    ports = [Port("af_packet", vdev="x"), Port("pci", pci="0000:af:00.1"), Port("pci", pci="0000:3b:00.0")]
    assert Site("role", None, ports=ports).port_numbers() == [2, 1, 0]


@pytest.mark.parametrize(("written", "meant"), [("WEIR_LINKS", "links"), ("weir_cpu", "cpus"), ("weir-ports", "ports")])
def test_a_slip_in_a_variables_name_is_refused(written, meant):
    with pytest.raises(BadInput, match=f"host a: unknown variable {written}; did you mean 'weir_{meant}'"):
        lab_of({"a": {written: "1"}})


def test_other_variables_are_the_users_own():
    assert lab_of({"a": {"weir_cpus": 1, "weir_cpus2": 2, "weir_lock": "x", "weir_root": "/"}}).hosts["a"].cpus == [1]
