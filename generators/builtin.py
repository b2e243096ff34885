"""Weir's own generator: weir-dp with a TrafficGenerator, and a TrafficSink behind each port."""

import json
import time
from dataclasses import replace

from weir.agent import Process, Site
from weir.generators._tester import POLL_S, Tester
from weir.generators.base import LINK_WAIT_S, MISSED, UNSENT, Counts, Load, own_loss
from weir.model.errors import TestbedError
from weir.model.traffic import Traffic

NIC_RING = 4096
"""Receive descriptors: the most that Intel's cards have, and 0.3 ms of 10 Gb/s."""


class Builtin(Tester):
    def __init__(self, site: Site, traffic: Traffic) -> None:
        super().__init__(site, traffic)
        self.process: Process | None = None
        self._lost_before: dict[str, int] = {}

    def configuration(self) -> str:
        directions = 1 + self.traffic.bidirectional
        queues = max(1, len(self.site.cpus) // directions)
        lines = [f"generator :: TrafficGenerator({self._arguments()}, QUEUES {queues}, ACTIVE false);"]
        for index, port in enumerate(self.site.ports):
            sends = index < directions
            if sends:
                # A virtual port's ring is the device's own, so what does not fit is the device's loss. A NIC's is
                # ours: the generator waits for it, and so falls short.
                blocking = "true" if port.pci else "false"
                lines.append(f"generator[{index}] -> out{index} :: ToDPDKDevice({index}, BLOCKING {blocking});")
            # Receiving takes larger bursts than sending, so that it catches up first.
            ring = f", NDESC {NIC_RING}" if port.pci else ""
            lines.append(f"in{index} :: FromDPDKDevice({index}, BURST 128{ring})")
            lines.append(f"    -> TrafficSink(generator, ANSWERS {str(sends).lower()});")
        return "\n".join(lines) + "\n"

    def open(self, device: Process | None = None) -> None:
        path = self.site.host.write(self.site.path("click"), self.configuration())
        self.process, self.control = self.site.start_weir_dp(path)
        self._await_links()

    def begin(self, load: Load) -> None:
        self._lost_before = self._lost()
        super().begin(load)

    def finish(self) -> Counts:
        counts = super().finish()
        lost = {name: total - self._lost_before[name] for name, total in self._lost().items()}
        return replace(counts, counters=counts.counters | lost, invalid=own_loss(lost, self._load) or counts.invalid)

    def _lost(self) -> dict[str, int]:
        """What its own NICs have dropped so far, which is no loss of the device's."""
        if not (nics := [index for index, port in enumerate(self.site.ports) if port.pci]):
            return {}
        stats = json.loads(self._connected().read("stats"))
        return {
            MISSED: sum(port["rx_missed"] for port in stats["ports"]),
            UNSENT: sum(sum(stats["drops"].get(f"out{index}", {}).values()) for index in nics),
        }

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
