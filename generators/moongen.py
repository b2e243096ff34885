"""MoonGen, driven by lua/moongen.lua."""

import random
import struct
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from weir.generators._scripted import Scripted, lua
from weir.model.traffic import ETHERNET_BYTES, FCS_BYTES, TAG_BYTES, Traffic, port_range
lazy from weir.agent import Port, Process

MOST_FLOWS = 1_000_000
MEMORY_MB = 512
HIGHEST_CPU = 126
"""Its lcores have their CPUs' numbers, it adds one above them, and its DPDK has 128."""
PTP_PORT = 319
PTP_SYNC = bytes([0, 2, 0, 44]) + bytes(40)


def flow_keys(traffic: Traffic) -> list[tuple[bytes, bytes, bytes, bytes]]:
    """The two addresses and two ports of each flow, drawn without repeats."""
    width = {4: 4, 6: 16}[traffic.ip_version]
    fields = [(int(first), int(last), width) for first, last in (traffic.sources, traffic.destinations)]
    fields += [(*port_range(text), 2) for text in (traffic.src_port, traffic.dst_port)]
    total, rng = 1, random.Random(traffic.seed)
    for first, last, _ in fields:
        total *= last - first + 1
    drawn = dict.fromkeys(rng.sample(range(total), traffic.flows) if total < 2**62 else [])
    while len(drawn) < traffic.flows:
        drawn[rng.randrange(total)] = None
    columns, numbers = [], list(drawn)
    for first, last, length in fields:
        size = last - first + 1
        columns.append([(first + number % size).to_bytes(length) for number in numbers])
        numbers = [number // size for number in numbers]
    return list(zip(*columns, strict=True))


def _sum(data: bytes) -> int:
    """As the script adds: in little-endian words (RFC 1071, section 2B)."""
    return int.from_bytes(data, "little") % 0xFFFF


class Moongen(Scripted):
    tool = "moongen"
    kinds = frozenset({"pci", "af_packet", "ring"})
    settings = frozenset(
        {"size", "ip", "protocol", "flows", "src", "dst", "src_port", "dst_port", "src_mac", "dst_mac", "ttl"}
        | {"payload", "pacing", "burst", "bidirectional", "track", "seed"}
    )

    @classmethod
    def refusals(cls, traffic: Traffic, ports: Sequence[Port] = (), latency: bool = False) -> list[str]:
        reasons = super().refusals(traffic, ports, latency)
        if traffic.flows > MOST_FLOWS:
            reasons.append(f"it sends at most {MOST_FLOWS} flows")
        return reasons

    def missing(self) -> str | None:
        if (cpu := (self.site.cpus or self.site.host.cpus)[0]) > HIGHEST_CPU:
            return f"MoonGen cannot run on CPU {cpu}; give {self.site.host.name} weir_cpus up to {HIGHEST_CPU}"
        return super().missing()

    def job(self) -> dict[str, Any]:
        traffic, keys = self.traffic, flow_keys(self.traffic)
        ip_bytes, key_at = {4: (20, 26), 6: (40, 22)}[traffic.ip_version]
        transport_bytes, checksum_at = {"udp": (8, 6), "tcp": (20, 16)}[traffic.protocol]
        header_bytes = ETHERNET_BYTES + ip_bytes + transport_bytes
        length = max(traffic.sizes) - FCS_BYTES - header_bytes - TAG_BYTES
        filling = random.Random(traffic.seed).randbytes(length) if traffic.payload == "random" else bytes(length)
        payload = bytes(TAG_BYTES) + filling
        streams = []
        for direction in self.directions:
            table = b"".join(b + a + y + x if direction else a + b + x + y for a, b, x, y in keys)
            streams.append(
                {
                    "keys": self.site.host.write(self.site.path(f"flows{direction}"), table),
                    "templates": [
                        self._template(direction, payload[: size - FCS_BYTES - header_bytes]) for size in traffic.sizes
                    ],
                }
            )
        return {
            "streams": streams,
            "payload": payload,
            "probe": self._probe(*keys[0][:3]),
            "ip": traffic.ip_version,
            "flows": traffic.flows,
            "key_at": key_at,
            "key_bytes": sum(map(len, keys[0])),
            "header_bytes": header_bytes,
            "checksum_at": ETHERNET_BYTES + ip_bytes + checksum_at,
            "pacing": traffic.pacing,
            "burst": traffic.burst if traffic.pacing == "burst" else 1,
            "track": traffic.track,
            "seed": traffic.seed % 2**31,
            "nic": all(port.pci for port in self.site.ports),
        }

    def _template(self, direction: int, payload: bytes) -> dict[str, Any]:
        """A frame's headers without addresses, ports or checksums, and what the rest adds to each checksum."""
        if self.traffic.protocol == "udp":
            protocol, transport = 17, struct.pack("!4xH2x", 8 + len(payload))
        else:
            protocol, transport = 6, struct.pack("!4xIIBBH4x", 1, 1, 0x50, 0x10, 0xFFFF)
        length = len(transport) + len(payload)
        if self.traffic.ip_version == 4:
            ip = struct.pack("!HBxH4xBB10x", 0x0800, 0x45, 20 + length, self.traffic.ttl, protocol)
        else:
            ip = struct.pack("!HB3xHBB32x", 0x86DD, 0x60, length, protocol, self.traffic.ttl)
        source, destination = (bytes.fromhex(mac.replace(":", "")) for mac in self.macs(direction))
        header = destination + source + ip + transport
        return {
            "header": header,
            "length": len(header) + len(payload),
            "ip_sum": _sum(ip[2:]),
            "sum": _sum(struct.pack("!HH", protocol, length) + transport + payload),
        }

    def _probe(self, source: bytes, destination: bytes, source_port: bytes) -> bytes | None:
        """The frame that a NIC's clock stamps. It must be able to take the path of the load's own frames."""
        traffic = self.traffic
        wanted = self.site.host.vars.get("weir_nic_timestamps", True)
        if not wanted or (traffic.ip_version, traffic.protocol, traffic.bidirectional) != (4, "udp", False):
            return None
        template = self._template(0, PTP_SYNC)
        checksum: int = 0xFFFF - (template["ip_sum"] + _sum(source + destination)) % 0xFFFF
        key = source + destination + source_port + PTP_PORT.to_bytes(2)
        header: bytes = template["header"]
        return header[:24] + checksum.to_bytes(2, "little") + key + header[38:] + PTP_SYNC

    def launch(self, script: str, environment: dict[str, str]) -> Process:
        site = self.site
        # Its DPDK can be as old as 17.08, which lacks most of the options in `site.eal()`.
        nics = [port.pci for port in site.ports if port.pci]
        options = ["-m", str(MEMORY_MB), "--no-shconf", "--file-prefix", f"{PurePath(site.host.dir).name}-{site.name}"]
        options += ["--huge-unlink" if site.needs_hugepages else "--no-huge", *([] if nics else ["--no-pci"])]
        options += [f"--vdev={port.vdev}" for port in site.ports if port.vdev]
        settings = {"cores": (site.cpus or site.host.cpus)[:1], "sharedCores": 1, "pciWhitelist": nics, "cli": options}
        config = site.host.write(site.path("dpdk.lua"), f"DPDKConfig {lua(settings)}\n")
        return site.start([self.program, script, f"--dpdk-config={config}"], environment)
