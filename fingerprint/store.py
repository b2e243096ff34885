"""The telemetry folder of a run. Each flush adds files and changes none, so a resumed run only adds more."""

import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from weir.fingerprint.metrics import METRICS
from weir.fingerprint.model import Deployment, Resource
from weir.model.run import Level


class Deployed(BaseModel):
    levels: dict[str, Level]
    roles: dict[str, Deployment]


class Resources(BaseModel):
    interval_s: float
    hardware: dict[str, list[Resource]] = {}
    cases: list[Deployed] = []


def write(folder: Path, rows: list[dict[str, Any]], resources: Resources) -> None:
    present = {name for row in rows for name in row}
    columns = {"started_at": pa.float64(), "host": pa.string(), "role": pa.string(), "step": pa.int32()}
    columns |= {name: pa.float32() for name in ("time_s", "interval_s", *METRICS) if name in present}
    folder.mkdir(exist_ok=True)
    draft, stem = folder / "draft", folder / str(time.time_ns())
    draft.write_text(resources.model_dump_json(exclude_defaults=True), encoding="utf-8")
    draft.replace(stem.with_suffix(".json"))
    pq.write_table(pa.Table.from_pylist(rows, pa.schema(columns)), draft, compression="zstd")
    draft.replace(stem.with_suffix(".parquet"))


def read_resources(folder: Path) -> list[Resources]:
    """The oldest first."""
    return [Resources.model_validate_json(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
