"""Latency histograms in HdrHistogram's V2 encoding, reduced to their occupied buckets so that merging is cheap."""

import base64
import math
import struct
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pyhdrh
from hdrh.histogram import HdrHistogram
from numpy.typing import NDArray

from weir.model.metrics import PERCENTILES
from weir.model.run_folder import RunError

_ENVELOPE = 8
"""Bytes before the compressed part: a cookie and a length."""

_HEADER = struct.Struct(">I8xIQQ8x")
"""The cookie, the significant digits, and the lowest and highest value."""

_COOKIE = 0x1C849303


@cache
def samples_needed(percent: float) -> int:
    """With fewer samples, even the largest is below the true percentile more than 5% of the time."""
    return math.ceil(math.log(0.05) / math.log(percent / 100))


@cache
def _layout(lowest: int, highest: int, digits: int, _thread: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each bucket's highest value in microseconds, and room to decode into.

    The library's own decoding makes a new histogram each time, which was most of the time of a large report.
    """
    shape = HdrHistogram(lowest, highest, digits)
    following = np.arange(shape.counts_len) + 1
    doublings = np.maximum((following >> shape.sub_bucket_half_count_magnitude) - 1, 0)
    edges = (following - doublings * shape.sub_bucket_half_count) * 2.0 ** (doublings + shape.unit_magnitude)
    return (edges - 1) / 1000, np.zeros(shape.counts_len, dtype=np.int64)


@dataclass(frozen=True)
class Histogram:
    microseconds: NDArray[np.float64]
    """Of every bucket. Histograms of one layout share it."""
    buckets: NDArray[np.intp]
    """Those occupied, ascending."""
    counts: NDArray[np.int64]

    @classmethod
    def decode(cls, text: str) -> Self:
        try:
            data = zlib.decompress(base64.b64decode(text)[_ENVELOPE:])
            cookie, digits, lowest, highest = _HEADER.unpack_from(data)
            if cookie & ~0xF0 != _COOKIE:
                raise ValueError("not in the V2 encoding")
            microseconds, room = _layout(lowest, highest, digits, threading.get_ident())
            found = pyhdrh.decode(data, _HEADER.size, room.ctypes.data, len(room), room.itemsize)
        except (ValueError, IndexError, OverflowError, struct.error, zlib.error) as error:
            _layout.cache_clear()  # the room may be half written
            raise RunError(f"damaged latency histogram: {error}") from None
        start = max(found["min_nonzero_index"], 0)
        used = room[start : found["max_nonzero_index"] + 1]
        (occupied,) = (used != 0).nonzero()
        counts = used[occupied]
        used.fill(0)
        return cls(microseconds, occupied + start, counts)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        edges = max((part.microseconds for part in parts), key=lambda each: each[-1])
        counts = np.zeros(len(edges), dtype=np.int64)
        for part in parts:
            same = part.microseconds is edges
            np.add.at(counts, part.buckets if same else edges.searchsorted(part.values), part.counts)
        (occupied,) = counts.nonzero()
        return cls(edges, occupied, counts[occupied])

    def encode(self, digits: int) -> str:
        """With so many significant digits."""
        made = HdrHistogram(1, round(self.microseconds[-1] * 1000), digits)
        for value, count in zip(self.values.tolist(), self.counts.tolist(), strict=True):
            made.record_value(round(value * 1000), count)
        return str(made.encode().decode())

    @property
    def values(self) -> NDArray[np.float64]:
        """Of the occupied buckets, in microseconds."""
        return self.microseconds[self.buckets]

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def at(self, percents: Sequence[float] | NDArray[np.float64]) -> NDArray[np.float64]:
        cumulative = self.counts.cumsum()
        ranks = np.ceil(np.multiply(percents, cumulative[-1] / 100) - 1e-6).astype(np.int64)
        return np.asarray(self.microseconds[self.buckets[cumulative.searchsorted(ranks)]])

    def metrics(self) -> dict[str, float]:
        """The mean, the maximum, and the percentiles that there are enough samples for."""
        if not (total := self.total):
            return {}
        found = zip(PERCENTILES.items(), self.at(list(PERCENTILES.values())).tolist(), strict=True)
        return {
            "latency_mean_us": float((self.values * self.counts).sum()) / total,
            **{f"latency_{name}_us": value for (name, percent), value in found if total >= samples_needed(percent)},
            "latency_max_us": float(self.microseconds[self.buckets[-1]]),
        }
