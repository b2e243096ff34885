"""The programs that a role can run. Each public module declares one."""

from weir.devices.base import Counters, Device
from weir.model.discovery import find_subclass, module_names

__all__ = ["Counters", "Device", "find", "names"]


def names() -> list[str]:
    return module_names(__name__)


def find(name: str) -> type[Device]:
    found: type[Device] = find_subclass(Device, __name__, name)
    return found
