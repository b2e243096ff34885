"""The fingerprint of any program on this machine."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

lazy import pandas as pd

from weir.agent import Host
from weir.fingerprint import metrics, resources
from weir.fingerprint.collector import Sampler
from weir.fingerprint.model import FORMAT, Deployment, Fingerprint
from weir.model.errors import BadInput
lazy from weir.fingerprint.summary import condense

ROLE = "program"
PIDFD_OPEN = 434
"""The system call, on every architecture. Not every build of Python has os.pidfd_open."""
GRACE_S = 3.0
SETTLED_S = 0.3
"""By then a wrapper such as taskset has given way to the program."""


@dataclass(frozen=True)
class Watch:
    name: str | None = None
    interval: float = 0.1
    duration: float | None = None
    """By default until the program ends, or Ctrl-C."""
    control: Path | None = None
    """The ControlSocket, if the program is weir-dp."""

    def command(self, argv: Sequence[str]) -> tuple[Fingerprint, int]:
        """Also returns the command's exit status, or 0 if it had to be stopped."""
        with Host() as host:
            sampler = Sampler()
            try:
                child = subprocess.Popen(argv)
            except OSError as error:
                raise BadInput(f"cannot run {argv[0]}: {error.strerror}") from None
            try:
                samples, deployment = self._sample(host, sampler, child.pid, from_birth=True)
                status = child.poll() or 0
            finally:
                _end(child, sampler)
            return self._condense(host, self.name or Path(argv[0]).name, samples, deployment), status

    def process(self, pid: int) -> Fingerprint:
        with Host() as host:
            samples, deployment = self._sample(host, Sampler(), pid)
            return self._condense(host, self.name or deployment.program, samples, deployment)

    def _sample(
        self, host: Host, sampler: Sampler, pid: int, from_birth: bool = False
    ) -> tuple[list[metrics.Sample], Deployment]:
        ended = ctypes.CDLL(None).syscall(PIDFD_OPEN, pid, 0) if 0 < pid < 2**31 else -1
        if ended < 0:
            raise BadInput(f"there is no process {pid}")
        sampler.watch({ROLE: {"pid": pid, "control": self.control and str(self.control)}})
        samples = [sampler.sample()]
        start, first = samples[0]
        if from_birth:  # what it did before the first look is its own too
            first[ROLE] = {name: 0 for name in first[ROLE] if metrics.METRICS[name].domain != "network"}
        deployment, settled = resources.deployment(host, pid), not from_birth
        deadline = start + (self.duration or float("inf"))
        with contextlib.suppress(KeyboardInterrupt):
            while (now := time.monotonic()) < deadline:
                pause = min(self.interval - (now - start) % self.interval, deadline - now)
                if select.select([ended], [], [], pause)[0]:
                    break
                samples.append(sampler.sample())
                if not settled and now > start + SETTLED_S:
                    deployment, settled = resources.deployment(host, pid), True
        os.close(ended)
        samples.append(sampler.sample())
        # A process that has ended holds no memory, which says nothing of its last interval.
        if not samples[-1][1][ROLE].get("memory_bytes"):
            for name in ("memory_bytes", "virtual_bytes"):
                samples[-1][1][ROLE].pop(name, None)
        return list(samples), deployment

    def _condense(self, host: Host, name: str, samples: list[metrics.Sample], deployment: Deployment) -> Fingerprint:
        rows = pd.DataFrame(metrics.rows(samples, self.interval)).assign(started_at=0.0, host=host.name)
        return Fingerprint(
            format=FORMAT,
            name=name,
            interval_s=self.interval,
            hardware={host.name: resources.hardware(host)},
            configurations=[condense(name, rows, {ROLE: deployment})],
        )


def _end(child: subprocess.Popen[bytes], sampler: Sampler) -> None:
    """The command shares the terminal's process group, so its descendants are signalled one by one."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if child.poll() is None:
            sampler.sample(gently=True)
            for pid in {child.pid, *(pid for each in sampler.workloads.values() for pid in each.members)}:
                with contextlib.suppress(OSError):
                    os.kill(pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_S)
