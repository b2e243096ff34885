"""What the outside dataplanes share."""

from string import Template
from typing import ClassVar

from weir.devices.base import Device


class Outside(Device):
    tool: ClassVar[str]
    """Its key in the inventory's `weir_tools`."""
    default: ClassVar[str | None] = None
    """Where it is when the inventory does not say."""

    @property
    def location(self) -> str | None:
        return self.role.program or self.site.host.tool(self.tool) or self.default

    @property
    def program(self) -> str:
        return self.location or ""

    def missing(self) -> str | None:
        return self.site.host.lacks_tool(self.tool, self.location and self.program)

    def programs(self) -> list[str]:
        return list(filter(None, [self.site.host.which(self.program)]))

    def commit(self) -> str | None:
        """For a program that runs from its checkout."""
        folder = self.program.rpartition("/")[0]
        asked = self.site.host.run(["sh", "-c", 'git -C "$0" rev-parse --short=7 HEAD', folder], check=False)
        return asked.stdout.strip() or None


def configuration(device: Device) -> str:
    """The role's `config`, or its text."""
    role = device.role
    return role.config.read_text(encoding="utf-8-sig") if role.config else device.fill_text(role.click or "")


def script(device: Device, **values: str) -> str:
    """The configuration, with `$NAME` replaced for each of the role's `params` and `files`."""
    given = dict(parameter.split("=", 1) for parameter in device.parameters())
    return Template(configuration(device)).safe_substitute(values | given) + "\n"
