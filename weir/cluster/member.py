"""NFActor's five calls, as handlers of a switch or a runtime."""

import json
import re
import socket
import subprocess
from dataclasses import dataclass, field
from io import BufferedRWPair
from pathlib import Path
from typing import Any

from weir.cluster.spec import MemberSpec
from weir.model.errors import TestbedError

Workload = dict[str, Any]


class Unreachable(TestbedError):
    pass


class Refused(TestbedError):
    pass


def label_of(word: str) -> str:
    """`runtime/2` of `runtime/2/4/9f…`."""
    return word.rsplit("/", 2)[0]


def id_of(word: str) -> int:
    return int(word.split("/")[1])


def parts_of(word: str) -> int:
    """A runtime's RUNTIMES. A switch has 0."""
    return int(word.split("/")[2])


@dataclass
class Member:
    name: str
    spec: MemberSpec
    element: str
    folder: Path
    patience: float
    process: subprocess.Popen[bytes] | None = None
    _link: BufferedRWPair | None = field(default=None, repr=False)

    def poll_workload(self) -> Workload | None:
        try:
            return dict(json.loads(self.read(f"{self.element}.workload")))
        except Unreachable:
            return None

    def notify_cluster_config(self, text: str) -> None:
        self.write(f"{self.element}.cluster", text)

    def set_migration_target(self, runtime: int, flows: int | None) -> None:
        self.write(f"{self.element}.migrate", f"{runtime} {'' if flows is None else flows}".strip())

    def set_replica(self, runtime: str) -> None:
        self.write(f"{self.element}.replica", runtime)

    def recover(self, runtime: int) -> None:
        self.write(f"{self.element}.recover", str(runtime))

    def start(self) -> bool:
        """Unless the last one that we started still runs. It outlives the controller."""
        if not self.spec.start or (self.process and self.process.poll() is None):
            return False
        try:
            with (self.folder / f"{self.name}.log").open("ab") as log:
                self.process = subprocess.Popen(
                    self.spec.start,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        except OSError as error:
            raise Unreachable(f"{self.name} cannot start: {error}") from None
        return True

    def read(self, handler: str) -> str:
        return self._exchange(f"READ {handler}\r\n".encode(), reads=True)

    def write(self, handler: str, value: str = "", patience: float | None = None) -> None:
        data = value.encode()
        self._exchange(f"WRITEDATA {handler} {len(data)}\r\n".encode() + data, patience=patience)

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            try:
                link.close()
            except OSError:
                return

    def _connect(self, patience: float) -> BufferedRWPair:
        if remote := re.fullmatch(r"\[?([^/]+?)\]?:(\d+)", self.spec.socket):
            connection = socket.create_connection((remote[1], int(remote[2])), patience)
        else:
            connection = socket.socket(socket.AF_UNIX)
        with connection:  # the file keeps it open
            connection.settimeout(patience)
            if not remote:
                connection.connect(str(self.folder / self.spec.socket))
            self._link = connection.makefile("rwb")
        self._link.readline()
        return self._link

    def _exchange(self, request: bytes, reads: bool = False, patience: float | None = None) -> str:
        try:
            if patience:
                self.close()
            link = self._link or self._connect(patience or self.patience)
            link.write(request)
            link.flush()
            lines = [link.readline()]
            while lines[-1][3:4] == b"-":
                lines.append(link.readline())
            if not lines[-1]:
                raise ConnectionError("it closed the connection")
            if not lines[-1].startswith(b"2"):
                raise Refused(f"{self.name}: {' '.join(line[4:].decode().strip() for line in lines)}")
            size = int(link.readline().removeprefix(b"DATA")) if reads else 0
            if len(data := link.read(size)) < size:
                raise ConnectionError("its answer broke off")
            return data.decode()
        except (OSError, ValueError) as error:
            self.close()
            raise Unreachable(f"{self.name} does not answer at {self.spec.socket}: {error}") from None
        finally:
            if patience:
                self.close()
