"""Runs weir-dp on this machine."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weir.model.errors import BadInput, TestbedError
from weir.model.install import dataplane

_BAD_INPUT = (1, 2)


@dataclass(frozen=True)
class Dataplane:
    plugins: Sequence[Path] = ()
    parameters: Sequence[str] = ()
    """Each is NAME=value, for the `$NAME`s in declarations."""

    def run(self, *arguments: str, config: str = "") -> str:
        plugins = [word for plugin in self.plugins for word in ("--plugin", str(plugin))]
        command = [str(dataplane()), *plugins, *arguments, *self.parameters]
        try:
            done = subprocess.run(command, input=config, capture_output=True, encoding="utf-8", errors="replace")
        except OSError as error:
            raise TestbedError(f"cannot run {command[0]}: {error.strerror}; build it with `make`") from None
        if done.returncode in _BAD_INPUT:
            raise BadInput(done.stderr.strip())
        if done.returncode:
            raise TestbedError(f"weir-dp ended with status {done.returncode}: {done.stderr.strip()}")
        return done.stdout
