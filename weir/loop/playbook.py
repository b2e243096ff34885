"""The work of the playbook's action plugins: from Ansible's variables and connections to a run."""

import difflib
import os
import shlex
import signal
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from types import FrameType
from typing import Any

lazy from pydantic import ValidationError
lazy from pydantic_core import to_json

from weir.agent import Connection
from weir.agent.channel import agent_command
from weir.model.errors import BadInput
lazy from weir.loop.request import Request
lazy from weir.model import plan, settings

_ASKPASS = Path(__file__).parent.parent / "agent" / "askpass"
_OWN = ("scenario", "out", "testbed", "quick", "resume", "set")


def connection_of(plugin: Any, python: str | None) -> dict[str, Any]:
    """From the connection plugin that Ansible has set up for a host, with its `become`."""
    if plugin.transport not in ("ssh", "local"):
        raise BadInput(f"Weir reaches hosts by ssh, not by {plugin.transport}")
    remote, become = plugin.transport == "ssh", plugin.become
    if not (remote or become):
        return asdict(Connection())
    command = agent_command(python if python and not python.startswith("auto") else "/usr/bin/python3")
    if become:
        command = become.build_become_command(command, plugin._shell)
    password = (become and become.get_option("become_pass")) or None
    argv, env = _ssh(plugin.get_option) if remote else (["sh", "-c"], {})
    return asdict(Connection([*argv, command], env, password, remote))


def _ssh(option: Callable[[str], Any]) -> tuple[list[str], dict[str, str]]:
    """The first value that ssh gets for a setting wins, so Weir's own needs come before the inventory's."""
    key, password = option("private_key_file"), option("password")
    settings = {
        # A connection of its own, so that its loss is noticed and it ends with the run.
        "ControlMaster": "no",
        "ControlPath": "none",
        "BatchMode": "no" if password else "yes",
        "NumberOfPasswordPrompts": 1,
        "ConnectTimeout": option("timeout"),
        "StrictHostKeyChecking": "no" if option("host_key_checking") is False else None,
        "Port": option("port"),
        "User": option("remote_user") and f'"{option("remote_user")}"',
        "IdentityFile": key and f'"{Path(key).expanduser()}"',
    }
    argv = [option("ssh_executable"), "-T", *(f"-o{name}={value}" for name, value in settings.items() if value)]
    for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"):
        argv += shlex.split(option(name) or "")
    env = {"SSH_ASKPASS": str(_ASKPASS), "SSH_ASKPASS_REQUIRE": "force", "WEIR_SSH_PASSWORD": str(password)}
    return [*argv, "--", option("host")], env if password else {}


def request_from(extra: Mapping[str, Any], inventories: list[str], warn: Callable[[str], None]) -> Request:
    """`weir run` sends a whole request. Otherwise each `-e` variable that the scenario knows is a setting."""
    if "weir_request" in extra:
        return Request.model_validate_json(Path(extra["weir_request"]).read_bytes())
    if not extra.get("scenario"):
        raise BadInput("name a scenario, as in `-e scenario=scenarios/demo.yml`")
    known = settings.settable(plan.read(plan.find(str(extra["scenario"]))))
    more = extra.get("set") or []
    changes = [str(change) for change in (shlex.split(more) if isinstance(more, str) else more)]
    for name, value in extra.items():
        if name in _OWN or name.startswith(("ansible_", "weir_")):
            continue
        if name.partition(".")[0] in known:
            changes.append(f"{name}={value if isinstance(value, str) else to_json(value).decode()}")
        elif near := difflib.get_close_matches(name, [*known, *_OWN], n=1, cutoff=0.7):
            raise BadInput(f"-e {name}: the scenario has no such factor, variable or key; did you mean {near[0]!r}?")
        else:
            warn(f"The scenario has no {name!r}, so only the inventory can make use of it.")
    try:
        given = {name: extra[name] for name in _OWN if name in extra and name != "set"}
        return Request(**given, settings=changes, inventory=[each for each in inventories if Path(each).exists()])
    except ValidationError as error:
        raise BadInput(f"-e {error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def end_with_parent() -> None:
    """Turns Ctrl-C, SIGTERM and the death of ansible-playbook into one KeyboardInterrupt in its worker."""
    parent = os.getppid()

    def interrupt(number: int, frame: FrameType | None) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: None)  # a second signal must not cut the clean-up short
        raise KeyboardInterrupt

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, interrupt)
    threading.Thread(target=watch, daemon=True).start()
