"""Gives each party what it may know. dataplane/splitbox/bundle.h describes the parts."""

import base64
import hashlib
import json
import os
import secrets
import struct
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any

from weir.model.errors import BadInput
from weir.splitbox.tree import ACTION_BYTES, Tree

FORMAT = 1
SECRET_BYTES = 32
BLINDED_BYTES = 64
MAX_HASHES = 1 << 23
USUAL_WINDOW, LEAST_WINDOW = 2048, 512
USUAL_RING_BYTES, MAX_RING_BYTES = 128 << 20, 16 << 30

Bundle = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    processors: int = 2
    paper: bool = False
    window: int | None = None
    """How many packets may be on their way at once."""
    packets_per_key: int = 1
    blinds: int = 1024
    dummies: float = 0


def make_bundles(tree: Tree, settings: Settings) -> dict[str, Bundle]:
    names = ["entry", "client", *(f"processor{number + 1}" for number in range(settings.processors))]
    shared = {(low, high): secrets.token_bytes(SECRET_BYTES) for low in (0, 1) for high in range(low + 1, len(names))}
    header = tree.header
    common = {
        "format": FORMAT,
        "scheme": "paper" if settings.paper else "default",
        "processors": settings.processors,
        "window": _window(tree, settings),
        "packets_per_key": settings.packets_per_key,
        "width": header.width,
    }
    entry, client, *processors = bundles = [
        common
        | {
            "party": party,
            "secrets": b"".join(
                shared.get((min(party, peer), max(party, peer)), bytes(SECRET_BYTES)) for peer in range(len(names))
            ),
        }
        for party in range(len(names))
    ]
    entry["lanes"] = b"".join(struct.pack("<BBH", *lane) for lane in header.lanes)
    entry["thresholds"] = b"".join(struct.pack("<3H", *test, bit) for test, bit in header.thresholds.items())
    entry["reach"] = struct.pack("<256H", *header.reach)
    steps = tree.packed_steps()
    for processor in processors:
        processor.update(
            steps=steps, mask_count=len(tree.masks), entry_count=len(tree.entries), leaf_count=len(tree.actions)
        )
    masks = _strings(tree, (tree.numbered(mask, mask) for mask in tree.masks))
    if settings.paper:
        blinds, hashes = _blinds_and_hashes(tree, settings.blinds)
        entry.update(blinds=blinds, blind_count=settings.blinds, dummies=settings.dummies)
        client.update(blinds=blinds, blind_count=settings.blinds)
        shares = {action: _shares(action, len(processors)) for action in set(tree.actions)}
        for number, processor in enumerate(processors):
            own = b"".join(shares[action][number] for action in tree.actions)
            processor.update(masks=masks, hashes=hashes, blind_count=settings.blinds, actions=own)
    else:
        entry.update(masks=masks, mask_count=len(tree.masks))
        client.update(values=_strings(tree, (tree.numbered(*match) for match in tree.entries)))
        client.update(entry_count=len(tree.entries), actions=b"".join(tree.actions), leaf_count=len(tree.actions))
    return dict(zip(names, bundles, strict=True))


def _strings(tree: Tree, numbers: Iterable[int]) -> bytes:
    return b"".join(number.to_bytes(tree.header.width, "little") for number in numbers)


def _window(tree: Tree, settings: Settings) -> int:
    each = tree.header.width if settings.paper else 8 * (len(tree.masks) + len(tree.entries))
    if settings.window is None:
        return max(LEAST_WINDOW, min(USUAL_WINDOW, 1 << (USUAL_RING_BYTES // each).bit_length() - 1))
    if settings.window * each > MAX_RING_BYTES:
        raise BadInput(f"--window {settings.window} would take more than {MAX_RING_BYTES >> 30} GiB at each processor")
    return settings.window


def _blinds_and_hashes(tree: Tree, count: int) -> tuple[bytes, bytes]:
    if count * len(tree.entries) > MAX_HASHES:
        raise BadInput(
            f"{count:,} blinds for {len(tree.entries):,} entries make more than {MAX_HASHES:,} hashes; "
            f"use --blinds {MAX_HASHES // len(tree.entries)} or fewer"
        )
    width = tree.header.width
    blinds = [secrets.token_bytes(width + BLINDED_BYTES) for _ in range(count)]
    entries = [(tree.numbered(mask, mask), tree.numbered(mask, value)) for mask, value in tree.entries]
    hashes = bytearray()
    for blind in (int.from_bytes(each[:width], "little") for each in blinds):
        for mask, value in entries:
            hashes += hashlib.sha1((blind & mask ^ value).to_bytes(width, "little")).digest()
    return b"".join(blinds), bytes(hashes)


def _shares(action: bytes, count: int) -> list[bytes]:
    random = [secrets.randbits(8 * ACTION_BYTES) for _ in range(count - 1)]
    return [share.to_bytes(ACTION_BYTES) for share in [*random, reduce(xor, random, int.from_bytes(action))]]


def write_bundles(bundles: dict[str, Bundle], folder: Path, replace: bool = False) -> list[Path]:
    """No file is readable by others at any moment, and none is replaced until all are written."""
    paths = [folder / f"{name}.bundle" for name in bundles]
    try:
        if not replace and (taken := next((path for path in paths if path.exists()), None)):
            raise BadInput(f"{taken} exists; choose another folder, or replace it with --force")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as private:
            drafts = [Path(private, path.name) for path in paths]
            for draft, bundle in zip(drafts, bundles.values(), strict=True):
                with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                    json.dump(bundle, file, indent=1, default=lambda data: base64.b64encode(data).decode())
            for draft, path in zip(drafts, paths, strict=True):
                draft.replace(path)
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}") from None
    return paths
