"""Weir benchmarks and characterizes network functions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from weir.analysis.comparison import compare, comparison
    from weir.analysis.run import Run, load
    from weir.analysis.trend import trend

__all__ = ["Run", "compare", "comparison", "load", "trend"]

_HOMES = {"Run": "run", "compare": "comparison", "comparison": "comparison", "load": "run", "trend": "trend"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module 'weir' has no attribute {name!r}")
    return getattr(import_module(f"weir.analysis.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
