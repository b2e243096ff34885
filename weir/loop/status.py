"""Progress and the end of a run. Ansible's workers have no terminal and one way to fail, so these travel in a file."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import BaseModel

INTERRUPTED = 130
SAY_EVERY_S = 10.0


class Status(BaseModel):
    pid: int | None = None
    doing: str = "preparing the hosts"
    share: float = 0
    ends_at: float | None = None
    exit_code: int | None = None
    text: str = ""
    """The results."""
    error: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()

    def write(self, path: Path | None) -> None:
        if path:
            with contextlib.suppress(OSError):  # a full disk is reported by the write that matters
                path.with_suffix(".tmp").write_text(self.model_dump_json(), encoding="utf-8")
                path.with_suffix(".tmp").replace(path)

    def line(self) -> str:
        left = f", {clock(self.ends_at - time.time())} left" if self.ends_at else ""
        return f"[{self.share:4.0%}{left}] {self.doing}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min"
        if minutes >= 60
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )


class Progress:
    """Counts in planned seconds, and scales what is left by how long the finished part really took."""

    def __init__(self, path: Path | None = None, say: Callable[[str], None] | None = None) -> None:
        self.path = path
        self.say = say
        self.status = Status(pid=os.getpid())
        self.begin(0)
        self._said = 0.0

    def begin(self, planned: float) -> None:
        self._planned, self._done, self._step, self._within = planned, 0.0, 0.0, 0.0
        self._worked, self._took = 1.0, 1.0

    def step(self, doing: str, planned: float = 0) -> None:
        self._step, self._within, self._step_began = planned, 0.0, time.monotonic()
        self.status.doing = doing
        self._publish()

    def advance(self, seconds: float) -> None:
        self._within = min(self._step, self._within + seconds)
        self._publish()

    def end_step(self, worked: bool) -> None:
        self._done += self._step
        if worked:
            self._worked += self._step
            self._took += time.monotonic() - self._step_began
        self._step = self._within = 0

    def _publish(self) -> None:
        if self._planned:
            done = min(self._done + self._within, self._planned)
            self.status.share = done / self._planned
            self.status.ends_at = time.time() + (self._planned - done) * self._took / self._worked
        self.relay()

    def relay(self) -> None:
        """Makes the status known."""
        self.status.write(self.path)
        if self.say and self.status.ends_at and time.monotonic() > self._said + SAY_EVERY_S:
            self._said = time.monotonic()
            self.say(self.status.line())
