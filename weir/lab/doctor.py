"""Runs playbooks/doctor.yml, and words its findings."""

import os
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ansible_runner

from weir.model import install
from weir.model.errors import BadInput

DEADLINE_S = 300


@dataclass(frozen=True)
class Finding:
    level: str
    text: str
    mend: str


def examine(inventory: Path | None) -> dict[str, list[Finding]]:
    """The findings for each host. Without an inventory the host is this machine."""
    if inventory and not inventory.exists():
        raise BadInput(f"there is no inventory {inventory}")
    where = ["-i", str(inventory.absolute())] if inventory else ["-i", "localhost,", "-c", "local"]
    environment = {
        "PATH": f"{install.PROGRAMS}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
        "ANSIBLE_PYTHON_INTERPRETER": os.environ.get("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3"),
        "ANSIBLE_SSH_EXTRA_ARGS": f"-o BatchMode=yes {os.environ.get('ANSIBLE_SSH_EXTRA_ARGS', '')}",
        "ANSIBLE_NOCOLOR": "true",
    }
    with tempfile.TemporaryDirectory() as folder:
        run = ansible_runner.run(
            private_data_dir=folder,
            project_dir=str(Path.cwd()),
            playbook=str(install.PLAYBOOKS / "doctor.yml"),
            cmdline=shlex.join(where),
            envvars=environment,
            timeout=DEADLINE_S,
            quiet=True,
        )
        events = list(run.events)
        with run.stdout as output:
            said = output.read()
    hosts: dict[str, list[Finding]] = {}
    for event in events:
        data = event.get("event_data", {})
        if findings := _findings(event["event"], data, where):
            hosts[data["host"]] = findings
    if not hosts:
        raise BadInput(f"{inventory}: Ansible found no host to examine:\n{said.strip()[-1500:]}")
    return dict(sorted(hosts.items()))


def _findings(event: str, data: dict[str, Any], where: list[str]) -> list[Finding]:
    result, host = data.get("res", {}), data.get("host", "")
    message = " ".join(str(result.get("msg", "")).split())
    if event == "runner_on_failed" and "inventory: " in message:
        raise BadInput(message[message.index("inventory: ") :])
    if event in ("runner_on_failed", "runner_on_unreachable"):
        return [Finding("missing", message, shlex.join(["ansible", *where, "-vvv", "-m", "ping", host]))]
    provision = ["ansible-playbook", *where, str(install.PLAYBOOKS / "provision.yml"), "--limit", host, "--tags"]
    return [
        Finding(
            found["level"], found["text"], shlex.join([*provision, found["role"]]) if found["role"] else found["mend"]
        )
        for found in result.get("findings", [])
    ]


def report(hosts: dict[str, list[Finding]]) -> str:
    lines = []
    for host, findings in hosts.items():
        lines.append(host)
        for finding in findings:
            lines.append(f"  {finding.level:8} {finding.text}")
            lines += [f"  {'':8} mend: {finding.mend}"] if finding.mend else []
    return "\n".join(lines)
