"""Keeps CPUs from sleeping. A hypervisor wakes a virtual CPU on any core, and the cost of reaching another core's cache
differs severalfold with the place. CPUs that stay awake mostly stay where they are."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SPINNER = """
import os
os.sched_setaffinity(0, [{cpu}])
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
while os.getppid() == {owner}:
    os.sched_yield()
"""


@contextmanager
def awake(count: int = 2) -> Iterator[None]:
    """For the first CPUs that this process may use, which are those that weir-dp takes.

    It needs no privileges. The tasks give way only to processes with our session ID, by which Linux shares a CPU.
    """
    with ExitStack() as stack:
        for cpu in sorted(os.sched_getaffinity(0))[:count]:
            command = [sys.executable, "-ISc", _SPINNER.format(cpu=cpu, owner=os.getpid())]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        yield
