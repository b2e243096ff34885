"""What an Ansible inventory says about a testbed: its hosts, their ports and tools, and the links between ports."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from weir.model.base import BitRate, Model
from weir.model.errors import BadInput, suggestion

TOOLS = ("moongen", "pktgen", "fastclick", "vpp", "testpmd", "iozone", "fio", "stress_ng")
ROLES = ("generator", "dut")
"""The inventory groups that say what a host does."""
MAX_CPU = 8191


def _pci_address(value: Any) -> str:
    match = re.fullmatch(r"(?:([0-9a-f]{4,5}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", str(value).strip().lower())
    if not match:
        raise ValueError(f'expected a PCI address in quotes, such as "0000:3b:00.0", not {value!r}')
    return f"{match[1] or '0000'}:{match[2]}"


def _mac_address(value: Any) -> str:
    text = str(value).strip().lower().replace("-", ":")
    if not re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", text):
        # Without quotes, YAML reads 10:20:30:40:50:59 as a number in base 60.
        raise ValueError(f'expected a MAC address in quotes, such as "02:00:00:00:00:01", not {value!r}')
    return text


def cpu_list(value: Any) -> list[int]:
    """The CPUs in `2-5,8`, or in a list of such parts, in the order given."""
    cpus: dict[int, None] = {}
    for part in ",".join(map(str, value if isinstance(value, list | tuple) else [value])).split(","):
        match = re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_CPU:
            raise ValueError(f"expected CPUs from 0 to {MAX_CPU} such as 2-5,8, not {value!r}")
        cpus |= dict.fromkeys(range(int(match[1]), int(match[2] or match[1]) + 1))
    return list(cpus)


class LabPort(Model):
    pci: Annotated[str, BeforeValidator(_pci_address)] | None = None
    """A NIC that DPDK drives."""
    interface: Annotated[str, Field(pattern=r"^\w[\w.-]{0,14}$")] | None = None
    """A kernel interface, which DPDK reaches through `driver`."""
    driver: Literal["af_packet", "af_xdp"] = "af_packet"
    mac: Annotated[str, BeforeValidator(_mac_address)] | None = None
    speed: BitRate | None = None
    """The link's rate, from which line rate follows."""

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if (self.pci is None) == (self.interface is None):
            raise ValueError("give either pci or interface")
        if self.speed is not None and self.speed < 1e6:
            raise ValueError(f"a speed needs its unit, as in {self.speed:g}G")
        return self

    @property
    def address(self) -> str:
        return self.pci or self.interface or ""

    def vdev(self, index: int) -> str | None:
        """The EAL's `--vdev` for a kernel interface that is the process's port `index`."""
        return f"net_{self.driver}{index},iface={self.interface}" if self.interface else None


class LabHost(Model):
    """Each field is the host variable `weir_<field>`."""

    ports: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,40}$")], LabPort] = Field({})
    cpus: Annotated[list[int], BeforeValidator(cpu_list)] | None = None
    """The CPUs that Weir's processes may use."""
    tools: dict[str, str] = Field({})
    """Paths of outside programs on that host."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for tool in self.tools:
            if tool not in TOOLS:
                raise ValueError(f"weir_tools has no {tool!r}{suggestion(tool, TOOLS)}")
        addresses = [port.address for port in self.ports.values()]
        for address in addresses:
            if addresses.count(address) > 1:
                raise ValueError(f"two of weir_ports are {address}")
        return self


VARIABLES = ("weir_testbed", "weir_links", *(f"weir_{field}" for field in LabHost.model_fields))


class End(NamedTuple):
    host: str
    port: str

    def __str__(self) -> str:
        return f"{self.host}/{self.port}"


@dataclass(frozen=True)
class Lab:
    testbed: str
    hosts: Mapping[str, LabHost]
    roles: Mapping[str, list[str]]
    """The hosts of each inventory group."""
    links: list[tuple[End, End]]

    def host_for(self, role: str) -> str:
        hosts = self.roles.get(role, [])
        if len(hosts) != 1:
            raise BadInput(f"inventory: the group {role!r} must have one host, and has {len(hosts)}")
        return hosts[0]

    def port(self, end: End) -> LabPort:
        return self.hosts[end.host].ports[end.port]

    def cables(self, host: str) -> list[tuple[End, End]]:
        """A host's linked ports, each with the far end, in the order of `weir_links`. Weir uses no other port."""
        return [(near, far) for link in self.links for near, far in (link, link[::-1]) if near.host == host]

    def nics(self, host: str) -> list[str]:
        """The PCI addresses of a host's linked ports."""
        return [pci for near, _ in self.cables(host) if (pci := self.port(near).pci)]

    def between(self, host: str, other: str) -> list[tuple[End, End]]:
        """The cables from `host` to `other`. Traffic goes out on the first, and comes back on the last."""
        cables = [(near, far) for near, far in self.cables(host) if far.host == other]
        if not cables:
            raise BadInput(f"inventory: weir_links joins no port of {host} to {other}")
        return cables


