"""VPP with its DPDK plug-in. `config` holds CLI commands, in which the ports are `port0`, `port1` and so on."""

import re
import time
from contextlib import ExitStack
from pathlib import PurePath

from weir.devices._outside import Outside, script
from weir.devices.base import Counters
from weir.model.errors import BadInput

PLUGINS = ("dpdk", "acl", "nat")
HUGEPAGES_MB = 1200
PATCH = "test l2patch rx port0 tx port1\ntest l2patch rx port1 tx port0\n"
STARTUP = """\
unix {{ nodaemon nosyslog runtime-dir {folder} cli-listen {folder}/cli cli-no-banner cli-no-pager }}
api-segment {{ prefix {name} }}
socksvr {{ socket-name {folder}/api }}
statseg {{ socket-name {folder}/stats }}
memory {{ main-heap-size 1G main-heap-page-size {pages} }}
buffers {{ buffers-per-numa 16383 page-size {pages} }}
cpu {{ {cpus} }}
plugins {{ path {plugins} plugin default {{ disable }} {enabled} }}
dpdk {{ no-vmbus no-multi-seg no-tx-checksum-offload file-prefix {name} {devices} }}
"""


class Vpp(Outside):
    tool = "vpp"
    _cleanup: ExitStack | None = None

    @property
    def program(self) -> str:
        return f"{self.location}/bin/vpp"

    def missing(self) -> str | None:
        if self.site.needs_hugepages:
            # It would reserve more by itself, and never give them back.
            sizes = dict(re.findall(r"(\w+): +(\d+)", self.site.host.read("/proc/meminfo").decode()))
            if int(sizes["HugePages_Free"]) * int(sizes["Hugepagesize"]) < HUGEPAGES_MB * 1024:
                return super().missing() or f"VPP needs {HUGEPAGES_MB} MB of free hugepages"
        return super().missing()

    def programs(self) -> list[str]:
        return [self.program, *self._find("libvnet.so.*"), *self._find("dpdk_plugin.so")]

    def version(self) -> str | None:
        return next((path.partition(".so.")[2] for path in self._find("libvnet.so.*")), None)

    def start(self) -> None:
        site = self.site
        self._folder, name = site.path("vpp"), f"{PurePath(site.host.dir).name}-{site.name}"
        config = site.host.write(f"{self._folder}/startup.conf", self._startup(name))
        self._cleanup = ExitStack()
        self._cleanup.enter_context(
            site.afterwards(["rm", "-f", f"/dev/shm/{name}-global_vm", f"/dev/shm/{name}-vpe-api"])
        )
        self.process = site.start([self.program, "-c", config], self.environment())
        deadline = time.monotonic() + self.role.ready_timeout
        while not site.host.exists(f"{self._folder}/cli"):
            if self.process.wait(0.05) is not None or time.monotonic() > deadline:
                raise self.process.failure(f"was not ready within {self.role.ready_timeout:g} s")
        names = {int(index) - 1: name for name, index in re.findall(r"(?m)^(\S+) +(\d+) ", self._cli("show interface"))}
        commands = []
        for index, (port, number) in enumerate(zip(site.ports, site.port_numbers(), strict=True)):
            if number not in names:
                raise self.process.failure(f"did not open its port {index}")
            commands += [f"set interface name {names[number]} port{index}", f"set interface state port{index} up"]
            if port.kind == "replay":
                # Such a port is described as the generator sees it, and VPP routes only what is addressed to it.
                commands.append(f"set interface mac address port{index} {port.peer_mac}")
            elif port.pci and not port.mac:
                # The generator does not know the NIC's address, and the NIC would filter all that it sends.
                commands.append(f"set interface promiscuous on port{index}")
        self._execute("\n".join(commands) + "\n")
        peers = {f"peer_mac{index}": port.peer_mac for index, port in enumerate(site.ports) if port.peer_mac}
        self._execute(script(self, **peers) if self.role.config or self.role.click else PATCH)
        self.await_ready()

    def counters(self) -> Counters:
        text = self._cli("show interface")
        received, sent = (sum(map(int, re.findall(rf"{way} packets +(\d+)", text))) for way in ("rx", "tx"))
        return Counters(received, sent)

    def stop(self) -> None:
        super().stop()
        if self._cleanup:
            self._cleanup.close()

    def _find(self, name: str) -> list[str]:
        found = self.site.host.run(["find", "-L", f"{self.location}/lib", "-maxdepth", "3", "-name", name], check=False)
        return sorted(found.stdout.splitlines())[:1]

    def _startup(self, name: str) -> str:
        site, (main, *workers) = self.site, self.site.lcores().values()
        devices = [f"dev {port.pci}" for port in site.ports if port.pci] or ["no-pci iova-mode va"]
        devices += [f"vdev {port.vdev}" for port in site.ports if port.vdev]
        devices += [f"dev default {{ num-rx-queues {site.queues} }}", "" if site.needs_hugepages else "no-hugetlb"]
        return STARTUP.format(
            folder=self._folder,
            name=name,
            pages="default-hugepage" if site.needs_hugepages else "default",
            cpus=f"main-core {main}" + (f" corelist-workers {','.join(map(str, workers))}" if workers else ""),
            plugins=PurePath(next(iter(self._find("dpdk_plugin.so")), "")).parent,
            enabled=" ".join(f"plugin {name}_plugin.so {{ enable }}" for name in [*PLUGINS, *self.role.flags]),
            devices=" ".join([*devices, *site.extra_eal]),
        )

    def _cli(self, command: str) -> str:
        assert self.process
        argv = [f"{self.location}/bin/vppctl", "-s", f"{self._folder}/cli", command]
        answer = self.site.run(argv, self.role.ready_timeout, check=False)
        if answer.code:
            raise self.process.failure(f"did not answer `{command}`")
        return answer.stdout

    def _execute(self, commands: str) -> None:
        """vppctl succeeds whatever happens. It prints only the line that failed, and VPP's log has the cause."""
        assert self.process
        path = self.site.host.write(f"{self._folder}/commands", commands)
        if said := self._cli(f"exec {path}").strip():
            cause = self.process.output().strip().rpartition("\n")[2]
            raise BadInput(f"{self.role.config or self.site.name}: VPP says: {said:.300} ({cause:.300})")
