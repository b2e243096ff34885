"""FastClick, on the same Click configuration as weir-dp."""

import re

from weir.devices._outside import Outside, configuration
from weir.devices.base import Counters
from weir.model.errors import BadInput

_PORT = re.compile(r"(\b(?:From|To)DPDKDevice\s*\(\s*(?:PORT\s+)?)(\d+)(?=\s*[,)])")


class FastClick(Outside):
    tool = "fastclick"

    def check(self) -> None:
        if not (self.role.config or self.role.click):
            raise BadInput(f"{self.site.name}: FastClick needs a Click file as `config`, or Click text as `click`")

    def version(self) -> str | None:
        return self.commit()

    def start(self) -> None:
        site, numbers = self.site, dict(enumerate(self.site.port_numbers()))
        text = _PORT.sub(lambda port: f"{port[1]}{numbers.get(int(port[2]), port[2])}", configuration(self))
        options = ["--unix-socket", site.path("sock"), *self.fill(self.role.flags), *self.parameters()]
        argv = [self.program, "--dpdk", *site.eal(), "--", *options, site.host.write(site.path("click"), text)]
        self.process = site.start(argv, self.environment())
        self.control = site.host.control(site.path("sock"), self.process, self.role.ready_timeout)
        self._elements = re.findall(r"^(\S+) :: (From|To)DPDKDevice\b", self.control.read("flatconfig"), re.MULTILINE)
        self.await_ready()

    def counters(self) -> Counters:
        def total(direction: str) -> int | None:
            names = [name for name, kind in self._elements if kind == direction]
            return sum(int(self.handlers().read(f"{name}.count")) for name in names) if names else None

        return Counters(received=total("From"), sent=total("To"))
