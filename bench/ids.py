"""The IDS element beside Hyperscan alone, on the same payloads with the same databases, in 1,500-byte IP packets.

Usage: ids.py [RULES...]. The default is the project's own rules, and those in $WEIR_TEST_DATA/ids. A run with
both writes the table in docs/ids.md.
"""

import argparse
import os
import pydoc_data.topics
import random
import statistics
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from _build import ROOT, plugin
from _docs import publish, table

TARGET = 0.8
FLOWS = 1024
PROSE = "".join(pydoc_data.topics.topics.values()).encode()
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n"
REQUEST = (
    b"GET /catalogue/%d/index.html HTTP/1.1\r\nHost: shop.example\r\n"
    b"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n"
    b"Accept: text/html,*/*;q=0.8\r\nAccept-Language: en\r\nAccept-Encoding: gzip, deflate\r\n"
    b"Referer: http://shop.example/\r\nConnection: keep-alive\r\nCookie: session="
)
WORKLOADS = ["UDP, random", "UDP, text", "TCP, random", "TCP, text", "HTTP download, text", "HTTP requests"]


def frame(flow: int, ports: tuple[int, int], payload: bytes, sequence: int | None, step: int) -> bytes:
    if sequence is None:
        protocol, header = 17, struct.pack("!4H", *ports, 8 + len(payload), 0)
    else:
        protocol, header = 6, struct.pack("!HHIIBBHI", *ports, sequence, 0, 0x50, 0x10, 65535, 0)
    length = 20 + len(header) + len(payload)
    ip = struct.pack("!HHHIBBHII", 0x0800, 0x4500, length, 0, 64, protocol, 0, 0x0A000000 + flow, 0xC0000201)
    return struct.pack("<I8x", step) + ip + header + payload


def frames(workload: str) -> Iterator[bytes]:
    rng, udp = random.Random(1), workload.startswith("UDP")
    size = 1472 if udp else 1460
    for flow in range(FLOWS):
        start = rng.randrange(len(PROSE) - size)
        payload = rng.randbytes(size) if "random" in workload else PROSE[start : start + size]
        ports = (40000, 5001)
        if "download" in workload:
            ports = (80, 40000)
            yield frame(flow, ports, RESPONSE, 1000 - len(RESPONSE), 0)
        elif "requests" in workload:
            ports, payload = (
                (40000, 80),
                (REQUEST % flow + rng.randbytes(size).hex().encode())[: size - 4] + b"\r\n\r\n",
            )
        yield frame(flow, ports, payload, None if udp else 1000, size)


def measure(meter: Path, rules: Path, workload: str) -> list[str]:
    folder = meter.parent
    records = b"".join(struct.pack("<4I", 0, 0, len(each), len(each)) + each for each in frames(workload))
    (folder / "in.pcap").write_bytes(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + records)
    config = f"""FromDump(in.pcap, STOP true) -> MarkIPHeader(14)
        -> rate :: IDSRate(ids, HEADS {str("requests" in workload).lower()})
        -> ids :: IDS("{rules}", QUIET true) -> [1]rate;
        DriverManager(wait_stop, print rate.trials)"""
    command = [str(ROOT / ".venv/bin/weir-dp"), "--plugin", str(meter), "-e", config]
    numbers = [float(word) for word in subprocess.check_output(command, cwd=folder).split()]
    ids, library = statistics.median(numbers[::2]), statistics.median(numbers[1::2])
    row = [
        "Emerging Threats" if rules.name == "ids" else f"`{rules.name}`",
        workload,
        f"{12000 / ids:.1f}",
        f"{ids:.0f}",
        f"{library:.0f}",
        f"{library / ids:.0%}",
    ]
    print("{:20}{:20}{:>6} Gbit/s, {:>5} ns; Hyperscan {:>5} ns: {:>4}".format(*row), f"(target {TARGET:.0%})")
    return row


def main() -> None:
    public = [Path(os.environ["WEIR_TEST_DATA"]) / "ids"] if "WEIR_TEST_DATA" in os.environ else []
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", type=Path)
    given = parser.parse_args().rules
    with tempfile.TemporaryDirectory() as name:
        meter = plugin("ids_rate", Path(name))
        paths = given or [*public, ROOT / "scenarios/rules/benchmark.rules"]
        rows = [measure(meter, rules.resolve(), workload) for rules in paths for workload in WORKLOADS]
    if public and not given:
        header = ["Rules", "Traffic", "Gbit/s", "ns a packet", "Hyperscan's ns", f"Share (target: {TARGET:.0%})"]
        publish("ids.md", "rate", table(header, rows, labels=2))


if __name__ == "__main__":
    main()
