"""DPDK's testpmd, which swaps MAC addresses between ports 0 and 1. No device does less, so it shows the I/O's cost."""

import itertools
import re

from weir.devices._outside import Outside
from weir.devices.base import Counters

BUFFERS = 16383
FRAME_OVERHEAD = 26
"""The most that a driver takes off a frame's length to get the MTU: header, FCS and two VLAN tags."""
BUFFER_OVERHEAD = FRAME_OVERHEAD + 128 + 1024
"""With the headroom, and what a NIC may round away."""


class Testpmd(Outside):
    tool = "testpmd"
    default = "dpdk-testpmd"

    def start(self) -> None:
        site, self._requests = self.site, itertools.count()
        # Its main lcore only waits for commands, and so can share the one CPU.
        workers = len(site.lcores(spare=True)) - 1
        options = [
            *("--interactive", "--auto-start", "--forward-mode=macswap", "--no-mlockall", "--no-flush-rx"),
            *(f"--nb-cores={workers}", f"--rxq={site.queues}", f"--txq={site.queues}"),
            f"--total-num-mbufs={BUFFERS * site.queues}",
            f"--portlist={','.join(map(str, site.port_numbers()))}",
        ]
        if mtu := site.nic_mtu:
            options += [f"--max-pkt-len={mtu + FRAME_OVERHEAD}", f"--mbuf-size={mtu + BUFFER_OVERHEAD}"]
        argv = [self.program, *site.eal(spare=True), "--", *options, *self.fill(self.role.flags)]
        self.process = site.start(argv, self.environment(), pty=True)
        self.process.wait_for("testpmd> ", self.role.ready_timeout)

    def counters(self) -> Counters:
        """It has only the drivers' counters, which replay bypasses."""
        if self.process is None or any(port.kind == "replay" for port in self.site.ports):
            return Counters()
        mark = f"#{next(self._requests)}"
        self.process.send(f"{mark} begin\nshow port stats all\n{mark} end\n")
        text = self.process.wait_for(f"(?s){mark} begin(.*){mark} end", self.site.host.patience)[1]
        received, sent, missed = (
            sum(map(int, re.findall(rf"{name}: +(\d+)", text))) for name in ("RX-packets", "TX-packets", "RX-missed")
        )
        return Counters(received, sent, {"rx_missed": missed})
