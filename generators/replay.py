"""The `replay` testbed's generator: a library inside the device's process, which feeds its ports from memory."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from weir.agent import Process, Site
from weir.generators._tester import LOAD_S, POLL_S, Report, Tester
from weir.generators.base import Counts
from weir.model.errors import TestbedError
from weir.model.traffic import Traffic

ATTACH_S = 30


class Replay(Tester):
    inside_device = True

    def __init__(
        self, site: Site, traffic: Traffic, buffers: int = 0, ring: int | None = None, shares: Sequence[int] = ()
    ) -> None:
        """Each transmit queue holds `buffers` sent mbufs back, and each receive queue has room for `ring` packets."""
        super().__init__(site, traffic)
        self.buffers = buffers
        self.ring = ring
        self.shares = shares
        self._attached: Report = {}

    @cached_property
    def library(self) -> str:
        """It is built with weir-dp, and so for the same DPDK."""
        host = self.site.host
        program = host.run(["realpath", "-m", host.which(host.weir_dp) or host.weir_dp]).stdout.rstrip("\n")
        return str(PurePosixPath(program).parent.parent / "share/weir/libweir-replay.so")

    def prepare(self) -> dict[str, str]:
        if not self.site.host.exists(self.library):
            raise TestbedError(f"{self.site.host.name} has no {self.library}; `make` builds it")
        library = self.library
        if {" ", ":"} & set(library):
            # LD_PRELOAD has no way to quote its separators.
            self.site.host.run(["ln", "-s", str(PurePosixPath(library).parent), folder := self.site.path("replay")])
            library = f"{folder}/{PurePosixPath(library).name}"
        return {"LD_PRELOAD": library, "WEIR_REPLAY_SOCKET": self.site.path("replay.sock")}

    def open(self, device: Process | None = None) -> None:
        if device is None:
            raise TestbedError("replay needs a device that is a process")
        try:
            self.control = self.site.host.control(self.site.path("replay.sock"), device, ATTACH_S)
        except TestbedError:
            if device.poll() is not None:
                raise
            raise device.failure(
                "did not attach to the replay library: it must link DPDK dynamically, and start a net_null port"
            ) from None
        self._await_polling(device)
        self._write("ring", str(self.ring or 0))
        self._write("buffers", str(self.buffers))
        if self.shares:
            self._write("shares", " ".join(map(str, self.shares)))
        self._write("traffic", self._arguments(), LOAD_S)

    def finish(self) -> Counts:
        counts = super().finish()
        stuck = self._load.pps is None and not self._read("counts")["finished"]
        return replace(
            counts,
            details=counts.details | self._attached | {"buffers": self.buffers},
            invalid="the device stopped polling a queue" if stuck else counts.invalid,
        )

    def _await_polling(self, device: Process) -> None:
        """A program polls only when it has set all its ports up, which makes this its ready signal."""
        needed = {0, 1} if self.traffic.bidirectional else {0}
        deadline = time.monotonic() + ATTACH_S
        while True:
            self._attached = self._read("ports")
            idle = needed - {port["port"] for port in self._attached["ports"] if port["polled"] >= port["rx_queues"]}
            if not idle:
                return
            if time.monotonic() > deadline:
                raise device.failure(f"does not poll every receive queue of port {min(idle)}")
            time.sleep(POLL_S)
