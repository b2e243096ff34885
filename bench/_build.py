"""Compiles the C programs and plug-ins of the benchmarks."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build(name: str, folder: Path, *extra: str | Path) -> Path:
    packages = ["libdpdk", "glib-2.0", "libcrypto", "libhs", "zlib"]
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", *packages], text=True).split()
    source = [f"-I{ROOT}/dataplane", "-D_GNU_SOURCE", ROOT / "bench" / f"{name}.c"]
    subprocess.run(["cc", "-O2", *source, *extra, *flags, "-lm", "-o", folder / name], check=True)
    return folder / name


def plugin(name: str, folder: Path) -> Path:
    return build(name, folder, "-shared", "-fPIC")
