"""Gives each role of a case its host, cores and ports."""

from weir.testbed.cores import Skipped
from weir.testbed.testbed import ONE_HOST, Testbed

__all__ = ["ONE_HOST", "Skipped", "Testbed"]
