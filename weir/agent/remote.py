"""The agent. This file is sent to a host's Python (3.8 or later), so it uses only the standard library.

It reads one JSON request a line from its standard input, and answers each from a thread of its own. It is two
processes, so that whichever is killed, the other ends all that was started and removes the scratch folder.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import glob
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Iterator  # noqa: UP035

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
POLL_S = 0.004
GRACE_S = 3.0
prctl = ctypes.CDLL(None).prctl


def until(timeout: float) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    yield
    while time.monotonic() < deadline:
        time.sleep(POLL_S)
        yield


class Agent:
    """Its public methods are the requests. Bytes travel as base64."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.children: dict[int, subprocess.Popen[bytes]] = {}
        self.inputs: dict[int, int] = {}
        self.copiers: dict[int, threading.Thread] = {}
        self.sockets: dict[str, tuple[socket.socket, bytearray]] = {}
        self.undo: dict[Any, Callable[[], Any]] = {}
        self.locks: list[socket.socket] = []
        # The kernel sends the parent-death signal when the thread that forked ends, so that thread must last.
        self.spawner = ThreadPoolExecutor(1)

    def hello(self, programs: str) -> dict[str, Any]:
        if programs.startswith("/"):
            os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
        cpus = sorted(os.sched_getaffinity(0))
        return {"dir": self.folder, "python": sys.executable, "uid": os.geteuid(), "cpus": cpus, "pid": os.getpid()}

    def lock(self, name: str, holder: str, timeout: float) -> str | None:
        """Returns who has it, if not we. An abstract socket name needs no file, and cannot outlive its owner."""
        self.locks = [socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)]
        for _ in until(timeout):
            with contextlib.suppress(OSError):
                self.locks[0].bind(f"\0weir/{name}")
                self.locks[1].bind(f"\0weir/{name}/{holder}".encode()[:107])
                return None
        found = re.search(f"@weir/{re.escape(name)}/(.*)", Path("/proc/net/unix").read_text(errors="replace"))
        return found[1] if found else "another run"

    def which(self, name: str) -> str | None:
        return shutil.which(name, path=os.environ["PATH"])

    def exists(self, path: str) -> bool:
        return Path(path).exists()

    def read(self, path: str, tail: int | None) -> str:
        with Path(path).open("rb") as file:
            if tail is not None:
                file.seek(max(0, file.seek(0, os.SEEK_END) - tail))
            return base64.b64encode(file.read()).decode()

    def gather(self, patterns: list[str]) -> dict[str, str]:
        """The text of each readable file, and the target of each link to a folder."""
        found = {}
        for path in (path for pattern in patterns for path in sorted(glob.glob(pattern))):  # noqa: PTH207
            with contextlib.suppress(OSError):
                file = Path(path)
                found[path] = str(file.resolve()) if file.is_dir() else file.read_text(errors="replace").strip()
        return found

    def digest(self, path: str) -> str:
        digest = hashlib.sha256()
        with Path(path).open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                digest.update(block)
        return digest.hexdigest()

    def write(self, path: str, data: str, append: bool, mode: int) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("ab" if append else "wb") as file:
            file.write(base64.b64decode(data))
        Path(path).chmod(mode)

    def remove(self, path: str) -> None:
        shutil.rmtree(path, ignore_errors=True)

    def run(self, argv: list[str], env: dict[str, str], stdin: str, timeout: float) -> list[Any]:
        # Files, since a pipe would stay open for as long as a daemon that the command leaves behind.
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            source.write(stdin.encode())
            source.seek(0)
            child = self._spawn(argv, env, [], source, out, err)
            code = self.wait(child.pid, timeout)
            if code is None:
                self.stop(child.pid, 0)
            self.undo.pop(child.pid, None)
            out.seek(0)
            err.seek(0)
            return [code, out.read().decode(errors="replace"), err.read().decode(errors="replace")]

    def defer(self, key: str, argv: list[str] | None, env: dict[str, str]) -> None:
        """Notes a command to run if the controller vanishes, or forgets it."""
        if argv:
            self.undo[key] = lambda: self.run(argv, env, "", 10)
        else:
            del self.undo[key]

    def start(self, argv: list[str], env: dict[str, str], cpus: list[int], log: str, pty: bool) -> int:
        theirs, ours = os.openpty()[::-1] if pty else os.pipe()
        Path(log).parent.mkdir(parents=True, exist_ok=True)
        try:
            with Path(log).open("wb") as output:
                sink = theirs if pty else output
                pid = self._spawn(argv, env, cpus, theirs, sink, sink).pid
        finally:
            os.close(theirs)
        os.set_blocking(ours, pty)
        self.inputs[pid] = ours
        if pty:
            self.copiers[pid] = threading.Thread(target=_copy, args=(os.dup(ours), log), daemon=True)
            self.copiers[pid].start()
        return pid

    def wait(self, pid: int, timeout: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.children[pid].wait(timeout)
        code = self.children[pid].returncode
        if code is not None and (copier := self.copiers.pop(pid, None)):
            copier.join(GRACE_S)  # its last words may still be in the terminal
        return code

    def send(self, pid: int, text: str) -> None:
        os.write(self.inputs[pid], text.encode())

    def signal(self, pid: int, name: str) -> None:
        if pid in self.undo:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.Signals[name])

    def stop(self, pid: int, timeout: float) -> int | None:
        self.signal(pid, "SIGTERM")
        self.signal(pid, "SIGCONT")
        self.wait(pid, timeout)
        self.signal(pid, "SIGKILL")
        self.undo.pop(pid, None)
        if pid in self.inputs:
            os.close(self.inputs.pop(pid))
        return self.wait(pid, GRACE_S)

    def connect(self, path: str, pid: int | None, timeout: float) -> bool:
        """Gives up early if the process that should listen has ended."""
        self.disconnect(path)
        for _ in until(timeout):
            peer = socket.socket(socket.AF_UNIX)
            peer.settimeout(GRACE_S)
            if peer.connect_ex(path) == 0:
                self.sockets[path] = peer, bytearray()
                return True
            peer.close()
            if pid and self.children[pid].poll() is not None:
                break
        return False

    def disconnect(self, path: str) -> None:
        if path in self.sockets:
            self.sockets.pop(path)[0].close()

    def exchange(self, path: str, data: str, end: str, timeout: float) -> str:
        """Sends, and receives up to the pattern `end`, and then as many bytes as its group `more` says."""
        if path not in self.sockets and not self.connect(path, None, 0):
            raise ConnectionRefusedError(f"nothing listens on {path}")
        peer, pending = self.sockets[path]
        deadline, size = time.monotonic() + timeout, None
        try:
            peer.settimeout(timeout)
            peer.sendall(base64.b64decode(data))
            while True:
                if size is None and (match := re.search(end.encode(), bytes(pending))):
                    size = match.end() + int(match.groupdict().get("more") or 0)
                if size is not None and len(pending) >= size:
                    break
                peer.settimeout(max(deadline - time.monotonic(), POLL_S))
                if not (received := peer.recv(1 << 20)):
                    raise ConnectionResetError("the other side closed the connection")
                pending += received
        except OSError:
            self.disconnect(path)  # a late answer must not pass for the next one
            raise
        answer = base64.b64encode(pending[:size]).decode()
        del pending[:size]
        return answer

    def _spawn(self, argv: list[str], env: dict[str, str], cpus: list[int], *streams: Any) -> subprocess.Popen[bytes]:
        def in_child() -> None:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            if cpus:
                os.sched_setaffinity(0, cpus)

        child: subprocess.Popen[Any] = self.spawner.submit(
            subprocess.Popen,  # type: ignore[arg-type]
            argv,
            env={**os.environ, **env},
            cwd=self.folder,
            start_new_session=True,
            preexec_fn=in_child,
            **dict(zip(("stdin", "stdout", "stderr"), streams)),  # noqa: B905
        ).result()
        self.children[child.pid] = child
        self.undo[child.pid] = lambda: self.stop(child.pid, GRACE_S)
        return child


