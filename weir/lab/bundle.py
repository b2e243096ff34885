"""The archive that deployment sends to a host: the built dataplane, and the sources to build it there."""

import hashlib
import os
import tarfile
import tempfile
from pathlib import Path

from weir.model import install
from weir.model.errors import TestbedError

KEPT = 4


def _members() -> dict[str, Path]:
    program = install.dataplane().resolve()
    if not program.is_file():
        raise TestbedError(f"there is no {program} to deploy; run `make`")
    prefix = program.parent.parent
    files = prefix.glob("share/weir/**/*")
    build_files = install.PLAYBOOKS / "roles/deploy/files"
    return {
        "bin/weir-dp": program,
        **{str(path.relative_to(prefix)): path for path in sorted(files) if path.is_file()},
        **{f"share/weir/{path.name}": path for path in sorted(build_files.iterdir())},
    }


def bundle() -> dict[str, str]:
    """The `archive` on this machine, and the `digest` of its content, which names it on every host."""
    members = _members()
    content = hashlib.sha256()
    for name, path in members.items():
        content.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    digest = content.hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "weir/bundles")
    archive = cache / f"{digest}.tar.gz"
    if not archive.exists():
        cache.mkdir(parents=True, exist_ok=True)
        for old in sorted(cache.glob("*.tar.gz"), key=lambda path: -path.stat().st_mtime)[KEPT:]:
            old.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            with tarfile.open(f"{scratch}/draft", "w:gz", compresslevel=1, dereference=True) as tar:
                for name, path in members.items():
                    tar.add(path, name)
            Path(scratch, "draft").replace(archive)
    archive.touch()
    return {"digest": digest, "archive": str(archive)}
