"""Weir's own dataplane."""

import json
from pathlib import Path

from weir.devices.base import Counters, Device
from weir.model.errors import BadInput, TestbedError

BAD_CONFIGURATION = 2
_OVERLOAD = ("queue full", "early drop", "over the rate")
_PORT_FAULTS = ("rx_missed", "rx_nombuf", "rx_errors", "tx_errors")


class Weir(Device):
    def programs(self) -> list[str]:
        host = self.site.host
        program = host.put(Path(self.role.program)) if self.role.program else host.weir_dp
        if not (found := host.which(program)):
            raise TestbedError(f"{host.name} has no program {program}; build it with `make`")
        return [found]

    def version(self) -> str | None:
        return self.site.run([*self.programs(), "--version"], check=False).stdout.partition("\n")[0] or None

    def check(self) -> None:
        path = self.config_path()
        argv = [*self.programs(), "--check", *self._arguments(), path]
        result = self.site.run(argv, self.role.ready_timeout, self.environment(), check=False)
        message = result.stderr.strip().replace(path, str(self.role.config or "click"))
        if result.code == BAD_CONFIGURATION:
            raise BadInput(message)
        if result.code:
            raise TestbedError(f"weir-dp --check ended with status {result.code} on {self.site.host.name}: {message}")

    def start(self) -> None:
        self.site.env |= self.environment()
        self.process, self.control = self.site.start_weir_dp(
            self.config_path(), self._arguments(), self.role.ready_timeout, *self.programs()
        )
        self.await_ready()

    def counters(self) -> Counters:
        stats = json.loads(self.handlers().read("stats"))
        ports, threads = stats.get("ports", []), stats["threads"]
        others = {
            f"drops.{element}.{reason}": count
            for element, reasons in stats["drops"].items()
            for reason, count in reasons.items()
        }
        others["overloaded"] = sum(count for name, count in others.items() if name.endswith(_OVERLOAD))
        return Counters(
            received=stats["ledger"]["received"],
            sent=stats["ledger"]["sent"],
            others=others | {fault: sum(port.get(fault, 0) for port in ports) for fault in _PORT_FAULTS},
            busy_cycles=sum(thread["busy_cycles"] for thread in threads),
            idle_cycles=sum(thread["idle_cycles"] for thread in threads),
            element_cycles={element: cost["cycles"] for element, cost in stats.get("cycles", {}).items()},
            details={"fused": stats["fused"], "tsc_hz": stats["tsc_hz"]},
        )

    def _arguments(self) -> list[str]:
        threads = self.role.threads or len(self.site.cpus) or 1
        return ["-j", str(threads), *self.fill(self.role.flags), *self.parameters()]
