"""The scenario's own `metrics:`, read from handlers, commands and logs."""

import json
import math
import re
from collections.abc import Mapping

from weir.devices import Device
from weir.model.errors import TestbedError
from weir.model.role import Reading

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def read(name: str, reading: Reading, device: Device) -> float | None:
    """None when the role has not said it yet."""
    if reading.handler:
        text = device.handlers().read(reading.handler)
    elif reading.run:
        text = device.site.run(device.fill(reading.run), env=device.environment()).stdout
    else:
        text = device.process.output() if device.process else ""
    try:
        return number_in(text, reading) * reading.scale
    except ValueError, LookupError, TypeError:
        if reading.log or not text.strip():
            return None
        raise TestbedError(f"metrics.{name}: {device.site.name} gave no such number in {text.strip()!r:.200}") from None


def number_in(text: str, reading: Reading) -> float:
    if reading.pattern:
        text = [match[1] for match in re.finditer(reading.pattern, text, re.MULTILINE)][-1]
    if reading.field:
        value = json.loads(text)
        for key in reading.field.split("."):
            value = value[int(key)] if isinstance(value, list) else value[key]
        text = str(value)
    [number] = re.findall(_NUMBER, {"true": "1", "false": "0"}.get(text.strip().lower(), text))
    if not math.isfinite(float(number)):
        raise ValueError(number)
    return float(number)


def derive(
    readings: Mapping[str, Reading],
    before: Mapping[str, float],
    after: Mapping[str, float],
    seconds: float,
    packets: float,
) -> dict[str, float]:
    metrics = {}
    for name, value in after.items():
        take = readings[name].take
        if take == "value":
            metrics[name] = value
        elif name in before and (divisor := {"difference": 1, "rate": seconds, "per_packet": packets}[take]):
            metrics[name] = (value - before[name]) / divisor
    return metrics