def read_lab(hostvars: Mapping[str, Mapping[str, Any]]) -> Lab:
    """Check the `weir_*` variables of an inventory's hosts. Groups come from Ansible's `group_names`."""
    hosts = {name: read_host(name, variables) for name, variables in hostvars.items()}
    roles: dict[str, list[str]] = {}
    for name, variables in hostvars.items():
        for group in variables.get("group_names", []):
            roles.setdefault(str(group), []).append(name)
    testbed = _shared(hostvars, "weir_testbed", "lab")
    if testbed not in ("lab", "netns"):
        raise BadInput(f"inventory: weir_testbed cannot be {testbed!r}{suggestion(testbed, ['lab', 'netns'])}")
    return Lab(str(testbed), hosts, roles, _links(_shared(hostvars, "weir_links", []), hosts))


def read_host(name: str, variables: Mapping[str, Any]) -> LabHost:
    # Ansible takes any name, so without this a slip would measure on other CPUs or another testbed.
    for written in variables.keys() - VARIABLES:
        near = difflib.get_close_matches(written.lower(), VARIABLES, n=1, cutoff=0.85)
        if near and near[0] not in variables:
            raise BadInput(f"inventory: host {name}: unknown variable {written}; did you mean {near[0]!r}?")
    given = {field: variables.get(f"weir_{field}") for field in LabHost.model_fields}
    try:
        return LabHost.model_validate({field: value for field, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        place = f"weir_{'.'.join(map(str, problem['loc']))}: " if problem["loc"] else ""
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            cause = f"unknown key{suggestion(problem['loc'][-1], LabPort.model_fields)}"
        raise BadInput(f"inventory: host {name}: {place}{cause}") from None


def _shared(hostvars: Mapping[str, Mapping[str, Any]], name: str, default: Any) -> Any:
    values = [variables[name] for variables in hostvars.values() if name in variables]
    if any(value != values[0] for value in values):
        raise BadInput(f"inventory: hosts disagree on {name}; set it once, under all.vars")
    return values[0] if values else default


def _links(given: Any, hosts: Mapping[str, LabHost]) -> list[tuple[End, End]]:
    if not isinstance(given, list) or not all(isinstance(link, list) and len(link) == 2 for link in given):
        raise BadInput("inventory: weir_links must be a list of pairs, such as [[tester/out, server/in]]")
    links = [(_end(first, hosts), _end(second, hosts)) for first, second in given]
    used: set[End] = set()
    for end in (end for link in links for end in link):
        if end in used:
            raise BadInput(f"inventory: weir_links uses {end} twice")
        used.add(end)
    return links


def _end(text: Any, hosts: Mapping[str, LabHost]) -> End:
    host, slash, port = (part.strip() for part in str(text).partition("/"))
    if not slash:
        raise BadInput(f"inventory: weir_links: expected HOST/PORT, not {text!r}")
    if host not in hosts:
        raise BadInput(f"inventory: weir_links: there is no host {host!r}{suggestion(host, hosts)}")
    if port not in hosts[host].ports:
        raise BadInput(f"inventory: weir_links: {host} has no port {port!r}{suggestion(port, hosts[host].ports)}")
    return End(host, port)
