"""Runs weir-dp, by default under the sanitizers."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DP = ROOT / "build/sanitized/install/bin/weir-dp"
RELEASE = ROOT / ".venv/bin/weir-dp"


def run(config, *flags, check=True, program=DP, timeout=120, env=None, **options):
    """Runs a configuration, given as text or as a path. A sanitizer's finding fails even with check=False."""
    source = [config] if isinstance(config, Path) else ["-e", config]
    sanitizers = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}
    result = subprocess.run(
        [program, *source, *map(str, flags)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        env=os.environ | sanitizers | (env or {}),
        **options,
    )
    crashed = result.returncode < 0 or result.returncode in (70, 99)
    assert not (crashed or (check and result.returncode)), f"exit {result.returncode}\n{result.stderr}"
    return result


def read(config, handlers, *flags, **options):
    """Runs a configuration, and returns each handler's value at the end."""
    arguments = [word for name in [*handlers, "version"] for word in ("-h", name)]
    rest = "\n" + run(config, *flags, *arguments, **options).stdout
    values = {}
    for name in reversed([*handlers, "version"]):
        rest, _, value = rest.rpartition(f"\n{name.split()[0]}:\n")
        values[name] = value.rstrip("\n")
    return {name: values[name] for name in handlers}


def write_pcap(path, frames, link_type=1):
    """Frame i is stamped i + 1 milliseconds."""
    records = (
        struct.pack("<4I", (i + 1) // 1000, (i + 1) % 1000 * 1000, len(frame), len(frame)) + frame
        for i, frame in enumerate(map(bytes, frames))
    )
    Path(path).write_bytes(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 262144, link_type) + b"".join(records))


def read_pcap(path):
    """The frames of a file that ToDump wrote."""
    data, offset, frames = Path(path).read_bytes(), 24, []
    while offset < len(data):
        [length] = struct.unpack_from("<I", data, offset + 8)
        frames.append(data[offset + 16 : offset + 16 + length])
        offset += 16 + length
    return frames


@dataclass
class Passage:
    frames: list[bytes]
    handlers: dict[str, str]
    stats: dict


_read = read


def through(folder, elements, frames, *flags, read=(), extra="", **options):
    """Sends frames through a path of elements. `extra` holds further statements."""
    write_pcap(folder / "in.pcap", frames)
    config = f"FromDump(in.pcap, STOP true) -> {elements} -> ToDump(out.pcap); {extra}"
    values = _read(config, [*read, "stats"], *flags, cwd=folder, **options)
    stats = json.loads(values.pop("stats"))
    return Passage(read_pcap(folder / "out.pcap"), values, stats)
