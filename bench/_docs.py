"""Puts a benchmark's figures into the docs, between a line `<!-- bench: NAME -->` and a line `<!-- end -->`."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def machine() -> str:
    cpu = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    dpdk = subprocess.check_output(["pkg-config", "--modversion", "libdpdk"], text=True).strip()
    gcc = subprocess.check_output(["cc", "-dumpfullversion"], text=True).strip()
    return f"{len(os.sched_getaffinity(0))} CPUs ({cpu[0]}), {system}, DPDK {dpdk}, GCC {gcc}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """Markdown. The columns after the first `labels` hold numbers, and are aligned right."""
    lines = ["| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    lines.insert(1, "|" + "---|" * labels + "--:|" * (len(header) - labels))
    return "\n".join(lines)


def publish(page: str, name: str, markdown: str) -> None:
    """Replaces the block, and says below it which machine measured. Only a complete run should call it."""
    path = DOCS / page
    opening, closing = f"<!-- bench: {name} -->\n", "<!-- end -->"
    before, _, rest = path.read_text().partition(opening)
    _, closed, after = rest.partition(closing)
    if not closed:
        raise SystemExit(f"{path} has no block from {opening.strip()} to {closing}")
    path.write_text(f"{before}{opening}{markdown}\n\nMeasured on {machine()}.\n{closing}{after}")


class Figures:
    """Prints each figure beside its target as it is measured, and keeps it for `publish`."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, str, str]] = []

    def __call__(self, what: str, found: str, target: str = "") -> None:
        print(f"{what:<70}{found:>24}{'   target: ' + target if target else ''}", flush=True)
        self.rows.append((what, found, target))

    def publish(self, page: str, name: str) -> None:
        publish(page, name, table(["What", "Measured", "Target"], self.rows))
        self.rows.clear()
