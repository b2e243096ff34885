"""A process that an agent started."""

import re
import signal as signals
import time

from weir.model.errors import TestbedError
lazy from weir.agent.host import Host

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
        self.is_weir_dp = False
        self._status: int | None = None
        self._signals_sent: set[int] = {signals.SIGTERM, signals.SIGKILL}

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
        self._signals_sent.add(number)
        self.host.call("signal", self.pid, signals.Signals(number).name)

    def stop(self, timeout: float = STOP_S) -> int | None:
        """Asks it to end, and kills it after `timeout`. Safe more than once, and when the host is lost."""
        self.stopped = True
        if self.host.lost:
            return None
        code: int | None = self.host.call("stop", self.pid, timeout, takes=timeout + STOP_S)
        self._status = code
        return code

    def bad_ending(self) -> str | None:
        """How a stopped process ended, unless that was with success or by a signal that it was sent."""
        code = self._status
        # A shell that wraps a program adds 128 to the signal's number.
        return self._says(_ending(code)) if code and self._signals_sent.isdisjoint({-code, code - 128}) else None

    def failure(self, otherwise: str = "failed") -> TestbedError:
        """Says how it ended, or `otherwise` if it has not, with its last words."""
        code = self.wait(0.1)
        last_words = "".join(f"\n  {line:.300}" for line in self.output().strip().splitlines()[-8:])
        return TestbedError(self._says(otherwise if code is None else _ending(code)) + last_words)

    def _says(self, what: str) -> str:
        return f"{self.name} on {self.host.name} {what}"


def _ending(code: int) -> str:
    return f"exited with status {code}" if code >= 0 else f"was killed by {signals.Signals(-code).name}"
