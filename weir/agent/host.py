"""One host of a testbed, through its agent."""

import base64
import itertools
import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from weir.agent import facts
from weir.agent.channel import Channel, Connection
from weir.agent.control import Control
from weir.agent.process import Process
from weir.model import install
from weir.model.errors import TestbedError

CHUNK_BYTES = 1 << 20
PATIENCE_S = 20.0


class Completed(NamedTuple):
    code: int
    stdout: str
    stderr: str


class Host:
    def __init__(
        self, name: str = "localhost", connection: Connection | None = None, variables: Mapping[str, Any] | None = None
    ) -> None:
        """Starts the agent. Without a connection the host is this machine."""
        self.name = name
        self.connection = connection or Connection()
        self.vars = dict(variables or {})
        self.patience = float(self.vars.get("weir_timeout", PATIENCE_S))
        self._channel = Channel(name, self.connection, self.patience, str(self.vars.get("weir_scratch", "/tmp")))
        self.call = self._channel.call
        self.close = self._channel.close
        try:
            hello = self.call("hello", str(Path(self.weir_dp).parent if self.connection.remote else install.PROGRAMS))
        except BaseException:
            self.close()
            raise
        self.dir: str = hello["dir"]
        """Private, the working directory of all processes, and removed at the end."""
        self.python: str = hello["python"]
        self.cpus: list[int] = hello["cpus"]
        self.is_root: bool = hello["uid"] == 0
        self.agent_pid: int = hello["pid"]
        self.started: list[Process] = []
        """Those whose logs have not been saved yet."""
        self._sent: dict[Path, str] = {}
        self._mirrored: dict[str, Path] = {}
        self._numbers = itertools.count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def lost(self) -> bool:
        return self._channel.lost is not None

    @property
    def weir_dp(self) -> str:
        return str(self.vars.get("weir_dp") or ("weir-dp" if self.connection.remote else install.dataplane()))

    @cached_property
    def facts(self) -> dict[str, Any]:
        return facts.describe(self.gather(facts.FILES))

    @cached_property
    def machine(self) -> str:
        """The same for hosts that share a kernel."""
        return self.read("/proc/sys/kernel/random/boot_id").decode()

    def lock(self, holder: str, timeout: float = 5) -> None:
        """Takes the host until the agent ends. The wait lets the agent of an interrupted run finish."""
        name = self.vars.get("weir_lock") or os.environ.get("WEIR_LOCK", "testbed")
        if other := self.call("lock", f"{name:.40}", holder, timeout, takes=timeout):
            raise TestbedError(f"{self.name} is taken by {other}; two runs at once would disturb each other")

    def run(
        self,
        argv: Sequence[str],
        timeout: float = 30,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        check: bool = True,
    ) -> Completed:
        code, stdout, stderr = self.call("run", list(argv), dict(env or {}), stdin or "", timeout, takes=timeout)
        if code is None:
            raise TestbedError(f"{self.name}: `{shlex.join(argv):.300}` did not end within {timeout:g} s")
        if check and code:
            said = (stderr.strip() or stdout.strip())[-2000:]
            raise TestbedError(f"{self.name}: `{shlex.join(argv):.300}` failed with status {code}: {said}")
        return Completed(code, stdout, stderr)

    def start(
        self,
        name: str,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        cpus: Sequence[int] | None = None,
        pty: bool = False,
    ) -> Process:
        log = f"{self.dir}/logs/{name}.{next(self._numbers)}"
        pid = self.call("start", list(argv), dict(env or {}), list(cpus or []), log, pty)
        self.started.append(Process(self, name, list(argv), pid, log))
        return self.started[-1]

    def control(self, path: str, process: Process, timeout: float = 60) -> Control:
        return Control(path, process, timeout)

    def exchange(self, path: str, data: bytes, until: str | bytes, timeout: float = 10) -> bytes:
        """Talks on a Unix socket, which stays connected. Returns the answer, up to the end of the pattern."""
        pattern = until.decode() if isinstance(until, bytes) else until
        answer = self.call("exchange", path, base64.b64encode(data).decode(), pattern, timeout, takes=timeout)
        return base64.b64decode(answer)

    def which(self, name: str) -> str | None:
        found: str | None = self.call("which", name)
        return found

    def tool(self, name: str) -> str | None:
        """The path that the inventory gives for an outside tool."""
        path = (self.vars.get("weir_tools") or {}).get(name)
        return str(path) if path else None

    def lacks_tool(self, name: str, path: str | None = None) -> str | None:
        """Why a tool cannot be used, looking at `path` if the inventory's is not the program itself."""
        if not (path := path or self.tool(name)):
            return f"{self.name} has no {name}: give its path as weir_tools.{name} in an inventory"
        return None if self.which(path) else f"{self.name} has no {name} at {path}"

    def exists(self, path: str) -> bool:
        return bool(self.call("exists", path))

    def digest(self, path: str) -> str:
        return str(self.call("digest", path))

    def read(self, path: str, tail: int | None = None) -> bytes:
        return base64.b64decode(self.call("read", str(Path(self.dir, path)), tail, takes=60 if tail is None else 0))

    def gather(self, patterns: Sequence[str]) -> dict[str, str]:
        """The text of the readable files that match, by path."""
        return dict(self.call("gather", list(patterns)))

    def write(self, name: str, data: str | bytes, mode: int = 0o600) -> str:
        """Makes a file in `dir`, and returns its path."""
        path, content = str(Path(self.dir, name)), data.encode() if isinstance(data, str) else data
        for start in range(0, len(content) or 1, CHUNK_BYTES):
            self.call("write", path, base64.b64encode(content[start : start + CHUNK_BYTES]).decode(), start > 0, mode)
        return path

    def put(self, path: Path) -> str:
        """The path on this host of a file of the controller's, which is sent once if the host cannot see it."""
        if not self.connection.remote:
            return str(path.absolute())
        if path not in self._sent:
            name = f"files/{len(self._sent)}/{path.name}"
            self._sent[path] = self.write(name, path.read_bytes(), path.stat().st_mode & 0o700 | 0o600)
        return self._sent[path]

    def mirror(self, name: str, path: Path) -> None:
        """Makes a file of the controller's readable under a name relative to `dir`."""
        if self._mirrored.get(name) != path:
            self.write(name, path.read_bytes())
            self._mirrored[name] = path
