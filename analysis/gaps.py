"""What a run lacks, and which of its records need care."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from weir.analysis.estimates import Factors, Row, case_key
from weir.model.run import Level


class Gap(NamedTuple):
    factors: Factors
    measure: str
    status: str
    """missing, failed, skipped, invalid or bounded."""
    reason: str
    records: int


def find_gaps(planned: Iterable[Factors], trials: list[Row], outcomes: list[Row]) -> list[Gap]:
    counts: Counter[tuple[tuple[tuple[str, Level], ...], str, str, str]] = Counter()
    seen = set()
    for record in (*trials, *outcomes):
        factors = record.get("factors", {})
        seen.add(case_key(factors))
        if status := _status(record):
            counts[tuple(factors.items()), record["measure"], status, record.get("reason") or ""] += 1
    gaps = [Gap(dict(key[0]), *key[1:], count) for key, count in counts.items()]
    # A record may hold more factors than its planned case, such as a load.
    planned = list(planned)
    shapes = {frozenset(case) for case in planned}
    seen = {frozenset(item for item in key if item[0] in shape) for key in seen for shape in shapes}
    return gaps + [Gap(case, "", "missing", "no record", 0) for case in planned if case_key(case) not in seen]


def _status(record: Row) -> str | None:
    if record.get("status") in ("failed", "skipped"):
        return str(record["status"])
    if not record.get("valid", True):
        return "invalid"
    return "bounded" if record.get("bound") and record.get("purpose", "sample") == "sample" else None
