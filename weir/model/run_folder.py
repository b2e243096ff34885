"""Writes and reads a run folder, so that a crash at any moment loses no finished record."""

import os
import time
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError
from pydantic_core import from_json

from weir.model.errors import BadInput
from weir.model.run import FORMAT, Manifest, Outcome, Trial

MANIFEST = "manifest.json"
TRIALS = "trials.jsonl"
OUTCOMES = "outcomes.jsonl"


class RunError(BadInput, ValueError):
    """A run cannot be read, written or analysed as asked."""


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Opens a run that exists."""
        self.path = Path(path)
        self.logs = self.path / "logs"
        self.telemetry = self.path / "telemetry"
        self.figures = self.path / "figures"
        self.report = self.path / "report.html"
        self.manifest = _read_manifest(self.path / MANIFEST)

    @classmethod
    def create(cls, path: str | os.PathLike[str], manifest: Manifest) -> Self:
        """Starts a run. Refuses a folder that already holds results."""
        path = Path(path)
        if any((path / name).exists() and (path / name).stat().st_size for name in (TRIALS, OUTCOMES)):
            raise RunError(f"{path} already holds a run; choose another folder, or go on with --resume")
        (path / "logs").mkdir(parents=True, exist_ok=True)
        (path / TRIALS).touch()
        _write_manifest(path / MANIFEST, manifest)
        return cls(path)

    def save_manifest(self) -> None:
        _write_manifest(self.path / MANIFEST, self.manifest)

    def finish(
        self, status: Literal["complete", "interrupted", "failed"] = "complete", error: str | None = None
    ) -> None:
        self.manifest.status = status
        self.manifest.error = error
        self.manifest.finished_at = time.time()
        self.save_manifest()

    def append(self, record: Trial | Outcome) -> None:
        """Returns once the record is on the disk."""
        unset = {name for name, value in record if value in (None, {}) and name != "intended_pps"}
        line = record.model_dump_json(exclude=unset).encode() + b"\n"
        with (self.path / (TRIALS if isinstance(record, Trial) else OUTCOMES)).open("a+b") as file:
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.seek(0)
                text = file.read()
                start = text.rfind(b"\n") + 1
                if _is_torn(text[start:]):
                    file.truncate(start)
                else:
                    line = b"\n" + line
            file.write(line)
            file.flush()
            os.fsync(file.fileno())

    def trials(self) -> list[Trial]:
        return [Trial.model_validate(row) for row in self.rows(TRIALS)]

    def outcomes(self) -> list[Outcome]:
        return [Outcome.model_validate(row) for row in self.rows(OUTCOMES)]

    def rows(self, name: str) -> list[dict[str, Any]]:
        """The records of a file as plain data, without the last if a crash cut it short."""
        path = self.path / name
        lines = path.read_bytes().split(b"\n") if path.exists() else [b""]
        if _is_torn(lines[-1]):
            lines.pop()
        rows = []
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = from_json(line)
            except ValueError as error:
                raise RunError(f"{path}:{number}: damaged record: {error}") from None
            if not isinstance(row, dict):
                raise RunError(f"{path}:{number}: damaged record: not a JSON object")
            rows.append(row)
        return rows


def _is_torn(line: bytes) -> bool:
    try:
        from_json(line)
    except ValueError:
        return True
    return False


def _read_manifest(path: Path) -> Manifest:
    try:
        data = from_json(path.read_bytes())
    except OSError as error:
        raise RunError(f"{path.parent} is not a run folder: {path.name}: {error.strerror}") from None
    except ValueError as error:
        raise RunError(f"{path}: {error}") from None
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise RunError(f"{path} has format {data['format']}, and this Weir reads up to {FORMAT}; upgrade Weir")
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise RunError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _write_manifest(path: Path, manifest: Manifest) -> None:
    draft = path.with_suffix(".tmp")
    with draft.open("w", encoding="utf-8") as file:
        file.write(manifest.model_dump_json(indent=2) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
