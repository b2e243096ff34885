"""Weir benchmarks and characterizes network functions."""
