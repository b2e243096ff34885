from unittest import mock

import pytest
from lab_kit import Kernel, contents, unpack

from weir.playbooks.module_utils.weir_checks import Subject, compiler, isolation, memory, ports, processors
from weir.playbooks.module_utils.weir_machine import Machine, Refusal
from weir.playbooks.module_utils.weir_settings import Governor, Hugepages, Interrupts, Packages, Vfio

MANAGEMENT, SPARE, FIRST, SECOND = "0000:01:00.0", "0000:01:00.1", "0000:3b:00.0", "0000:3b:00.1"
PAGES = "sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages"


def cards(*addresses):
    return {"ports": {f"p{index}": {"pci": pci} for index, pci in enumerate(addresses)}}


@pytest.fixture
def server(tmp_path):
    (unpack("server", tmp_path) / "proc/99").mkdir()
    (tmp_path / "proc/99/comm").write_text("irqbalance\n")
    return Kernel(tmp_path, routes=[{"dst": "default", "dev": "bond0.7"}])


@pytest.fixture
def recorded(tmp_path):
    kernel = Kernel(unpack("virtual-machine", tmp_path))
    (kernel.nic,) = (pci for pci in kernel.native if kernel.interfaces(pci))
    return kernel


@pytest.mark.parametrize(
    ("setting", "options", "count"),
    [
        (Vfio, cards(FIRST, SECOND, "0000:af:00.0"), 2),
        (Hugepages, {"megabytes": 1025, "size": "2M"}, 1),
        (Governor, {"cpus": [2, 3], "governor": "performance"}, 2),
        (Interrupts, {"cpus": [2, 3]}, 3),
    ],
)
def test_a_setting_checks_applies_once_and_is_undone(server, setting, options, count):
    def state():
        # The module stays loaded, and the kernel would write 0,1,2 as 0-2.
        files = contents(server.root).items()
        return {path: text for path, text in files if "vfio-pci" not in path.parts and "irq" not in path.parts}, [
            Interrupts(server).get(str(path)) for path in server.glob("proc/irq/*/*")
        ]

    before = state()
    planned = setting(server).apply(options, check=True)
    assert len(planned) == count
    assert (server.writes, server.commands, list(server.root.glob("run"))) == ([], [], [])
    assert setting(server).apply(options) == planned
    changed = state()
    assert changed != before
    assert setting(server).apply(options) == []
    assert len(setting(server).undo(check=True)) == count
    assert state() == changed
    assert len(setting(server).undo()) == count
    assert state() == before
    assert setting(server).undo() == []


def test_binding_takes_the_named_card_and_not_others_of_its_model(server):
    Vfio(server).apply(cards(FIRST))
    assert [server.driver(pci) for pci in (FIRST, SECOND, MANAGEMENT)] == ["vfio-pci", "ice", "ice"]
    assert server.commands == ["modprobe vfio-pci"]


@pytest.mark.parametrize(
    ("pci", "state", "message"),
    [
        (MANAGEMENT, {}, "is eno1, which carries the default route"),
        (SPARE, {"routes": [{"dst": "default", "nexthops": [{"dev": "x"}, {"dev": "eno2"}]}]}, "the default route"),
        (SPARE, {"addresses": {"eno2": "10.1.1.1"}, "connections": [("[::ffff:10.1.1.1]:2222", "10.1.1.9:5")]}, "SSH"),
        (SPARE, {"addresses": {"eno2": "fe80::1"}, "connections": [("[fe80::1]%eno2:22", "[fe80::2]:5")]}, "SSH"),
        (SPARE, {"addresses": {"lo": "10.9.9.9"}, "connections": [("10.9.9.9:22", "10.1.1.9:5")]}, "SSH"),
        (SPARE, {"addresses": {"eno2": "10.1.1.1"}}, "carries the address 10.1.1.1"),
        ("0000:5e:00.0", {}, "shares its IOMMU group with 0000:5e:00.1, which nvme drives"),
        ("0000:5e:00.1", {}, "not a network device"),
        ("0000:99:00.0", {}, "no PCI device"),
    ],
)
def test_one_unsafe_card_means_that_none_is_bound(server, pci, state, message):
    vars(server).update(state)
    with pytest.raises(Refusal, match=message):
        Vfio(server).apply(cards(FIRST, pci))
    assert server.writes == []


