"""Weir's own generator: weir-dp with a TrafficGenerator, and a TrafficSink behind each port."""

import time

from weir.agent import Process, Site
from weir.generators._tester import POLL_S, Tester
from weir.generators.base import LINK_WAIT_S
from weir.model.errors import TestbedError
from weir.model.traffic import Traffic


class Builtin(Tester):
    def __init__(self, site: Site, traffic: Traffic) -> None:
        super().__init__(site, traffic)
        self.process: Process | None = None

    def configuration(self) -> str:
        directions = 1 + self.traffic.bidirectional
        queues = max(1, len(self.site.cpus) // directions)
        lines = [f"generator :: TrafficGenerator({self._arguments()}, QUEUES {queues}, ACTIVE false);"]
        for index, port in enumerate(self.site.ports):
            sends = index < directions
            if sends:
                # A virtual port's ring is the device's own, so what does not fit is the device's loss. A NIC's is
                # ours: the generator waits for it, and so falls short.
                lines.append(f"generator[{index}] -> ToDPDKDevice({index}, BLOCKING {str(bool(port.pci)).lower()});")
            # Receiving takes larger bursts than sending, so that it catches up first.
            lines.append(f"in{index} :: FromDPDKDevice({index}, BURST 128)")
            lines.append(f"    -> TrafficSink(generator, ANSWERS {str(sends).lower()});")
        return "\n".join(lines) + "\n"

    def open(self, device: Process | None = None) -> None:
        path = self.site.host.write(self.site.path("click"), self.configuration())
        self.process, self.control = self.site.start_weir_dp(path)
        self._await_links()

    def _await_links(self) -> None:
        """A NIC takes seconds to negotiate once both ends have started, and frames sent meanwhile would be lost."""
        deadline = time.monotonic() + LINK_WAIT_S
        for index, port in enumerate(self.site.ports):
            while port.pci and self._connected().read(f"in{index}.carrier").strip() != "1":
                if time.monotonic() > deadline:
                    raise TestbedError(f"{self.site.host.name}: {port.pci} has no link after {LINK_WAIT_S} s")
                time.sleep(POLL_S)

    def close(self) -> None:
        super().close()
        if self.process:
            self.process.stop()
        self.process = None
