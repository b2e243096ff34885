"""A NAT's memory for each flow, as the kernel sees it, and the time to fill it, up to 10 million flows."""

import re
import subprocess
import time
from pathlib import Path

DP = Path(__file__).resolve().parents[1] / ".venv/bin/weir-dp"
MOST_BYTES = 160


def fill(function: str, flows: int) -> tuple[int, float, str]:
    """Sends each flow once. Returns the peak resident bytes, the seconds, and the flows that the function then has."""
    config = f"""
        TrafficGenerator(FLOWS {flows}, LIMIT {flows}, STOP true) -> MarkIPHeader(14) -> f :: {function} -> Discard;
        DriverManager(pause, print f.flow_count, print $(cat /proc/self/status))"""
    start = time.monotonic()
    output = subprocess.check_output([DP, "-e", config], text=True)
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", output)
    return int(kilobytes) * 1024, time.monotonic() - start, output.split()[0]


def main() -> None:
    for flows in (1_000_000, 3_000_000, 10_000_000):
        # The generator's own memory grows with the flows too, so it is measured before a table that takes only one.
        bare, idle, _ = fill("Monitor(CAPACITY 1)", flows)
        used, seconds, held = fill("IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)", flows)
        print(
            f"{flows:>10,} flows: {int(held):>10,} held, {(used - bare) / flows:.0f} bytes each (target: at most "
            f"{MOST_BYTES}), made in {seconds:.2f} s (without a NAT: {idle:.2f} s)"
        )


if __name__ == "__main__":
    main()
