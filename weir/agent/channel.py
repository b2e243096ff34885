"""The stream to one agent: requests with deadlines, and heartbeats."""

import contextlib
import itertools
import json
import os
import queue
import shlex
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from weir.model.errors import TestbedError

HEARTBEAT_S = 1.0
_MARK = "weir-agent "
# Skips lines up to the mark, since a password that `become` did not ask for comes first.
_BOOTSTRAP = (
    f"import json,sys;exec(json.loads(next(l for l in sys.stdin.buffer if l.startswith(b{_MARK!r}))[{len(_MARK)}:]))"
)


class HostLost(TestbedError):
    """The agent is gone or silent, so nothing more can be done on its host."""


def agent_command(python: str) -> str:
    return f"{python} -I -c {shlex.quote(_BOOTSTRAP)}"


@dataclass(frozen=True)
class Connection:
    """A command whose standard input and output reach `agent_command` on the host."""

    argv: list[str] = field(default_factory=lambda: [sys.executable, "-I", "-c", _BOOTSTRAP])
    env: dict[str, str] = field(default_factory=dict, repr=False)
    password: str | None = field(default=None, repr=False)
    """For `become`."""
    remote: bool = False
    """Whether the host has another file system than the controller."""


class Channel:
    def __init__(self, name: str, connection: Connection, patience: float, scratch: str) -> None:
        """After `patience` seconds of silence, either side takes the other for dead."""
        self.name = name
        self.patience = patience
        self.lost: str | None = None
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._noise: deque[str] = deque(maxlen=8)
        try:
            # In a session of its own it has no terminal to prompt on, and Ctrl-C reaches only the controller.
            self.transport = subprocess.Popen(
                connection.argv,
                env=os.environ | connection.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise HostLost(f"{name}: cannot run {connection.argv[0]}: {error.strerror}") from None
        source = f"{Path(__file__).with_name('remote.py').read_text()}\nmain({patience!r}, {scratch!r})"
        password = f"{connection.password}\n" if connection.password else ""
        self._outbox.put(f"{password}{_MARK}{json.dumps(source)}\n".encode())
        threading.Thread(target=self._send, daemon=True).start()
        threading.Thread(target=self._receive, daemon=True).start()

    def call(self, name: str, *arguments: Any, takes: float = 0) -> Any:
        """`takes` is how long the request itself may last."""
        number = next(self._numbers)
        reply = self._waiting[number] = Future()
        try:
            if self.lost:
                raise HostLost(self.lost)
            self._outbox.put(json.dumps({"id": number, "call": name, "arguments": arguments}).encode() + b"\n")
            answer = reply.result(takes + self.patience)
        except TimeoutError:
            self._lose(f"no answer for {takes + self.patience:g} s")
            self.transport.kill()
            raise HostLost(self.lost) from None
        finally:
            del self._waiting[number]
        if "error" in answer:
            raise TestbedError(f"{self.name}: {answer['error']}")
        return answer["result"]

    def close(self) -> None:
        """Returns when the agent has ended its processes."""
        self._outbox.put(None)
        try:
            self.transport.wait(self.patience)
        except subprocess.TimeoutExpired:
            self.transport.kill()
            self.transport.wait()

    def _send(self) -> None:
        with contextlib.suppress(OSError), cast(IO[bytes], self.transport.stdin) as stream:
            while not self.lost:
                try:
                    data = self._outbox.get(timeout=min(HEARTBEAT_S, self.patience / 4))
                except queue.Empty:
                    data = b"\n"
                if data is None:
                    return
                stream.write(data)
                stream.flush()

    def _receive(self) -> None:
        with cast(IO[bytes], self.transport.stdout) as stream:
            for line in stream:
                noise, mark, rest = line.partition(b'{"weir": ')
                if noise.strip():
                    self._noise.append(noise.decode(errors="replace").strip())
                with contextlib.suppress(ValueError, KeyError):
                    answer = json.loads(mark + rest)
                    self._waiting[answer["weir"]].set_result(answer)
        self._lose("; ".join(["the connection to the agent ended", *self._noise]))

    def _lose(self, cause: str) -> None:
        self.lost = self.lost or f"{self.name}: {cause}"
        for reply in list(self._waiting.values()):
            if not reply.done():
                reply.set_exception(HostLost(self.lost))
