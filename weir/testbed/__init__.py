"""Gives each role of a case its host, cores and ports."""

from weir.testbed.testbed import Skipped, Testbed

__all__ = ["Skipped", "Testbed"]
