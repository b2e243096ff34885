"""Where one role runs: its host, cores, ports and namespace."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from weir.agent.control import Control
from weir.agent.host import Completed, Host
from weir.agent.process import Process

MAX_LCORES = 128
"""DPDK's RTE_MAX_LCORE, as Debian and Ubuntu build it for x86-64."""


@dataclass(frozen=True)
class Port:
    kind: str
    """`pci`, `replay`, or the kind of a link."""
    vdev: str | None = None
    pci: str | None = None
    interface: str | None = None
    mac: str | None = None
    peer_mac: str | None = None
    gbps: float | None = None


@dataclass
class Site:
    name: str
    host: Host
    cpus: list[int] = field(default_factory=list)
    """Empty when it is not pinned."""
    ports: list[Port] = field(default_factory=list)
    queues: int = 1
    env: dict[str, str] = field(default_factory=dict)
    """For the role's own process, and not for helper commands."""
    prefix: list[str] = field(default_factory=list)
    """Enters its network namespace."""
    wrapper: list[str] = field(default_factory=list)
    hugepages: bool = False
    extra_eal: list[str] = field(default_factory=list)
    memory_mb: int = 1024
    """For DPDK, when it runs without hugepages."""
    mtu: int | None = None
    """What the traffic needs, if that is more than Ethernet's 1500."""
    folder: str = "roles"
    """Under the host's `dir`. Each start of a case has its own."""

    @property
    def needs_hugepages(self) -> bool:
        return self.hugepages or any(port.pci for port in self.ports)

    @property
    def nic_mtu(self) -> int | None:
        """Virtual ports have no MTU to raise."""
        return self.mtu if any(port.pci for port in self.ports) else None

    @property
    def cgroup_name(self) -> str:
        """Of the cgroup that it gets if it has a CPU quota."""
        return f"{PurePath(self.host.dir).name}-{self.folder}-{self.name}"

    def path(self, name: str) -> str:
        """A private file name on the host."""
        return f"{self.host.dir}/{self.folder}.{self.name}.{name}"

    def port_numbers(self) -> list[int]:
        """DPDK's number for each port. It counts NICs by address, whatever the order of `-a`, and then the others."""
        order = sorted(range(len(self.ports)), key=lambda index: (not (pci := self.ports[index].pci), pci or ""))
        return [order.index(index) for index in range(len(self.ports))]

    def lcores(self, spare: bool = False) -> dict[int, int]:
        """The CPU of each lcore, the main one first. They have the same number where DPDK allows that.

        `spare` is for a program whose main lcore serves no port. With one CPU it gets a second lcore there.
        """
        cpus = self.cpus or self.host.cpus[:1]
        alike = max(cpus) < MAX_LCORES and len(set(cpus)) == len(cpus)
        lcores = {cpu: cpu for cpu in cpus} if alike else dict(enumerate(cpus))
        return lcores | {min(lcores) ^ 1: cpus[0]} if spare and len(cpus) == 1 else lcores

    def eal(self, spare: bool = False) -> list[str]:
        """DPDK's arguments. It is allowed only the declared NICs, and leaves no file and no hugepage behind."""
        lcores = self.lcores(spare)
        mapped = ["--lcores", ",".join(f"{lcore}@{cpu}" for lcore, cpu in lcores.items())]
        nics = [word for port in self.ports if port.pci for word in ("-a", port.pci)] or ["--no-pci"]
        memory = ["--in-memory"] if self.needs_hugepages else ["--no-huge", "--no-shconf", "-m", str(self.memory_mb)]
        return [
            *(["-l", ",".join(map(str, lcores))] if list(lcores) == list(lcores.values()) else mapped),
            *("--main-lcore", str(next(iter(lcores)))),
            *nics,
            *memory,
            *("--no-telemetry", "--file-prefix", f"{PurePath(self.host.dir).name}-{self.name}"),
            *self._vdevs(),
            *self.extra_eal,
        ]

    def start(self, argv: Sequence[str], env: Mapping[str, str] | None = None, pty: bool = False) -> Process:
        variables = {**self.env, **(env or {})}
        # A preloaded library is for the program, and must not load into what wraps it.
        wrapped = (self.prefix or self.wrapper) and "LD_PRELOAD" in variables
        preload = ["env", f"LD_PRELOAD={variables.pop('LD_PRELOAD')}"] if wrapped else []
        return self.host.start(self.name, [*self.prefix, *self.wrapper, *preload, *argv], variables, self.cpus, pty)

    def run(
        self,
        argv: Sequence[str],
        timeout: float = 30,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        check: bool = True,
    ) -> Completed:
        return self.host.run([*self.prefix, *argv], timeout, env, stdin, check)

    @contextmanager
    def afterwards(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[None]:
        """Runs a command when the block ends. If the controller vanishes first, the agent does."""
        key = uuid.uuid4().hex
        self.host.call("defer", key, [*self.prefix, *argv], dict(env or {}))
        try:
            yield
        finally:
            if not self.host.lost:
                self.run(argv, env=env, check=False)
                self.host.call("defer", key, None, {})

    def weir_dp_options(self) -> list[str]:
        placement = ["--cpus", ",".join(map(str, self.cpus))] if self.cpus else ["--no-pin"]
        if self.needs_hugepages or self.extra_eal:
            numbers = self.port_numbers()
            order = [] if numbers == sorted(numbers) else ["--port-ids", ",".join(map(str, numbers))]
            mtu = ["--mtu", str(self.nic_mtu)] if self.nic_mtu else []
            return ["--dpdk", *self.eal(), "--", *order, *mtu, *placement]
        return [*self._vdevs(), *placement]

    def start_weir_dp(
        self, config_path: str, args: Sequence[str] = (), timeout: float = 60, program: str | None = None
    ) -> tuple[Process, Control]:
        socket = self.path("sock")
        options = [*self.weir_dp_options(), "--unix-socket", socket]
        process = self.start([program or self.host.weir_dp, *options, *args, config_path])
        process.is_weir_dp = True
        try:
            return process, self.host.control(socket, process, timeout)
        except BaseException:
            process.stop()
            raise

    def _vdevs(self) -> list[str]:
        return [word for port in self.ports if port.vdev for word in ("--vdev", port.vdev)]