def _copy(terminal: int, log: str) -> None:
    with contextlib.suppress(OSError), open(terminal, "rb", 0) as source, Path(log).open("ab", 0) as sink:
        shutil.copyfileobj(source, sink)


def _sweep(folder: str) -> None:
    """Kills every descendant. As a subreaper, this process inherits each one when its parent dies."""
    for _ in until(GRACE_S):
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError, IndexError):
                if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                    os.kill(int(stat.parent.name), signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            break
    shutil.rmtree(folder, ignore_errors=True)


def _serve(agent: Agent, patience: float) -> None:
    keeper, writing, ended, heard = os.getppid(), threading.Lock(), threading.Event(), [time.monotonic()]

    def answer(request: dict[str, Any]) -> None:
        try:
            reply = {"result": getattr(agent, request["call"])(*request["arguments"])}
        except Exception as error:
            reply = {"error": str(error) or type(error).__name__}
        with writing, contextlib.suppress(OSError):
            sys.stdout.buffer.write(json.dumps({"weir": request["id"], **reply}).encode() + b"\n")
            sys.stdout.buffer.flush()

    def listen() -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in sys.stdin.buffer:
                heard[0] = time.monotonic()
                if line.strip():
                    threading.Thread(target=answer, args=(json.loads(line),), daemon=True).start()
        ended.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: ended.set())
    threading.Thread(target=listen, daemon=True).start()
    while not ended.wait(0.5) and os.getppid() == keeper and time.monotonic() - heard[0] < patience:
        pass
    for undo in reversed(list(agent.undo.values())):
        with contextlib.suppress(Exception):
            undo()


def main(patience: float, scratch: str) -> None:
    folder = tempfile.mkdtemp(prefix="weir-", dir=scratch)
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/local/sbin:/usr/sbin:/sbin"
    os.environ["RUNTIME_DIRECTORY"] = folder  # or DPDK leaves its own under /run or /tmp
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    try:
        if worker := os.fork():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.signal(number, lambda *_: os.kill(worker, signal.SIGTERM))
            os.waitpid(worker, 0)
        else:
            prctl(PR_SET_CHILD_SUBREAPER, 1)
            _serve(Agent(folder), patience)
    finally:
        _sweep(folder)
        os._exit(0)
