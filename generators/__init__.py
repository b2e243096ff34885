"""Traffic generators behind one interface."""

import importlib
import pkgutil

from weir.generators.base import Counts, Generator, Load
from weir.model.errors import BadInput, suggestion

__all__ = ["Counts", "Generator", "Load", "find", "names"]


def names() -> list[str]:
    """Each module here is a generator, apart from `base` and those that begin with an underscore."""
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name for name in modules if name != "base" and not name.startswith("_"))


def find(name: str) -> type[Generator]:
    if name not in names():
        raise BadInput(f"there is no generator {name!r}{suggestion(name, names())}")
    module = importlib.import_module(f"{__name__}.{name}")
    return next(
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Generator) and value.__module__ == module.__name__
    )
