"""What a run lacks, and which of its records need care."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from weir.analysis.estimates import Factors, Row, case_key


class Gap(NamedTuple):
    factors: Factors
    measure: str
    status: str
    """missing, failed, skipped, invalid or bounded."""
    reason: str
    records: int


def find_gaps(planned: Iterable[Factors], trials: list[Row], outcomes: list[Row]) -> list[Gap]:
    found: dict[tuple[object, ...], Gap] = {}
    seen = set()
    for record in (*trials, *outcomes):
        factors = record.get("factors", {})
        seen.add(case := case_key(factors))
        if status := _status(record):
            first = Gap(factors, record["measure"], status, record.get("reason") or "", 0)
            # Reasons that differ only in their numbers are one reason, and the first stands for all.
            kind = case, first.measure, status, re.sub(r"\d[\d,.]*", "", first.reason)
            gap = found.get(kind, first)
            found[kind] = gap._replace(records=gap.records + 1)
    # A record may hold more factors than its planned case, such as a load.
    planned = list(planned)
    shapes = {frozenset(case) for case in planned}
    seen = {frozenset(item for item in key if item[0] in shape) for key in seen for shape in shapes}
    missing = [Gap(case, "", "missing", "no record", 0) for case in planned if case_key(case) not in seen]
    return [*found.values(), *missing]


def _status(record: Row) -> str | None:
    if record.get("status") in ("failed", "skipped"):
        return str(record["status"])
    if not record.get("valid", True):
        return "invalid"
    return "bounded" if record.get("bound") and record.get("purpose", "sample") == "sample" else None
