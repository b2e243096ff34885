"""A NAT's memory for each flow, as the kernel sees it, up to 10 million flows."""

import os
import subprocess
from pathlib import Path

from _docs import Figures

DP = Path(__file__).resolve().parents[1] / ".venv/bin/weir-dp"
MOST_BYTES = 160


def fill(function: str, flows: int) -> tuple[int, int]:
    """Sends each flow once. Returns the peak resident bytes, and the flows that the function then has."""
    source = f"TrafficGenerator(FLOWS {flows}, LIMIT {flows}, STOP true) -> MarkIPHeader(14)"
    # Unfused, or the compiler's memory would count too.
    command = [str(DP), "--fuse=off", "-e", f"{source} -> f :: {function} -> Discard", "-h", "f.flow_count"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        usage = os.wait4(process.pid, 0)[2]
        return usage.ru_maxrss * 1024, int(process.communicate()[0])


def main() -> None:
    show = Figures()
    for flows in (1_000_000, 10_000_000):
        # The generator's own memory may grow with the flows, so the baseline has it too.
        bare, _ = fill("Monitor(CAPACITY 1)", flows)
        used, held = fill("IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)", flows)
        each = (used - bare) / held
        show(f"Resident bytes for each of {held:,} NAT flows", f"{each:.0f}", f"<= {MOST_BYTES}")
    show.publish("functions.md", "memory")


if __name__ == "__main__":
    main()
