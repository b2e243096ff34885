"""What the trial loop asks of a generator, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

lazy from hdrh.histogram import HdrHistogram

from weir.agent import Port, Process, Site
from weir.model.run import Latency, Timeline
from weir.model.traffic import Traffic

LINK_WAIT_S = 15
"""A NIC can take several seconds to bring its link up once DPDK has started it."""
LONGEST_LATENCY_NS = 2**40
MISSED = "generator_missed"
"""The counter of frames that came back, and found the generator's ring full."""
UNSENT = "generator_unsent"
"""The counter of frames that count as offered, but that the generator's NIC did not take."""


@dataclass(frozen=True)
class Load:
    """One period of traffic."""

    duration_s: float
    pps: float | None = None
    """Over both directions. None: as fast as the generator can."""
    latency: bool = False
    packets: int | None = None
    """Stop after this many, if that comes first: a back-to-back burst, or a warm-up that visits every flow."""
    timeline_s: float | None = None
    """The width of a timeline's intervals, if one is wanted."""
    drain_s: float = 0.05
    """Missing packets count as lost once nothing has come for this long."""


@dataclass(frozen=True)
class Counts:
    """What one load came to. A reading that the generator cannot take is left out, never zero."""

    offered: int
    received: int
    duration_s: float
    """How long the generator really sent."""
    frame_bytes: float
    """The mean size of the offered frames, with the FCS."""
    latency: Latency | None = None
    timeline: Timeline | None = None
    counters: dict[str, int] = field(default_factory=dict)
    """Such as `reordered`, `duplicates`, `foreign` (frames that were not ours) and `ring_overflow`."""
    details: dict[str, Any] = field(default_factory=dict)
    invalid: str | None = None
    """Why these counts must not be used, for causes that only the generator can see."""


def latency_of(values: Sequence[Sequence[int]], lost: int, clock: str = "tsc") -> Latency:
    """From pairs of nanoseconds and their count."""
    histogram = HdrHistogram(1, LONGEST_LATENCY_NS, 3)
    for nanoseconds, count in values:
        histogram.record_value(min(nanoseconds, LONGEST_LATENCY_NS), count)
    return Latency(histogram=histogram.encode().decode(), lost=lost, clock=clock)


def own_loss(counters: Mapping[str, int], load: Load) -> str | None:
    """Why frames that the generator itself lost spoil a load. Under a flood they only make the rate a lower bound."""
    if not load.pps and not load.packets:
        return None
    if unsent := counters.get(UNSENT):
        return f"the generator's own port did not take {unsent:,} frames"
    if missed := counters.get(MISSED):
        return f"the generator itself dropped {missed:,} frames that came back"
    return None


class Generator(ABC):
    """Lives as long as one start of the device: `open`, then any number of `begin` and `finish`, then `close`.

    A new generator is one module in this package, named as scenarios name it, with one subclass.
    Failures raise TestbedError.
    """

    settings: ClassVar[frozenset[str]] = frozenset(Traffic.model_fields)
    """The traffic settings that it honours. Changing any other is refused."""
    inside_device: ClassVar[bool] = False
    """It has no process: `site` is the device's, and `prepare` must come before the device starts."""

    def __init__(self, site: Site, traffic: Traffic) -> None:
        self.site = site
        self.traffic = traffic

    @classmethod
    def refusals(cls, traffic: Traffic, ports: Sequence[Port] = (), latency: bool = False) -> list[str]:
        """Why it cannot do this job. It touches no host, so that the answer comes before the run."""
        reasons = [f"it cannot honour traffic.{name}" for name in sorted(traffic.changed - cls.settings)]
        if latency and not traffic.track:
            reasons.append("latency needs traffic.track")
        if traffic.bidirectional and len(ports) == 1:
            reasons.append("bidirectional traffic needs two ports")
        return reasons

    def missing(self) -> str | None:
        """What its host lacks, such as an outside tool. The case is then skipped."""
        return None

    def check(self) -> None:  # noqa: B027
        """Raises BadInput if a file that the traffic names cannot be used. Called before the run."""

    def prepare(self) -> dict[str, str]:
        """Called before the device starts. Returns what to add to the device's environment."""
        return {}

    @abstractmethod
    def open(self, device: Process | None = None) -> None:
        """Called once the device has started. Returns when a load could begin."""

    @abstractmethod
    def begin(self, load: Load) -> None:
        """Starts sending and returns at once, so that the caller can cause events meanwhile."""

    @abstractmethod
    def finish(self) -> Counts:
        """Waits for the load to end and drain, and then counts."""

    @abstractmethod
    def close(self) -> None:
        """Ends what `open` started. Safe at any time, and more than once."""

    def run(self, load: Load) -> Counts:
        self.begin(load)
        return self.finish()
