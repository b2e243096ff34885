"""The IDS element beside Hyperscan alone, on the same payloads with the same databases, in 1,500-byte IP packets.

Usage: ids.py [RULES...]. The default is the project's own rules, and those in $WEIR_TEST_DATA/ids.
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

ROOT = Path(__file__).resolve().parents[1]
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


def measure(folder: Path, rules: Path, workload: str) -> None:
    records = b"".join(struct.pack("<4I", 0, 0, len(each), len(each)) + each for each in frames(workload))
    (folder / "in.pcap").write_bytes(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + records)
    config = f"""FromDump(in.pcap, STOP true) -> MarkIPHeader(14)
        -> rate :: IDSRate(ids, HEADS {str("requests" in workload).lower()})
        -> ids :: IDS("{rules}", QUIET true) -> [1]rate;
        DriverManager(wait_stop, print rate.trials)"""
    command = [str(ROOT / ".venv/bin/weir-dp"), "--plugin", str(folder / "rate.so"), "-e", config]
    numbers = [float(word) for word in subprocess.check_output(command, cwd=folder).split()]
    ids, library = statistics.median(numbers[::2]), statistics.median(numbers[1::2])
    print(
        f"{rules.name:16} {workload:20} IDS {ids:5.0f} ns ({12000 / ids:5.1f} Gbit/s), Hyperscan {library:5.0f} ns: "
        f"{library / ids:4.0%} (target {TARGET:.0%})"
    )


def main() -> None:
    public = [Path(os.environ["WEIR_TEST_DATA"]) / "ids"] if "WEIR_TEST_DATA" in os.environ else []
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", type=Path, default=[*public, ROOT / "scenarios/rules/benchmark.rules"])
    arguments = parser.parse_args()
    flags = subprocess.check_output(["pkg-config", "--cflags", "libdpdk", "glib-2.0", "libhs"], text=True).split()
    with tempfile.TemporaryDirectory() as name:
        source = [str(ROOT / "bench/ids_rate.c"), f"-I{ROOT}/dataplane", "-D_GNU_SOURCE"]
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", *flags, *source, "-o", f"{name}/rate.so"], check=True)
        for rules in arguments.rules:
            for workload in WORKLOADS:
                measure(Path(name), rules.resolve(), workload)


if __name__ == "__main__":
    main()
