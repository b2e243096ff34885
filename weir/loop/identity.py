"""Says by content what a case is, so that a resumed run reuses only trials of the same thing."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from weir.agent import Site
from weir.model.install import version
from weir.model.mentions import mentioned_files
from weir.model.plan import Case

_STABLE_FACTS = ("cpu", "microcode", "kernel", "boot_line", "online_cpus", "smt", "governor", "numa")


def key(case: Case, kind: str, sites: Mapping[str, Site], programs: list[str]) -> str:
    """`programs` are the digests of the binaries that the case runs."""
    configs = [role.config for role in case.setup.cast.values() if role.config]
    mentioned = [path for config in configs for path in mentioned_files(config).values()]
    hosts = {
        name: [
            site.host.name,
            site.cpus,
            [(port.kind, port.pci, port.interface, port.gbps) for port in site.ports],
            [site.host.facts.get(fact) for fact in _STABLE_FACTS],
        ]
        for name, site in sites.items()
    }
    parts = [
        [version(), kind, case.levels, portable(case.setup.model_dump(exclude={"testbed"}), case), hosts, programs],
        [portable(mentioned, case), _prepared(case)],
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def _prepared(case: Case) -> list[str]:
    steps = case.setup.prepare
    if any(step.random for step in steps):
        named = [case.folder / name for step in steps for name in re.findall(r"[\w./+-]+", " ".join(step.run))]
        files = [path for path in named if not path.is_relative_to(case.prepared)]
    else:
        files = sorted(case.prepared.rglob("*"))
    return [_digest(path, case) for path in files if os.path.isfile(path)]  # noqa: PTH113 (never raises)


def portable(value: Any, case: Case) -> Any:
    """Files as their digests, and prepared ones by name."""
    if isinstance(value, dict):
        return {name: portable(inner, case) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [portable(inner, case) for inner in value]
    if not isinstance(value, Path | str):
        return value
    text = str(value).replace(str(case.prepared), "${prepared}")
    if text.startswith("/") and not text.startswith(("/proc/", "/sys/")) and os.path.isfile(text):  # noqa: PTH113
        return _digest(Path(text), case)
    return text.replace(str(case.folder), "${here}")


def _digest(path: Path, case: Case) -> str:
    if path.is_relative_to(case.prepared):  # one prepared file may name another, in a folder that is new in each run
        return hashlib.sha256(path.read_bytes().replace(bytes(case.prepared), b"")).hexdigest()
    return _digest_as_of(path, path.stat().st_mtime_ns)


@cache
def _digest_as_of(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:20]}"
