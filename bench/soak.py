"""A stateful chain under a flood with flow churn: memory must stay flat, and every buffer be accounted for."""

import argparse
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from weir.model.install import SCENARIOS, dataplane

SAMPLE_S = 10
MOST_GROWTH = 0.02
CHAIN = f"""
table :: FlowTable
    -> IPFilter(deny dst port < 2048, allow all, CONNTRACK true, TIMEOUT 0.2, TCP_TIMEOUT 0.2)
    -> IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0,
                  UDP_TIMEOUT 0.2, UDP_GUARANTEE 0, TCP_TIMEOUT 0.2, TCP_NODATA_TIMEOUT 0.2, TCP_GUARANTEE 0)
    -> LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, TIMEOUT 0.2, TCP_TIMEOUT 0.2)
    -> monitor :: Monitor(TIMEOUT 0.2)
    -> IDS("{SCENARIOS}/rules/benchmark.rules", QUIET true, TIMEOUT 0.2)
    -> Queue -> Unqueue(BURST 64) -> Discard;
TrafficGenerator(FLOWS 10000, CHURN 0.05, SIZE 64 570) -> CheckIPHeader(OFFSET 14) -> table;
TrafficGenerator(FLOWS 10000, CHURN 0.05, SIZE 128 1518, TCP true) -> CheckIPHeader(OFFSET 14) -> table;
"""


def resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def read(path: str, handler: str) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(f"READ {handler}\nQUIT\n".encode())
        return connection.makefile().read().split("\n", 3)[3].rpartition("200 ")[0]


def sample(pid: int, path: str) -> tuple[float, int]:
    """Returns the resident memory, and how many packets the ledger is off by."""
    ledger, memory = json.loads(read(path, "stats"))["ledger"], resident_mb(pid)
    missing = ledger["received"] + ledger["created"] - ledger["sent"] - ledger["dropped"] - ledger["held"]
    flows = int(read(path, "monitor.flow_count"))
    print(f"{ledger['created']:>15,} packets {flows:>9,} flows {memory:8.1f} MB {missing} missing", flush=True)
    return memory, abs(missing)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    count = max(2, round(parser.parse_args().minutes * 60 / SAMPLE_S))
    samples = []
    with tempfile.TemporaryDirectory() as scratch:
        path = f"{scratch}/control"
        with subprocess.Popen([dataplane(), "--unix-socket", path, "-e", CHAIN]) as process:
            try:
                for _ in range(count):
                    # In short steps, so that time for which the run was suspended does not count.
                    for _ in range(SAMPLE_S * 10):
                        time.sleep(0.1)
                    samples.append(sample(process.pid, path))
            finally:
                process.terminate()
    memory, missing = zip(*samples, strict=True)
    growth = max(memory[count // 2 :]) / max(memory[: count // 2]) - 1
    print(f"Memory grew by {growth:.2%} in the second half (target: at most {MOST_GROWTH:.0%})")
    print(f"Packets not accounted for: {max(missing)}; exit status {process.returncode} (targets: 0)")
    return growth <= MOST_GROWTH and not max(missing) and not process.returncode


if __name__ == "__main__":
    sys.exit(not main())
