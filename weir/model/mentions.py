"""Finds the files that a configuration names, such as libraries, routes and rules."""

import os
import re
from functools import cache
from pathlib import Path

_COMMENT = re.compile(r"(?<!\S)//.*|/\*(?s:.*?)(?:\*/|\Z)")
_NAME = re.compile(r"(?<![\w./+-])(?=[\d./]*[^\W\d])[\w./+-]{1,255}")


def mentioned_files(config: Path) -> dict[str, Path]:
    """By the name that the text uses. A relative one starts at the configuration's folder."""
    return _mentioned_as_of(config, config.stat().st_mtime_ns)


@cache
def _mentioned_as_of(config: Path, modified: int) -> dict[str, Path]:
    found: dict[str, Path] = {}
    texts = [config]
    while texts:
        for name in set(_NAME.findall(_COMMENT.sub(" ", texts.pop().read_text(errors="replace")))) - found.keys():
            if os.path.isfile(path := config.parent / name) and path != config:  # noqa: PTH113 (never raises)
                found[name] = path
                texts += [path] if path.suffix == config.suffix else []
    return dict(sorted(found.items()))
