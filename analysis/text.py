"""Numbers, levels and cases as people read them."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from weir.analysis.estimates import Estimate

BOUND_SIGNS = {None: "", "lower": "≥", "upper": "≤", "unknown": "?"}


def number(value: float) -> str:
    """Three significant digits, and more only to the left of the point."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0 or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def percent(change: float) -> str:
    return f"{change:+.1%}" if math.isfinite(change) else number(change)


def level(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def case(factors: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={level(value)}" for name, value in factors.items())


def value(estimate: Estimate) -> str:
    return BOUND_SIGNS[estimate.bound] + number(estimate.value) + "*" * estimate.modelled


def with_interval(estimate: Estimate) -> str:
    if math.isnan(estimate.low) or estimate.bound:
        return value(estimate)
    return f"{value(estimate)} [{number(estimate.low)}, {number(estimate.high)}]"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings, as dotted names and text."""
    for name, item in settings.items():
        if isinstance(item, Mapping):
            yield from flatten(item, f"{prefix}{name}.")
        elif item is not None:
            yield prefix + name, json.dumps(item, ensure_ascii=False) if isinstance(item, list) else level(item)
