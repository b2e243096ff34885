"""Weir benchmarks and characterizes network functions."""

# Lazily, so that the command line starts without pandas.
lazy from weir.analysis.comparison import compare, comparison
lazy from weir.analysis.run import Run, load
lazy from weir.analysis.trend import trend

__all__ = ["Run", "compare", "comparison", "load", "trend"]
