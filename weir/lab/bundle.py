"""The archive that deployment sends to a host: the built dataplane, and the sources to build it there."""

import fcntl
import hashlib
import os
import tarfile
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


def _pack(members: dict[str, Path], archive: Path) -> None:
    for old in sorted(archive.parent.glob("*.tar.gz"), key=lambda path: -path.stat().st_mtime)[KEPT:]:
        old.unlink()
    draft = archive.with_name("draft")
    with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as tar:
        for name, path in members.items():
            tar.add(path, name)
    draft.replace(archive)


def bundle() -> dict[str, str]:
    """The `archive` on this machine, and the `digest` of its content, which names it on every host."""
    members = _members()
    content = hashlib.sha256()
    for name, path in members.items():
        content.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    digest = content.hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "weir/bundles")
    archive = cache / f"{digest}.tar.gz"
    cache.mkdir(parents=True, exist_ok=True)
    # Ansible asks once for each host, at the same time.
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            _pack(members, archive)
        archive.touch()
    return {"digest": digest, "archive": str(archive)}
