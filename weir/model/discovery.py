"""Finds the devices and the generators. Each is one module, named as scenarios name it, with one class."""

import importlib
import pkgutil
from typing import Any

from weir.model.errors import BadInput, suggestion


def module_names(package: str) -> list[str]:
    """All but `base` and those that begin with an underscore."""
    modules = (module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return sorted(name for name in modules if name != "base" and not name.startswith("_"))


def find_subclass(base: type, package: str, name: str) -> Any:
    if name not in (known := module_names(package)):
        raise BadInput(f"unknown {base.__name__.lower()} {name!r}{suggestion(name, known)}")
    module = importlib.import_module(f"{package}.{name}")
    classes = (value for value in vars(module).values() if isinstance(value, type) and issubclass(value, base))
    return next(found for found in classes if found.__module__ == module.__name__)
