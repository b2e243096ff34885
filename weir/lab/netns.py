"""A testbed of network namespaces that is reached over SSH, as a lab is.

this machine -- gate (a bridge, or the jump host) --+-- tester  out  ==  in   server --+
                                                    |           back ==  out           |
                                                    +----------------------------------+
"""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ipaddress import IPv4Network, ip_network
from pathlib import Path
from typing import Any

import yaml

from weir.lab import sshd
from weir.lab.sshd import run, wait_until
from weir.model.errors import BadInput, TestbedError
from weir.model.inventory import read_host

STATE = Path("/run/weir-testbed")
"""Like the namespaces, this is gone after a reboot."""
GATE = "gate"
HOSTS = {"generator": "tester", "dut": "server"}
Links = Sequence[Sequence[tuple[str, str]]]
"""Each has two ends, and each end a host and its port."""
LINKS: Links = [[("tester", "out"), ("server", "in")], [("tester", "back"), ("server", "out")]]
MANAGEMENT = IPv4Network("198.51.100.0/24")
"""Kept for documentation (RFC 5737), so it hides no real address and is apart from the default traffic."""
_HOST_NUMBERS = [*range(10, 15), *range(2, 10)]
"""Within the testbed's network. The first five lie behind a jump host."""


def up(
    name: str = "weir",
    jump: bool = False,
    become: bool = False,
    tools: Mapping[str, str] | None = None,
    links: Links = LINKS,
    more_hosts: Sequence[str] = (),
) -> Path:
    """Make the hosts, and return their inventory. With other links or hosts, all draw on the same CPUs."""
    read_host("any", {"weir_tools": tools})
    hosts = [*HOSTS.values(), *more_hosts]
    if len(hosts) > (most := 5 if jump else len(_HOST_NUMBERS)):
        raise BadInput(f"a testbed of namespaces has room for {most} hosts, not {len(hosts)}")
    for host in more_hosts:
        if host == GATE or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", host):
            raise BadInput(f"{host!r} cannot name a namespace host")
    with _locked(name):
        for program, package in [("ip", "iproute2"), ("ssh", "openssh-client"), ("sshd", "openssh-server")]:
            sshd.require(program, package)
        if become:
            sshd.require("sudo", "sudo")
        folder = STATE / name
        if folder.exists():
            raise BadInput(f"the testbed {name} is up already; end it with `weir testbed down --name {name}`")
        folder.mkdir(mode=0o700)
        try:
            addresses = _make_network(name, jump, hosts, links)
            config = sshd.start_hosts(folder, {host: _namespace(name, host) for host in addresses}, addresses, become)
            inventory = folder / "inventory.yml"
            described = _inventory(addresses, config, become, tools, links)
            inventory.write_text(yaml.safe_dump(described, sort_keys=False))
            sshd.hand_over(folder)
        except BaseException:
            _remove(name)
            raise
    return inventory


def down(name: str = "weir") -> bool:
    """End the hosts and everything that runs on them. False if there was no such testbed."""
    with _locked(name):
        return _remove(name)


