"""How long weir-dp takes to load large configurations, beyond its own start."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

from _docs import Figures

DP = Path(__file__).resolve().parent.parent / ".venv/bin/weir-dp"
ROUTES = 512_621
TARGET_S = 1.0


def load_time(text: str) -> float:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        times = []
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run([DP, "--check", "--fuse=off", file.name], check=True)
            times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    networks = random.Random(1).sample(range(1 << 16, 224 << 16), ROUTES)
    routes = ",\n".join(f"    {n >> 16}.{n >> 8 & 255}.{n & 255}.0/24     192.168.100.{n % 200} 0" for n in networks)
    stage = "elementclass Stage { $n | input -> Paint($n) -> Counter -> output }"
    cases = {
        f"{ROUTES:,} routes, parsed only": f"elementclass Ignore {{ __REST__ $all | }} Ignore({routes})",
        f"{ROUTES:,} routes, in a table": f"Idle -> RadixIPLookup({routes}) -> Discard",
        "50,000 elements in compounds": stage + "Idle -> Stage(1) -> Discard;\n" * 12_500,
    }
    show, start = Figures(), load_time("Idle")
    for name, text in cases.items():
        show(f"{name} ({len(text) / 1e6:.1f} MB)", f"{load_time(text) - start:.2f} s", f"< {TARGET_S} s")
    show.publish("click.md", "loading")


if __name__ == "__main__":
    main()
