"""What every part of a scenario is built from: a strict base class and the units that people type."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, WithJsonSchema

from weir.model.errors import suggestion


class Model(BaseModel):
    """An unknown key is an error, since a misspelt setting would silently measure something else."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def quantity(value: Any, units: Mapping[str, float], example: str) -> Any:
    """Turn text such as `20 ms` into a number. Anything but text is left for Pydantic to judge."""
    if isinstance(value, bool):
        raise ValueError(f"expected {example}")
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*(\S*)\s*", value.lower())
    if not match or match[2] not in units:
        raise ValueError(f"expected {example}, not {value!r}")
    return float(match[1]) * units[match[2]]


def _prefixed(*units: str) -> dict[str, float]:
    return {prefix + unit: 1000.0**power for power, prefix in enumerate(["", "k", "m", "g"]) for unit in ("", *units)}


def _seconds(value: Any) -> Any:
    units = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60, "h": 3600}
    return quantity(value, units, "a time such as 2, 500ms or 10min")


def _ratio(value: Any) -> Any:
    return quantity(value, {"": 1, "%": 0.01}, "a ratio such as 0.005 or 0.5%")


def packet_rate(value: Any) -> Any:
    return quantity(value, _prefixed("pps"), "a packet rate such as 250k or 1.5Mpps")


def _bit_rate(value: Any) -> Any:
    return quantity(value, _prefixed("bps", "b/s", "bit/s"), "a bit rate such as 10G or 100Mbps")


def _bytes(value: Any) -> Any:
    units = {"": 1.0, "b": 1.0}
    for power, prefix in enumerate("kmgt", 1):
        units |= dict.fromkeys([prefix, f"{prefix}b"], 1000.0**power)
        units |= dict.fromkeys([f"{prefix}i", f"{prefix}ib"], 1024.0**power)
    return quantity(value, units, "a size such as 500MB or 16GiB")


def _existing(path: Path, info: ValidationInfo) -> Path:
    context = info.context or {}
    found = (Path(context.get("folder", ".")) / path.expanduser()).absolute()
    made_later = "prepared" in context and found.is_relative_to(context["prepared"])
    if not made_later and not found.is_file():
        neighbours = [file.name for file in found.parent.glob("*")]
        raise ValueError(f"there is no file {found}{suggestion(found.name, neighbours, list_all=False)}")
    return found


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})

Seconds = Annotated[float, Field(gt=0), BeforeValidator(_seconds), _NUMBER_OR_TEXT]
Offset = Annotated[float, Field(ge=0), BeforeValidator(_seconds), _NUMBER_OR_TEXT]
Ratio = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_ratio), _NUMBER_OR_TEXT]
CoreShare = Annotated[float, Field(ge=0.01, le=1024), BeforeValidator(_ratio), _NUMBER_OR_TEXT]
PacketRate = Annotated[float, Field(gt=0), BeforeValidator(packet_rate), _NUMBER_OR_TEXT]
BitRate = Annotated[float, Field(gt=0), BeforeValidator(_bit_rate), _NUMBER_OR_TEXT]
Bytes = Annotated[float, Field(ge=0), BeforeValidator(_bytes), _NUMBER_OR_TEXT]
Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=40)]
Scalar = bool | int | float | str
LocalFile = Annotated[Path, AfterValidator(_existing)]
"""A file on the controller. A relative path starts at the scenario's folder."""
