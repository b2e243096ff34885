"""Traffic generators behind one interface."""

from weir.generators.base import Counts, Generator, Load
from weir.model.discovery import find_subclass, module_names

__all__ = ["Counts", "Generator", "Load", "find", "names"]


def names() -> list[str]:
    return module_names(__name__)


def find(name: str) -> type[Generator]:
    found: type[Generator] = find_subclass(Generator, __name__, name)
    return found
