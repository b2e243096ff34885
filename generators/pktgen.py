"""pktgen-dpdk, in its range mode, driven by lua/pktgen.lua."""

import math
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Address
from typing import Any

from weir.generators._scripted import Scripted
from weir.generators.base import Load
from weir.model.traffic import Span, Traffic, port_range
lazy from weir.agent import Port, Process

MOST_FLOWS = 24_576
"""It builds this many frames before it starts, and sends them in a loop."""
MOST_SAMPLES = 50_000
MOST_FRAMES = 2**32 - 1
LARGEST_BURST = 128
LARGEST_PORT_STEP = 64
"""It silently takes this for any larger step."""
MEMORY_MB = 1536
"""For each port."""
TICKS_PER_S = 200_000
"""Bursts grow so that the schedule need not tick faster than this."""


def spans(traffic: Traffic) -> list[Span]:
    addresses = [Span(int(first), int(last)) for first, last in (traffic.sources, traffic.destinations)]
    return [*addresses, port_range(traffic.src_port), port_range(traffic.dst_port)]


def periods(flows: int, sizes: Sequence[int]) -> list[int]:
    """How many values each field takes. All step with each frame, so the flows are the periods' common multiple."""
    divisors = [number for number in range(1, flows + 1) if flows % number == 0]
    chosen: list[int] = []
    for size in sizes:
        fitting = [divisor for divisor in divisors if divisor <= size]
        chosen.append(max(fitting, key=lambda divisor: (math.lcm(divisor, *chosen), divisor)))
    return chosen


def _field(first: Any, last: Any = None, step: Any = 0) -> dict[str, Any]:
    return {"start": first, "min": first, "max": first if last is None else last, "inc": step}


class Pktgen(Scripted):
    tool = "pktgen"
    kinds = frozenset({"pci", "af_packet", "af_xdp", "null"})
    settings = frozenset(
        {"size", "ip", "protocol", "flows", "src", "dst", "src_port", "dst_port", "src_mac", "dst_mac", "ttl"}
        | {"payload", "pacing", "burst", "bidirectional", "track"}
    )

    @classmethod
    def refusals(cls, traffic: Traffic, ports: Sequence[Port] = (), latency: bool = False) -> list[str]:
        reasons = super().refusals(traffic, ports, latency)
        if traffic.ip_version == 6:
            reasons.append("it sends only IPv4")
        if len(set(traffic.sizes)) > 1:
            reasons.append("it sends one frame size at a time")
        if traffic.pacing not in ("constant", "burst"):
            reasons.append(f"it has no {traffic.pacing} pacing")
        if traffic.pacing == "burst" and traffic.burst > LARGEST_BURST:
            reasons.append(f"its bursts have at most {LARGEST_BURST} frames")
        if latency and traffic.protocol != "udp":
            reasons.append("its latency probes are UDP, so they would not take the path of TCP")
        if traffic.flows > MOST_FLOWS:
            reasons.append(f"it sends at most {MOST_FLOWS} flows")
        elif (flows := math.lcm(*periods(traffic.flows, [span.size for span in spans(traffic)]))) != traffic.flows:
            reasons.append(f"it steps through all fields together, which gives {flows} flows here; widen one range")
        return reasons

    def job(self) -> dict[str, Any]:
        traffic = self.traffic
        fields = []
        ranges = spans(traffic)
        for index, period in enumerate(periods(traffic.flows, [span.size for span in ranges])):
            first, step = ranges[index].first, ranges[index].size // period if period > 1 else 0
            step = step if index < 2 else min(step, LARGEST_PORT_STEP)
            numbers = first, first + step * (period - 1), step
            fields.append(_field(*(str(IPv4Address(number)) if index < 2 else number for number in numbers)))
        streams = []
        for direction in self.directions:
            names = (
                ("dst_ip", "src_ip", "dst_port", "src_port")
                if direction
                else ("src_ip", "dst_ip", "src_port", "dst_port")
            )
            source, destination = (_field(mac, step="00:00:00:00:00:00") for mac in self.macs(direction))
            fixed = {"src_mac": source, "dst_mac": destination, "ttl": _field(traffic.ttl)}
            streams.append(dict(zip(names, fields, strict=True)) | fixed | {"pkt_size": _field(traffic.sizes[0])})
        return {
            "streams": streams,
            "senders": self.site.port_numbers()[: len(streams)],
            "protocol": traffic.protocol,
            "pattern": "zero" if traffic.payload == "zeros" else "abc",
            "most_samples": MOST_SAMPLES,
        }

    def launch(self, script: str, environment: dict[str, str]) -> Process:
        site = replace(self.site, memory_mb=MEMORY_MB * len(self.site.ports), cpus=self.site.cpus[:2])
        ports = f"{list(site.lcores(spare=True))[1]}.[0-{len(site.ports) - 1}]"
        arguments = [self.program, *site.eal(spare=True), "--", "-P", "-m", ports, "-f", script]
        return site.start(arguments, environment, pty=True)

    def open(self, device: Any = None) -> None:
        super().open(device)
        assert self.process
        # The script keeps the time, so it must not wait for a spinning thread's turn to end. Only root may ask that.
        self.site.host.run(["chrt", "--fifo", "--pid", "1", str(self.process.pid)], check=False)
        if len(self.site.cpus) < 2:
            # Its timer thread spins, and would take half of the worker's core. It is the only thread without a name.
            tasks = self.site.host.gather([f"/proc/{self.process.pid}/task/*/comm"])
            main = tasks.pop(f"/proc/{self.process.pid}/task/{self.process.pid}/comm")
            for path in (path for path, name in tasks.items() if name == main):
                self.site.host.run(["chrt", "--idle", "--pid", "0", path.split("/")[4]])

    def request_for(self, load: Load) -> dict[str, Any]:
        request = super().request_for(load)
        pps = load.pps or math.inf
        even = max(1, int(min(pps / TICKS_PER_S, 64)))
        request["burst"] = self.traffic.burst if self.traffic.pacing == "burst" else even
        if load.latency and load.pps:
            # Probes count as frames, so they take the place of some. Each port that sends has its own.
            probes_per_s = max(1.0, min(pps / 100, 10_000, MOST_SAMPLES / load.duration_s))
            share = max(0.5, 1 - probes_per_s / pps)
            request["probes_per_s"] = max(1.0, probes_per_s / len(self.directions))
            request |= {"frames_per_s": pps * share, "frames": round(request["frames"] * share)}
        if (request["frames"] or 0) > MOST_FRAMES:
            request |= {"frames": None, "longest_s": load.duration_s}
        return request