def test_a_card_that_vfio_does_not_take_goes_back_to_its_driver(server):
    server.unwilling.add("vfio-pci")
    with pytest.raises(Refusal, match="did not take"):
        Vfio(server).apply(cards(FIRST))
    assert server.driver(FIRST) == "ice"


def test_the_recorded_machine_keeps_its_only_nic(recorded):
    recorded.routes = [{"dst": "default", "dev": "eth0"}]
    with pytest.raises(Refusal, match="is eth0, which carries the default route"):
        Vfio(recorded).apply(cards(recorded.nic))


def test_the_recorded_machine_binds_an_idle_nic_only_once_its_owner_allows_that_without_an_iommu(recorded):
    with pytest.raises(Refusal, match="behind no IOMMU"):
        Vfio(recorded).apply(cards(recorded.nic))
    (switch := recorded.root / "sys/module/vfio/parameters/enable_unsafe_noiommu_mode").parent.mkdir(parents=True)
    switch.write_text("Y\n")
    assert Vfio(recorded).apply(cards(recorded.nic)) == [f"{recorded.nic}: virtio-pci -> vfio-pci"]
    assert Vfio(recorded).undo() == [f"{recorded.nic}: vfio-pci -> virtio-pci"]
    assert recorded.driver(recorded.nic) == "virtio-pci"


def test_undoing_goes_back_past_several_changes(server):
    for megabytes in (1024, 2048):
        Hugepages(server).apply({"megabytes": megabytes, "size": "2M"})
    assert server.read(PAGES) == "1024"
    Hugepages(server).undo()
    assert server.read(PAGES) == "16"


def test_too_few_hugepages_are_given_back(server):
    server.write = lambda path, text: Machine.write(server, path, str(min(100, int(text))))
    with pytest.raises(Refusal, match="found 100 of 512 pages"):
        Hugepages(server).apply({"megabytes": 1024, "size": "2M"})
    assert server.read(PAGES) == "16"


def test_an_interrupt_that_cannot_move_is_not_tried_again(server):
    server.unwilling.add("proc/irq/31/smp_affinity_list")
    Interrupts(server).apply({"cpus": [2, 3]})
    assert server.read("proc/irq/30/smp_affinity_list") == "0,1,4,5,6,7"
    assert Interrupts(server).apply({"cpus": [2, 3]}) == []


def test_undoing_packages_removes_what_they_brought_and_nothing_older(tmp_path):
    installed = {"gcc"}

    def run(*command, **_):
        if command[:2] == ("apt-get", "install"):
            installed.update({"dpdk", "librte-eal"})
        elif command[0] == "dpkg":
            installed.difference_update(command[2:])
        return "".join(f"installed {name}\n" for name in installed) + "config-files dpdk\n"

    machine = Machine(tmp_path)
    machine.run = run
    assert Packages(machine).apply({"names": ["gcc", "dpdk"]}) == ["dpdk: none -> installed"]
    assert Packages(machine).apply({"names": ["gcc", "dpdk"]}) == []
    Packages(machine).undo()
    assert installed == {"gcc"}


def test_each_role_that_the_doctor_names_mends_its_finding(server):
    subject = Subject(server, cards(FIRST)["ports"], [2, 3, 4], {}, [])

    def findings():
        return [finding for check in (ports, memory, processors, isolation) for finding in check(subject)]

    assert {finding.role for finding in findings()} == {"", "vfio", "hugepages", "governor", "irq_affinity"}
    Vfio(server).apply(cards(FIRST))
    Governor(server).apply({"cpus": subject.cpus, "governor": "performance"})
    Interrupts(server).apply({"cpus": subject.cpus})
    server.write(PAGES.replace("nr_", "free_"), "512")
    assert [finding.text for finding in findings()] == [
        f"port p0: {FIRST}",
        "CPUs 4 are far from the NIC on node 0",
        "CPUs 2,3 are threads of one core",
        "turbo makes the clock depend on heat",
        "the scheduler can put other work on weir_cpus",
    ]


@pytest.mark.parametrize(("version", "told"), [("12\n", ["version 12"]), ("", ["absent"]), ("16.2.0\n", [])])
def test_an_old_compiler_is_found(version, told):
    machine = mock.Mock(**{"run.return_value": version})
    findings = compiler(Subject(machine, {}, [], {}, []))
    assert [finding.text.removeprefix("`cc` is ").partition(",")[0] for finding in findings] == told
