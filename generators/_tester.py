"""Drives the C tester, which the built-in generator and the replay library share."""

import json
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from weir.agent import Control, HandlerError, Port, Site
from weir.generators.base import Counts, Generator, Load, latency_of
from weir.model.errors import BadInput, TestbedError
from weir.model.run import Timeline
from weir.model.traffic import Traffic

Report = dict[str, Any]

POLL_S = 0.005
LOAD_S = 120
"""Enough to read the largest capture."""
LONGEST_DRAIN_S = 2.0
"""RFC 2544 section 23 waits this long for residual frames."""


def quoted(text: str) -> str:
    """As one Click argument, whatever it holds."""
    return '"' + re.sub(r"[^A-Za-z0-9/._ -]+", lambda odd: f"\\<{odd[0].encode().hex()}>", text) + '"'


def _arguments(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
        if value is not None
    )


def traffic_arguments(traffic: Traffic, ports: Sequence[Port] = (), place: Callable[[Path], str] = str) -> str:
    """TrafficGenerator's arguments. `place` says where a file of the controller is on the generator's host."""
    settings: dict[str, Any] = {
        "SIZE": " ".join(map(str, traffic.sizes)),
        "TCP": traffic.protocol == "tcp",
        "SRC": "{}-{}".format(*traffic.sources),
        "DST": "{}-{}".format(*traffic.destinations),
        "PAYLOAD_TEXT": traffic.payload_text and quoted(traffic.payload_text),
    }
    plain = "src_port dst_port ttl flows distribution zipf churn payload pacing burst bidirectional track seed"
    settings |= {name.upper(): getattr(traffic, name) for name in plain.split()}
    for name in ("routes", "rules", "payload_file", "capture"):
        if path := getattr(traffic, name):
            settings[name.upper()] = quoted(place(path))
    for prefix, port in zip(("", "REPLY_"), ports, strict=False):
        settings |= {f"{prefix}SRC_MAC": port.mac, f"{prefix}DST_MAC": port.peer_mac}
    settings |= {name.upper(): mac for name in ("src_mac", "dst_mac") if (mac := getattr(traffic, name))}
    return _arguments(settings)


def load_arguments(load: Load) -> str:
    return _arguments(
        {
            "RATE": load.pps,
            "DURATION": f"{load.duration_s:.9f}",
            "LIMIT": load.packets,
            "LATENCY": load.latency,
            "TIMELINE": load.timeline_s and f"{load.timeline_s:.9f}",
        }
    )


def _timeline(rows: list[Report]) -> Timeline:
    values: dict[str, list[float | None]] = {
        name: [row[key] * 1e3 / (row["end_ns"] - row["start_ns"]) for row in rows]
        for name, key in (("offered_mpps", "offered"), ("mpps", "received"))
    }
    if "returned" in rows[0]:
        values["loss_percent"] = [100 - 100 * r["returned"] / r["offered"] if r["offered"] else None for r in rows]
    if any(row["probes"] for row in rows):
        values["latency_mean_us"] = [r["latency_total_ns"] / r["probes"] / 1e3 if r["probes"] else None for r in rows]
        values["latency_max_us"] = [r["latency_max_ns"] / 1e3 if r["probes"] else None for r in rows]
    return Timeline(time_s=[row["start_ns"] / 1e9 for row in rows], values=values)


def _invalid(report: Report) -> str | None:
    if report["truncated"]:
        return "there were too few buffers for whole jumbo frames"
    if report["counters"]["foreign"] > max(report["offered"] / 2, report["received"]):
        return (
            "most of what came back was not the traffic that was sent: the device answers with ARP or ICMP, "
            "or else it changes payloads, which needs traffic.track: false"
        )
    return None


def counts_from(report: Report, traffic: Traffic) -> Counts:
    """Reads the `report` handler's JSON."""
    details: Report = {name: report[name] for name in ("capture_frames", "capture_skipped") if name in report}
    if report["worst_lateness_ns"]:
        details["worst_lateness_us"] = report["worst_lateness_ns"] / 1e3
    nominal_bytes = sum(traffic.sizes) / len(traffic.sizes)
    latency = None
    if "latency_ns" in report:
        latency = latency_of(report["latency_ns"], report["probes_sent"] - report["probes_received"])
    return Counts(
        offered=report["offered"],
        received=report["received"],
        duration_s=report["duration_ns"] / 1e9,
        frame_bytes=report["made_bytes"] / report["made"] if traffic.capture and report["made"] else nominal_bytes,
        latency=latency,
        timeline=_timeline(report["timeline"]) if "timeline" in report else None,
        counters=report["counters"],
        details=details,
        invalid=_invalid(report),
    )


class Tester(Generator):
    """A subclass opens `control`, behind which an element named `generator` answers."""

    def __init__(self, site: Site, traffic: Traffic) -> None:
        super().__init__(site, traffic)
        self.control: Control | None = None
        self._load = Load(0)
        self._began = 0.0

    def check(self) -> None:
        if any(isinstance(value, Path) for _, value in self.traffic):
            outputs = "".join(f"traffic[{n}] -> Discard;" for n in range(1 + self.traffic.bidirectional))
            config = f"traffic :: TrafficGenerator({self._arguments()}, ACTIVE false); {outputs}"
            checked = self.site.run([self.site.host.weir_dp, "--check", "-e", config], LOAD_S, check=False)
            if checked.code:
                raise BadInput(checked.stderr.strip().partition("TrafficGenerator")[2].lstrip("': ") or checked.stderr)

    def begin(self, load: Load) -> None:
        self._write("begin", load_arguments(load))
        self._load, self._began = load, time.monotonic()

    def finish(self) -> Counts:
        load = self._load
        # Each question interrupts the thread that sends, so none is asked before the end if that can be foreseen.
        least_s = load.duration_s
        if load.packets:
            least_s = min(least_s, load.packets / load.pps if load.pps else 0)
        self._pause(self._began + least_s + POLL_S)
        deadline = self._began + load.duration_s + LONGEST_DRAIN_S
        while not (counts := self._read("counts"))["finished"] and time.monotonic() < deadline:
            time.sleep(POLL_S)
        self._drain(counts)
        return counts_from(self._read("report"), self.traffic)

    def close(self) -> None:
        if self.control:
            self.control.close()
        self.control = None

    def _pause(self, until: float) -> None:
        """Sleeps, but notices within a second if the process has died."""
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 1))
            if left > 1 and self._connected().process.poll() is not None:
                return

    def _drain(self, counts: Report) -> None:
        deadline = time.monotonic() + max(LONGEST_DRAIN_S, self._load.drain_s)
        last_arrival = time.monotonic()
        while counts["received"] + counts["counters"].get("ring_overflow", 0) < counts["offered"]:
            if time.monotonic() > min(last_arrival + max(self._load.drain_s, Load.drain_s), deadline):
                return
            time.sleep(POLL_S)
            before, counts = counts, self._read("counts")
            if counts["received"] != before["received"]:
                last_arrival = time.monotonic()

    def _arguments(self) -> str:
        return traffic_arguments(self.traffic, self.site.ports, self.site.host.put)

    def _connected(self) -> Control:
        if not self.control:
            raise TestbedError("the generator is not open")
        return self.control

    def _read(self, handler: str) -> Report:
        report: Report = json.loads(self._connected().read(f"generator.{handler}"))
        return report

    def _write(self, handler: str, value: str, timeout: float | None = None) -> None:
        try:
            self._connected().write(f"generator.{handler}", value, timeout)
        except HandlerError as error:
            raise BadInput(str(error)) from None
