"""The kernel's own IPv4 forwarding, from each of two ports to the other.

Rules send what arrives on the ports to routing tables of their own, so no test frame can leave by another interface.
`config` holds more commands for `ip -batch`, in which $port0, $port1, $table and $gateway are known.
"""

import json
from contextlib import ExitStack

from weir.devices._outside import script
from weir.devices.base import Counters, Device
from weir.model.errors import BadInput

TABLE = 2544
GATEWAY = "203.0.113.1"
"""Never on the wire. It names the far end's MAC address."""


class Linux(Device):
    kernel = True
    _undo: ExitStack | None = None

    def version(self) -> str | None:
        return self.site.host.facts.get("kernel")

    def start(self) -> None:
        site = self.site
        names = [port.interface for port in site.ports if port.interface and port.peer_mac]
        if len(names) != 2:
            raise BadInput(f"{site.name}: Linux forwarding needs two `interface` ports, whose far ends have a `mac`")
        self._undo = ExitStack()
        # The stricter of an interface's rp_filter and that of `all` holds, and test frames come from nowhere.
        wanted = {"all/rp_filter": 0} | {
            f"{name}/{key}": on for name in names for key, on in [("forwarding", 1), ("rp_filter", 0)]
        }
        for key, value in wanted.items():
            before = site.run(["sysctl", "-n", f"net/ipv4/conf/{key}"]).stdout.strip()
            self._change(["sysctl", f"net/ipv4/conf/{key}={value}"], ["sysctl", f"net/ipv4/conf/{key}={before}"])
        for index, (arrives, leaves) in enumerate([names, names[::-1]]):
            table, hop = ["table", str(TABLE + index)], [GATEWAY, "dev", leaves]
            mac = ["lladdr", str(site.ports[1 - index].peer_mac), "nud", "permanent"]
            self._change(["ip", "neighbour", "replace", *hop, *mac], ["ip", "neighbour", "delete", *hop])
            self._change(
                ["ip", "route", "replace", "default", "via", *hop, "onlink", *table], ["ip", "route", "flush", *table]
            )
            for rule in (["priority", str(TABLE + 1), "blackhole"], ["priority", str(TABLE), *table]):
                self._change(
                    ["ip", "rule", "add", "iif", arrives, *rule], ["ip", "rule", "delete", "iif", arrives, *rule]
                )
        commands = script(self, port0=names[0], port1=names[1], table=str(TABLE), gateway=GATEWAY)
        site.run(["ip", "-batch", "-"], self.role.ready_timeout, stdin=commands)

    def counters(self) -> Counters:
        links = json.loads(self.site.run(["ip", "-json", "-statistics", "link"]).stdout)
        ours = [link["stats64"] for link in links if link["ifname"] in {port.interface for port in self.site.ports}]
        received, sent = (sum(stats[way]["packets"] for stats in ours) for way in ("rx", "tx"))
        return Counters(received, sent)

    def stop(self) -> None:
        if self._undo:
            self._undo.close()

    def _change(self, command: list[str], undo: list[str]) -> None:
        assert self._undo
        self._undo.enter_context(self.site.afterwards(undo))
        self.site.run(command)