@contextmanager
def _locked(name: str) -> Iterator[None]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise BadInput(f"a testbed's name has up to 40 letters, digits, - and _, unlike {name!r}")
    if os.geteuid():
        raise TestbedError("making or ending namespace hosts needs root; run the command with sudo")
    STATE.mkdir(exist_ok=True)
    with (STATE / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _namespace(name: str, host: str) -> str:
    return f"weir.{name}.{host}"


def _ip(namespace: str | None, *commands: str) -> None:
    run(["ip", *(["-n", namespace] if namespace else []), "-batch", "-"], stdin="\n".join(commands))


def _mac(link: int, side: int) -> str:
    return f"02:00:00:00:{link:02x}:{side + 1:02x}"


def _free_network() -> IPv4Network:
    routes = json.loads(run(["ip", "-4", "-json", "route", "show", "table", "all"]))
    # Half of the address space is how a VPN writes its default route.
    taken = [net for route in routes if route["dst"] != "default" and (net := ip_network(route["dst"])).prefixlen > 1]
    for network in MANAGEMENT.subnets(new_prefix=28):
        if not any(network.overlaps(net) for net in taken):
            return network
    raise TestbedError(f"this machine routes all of {MANAGEMENT}, which has room for 16 testbeds; end one")


def _make_network(name: str, jump: bool, hosts: Sequence[str], links: Links) -> dict[str, str]:
    """Returns the address of each host that is to run sshd."""
    network, gate = _free_network(), _namespace(name, GATE)
    # With a jump host this machine is in the lower half alone, and has no route to the others.
    length = 29 if jump else 28
    for host in (GATE, *hosts):
        _ip(None, f"netns add {_namespace(name, host)}")
        # IPv6 would put frames of its own on the links, and forwarding is inherited from this machine.
        settings = ["net.ipv6.conf.default.disable_ipv6=1", "net.ipv4.ip_forward=0"]
        run(["ip", "netns", "exec", _namespace(name, host), "sysctl", "-qe", *settings])
    uplink = f"weir{network[0].packed[3] // 16}"
    _ip(
        None,
        f"link add {uplink} type veth peer name uplink netns {gate}",
        f"address add {network[1]}/{length} dev {uplink}",
        f"link set {uplink} up",
    )
    _ip(gate, "link add switch type bridge", "link set switch up", "link set uplink up")
    addresses = {}
    if jump:
        _ip(gate, f"address add {network[2]}/29 dev uplink", f"address add {network[9]}/29 dev switch")
        addresses[GATE] = str(network[2])
    else:
        _ip(gate, "link set uplink master switch")
    for number, host in zip(_HOST_NUMBERS, hosts, strict=False):
        namespace, addresses[host] = _namespace(name, host), str(network[number])
        near = f"host{number}"
        _ip(gate, f"link add {near} type veth peer name control netns {namespace}", f"link set {near} master switch up")
        _ip(namespace, f"address add {addresses[host]}/{length} dev control", "link set control up", "link set lo up")
    for index, link in enumerate(links):
        ends = [
            f"{port} address {_mac(index, side)} netns {_namespace(name, host)}"
            for side, (host, port) in enumerate(link)
        ]
        _ip(None, f"link add name {ends[0]} type veth peer name {ends[1]}")
        for host, port in link:
            _ip(_namespace(name, host), f"link set dev {port} up")
    return addresses


def _inventory(
    addresses: Mapping[str, str], config: Path, become: bool, tools: Mapping[str, str] | None, links: Links
) -> dict[str, Any]:
    cpus = sorted(os.sched_getaffinity(0))
    half = len(cpus) // 2
    roles = {host: role for role, host in HOSTS.items()}
    hosts = [host for host in addresses if host != GATE]
    shares = [cpus[:half] or cpus, cpus[half:]] if links is LINKS and len(hosts) == 2 else [cpus[::-1] for _ in hosts]
    groups: dict[str, Any] = {}
    for host, share in zip(hosts, shares, strict=True):
        ports = {
            port: {"interface": port, "mac": _mac(index, side)}
            for index, link in enumerate(links)
            for side, (owner, port) in enumerate(link)
            if owner == host
        }
        group = groups.setdefault(roles.get(host, "others"), {"hosts": {}})
        group["hosts"][host] = {"ansible_host": addresses[host], "weir_cpus": share, "weir_ports": ports}
    variables = {
        "ansible_user": sshd.USER if become else "root",
        "ansible_become": become,
        "ansible_ssh_common_args": f"-F {config}",
        "ansible_pipelining": True,
        "ansible_python_interpreter": "/usr/bin/python3",
        "weir_testbed": "netns",
        "weir_links": [[f"{host}/{port}" for host, port in link] for link in links],
        "weir_tools": dict(tools or {}),
    }
    return {"all": {"vars": variables, "children": groups}}


def _remove(name: str) -> bool:
    namespaces = [path.name for path in Path("/run/netns").glob(_namespace(name, "*"))]

    def all_ended() -> bool:
        pids = [int(pid) for namespace in namespaces for pid in run(["ip", "netns", "pids", namespace]).split()]
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not pids

    wait_until(all_ended, lambda: f"processes of the testbed {name} do not end")
    for namespace in namespaces:
        if namespace == _namespace(name, GATE):
            # The kernel takes a namespace apart in its own time, and the next testbed may want this link's name.
            subprocess.run(["ip", "-n", namespace, "link", "delete", "uplink"], capture_output=True, check=False)
        _ip(None, f"netns delete {namespace}")
    existed = (STATE / name).exists()
    if existed:
        shutil.rmtree(STATE / name)
    return existed or bool(namespaces)
