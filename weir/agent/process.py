"""A process that an agent started."""

from __future__ import annotations

import re
import signal as signals
import time
from typing import TYPE_CHECKING

from weir.model.errors import TestbedError

if TYPE_CHECKING:
    from weir.agent.host import Host

LOG_BYTES = 1 << 20
STOP_S = 3.0


class Process:
    def __init__(self, host: Host, name: str, argv: list[str], pid: int, log: str) -> None:
        self.host = host
        self.name = name
        self.argv = argv
        self.pid = pid
        self.log = log
        self.stopped = False

    def poll(self) -> int | None:
        """Its exit status, negative for a signal, or None while it runs."""
        return self.wait(0)

    def wait(self, timeout: float) -> int | None:
        code: int | None = self.host.call("wait", self.pid, timeout, takes=timeout)
        return code

    def output(self) -> str:
        """The end of all that it has printed."""
        return self.host.read(self.log, tail=LOG_BYTES).decode(errors="replace")

    def send(self, text: str) -> None:
        self.host.call("send", self.pid, text)

    def wait_for(self, pattern: str, timeout: float) -> re.Match[str]:
        """Waits until its output matches."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self.wait(0.01) is not None
            if match := re.search(pattern, self.output(), re.MULTILINE):
                return match
            if ended or time.monotonic() > deadline:
                raise self.failure(f"did not print {pattern!r} within {timeout:g} s")

    def signal(self, number: int) -> None:
        """Reaches its whole process group."""
        self.host.call("signal", self.pid, signals.Signals(number).name)

    def stop(self, timeout: float = STOP_S) -> int | None:
        """Asks it to end, and kills it after `timeout`. Safe more than once, and when the host is lost."""
        self.stopped = True
        if self.host.lost:
            return None
        code: int | None = self.host.call("stop", self.pid, timeout, takes=timeout + STOP_S)
        return code

    def failure(self, otherwise: str = "failed") -> TestbedError:
        """Says how it ended, or `otherwise` if it has not, with its last words."""
        code = self.wait(0.1)
        if code is not None:
            otherwise = f"exited with status {code}" if code >= 0 else f"was killed by {signals.Signals(-code).name}"
        last_words = "".join(f"\n  {line:.300}" for line in self.output().strip().splitlines()[-8:])
        return TestbedError(f"{self.name} on {self.host.name} {otherwise}{last_words}")
