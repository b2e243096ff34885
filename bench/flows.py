"""A NAT's memory for each flow, as the kernel sees it, up to 10 million flows."""

import os
import subprocess
from pathlib import Path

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
    for flows in (1_000_000, 10_000_000):
        # The generator's own memory may grow with the flows, so the baseline has it too.
        bare, _ = fill("Monitor(CAPACITY 1)", flows)
        used, held = fill("IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)", flows)
        each = (used - bare) / held
        print(f"{flows:>10,} flows: {held:>10,} held, {each:.0f} bytes each (target: at most {MOST_BYTES})")


if __name__ == "__main__":
    main()
