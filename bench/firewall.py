"""The firewall's lookup beside rte_acl, its loading time, and the VPN beside its cipher.

The ClassBench sets come from WEIR_TEST_DATA, and are left out without it.
"""

import json
import os
import random
import subprocess
import tempfile
import time
from ipaddress import IPv4Network
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DP = ROOT / ".venv/bin/weir-dp"
FRAME_OVERHEAD = 18  # the Ethernet header and its check sequence


def show(what: str, found: str, target: str = "") -> None:
    print(f"{what:<66}{found:>10}   {target}", flush=True)


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(name: str, folder: Path, *libraries: str | Path) -> Path:
    flags = output("pkg-config", "--cflags", "--libs", "libdpdk", "glib-2.0", "libcrypto", "zlib").split()
    source = ROOT / "bench" / f"{name}.c"
    output("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/dataplane", source, *libraries, *flags, "-lm", "-o", folder / name)
    return folder / name


def sparse_rules(path: Path, count: int) -> Path:
    """Rules that seldom overlap: each names two networks and a port."""
    rng = random.Random(count)

    def network() -> IPv4Network:
        return IPv4Network((rng.getrandbits(32), rng.choice([16, 20, 24, 32])), strict=False)

    rules = (f"allow src net {network()} dst net {network()} udp dst port {rng.randrange(65536)}" for _ in range(count))
    path.write_text("\n".join(rules))
    return path


def lookups(folder: Path) -> None:
    paths = [sparse_rules(folder / f"sparse_{count}", count) for count in (100, 1000, 10_000)]
    if "WEIR_TEST_DATA" in os.environ:
        paths += sorted(Path(os.environ["WEIR_TEST_DATA"], "classbench").iterdir())
    program = build("filter_lookup", folder, ROOT / "build/release/dataplane/libweir.a")
    for path, line in zip(paths, output(program, *paths).splitlines(), strict=True):
        found = json.loads(line)
        show(
            f"{path.name}: lookup",
            f"{found['ns']} ns",
            f"rte_acl {found['acl_ns']} ns; {found['differences']} verdicts differ",
        )
        start = time.perf_counter()
        output(DP, "-q", "-e", f'Idle -> IPFilter(file "{path}") -> Discard')
        show(
            f"{path.name}: start weir-dp with it",
            f"{time.perf_counter() - start:.2f} s",
            f"target < 5 s; rte_acl builds in {found['acl_build_s']} s",
        )


def nanoseconds_a_packet(size: int, chain: str) -> float:
    """The whole process's, with its generator, whose own cost the caller takes off."""
    config = f"""g :: TrafficGenerator(SIZE {size}, BURST 32, DURATION 0.25s, STOP true) -> MarkIPHeader(14)
        -> {chain} -> Discard"""
    return 0.25e9 / max(int(output(DP, "-e", config, "-h", "last.count")) for _ in range(2))


def tunnels(folder: Path) -> None:
    program = build("vpn_cipher", folder, "-lIPSec_MB")
    for size in (1500, 64):
        alone = json.loads(output(program, str(size - FRAME_OVERHEAD)))
        show(f"{size} B: AES-128-GCM alone", f"{alone['seal']} ns", f"OpenSSL {alone['openssl_seal']} ns")
        source = nanoseconds_a_packet(size, "last :: Counter")
        show(f"{size} B: the generator, which is left out below", f"{source:.0f} ns")
        costs = {
            "esp": (alone["seal"], alone["open"]),
            "ah": (alone["hmac"], alone["hmac"]),
            "ah+esp": (alone["seal"] + alone["hmac"], alone["open"] + alone["hmac"]),
        }
        for protocol, (seal, unseal) in costs.items():
            keys = f"256, EPHEMERAL true, PROTOCOL {protocol}"
            encap, decap = f"VPNEncap(192.0.2.1, 192.0.2.2, {keys})", f"VPNDecap({keys})"
            for name, chain, least in (
                ("in", f"last :: {encap}", seal),
                ("in and out", f"{encap} -> last :: {decap}", seal + unseal),
            ):
                cost = nanoseconds_a_packet(size, chain) - source
                target = f"{least / cost:.0%} of the cipher's rate" + ("; target 80%" if size == 1500 else "")
                show(f"{size} B: {protocol}, {name}", f"{cost:.0f} ns", target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lookups(Path(scratch))
        tunnels(Path(scratch))
