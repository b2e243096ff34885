"""The router with a full BGP table, and with IPv6, beside FastClick; and its gain from a second thread.

WEIR_TEST_DATA holds the table, and WEIR_TEST_INVENTORY says where FastClick is. Both programs get hugepages, so
those parts need root.
"""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from _docs import Figures
from _hugepages import hugepages

import weir
from weir.model.install import SCENARIOS

DP = Path(__file__).resolve().parents[1] / ".venv/bin/weir-dp"
PORTS = """DPDKInfo(16383);
FromDPDKDevice(0, BURST 32, CLEAR false, VERBOSE 0) -> {} -> ToDPDKDevice(1, BLOCKING false, VERBOSE 0)"""
ROUTER = """Classifier(12/0800) -> Strip(14) -> CheckIPHeader(CHECKSUM true) -> {} -> DecIPTTL
-> EtherEncap(0x0800, 02:00:00:00:01:02, 02:00:00:00:01:01)"""
ROUTER6 = """Classifier(12/86dd) -> Strip(14) -> CheckIP6Header -> GetIP6Address(24) -> {} -> DecIP6HLIM
-> EtherEncap(0x86dd, 02:00:00:00:01:02, 02:00:00:00:01:01)"""
show = Figures()


def capacities(scratch: Path, name: str, repeats: int, scenario: dict[str, object]) -> dict[str, float]:
    """The median rate at each level of the factor `side`."""
    common = {"repeats": repeats, "measures": {"capacity": {"duration": "0.5s"}}, "telemetry": False}
    (scratch / f"{name}.yml").write_text(json.dumps(common | scenario))
    inventory = [path] if (path := os.environ.get("WEIR_TEST_INVENTORY")) else []
    subprocess.run(
        [
            DP.with_name("weir"),
            "run",
            scratch / f"{name}.yml",
            "--out",
            scratch / name,
            *(f"-i{each}" for each in inventory),
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    repeated = weir.load(scratch / name).repeats
    assert repeated.loss_percent.max() < 0.5, "a dataplane dropped what it should forward"
    return dict(repeated.groupby("side", observed=True).mpps.median())


def beside_fastclick(scratch: Path, name: str, repeats: int, paths: dict[str, str], traffic: dict[str, object]) -> None:
    for side, path in paths.items():
        (scratch / f"{name}-{side}.click").write_text(PORTS.format(path))
    scenario = {
        "factors": {"side": {side: {"device": side.partition("-")[0]} for side in paths}},
        "dut": {
            "device": "${side.device}",
            "config": f"{name}-${{side}}.click",
            "hugepages": True,
            "env": {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
        },
        "traffic": traffic,
    }
    with hugepages(2048):
        rates = capacities(scratch, name, repeats, scenario)
    ours = rates.pop("weir")
    theirs = ", ".join(f"{side} {rate:.1f}" for side, rate in rates.items())
    gain = ours / max(rates.values(), default=float("nan"))
    show(f"{name}: {ours:.1f} Mpps, against {theirs}", f"{gain:.1f}×", ">= 2×")


def bgp(scratch: Path, repeats: int) -> None:
    table = Path(os.environ["WEIR_TEST_DATA"], "routes/ipasn_20140513.dat.gz")
    rows = [line.split() for line in gzip.decompress(table.read_bytes()).decode().splitlines() if line[0] != ";"]
    routes = ",\n".join(f"{prefix} 192.0.2.{2 + int(origin) % 4} 0" for prefix, origin in rows)
    for source, arguments in (("a file", f'FILE "{table}", HOPS "192.0.2.2 0|192.0.2.3 0"'), ("arguments", routes)):
        (scratch / "load.click").write_text(f"Idle -> r :: RadixIPLookup({arguments}) -> Discard")
        start = time.monotonic()
        count = int(subprocess.check_output([DP, "-q", "-h", "r.routes", scratch / "load.click"]))
        show(f"Starting with {count:,} routes from {source}", f"{time.monotonic() - start:.2f} s", "< 5 s")
    sides = {"weir": "RadixIPLookup", "fastclick-radix": "RadixIPLookup", "fastclick-direct": "DirectIPLookup"}
    paths = {side: ROUTER.format(f"{lookup}({routes})") for side, lookup in sides.items()}
    beside_fastclick(scratch, "bgp", repeats, paths, {"routes": str(table), "flows": 1_000_000})


def ip6(scratch: Path, repeats: int) -> None:
    # FastClick searches its IPv6 routes one by one, so a small table is its best case.
    prefixes = [f"2001:db8:{i:x}::/48" for i in range(1, 5)]
    (scratch / "prefixes").write_text("\n".join(prefixes))
    path = ROUTER6.format(f"LookupIP6Route({', '.join(f'{prefix} fe80::1 0' for prefix in prefixes)})")
    traffic = {"ip": 6, "routes": "prefixes", "flows": 64_000}
    beside_fastclick(scratch, "ip6", repeats, dict.fromkeys(["weir", "fastclick"], path), traffic)


def threads(scratch: Path, repeats: int) -> None:
    dut = {"config": str(SCENARIOS / "click/router.click"), "cores": "${side}"}
    one, two = capacities(scratch, "threads", repeats, {"factors": {"side": [1, 2]}, "dut": dut}).values()
    show(f"The demo's router on two threads: {two:.1f} Mpps, against {one:.1f} on one", f"{two / one:.2f}×", ">= 1.8×")


def main() -> None:
    parts = {part.__name__: part for part in (threads, ip6, bgp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--repeats", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [options.only] if options.only else parts:
            if name != "threads" and os.geteuid():
                print(f"{name}: skipped, since only root can reserve hugepages")
            elif name == "bgp" and "WEIR_TEST_DATA" not in os.environ:
                print("bgp: skipped, since WEIR_TEST_DATA is not set")
            else:
                parts[name](Path(scratch), options.repeats)
    if not options.only and not os.geteuid() and {"WEIR_TEST_DATA", "WEIR_TEST_INVENTORY"} <= os.environ.keys():
        show.publish("io.md", "routing")


if __name__ == "__main__":
    main()
