"""What MoonGen and pktgen-dpdk share: an outside program that runs our Lua, and answers in files (lua/protocol.lua)."""

import json
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from weir.generators.base import LINK_WAIT_S, Counts, Generator, Load, latency_of, own_loss
from weir.model.errors import TestbedError
from weir.model.run import Timeline
from weir.model.traffic import Traffic
lazy from weir.agent import Port, Process

SCRIPTS = Path(__file__).with_name("lua")
START_S = 120
GRACE_S = 30
LARGEST_FRAME = 1518
LATE = 0.02
"""A paced load that is this far behind its schedule is cut off, and so falls short."""


def lua(value: Any) -> str:
    """A value as Lua source. Every byte of a string is escaped, so that no text can become code."""
    if isinstance(value, str | bytes):
        return '"' + "".join(f"\\{byte:03}" for byte in (value.encode() if isinstance(value, str) else value)) + '"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {lua(item)}" for key, item in value.items() if item is not None) + "}"
    if isinstance(value, Sequence):
        return "{" + ", ".join(map(lua, value)) + "}"
    return json.dumps(value)


class Scripted(Generator):
    tool: ClassVar[str]
    """Its key in the inventory's `weir_tools`, and the name of its script."""
    kinds: ClassVar[frozenset[str]]
    """The kinds of port that it can drive."""

    process: Process | None = None
    _load: Load

    @abstractmethod
    def job(self) -> dict[str, Any]:
        """What the script needs to know about the traffic."""

    @abstractmethod
    def launch(self, script: str, environment: dict[str, str]) -> Process: ...

    @classmethod
    def refusals(cls, traffic: Traffic, ports: Sequence[Port] = (), latency: bool = False) -> list[str]:
        reasons = super().refusals(traffic, ports, latency)
        for kind in sorted({port.kind for port in ports} - cls.kinds):
            reasons.append(f"it cannot drive {kind} ports; use NICs, the netns testbed, or `link: af_packet`")
        if max(traffic.sizes) > LARGEST_FRAME:
            reasons.append(f"it sends no frame longer than {LARGEST_FRAME} bytes")
        return reasons

    @property
    def program(self) -> str:
        return self.site.host.tool(self.tool) or self.tool

    def missing(self) -> str | None:
        return self.site.host.lacks_tool(self.tool)

    def macs(self, direction: int) -> tuple[str, str]:
        """The source and the destination of the frames sent on port `direction`."""
        port, traffic = self.site.ports[direction], self.traffic
        source, destination = (traffic.src_mac, traffic.dst_mac) if direction == 0 else (None, None)
        return source or port.mac or "02:00:00:00:00:01", destination or port.peer_mac or "02:00:00:00:00:02"

    @property
    def directions(self) -> range:
        return range(2 if self.traffic.bidirectional else 1)

    def open(self, device: Any = None) -> None:
        self._prefix, self._number = self.site.path(self.tool), 0
        for script in [SCRIPTS / "protocol.lua", *SCRIPTS.glob(f"{self.tool}*.lua")]:
            self.site.host.write(f"{self._prefix}.{script.name}", script.read_bytes())
        self._request({"ports": self.site.port_numbers(), "link_wait_s": LINK_WAIT_S, **self.job()})
        self.process = self.launch(f"{self._prefix}.{self.tool}.lua", {"WEIR_JOB": self._prefix})
        self._details = self._result(0, START_S)

    def request_for(self, load: Load) -> dict[str, Any]:
        limits = [load.packets, load.pps and max(1, round(load.pps * load.duration_s))]
        return {
            "frames_per_s": load.pps,
            "frames": min(filter(None, limits), default=None),
            "longest_s": load.duration_s * (1 + LATE) + 0.01 if load.pps else load.duration_s,
            "drain_s": load.drain_s,
            "timeline_s": load.timeline_s,
            "latency": load.latency,
        }

    def begin(self, load: Load) -> None:
        self._load, self._number = load, self._number + 1
        self._request(self.request_for(load))

    def finish(self) -> Counts:
        load = self._load
        result = self._result(self._number, load.duration_s * (1 + LATE) + load.drain_s + GRACE_S)
        return Counts(
            offered=result["offered"],
            received=result["received"],
            duration_s=result["duration_s"],
            frame_bytes=fmean(self.traffic.sizes),
            latency=latency_of(**result["latency"]) if "latency" in result else None,
            timeline=_timeline(result["timeline"], load.timeline_s) if load.timeline_s else None,
            counters=result["counters"],
            details=self._details | {"pacing": result["pacing"]},
            invalid=own_loss(result["counters"], load) or _untimed(result),
        )

    def close(self) -> None:
        if self.process:
            self.process.stop(1)

    def _request(self, values: Mapping[str, Any]) -> None:
        self.site.host.write(f"{self._prefix}.request.{self._number}", f"return {lua(values)}\n")

    def _result(self, number: int, timeout: float) -> dict[str, Any]:
        assert self.process
        host, path, deadline = self.site.host, f"{self._prefix}.result.{number}", time.monotonic() + timeout
        while True:
            # MoonGen exits with 0 when it fails, and pktgen-dpdk does not exit at all.
            ended = self.process.wait(0.05) is not None
            if host.exists(path):
                break
            if ended or time.monotonic() > deadline:
                raise self.process.failure(f"gave no result within {timeout:.0f} s")
        result: dict[str, Any] = json.loads(host.read(path))
        if "error" in result:
            raise TestbedError(f"{self.tool} on {host.name}: {result['error'].replace(self._prefix + '.', '')}")
        return result


def _untimed(result: Mapping[str, Any]) -> str | None:
    latency = result.get("latency", {})
    if latency.get("clock") == "nic" and result["received"] and not latency["values"]:
        return "the NICs' clocks timed no probe; set weir_nic_timestamps: false for the generator's host"
    return None


def _timeline(samples: list[dict[str, float]], width: float) -> Timeline:
    """From running totals. The last may follow the one before it too closely to give a rate."""
    steps = [(before, after) for before, after in pairwise(samples) if after["time_s"] - before["time_s"] > width / 2]
    values: dict[str, list[float | None]] = {
        metric: [(after[count] - before[count]) / (after["time_s"] - before["time_s"]) / 1e6 for before, after in steps]
        for metric, count in [("offered_mpps", "offered"), ("mpps", "received")]
        if samples and count in samples[0]
    }
    return Timeline(time_s=[before["time_s"] for before, _ in steps], values=values)
