"""Latency histograms, reduced to their occupied buckets so that merging is cheap."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from weir.model.metrics import PERCENTILES
from weir.model.run_folder import RunError


def samples_needed(percent: float) -> int:
    """With fewer samples, even the largest is below the true percentile more than 5% of the time."""
    return math.ceil(math.log(0.05) / math.log(percent / 100))


@dataclass(frozen=True)
class Histogram:
    microseconds: NDArray[np.float64]
    """The highest value of each bucket, ascending."""
    counts: NDArray[np.int64]

    @classmethod
    def decode(cls, text: str) -> Self:
        from hdrh.codec import HdrCookieException, HdrHistogramEncoder, HdrLengthException
        from hdrh.histogram import HdrHistogram

        try:
            payload = HdrHistogramEncoder.decode(text)
            header = payload.payload
            shape = header.lowest_trackable_value, header.highest_trackable_value, header.significant_figures
            decoded = HdrHistogram(*shape, hdr_payload=payload)
        except (ValueError, zlib.error, HdrCookieException, HdrLengthException) as error:
            raise RunError(f"damaged latency histogram: {error!r}") from None
        counts = np.frombuffer(decoded.counts, dtype=np.int64)
        occupied = np.flatnonzero(counts != 0)
        # The library converts one index at a time, which takes longer than all the rest of a report.
        following = occupied + 1
        doublings = np.maximum((following >> decoded.sub_bucket_half_count_magnitude) - 1, 0)
        edges = (following - doublings * decoded.sub_bucket_half_count) << (doublings + decoded.unit_magnitude)
        return cls((edges - 1) / 1000, counts[occupied])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        values, bucket = np.unique(np.concatenate([part.microseconds for part in parts]), return_inverse=True)
        return cls(values, np.bincount(bucket, np.concatenate([part.counts for part in parts])).astype(np.int64))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def at(self, percents: Sequence[float] | NDArray[np.float64]) -> NDArray[np.float64]:
        cumulative = self.counts.cumsum()
        ranks = np.ceil(np.asarray(percents) / 100 * cumulative[-1] - 1e-6)
        return np.asarray(self.microseconds[np.searchsorted(cumulative, ranks)])

    def metrics(self) -> dict[str, float]:
        """The mean, the maximum, and the percentiles that there are enough samples for."""
        if not (total := self.total):
            return {}
        values = zip(PERCENTILES.items(), self.at(list(PERCENTILES.values())).tolist(), strict=True)
        return {
            "latency_mean_us": float((self.microseconds * self.counts).sum()) / total,
            **{f"latency_{name}_us": value for (name, percent), value in values if total >= samples_needed(percent)},
            "latency_max_us": float(self.microseconds[-1]),
        }
