"""The programs that a role can run. Each public module declares one."""

import importlib
import pkgutil

from weir.devices.base import Counters, Device
from weir.model.errors import BadInput, suggestion

__all__ = ["Counters", "Device", "find", "names"]


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name != "base" and module.name[0] != "_"]


def find(name: str) -> type[Device]:
    if name not in names():
        raise BadInput(f"unknown device {name!r}{suggestion(name, names())}")
    module = importlib.import_module(f"{__name__}.{name}")
    classes = (value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Device))
    return next(found for found in classes if found.__module__ == module.__name__)
