"""A client for Click's ControlSocket protocol."""

import re
import threading
import time

from weir.model.errors import TestbedError
lazy from weir.agent.process import Process

_END_OF_READ = r"(?m)^(?:[45]\d\d .*|DATA (?P<more>\d+)\r?)\n"
_END_OF_WRITE = r"(?m)^\d\d\d .*\n"


class HandlerError(TestbedError):
    """The dataplane is well, and refused the request."""


class Control:
    def __init__(self, path: str, process: Process, timeout: float) -> None:
        """Returns when the dataplane greets, which is its ready signal."""
        self.path = path
        self.process = process
        self._turn = threading.Lock()
        if not process.host.call("connect", path, process.pid, timeout, takes=timeout):
            raise process.failure(f"was not ready within {timeout:g} s")
        self._exchange(b"", r"\n", timeout)

    def read(self, handler: str, timeout: float | None = None) -> str:
        reply = self._exchange(f"READ {handler}\r\n".encode(), _END_OF_READ, timeout)
        parts = re.split(r"(?m)^DATA \d+\r?\n", reply, maxsplit=1)
        if len(parts) == 1:
            raise self._refusal(handler, reply)
        return parts[1]

    def write(self, handler: str, value: str = "", timeout: float | None = None) -> None:
        data = value.encode()
        reply = self._exchange(f"WRITEDATA {handler} {len(data)}\r\n".encode() + data, _END_OF_WRITE, timeout)
        if not reply.startswith("2"):
            raise self._refusal(handler, reply)

    def close(self) -> None:
        if not self.process.host.lost:
            self.process.host.call("disconnect", self.path)

    def _exchange(self, request: bytes, end: str, timeout: float | None) -> str:
        host = self.process.host
        timeout = timeout or host.patience
        with self._turn:
            deadline = time.monotonic() + timeout
            try:
                return host.exchange(self.path, request, end, timeout).decode(errors="replace")
            except TestbedError:
                if host.lost:
                    raise
                if (left := deadline - time.monotonic()) > 0:
                    self.process.wait(left)  # a dying process closes its sockets before it has an exit status
                    raise self.process.failure("closed its control socket") from None
                raise self.process.failure(f"hangs: its control socket was silent for {timeout:g} s") from None

    def _refusal(self, handler: str, reply: str) -> HandlerError:
        cause = " ".join(line[4:] for line in reply.splitlines())
        return HandlerError(f"{self.process.name}: {handler}: {cause}")
