"""Runs the playbook, and follows its progress."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from weir.agent.remote import PR_SET_PDEATHSIG, prctl
from weir.loop.request import Request
from weir.loop.status import INTERRUPTED, SAY_EVERY_S, Status
from weir.model.errors import BadInput, TestbedError
from weir.model.install import PLAYBOOKS, PROGRAMS

FOLLOW_S = 0.25
CLEAN_UP_S = 60.0
_ENVIRONMENT = {
    "ANSIBLE_LOCALHOST_WARNING": "0",
    "ANSIBLE_NOCOLOR": "1",
    "ANSIBLE_INTERNAL_POLL_INTERVAL": "0.05",
    "ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml",
}


def launch(request: Request) -> int:
    """Does what `weir run` does, and returns its exit code."""
    request.plan(Path(tempfile.gettempdir(), "prepared"))  # bad input need not wait for Ansible
    for inventory in request.inventory:
        if "," not in inventory and not Path(inventory).exists():
            raise BadInput(f"{inventory}: no such inventory")
    with _display() as show:
        status = play(request, show)
    if status.text:
        print(status.text)
    if status.error:
        print(f"weir: {status.error}", file=sys.stderr)
    return status.exit_code or 0


def play(request: Request, show: Callable[[Status], None], with_inventory: bool = True) -> Status:
    with tempfile.TemporaryDirectory(prefix="weir-run-") as scratch:
        asked, told, log = (Path(scratch, name) for name in ("request.json", "status.json", "ansible.log"))
        asked.write_text(request.model_copy(update={"status": told}).model_dump_json(), encoding="utf-8")
        inventories = [word for inventory in request.inventory if with_inventory for word in ("-i", inventory)]
        argv = [str(PROGRAMS / "ansible-playbook"), str(PLAYBOOKS / "run.yml"), *inventories, *request.ansible]
        with log.open("wb") as output:
            playbook = subprocess.Popen(
                [*argv, "-e", json.dumps({"weir_request": str(asked)})],
                env=os.environ | _ENVIRONMENT | {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": str(bool(inventories))},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        interrupted = _follow(playbook, told, show)
        status = Status.read(told)
        if status.exit_code is None:
            said = log.read_text(errors="replace")
            complaint = re.search(r"^(\[ERROR\]|fatal:|ERROR!).*?(?=^PLAY RECAP|\Z)", said, re.MULTILINE | re.DOTALL)
            unreadable = "PLAY [" not in said and playbook.returncode > 0
            status.exit_code = INTERRUPTED if interrupted else (BadInput if unreadable else TestbedError).exit_code
            words = (complaint[0] if complaint else said).strip()[-4000:]
            status.error = "interrupted" if interrupted else f"the playbook ended early:\n{words}"
        return status


def _follow(playbook: subprocess.Popen[bytes], told: Path, show: Callable[[Status], None]) -> bool:
    """Returns whether the user interrupted. The trial loop is then told, and given time to end its processes."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while playbook.poll() is None:
            show(Status.read(told))
            time.sleep(FOLLOW_S)
        return False
    except KeyboardInterrupt:
        with suppress(KeyboardInterrupt, subprocess.TimeoutExpired, ProcessLookupError):
            os.kill(Status.read(told).pid or playbook.pid, signal.SIGTERM)
            playbook.wait(CLEAN_UP_S)
        playbook.kill()
        return True
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _display() -> Iterator[Callable[[Status], None]]:
    console, said = Console(stderr=True), time.monotonic()
    columns = BarColumn(20), TextColumn("{task.description}", markup=False)
    if not console.is_terminal:

        def say(status: Status) -> None:
            nonlocal said
            if time.monotonic() > said + SAY_EVERY_S:
                said = time.monotonic()
                print(status.line(), file=sys.stderr, flush=True)

        yield say
        return
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda status: bar.update(task, completed=status.share, description=status.line(), refresh=True)
