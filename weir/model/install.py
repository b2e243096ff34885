"""Where the parts of this installation are."""

import os
import sysconfig
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
SCENARIOS = (PACKAGE / "scenarios").resolve()
PLAYBOOKS = (PACKAGE / "playbooks").resolve()
_FOR_ONE_USER = PACKAGE.parent == Path(sysconfig.get_path("platlib", "posix_user")).resolve()
PROGRAMS = Path(sysconfig.get_path("scripts", "posix_user") if _FOR_ONE_USER else sysconfig.get_path("scripts"))
"""Holds `weir`, `weir-dp` and `ansible-playbook`, whether or not it is on the PATH."""


def version() -> str:
    return (PACKAGE / "VERSION").read_text().strip()


def dataplane() -> Path:
    return Path(os.environ.get("WEIR_DP", PROGRAMS / "weir-dp"))
