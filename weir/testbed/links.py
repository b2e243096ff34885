"""Links within one host, and the private network namespaces that those through the kernel live in."""

from collections.abc import Mapping
from contextlib import ExitStack

from weir.agent import Host, Port, Process, Site
from weir.model.role import GENERATOR, Link

VETH_KINDS = ("af_packet", "af_xdp", "kernel")
KERNEL_KINDS = (*VETH_KINDS, "tap")
# Without IPv6 the kernel sends no frames of its own.
_HOLD = "ip link set lo up; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; echo ready; exec sleep infinity"


class Namespaces:
    """Each has no name and is held by a process, so none can outlive the agent."""

    def __init__(self, host: Host, stack: ExitStack) -> None:
        self.host = host
        self.stack = stack
        self._holders: dict[str, Process] = {}

    def enter(self, name: str) -> list[str]:
        """The start of a command that runs in the namespace."""
        return self._nsenter(self.pid(name), "--net")

    def pid(self, name: str) -> int:
        if name not in self._holders:
            if self.host.is_root:
                argv = ["unshare", "--net"]
            elif self._holders:  # one user namespace owns them all, or a veth could not join two
                argv = [*self._nsenter(next(iter(self._holders.values())).pid), "unshare", "--net"]
            else:
                argv = ["unshare", "--map-root-user", "--net"]
            holder = self._holders[name] = self.host.start("namespace", [*argv, "sh", "-c", _HOLD])
            self.host.started.remove(holder)
            self.stack.callback(holder.stop)
            holder.wait_for("^ready$", self.host.patience)
        return self._holders[name].pid

    def _nsenter(self, pid: int, *kinds: str) -> list[str]:
        return [
            "nsenter",
            "--target",
            str(pid),
            *kinds,
            *([] if self.host.is_root else ["-U", "--preserve-credentials"]),
        ]


def mac(link: int, side: int) -> str:
    return f"02:00:00:01:{link:02x}:{side + 1:02x}"


def veth_name(link: int, side: int) -> str:
    return f"link{link}{'ab'[side]}"


def make_veth(number: int, queues: int, first: Site, second: Site, second_namespace: int) -> None:
    counts = ["numtxqueues", str(queues), "numrxqueues", str(queues)]
    ends = [["name", veth_name(number, side), "address", mac(number, side), *counts] for side in (0, 1)]
    first.run(["ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1], "netns", str(second_namespace)])
    for side, site in enumerate((first, second)):
        site.run(["ip", "link", "set", "dev", veth_name(number, side), "up"])


def join(number: int, link: Link, kind: str, first: Site, second: Site) -> None:
    """Adds a port to each site. `first` starts earlier, so it is the one that listens, or makes the tap."""
    socket, macs, queues = first.path(f"link{number}"), (mac(number, 0), mac(number, 1)), link.queues
    names = (veth_name(number, 0), veth_name(number, 0 if kind == "tap" else 1))
    for side, site in enumerate((first, second)):
        packet = "af_packet", {"iface": names[side], "qpairs": queues}
        memif = {"role": ("server", "client")[side], "socket": socket, "socket-abstract": "no", "mac": macs[side]}
        ends: dict[str, list[tuple[str, Mapping[str, object]]]] = {
            "memif": [("memif", memif)] * 2,
            "vhost_user": [
                ("vhost", {"iface": socket, "queues": queues}),
                ("virtio_user", {"path": socket, "queues": queues, "queue_size": 1024, "mac": macs[1]}),
            ],
            "af_packet": [packet] * 2,
            "kernel": [packet] * 2,
            "af_xdp": [("af_xdp", {"iface": names[side], "queue_count": queues})] * 2,
            "tap": [("tap", {"iface": names[0], "mac": macs[0]}), packet],
        }
        driver, arguments = ends[kind][side]
        # The two ends of vhost-user and of a tap have different drivers, and the options are the later or the tap's.
        takes_options = {"vhost_user": side == 1, "tap": side == 0}.get(kind, True)
        settings = {**arguments, **(link.options if takes_options else {})}
        vdev = ",".join([f"net_{driver}{len(site.ports)}", *(f"{key}={value}" for key, value in settings.items())])
        interface = names[side] if kind in KERNEL_KINDS else None
        # On a `kernel` link a role opens the interface itself, and an unread ring beside it would cost a copy.
        attached = kind != "kernel" or site.name == GENERATOR
        site.ports.append(
            Port(kind, vdev if attached else None, interface=interface, mac=macs[side], peer_mac=macs[1 - side])
        )
        site.queues = max(site.queues, queues)
