"""The firewall's lookup beside rte_acl, its loading time, and the VPN beside its cipher.

The ClassBench sets come from WEIR_TEST_DATA, and are left out without it.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from ipaddress import IPv4Network
from pathlib import Path

from _build import ROOT, build
from _docs import publish, table

DP = ROOT / ".venv/bin/weir-dp"
FRAME_OVERHEAD = 18  # the Ethernet header and its check sequence


def report(page: str, name: str, header: list[str], rows: list[list[str]], complete: bool = True) -> None:
    print(table(header, rows), end="\n\n", flush=True)
    if complete:
        publish(page, name, table(header, rows))


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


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
    rows = []
    for path, line in zip(paths, output(program, *paths).splitlines(), strict=True):
        found, start = json.loads(line), time.perf_counter()
        output(DP, "-q", "-e", f'Idle -> IPFilter(file "{path}") -> Discard')
        started = f"{time.perf_counter() - start:.2f}"
        if found["differences"]:
            sys.exit(f"{path.name}: {found['differences']} verdicts differ from rte_acl's")
        rows.append([f"`{path.name}`", found["ns"], found["acl_ns"], started, found["acl_build_s"]])
    header = ["Rules", "Lookup, ns", "`rte_acl`, ns", "Start of `weir-dp`, s (target: 5)", "`rte_acl`'s build, s"]
    report("firewall.md", "lookup", header, rows, complete="WEIR_TEST_DATA" in os.environ)


def nanoseconds_a_packet(size: int, chain: str) -> float:
    """The whole process's, with its generator, whose own cost the caller takes off."""
    config = f"""g :: TrafficGenerator(SIZE {size}, BURST 32, DURATION 0.25s, STOP true) -> MarkIPHeader(14)
        -> {chain} -> Discard"""
    return 0.25e9 / max(int(output(DP, "-e", config, "-h", "last.count")) for _ in range(2))


def tunnels(folder: Path) -> None:
    program = build("vpn_cipher", folder, "-lIPSec_MB")
    rows = []
    for size in (1500, 64):
        alone = json.loads(output(program, str(size - FRAME_OVERHEAD)))
        print(f"{size} B: AES-128-GCM alone takes {alone['seal']} ns, and {alone['openssl_seal']} ns with OpenSSL")
        source = nanoseconds_a_packet(size, "last :: Counter")
        costs = {
            "esp": (alone["seal"], alone["open"]),
            "ah": (alone["hmac"], alone["hmac"]),
            "ah+esp": (alone["seal"] + alone["hmac"], alone["open"] + alone["hmac"]),
        }
        for protocol, (seal, unseal) in costs.items():
            keys = f"256, EPHEMERAL true, PROTOCOL {protocol}"
            encap, decap = f"VPNEncap(192.0.2.1, 192.0.2.2, {keys})", f"VPNDecap({keys})"
            rows.append([f"`{protocol}`, {size:,} B"])
            for chain, least in ((f"last :: {encap}", seal), (f"{encap} -> last :: {decap}", seal + unseal)):
                cost = nanoseconds_a_packet(size, chain) - source
                rows[-1] += [f"{cost:,.0f}", f"{least / cost:.0%}"]
            rows[-1].append("80%" if size == 1500 else "")
    report(
        "vpn.md", "tunnels", ["`PROTOCOL`", "Into the tunnel, ns", "Share", "In and out, ns", "Share", "Target"], rows
    )


if __name__ == "__main__":
    for part in (lookups, tunnels):
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
