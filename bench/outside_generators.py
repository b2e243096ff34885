"""How fast the built-in generator, MoonGen and pktgen-dpdk send 64-byte frames in 16,384 flows on one core.

    python bench/outside_generators.py [INVENTORY]

The inventory, by default $WEIR_TEST_INVENTORY, gives localhost's weir_tools. A tool that it lacks is left out.
"""

import os
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import yaml
from _docs import Figures

from weir import devices, generators
from weir.agent import Host, Port, Site
from weir.generators import Load
from weir.model.role import Role
from weir.model.traffic import Traffic
from weir.testbed import links

TRAFFIC = Traffic(flows=16_384)
SECONDS, ROUNDS = 0.5, 3
PORTS = {
    # No one device without a kernel suits both: pktgen-dpdk cannot open a ring, and MoonGen's null always receives.
    "null": Port("null", "net_null0,no-rx=1"),
    # Each frame comes straight back, so the core both sends and receives.
    "ring": Port("ring", "net_ring0"),
    # Nothing reads the far end. The kernel's work is nearly all of the cost.
    "veth": Port("af_packet", f"net_af_packet0,iface={links.veth_name(0, 0)}"),
}


def generator_mpps(name: str, site: Site) -> float | None:
    generator = generators.find(name)(site, TRAFFIC)
    if generator.refusals(TRAFFIC, site.ports) or generator.missing():
        return None
    try:
        generator.open()
        loads = [generator.run(Load(SECONDS)) for _ in range(ROUNDS)]
    finally:
        generator.close()
    return statistics.median(counts.offered / counts.duration_s for counts in loads) / 1e6


def testpmd_mpps(site: Site) -> float:
    flags = ["--forward-mode=txonly", "--txonly-multi-flow", "--txpkts=60"]
    device = devices.find("testpmd")(site, Role(device="testpmd", flags=flags))
    rates = []
    try:
        device.start()
        for _ in range(ROUNDS):
            before, began = device.counters().sent or 0, time.monotonic()
            time.sleep(SECONDS)
            rates.append(((device.counters().sent or 0) - before) / (time.monotonic() - began))
    finally:
        device.stop()
    return statistics.median(rates) / 1e6


def main(inventory: str | None = os.environ.get("WEIR_TEST_INVENTORY")) -> None:
    show = Figures()
    variables = yaml.safe_load(Path(inventory).read_text())["all"]["hosts"]["localhost"] if inventory else {}
    with Host(variables=variables) as host, ExitStack() as stack:
        spaces = links.Namespaces(host, stack)

        def site(kind: str, name: str) -> Site:
            return Site(name, host, host.cpus[-1:], [PORTS[kind]], prefix=spaces.enter("bench"), folder=kind)

        links.make_veth(0, 1, site("veth", "a"), site("veth", "b"), spaces.pid("bench"))
        for kind in PORTS:
            rates = {name: generator_mpps(name, site(kind, name)) for name in ("builtin", "moongen", "pktgen")}
            ours = rates.pop("builtin") or 0
            targets = {"testpmd": ">= 0.9×"} if kind == "veth" else dict.fromkeys(rates, ">= 2×")
            if kind != "ring":
                rates["testpmd"] = testpmd_mpps(site(kind, "testpmd"))
            show(f"{kind}: built-in", f"{ours:.3g} Mpps")
            for name, rate in rates.items():
                if rate:
                    show(
                        f"{kind}: built-in against {name}'s {rate:.3g} Mpps",
                        f"{ours / rate:.2f}×",
                        targets.get(name, ""),
                    )
    if inventory:
        show.publish("lab.md", "generators")


if __name__ == "__main__":
    main(*sys.argv[1:])
