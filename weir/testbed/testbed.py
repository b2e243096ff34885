"""The hosts of a run, and how a case is laid out on them."""

import itertools
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from weir import devices
from weir.agent import Host, Port, Site
from weir.model.errors import BadInput, suggestion
from weir.model.inventory import End, Lab
from weir.model.plan import Case
from weir.model.role import GENERATOR, Link, Placed
from weir.model.traffic import USUAL_MTU
from weir.testbed import cores, links, tuning
from weir.testbed.cores import Skipped

ONE_HOST = ("replay", "local")
KERNEL_PORT_MTU = 2000
"""About what fits the one buffer that DPDK's af_packet and af_xdp drivers have for a frame."""
# While this file is open and asks for a wake-up latency of zero, idle CPUs poll.
_STAY_AWAKE = "import os, signal; os.write(os.open('/dev/cpu_dma_latency', os.O_WRONLY), bytes(4)); signal.pause()"


class Testbed:
    __test__ = False  # pytest would collect the class for its name

    def __init__(self, hosts: Mapping[str, Host], lab: Lab | None = None, chosen: str | None = None) -> None:
        """`chosen` is the kind that the user asked for. Otherwise an inventory with links decides, or the case."""
        self.hosts = dict(hosts)
        self.lab = lab
        self.chosen = chosen or (lab.testbed if lab and lab.links else None)
        self.pools = {name: cores.usable_cpus(host, lab.nics(name) if lab else []) for name, host in hosts.items()}
        self._starts = itertools.count()

    def keep_awake(self, stack: ExitStack) -> None:
        """Until `stack` ends, on the hosts where the run is root."""
        for host in (host for host in self.hosts.values() if host.is_root):
            process = host.start("awake", [host.python, "-c", _STAY_AWAKE])
            host.started.remove(process)
            stack.callback(process.stop)

    def kind(self, case: Case) -> str:
        return self.chosen or case.setup.testbed

    def generator_name(self, case: Case) -> str:
        name = case.setup.generator.name
        return "replay" if self.kind(case) == "replay" and name == "builtin" else name

    def place(self, case: Case) -> dict[str, Site]:
        """Sites without ports, in the order in which they start. It changes nothing on any host."""
        setup = case.setup
        roles: dict[str, Placed] = dict(sorted(setup.cast.items(), key=lambda item: not item[1].autostart))
        if self.kind(case) == "replay":
            self._check_replay(case)
        elif setup.has_traffic:
            late = {name: roles.pop(name) for name, role in setup.cast.items() if not role.autostart}
            roles |= {GENERATOR: setup.generator, **late}
        hosts = {name: self._host(case, name, role) for name, role in roles.items()}
        cpus: dict[str, list[int]] = {}
        # Namespace hosts on one machine may offer the same CPUs, which can be given away only once.
        pools = {name: (host.machine, self.pools[host.name]) for name, host in hosts.items()}
        near = {name: cores.node_cpus(hosts[name], role.node) for name, role in roles.items() if role.node is not None}
        for one, host in hosts.items():
            here = {name: role for name, role in roles.items() if pools[name] == pools[one]}
            cpus |= cores.allocate(here, self.pools[host.name], host.name, near)
        folder, mtu = str(next(self._starts)), setup.traffic.jumbo_mtu
        sites = {name: Site(name, hosts[name], cpus[name], mtu=mtu, folder=folder) for name in roles}
        for name, role in setup.cast.items():
            wrapper = [*tuning.wrapper(hosts[name], role), *role.wrapper]
            sites[name] = replace(sites[name], hugepages=role.hugepages, extra_eal=role.eal, wrapper=wrapper)
        return sites

    def sketch(self, case: Case) -> dict[str, Site]:
        """Sites with their ports, although no link is made."""
        sites = self.place(case)
        self._add_ports(case, case.setup.wiring, sites)
        return sites

    def build(self, case: Case, stack: ExitStack) -> dict[str, Site]:
        """Sites with their ports. What that makes on the hosts lasts as long as `stack`."""
        sites = self.place(case)
        for name, role in case.setup.cast.items():
            tuning.limit_cpu(sites[name], role, stack)
        self._wire(case, case.setup.wiring, sites, stack)
        return sites

    def loop(self, case: Case, stack: ExitStack) -> Site:
        """The generator's site, with its first link joined to itself."""
        site = self.place(case)[GENERATOR]
        first = next(link for link in case.setup.wiring if GENERATOR in link.between)
        looped = first.model_copy(update={"between": (GENERATOR, GENERATOR), "kind": self.link_kind(case, first)})
        self._wire(case, [looped], {GENERATOR: site}, stack)
        return site

    def link_kind(self, case: Case, link: Link) -> str:
        kernel = any(_is_kernel(case, end) for end in link.between)
        if kernel and link.kind not in (None, "af_packet", "af_xdp"):
            raise case.refuse(("links",), f"a device in the kernel needs a veth link, not {link.kind}")
        return link.kind or ("af_packet" if kernel and case.setup.link != "af_xdp" else case.setup.link)

    def cables(self, case: Case, sites: Mapping[str, Site]) -> dict[int, tuple[End, End]]:
        """The inventory's cable for each link between hosts. No other port is ever used."""
        taken: Counter[frozenset[str]] = Counter()
        cables = {}
        for number, link in enumerate(case.setup.wiring):
            names = [sites[end].host.name for end in link.between if end in sites]
            if self.lab and len(pair := frozenset(names)) == 2:
                declared = self.lab.between(*names)
                if taken[pair] < len(declared):
                    cables[number] = declared[taken[pair]]
                else:
                    raise case.refuse(
                        ("links", number),
                        f"this needs {taken[pair] + 1} links between {' and '.join(names)}, "
                        f"and the inventory has {len(declared)}",
                    )
                taken[pair] += 1
        return cables

    def line_rate(self, case: Case) -> float | None:
        """In bits a second."""
        if case.setup.link_rate or not self.lab or self.kind(case) in ONE_HOST:
            return case.setup.link_rate
        speeds = [self.lab.port(end).speed for ends in self.cables(case, self.place(case)).values() for end in ends]
        return min(filter(None, speeds), default=None)

    def cabled_site(self, name: str) -> Site:
        """A host with all its linked ports, for checking the wiring."""
        site = Site("wiring", self.hosts[name], self.pools[name][:1], folder=str(next(self._starts)))
        for near, far in self.lab.cables(name) if self.lab else []:
            self._plug(site, near, far)
        return site

    def _add_ports(
        self, case: Case, wiring: list[Link], sites: Mapping[str, Site]
    ) -> dict[int, tuple[str, Site, Site]]:
        """Returns the links within a host: the kind of each, and its ends in the order in which they start."""
        cables, inner = self.cables(case, sites), {}
        for number, link in enumerate(wiring):
            ends = [sites[name] for name in link.between if name in sites]
            if number in cables:
                self._plug(ends[0], *cables[number])
                self._plug(ends[1], *cables[number][::-1])
            elif len(ends) == 2:
                first, second = sorted(ends, key=lambda site: list(sites).index(site.name))
                inner[number] = self.link_kind(case, link), first, second
                links.join(number, link, *inner[number])
            else:
                vdev = f"net_null{len(ends[0].ports)}"
                ends[0].ports.append(Port("replay", vdev, mac=links.mac(number, 0), peer_mac=links.mac(number, 1)))
            for site in ends:
                site.queues = max(site.queues, link.queues)
            # Such frames would be dropped on the way, and count as the device's loss.
            longest = KERNEL_PORT_MTU if number in cables else USUAL_MTU
            if GENERATOR in link.between and ends[0].ports[-1].interface and (ends[0].mtu or 0) > longest:
                raise Skipped(f"its frames need an MTU of {ends[0].mtu}, and a link through the kernel has {longest}")
        return inner

    def _wire(self, case: Case, wiring: list[Link], sites: Mapping[str, Site], stack: ExitStack) -> None:
        inner = self._add_ports(case, wiring, sites)
        spaces = {site.host: links.Namespaces(site.host, stack) for site in sites.values()}
        isolated = {first.host for kind, first, _ in inner.values() if kind in links.KERNEL_KINDS}
        cabled = {end for number in self.cables(case, sites) for end in wiring[number].between}
        homes = {name: site.host.agent_pid for name, site in sites.items()}
        for name, site in sites.items():
            role = case.setup.cast.get(name)
            wanted = (role and role.namespace) or (_is_kernel(case, name) and f"{name} alone")
            # A role with a cable stays in the host's own namespace, where that port is.
            if name not in cabled and (wanted or site.host in isolated):
                site.prefix = spaces[site.host].enter(wanted or "all roles")
                homes[name] = spaces[site.host].pid(wanted or "all roles")
        for number, (kind, first, second) in inner.items():
            if kind in links.VETH_KINDS:
                if not first.prefix:
                    stack.enter_context(first.afterwards(["ip", "link", "delete", links.veth_name(number, 0)]))
                elif not second.prefix:
                    stack.enter_context(second.afterwards(["ip", "link", "delete", links.veth_name(number, 1)]))
                links.make_veth(number, wiring[number].queues, first, second, homes[second.name])

    def _plug(self, site: Site, near: End, far: End) -> None:
        assert self.lab
        port = self.lab.port(near)
        gbps = port.speed and port.speed / 1e9
        kind = "pci" if port.pci else port.driver
        vdev = port.vdev(len(site.ports))
        site.ports.append(Port(kind, vdev, port.pci, port.interface, port.mac, self.lab.port(far).mac, gbps))

    def _host(self, case: Case, name: str, role: Placed) -> Host:
        if self.kind(case) in ONE_HOST:
            return self.hosts[self.lab.host_for("dut")] if self.lab else next(iter(self.hosts.values()))
        if not (self.lab and self.lab.links):
            raise BadInput(f"the {self.kind(case)} testbed needs an inventory with `weir_links`; give one with -i")
        wanted = role.host or (GENERATOR if name == GENERATOR else "dut")
        if role.host and wanted not in self.hosts and wanted not in self.lab.roles:
            hint = suggestion(wanted, [*self.hosts, *self.lab.roles])
            raise case.refuse_role(name, "host", f"the inventory has no host or group {wanted!r}{hint}")
        return self.hosts[wanted if wanted in self.hosts else self.lab.host_for(wanted)]

    def _check_replay(self, case: Case) -> None:
        fed = {end for link in case.setup.wiring if GENERATOR in link.between for end in link.between} - {GENERATOR}
        if len(fed) > 1:
            raise case.refuse(("links",), "replay feeds one process, and this links the generator to several")
        if case.setup.generator.name not in ("builtin", "replay", "none"):
            raise case.refuse(("generator",), "on replay the traffic comes from memory; use --testbed local")
        if any(_is_kernel(case, name) for name in fed):
            raise Skipped("a device in the kernel cannot be fed from memory; use the local testbed")


def _is_kernel(case: Case, name: str) -> bool:
    return name != GENERATOR and devices.find(case.setup.cast[name].device).kernel
