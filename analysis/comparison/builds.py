"""Builds weir-dp from a git revision or a source folder, for an A/B run."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from weir.model.errors import BadInput
from weir.model.install import PROGRAMS


def dataplane(source: str, repository: Path, announce: Callable[[str], object] = print) -> Path:
    """The program that `source` names: a file as it is, a folder of sources, or else a revision."""
    path = Path(source).expanduser()
    if path.is_file():
        return path.resolve()
    is_tree = (path / "meson.build").is_file()
    name = "tree-" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:16] if is_tree else _commit(source, repository)
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir" / "builds" / name
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    program, finished = folder / "install" / "bin" / "weir-dp", folder / "finished"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A commit never changes. A folder may have, which the build system finds out.
        if is_tree or not finished.exists():
            announce(f"Building {source} in {folder}")
            _build(source, path.resolve() if is_tree else _check_out(name, repository, folder), folder)
            finished.touch()
    if not program.is_file():
        raise BadInput(f"{source} builds no weir-dp")
    return program


def _run(purpose: str, *command: str | Path) -> str:
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        raise BadInput(f"cannot {purpose}: {command[0]} is not installed") from None
    if done.returncode:
        ending = "\n".join((done.stdout + done.stderr).strip().splitlines()[-20:])
        raise BadInput(f"cannot {purpose}: {ending}")
    return done.stdout.strip()


def _commit(revision: str, repository: Path) -> str:
    purpose = f"find {revision!r} as a program, a source folder or a revision in {repository.absolute()}"
    return _run(purpose, "git", "-C", repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _check_out(commit: str, repository: Path, folder: Path) -> Path:
    """From an archive, which leaves the repository and its working tree alone."""
    tree, archive, purpose = folder / "source", folder / "source.tar", f"check out {commit}"
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    top = _run(purpose, "git", "-C", repository, "rev-parse", "--show-toplevel")
    _run(purpose, "git", "-C", top, "archive", "--output", archive, commit)
    _run(purpose, "tar", "-xf", archive, "-C", tree)
    archive.unlink()
    return tree


def _build(source: str, tree: Path, folder: Path) -> None:
    purpose, build = f"build {source}", folder / "build"
    _run(purpose, "meson", "setup", "--reconfigure", "--prefix", folder / "install", "--libdir", "lib", build, tree)
    _run(purpose, "meson", "install", "-C", build, "--quiet")
