"""One function for each kind of measure. Each is a function of its trials' results, so that it can be resumed."""

from collections.abc import Callable
from typing import Any

from weir.loop.bench import Bench
from weir.loop.measures import fixed, rfc2544, search, soak
from weir.model.measure import AnyMeasure

_KINDS: dict[str, Callable[[Bench, Any], None]] = {
    "capacity": fixed.capacity,
    "latency": fixed.latency,
    "timeline": fixed.timeline,
    "observe": fixed.observe,
    "search": search.search,
    "throughput": search.search,
    "frame_loss": rfc2544.frame_loss,
    "back_to_back": rfc2544.back_to_back,
    "soak": soak.soak,
}


def take(bench: Bench, name: str, measure: AnyMeasure) -> None:
    bench.measure = name
    _KINDS[measure.kind](bench, measure)
