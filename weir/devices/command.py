"""Any command."""

from weir.devices.base import Device


class Command(Device):
    def missing(self) -> str | None:
        program = self._program()
        return None if "${" in program or self.site.host.which(program) else f"{program} is not installed"

    def programs(self) -> list[str]:
        return list(filter(None, [self.site.host.which(self._program())]))

    def start(self) -> None:
        arguments = [*(self.role.command or [])[1:], *self.role.flags]
        self.process = self.site.start(self.fill([self._program(), *arguments]), self.environment())
        self.await_ready()

    def _program(self) -> str:
        name = self.role.program or (self.role.command or [""])[0]
        return self.site.host.tool(name) or name
