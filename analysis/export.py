"""A copy of a run that can be published: small, and without the paths and names of the machines that made it."""

import getpass
import json
import re
import socket
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from weir.analysis import text
from weir.analysis.estimates import Row
from weir.analysis.histogram import Histogram
from weir.analysis.run import Run
from weir.model.install import PACKAGE
from weir.model.run_folder import MANIFEST, OUTCOMES, TRIALS, RunError

_PATH = re.compile(r"(?:(?<![\w./}*)\]<])|(?<=\s-[A-Za-z])|(?<=file://))/(?:[\w.@+~-]+/)+[\w.@+~-]*")
_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib/", "/proc/", "/sys/", "/dev/")
_NAMING = re.compile(r"(^|[._])(hostname|nodename|fqdn|user|home|mac|address|serial|uuid|boot_id|machine_id)$")
_BOOT_LINE = re.compile(r"cmdline|boot_line|command_line")
_TUNING = re.compile(
    r"(isolcpus|nohz|rcu_nocbs|(default_|transparent_)?hugepage|\w*iommu|mitigations|idle|\w+\.max_cstate|\w+_pstate)"
)


class _Scrubber:
    def __init__(self, run: Run) -> None:
        facts = [fact for host in run.manifest.hosts.values() for fact in text.flatten(host)]
        hosts = {value for name, value in facts if name.endswith(("hostname", "nodename", "fqdn"))}
        # An inventory's name such as `dut` tells a role. One with a dot or a digit tells a machine.
        hosts |= {socket.gethostname(), *(name for name in run.manifest.hosts if re.search(r"[.\d]", name))}
        ordered = sorted(hosts - {"", "localhost"}, key=lambda name: (-len(name), name))
        self.names = {name: f"host{number}" for number, name in enumerate(ordered, 1)}
        users = {getpass.getuser(), *(value for name, value in facts if name.endswith("user"))}
        self.names |= dict.fromkeys(users - {"", "root", "weir"}, "user")
        self.words = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, self.names)) or '(?!)'})(?![\w-])")
        self.roots = [f"{root}/" for root in (PACKAGE.parent, Path.cwd()) if root != Path("/")]
        # Levels that came out alike would have their trials pooled.
        self.levels: dict[str, str] = {}
        alike: Counter[str] = Counter()
        for level in (str(level) for levels in run.factors.values() for level in levels):
            for path in _PATH.findall(level):
                if path not in self.levels:
                    alike[short := self._short(path)] += 1
                    self.levels[path] = short if alike[short] == 1 else f"{short}~{alike[short]}"

    def _path(self, match: re.Match[str]) -> str:
        return self.levels.get(match[0]) or self._short(match[0])

    def _short(self, path: str) -> str:
        for root in self.roots:
            if f"{path}/".startswith(root):
                return path[len(root) :] or "."
        return path if path.startswith(_SYSTEM) else Path(path).name

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.words.sub(lambda match: self.names[match[0]], _PATH.sub(self._path, value))
        if isinstance(value, dict):
            return {self(name): item if name == "histogram" else self(item) for name, item in value.items()}
        return [self(item) for item in value] if isinstance(value, list) else value


def export(source: Path, target: Path, coarse: bool = False) -> int:
    """Returns the size of the copy, in bytes. `coarse` keeps latencies to 1% only."""
    run = Run(source)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise RunError(f"{target} is not empty; remove it, or choose another folder")
    scrub = _Scrubber(run)
    manifest = run.manifest.model_dump(mode="json")
    manifest["hosts"] = _anonymous(manifest["hosts"])
    files = {Path(MANIFEST): json.dumps(scrub(manifest), indent=1, ensure_ascii=False) + "\n"}
    for name, rows in ((TRIALS, run.trial_rows), (OUTCOMES, run.outcome_rows)):
        if rows or name == TRIALS:
            files[Path(name)] = "".join(_line(scrub(_slim(row, coarse))) for row in rows)
    for path in run.path.rglob("*.json"):  # what other parts derive from a run, such as fingerprints
        if (relative := path.relative_to(run.path)) not in files and relative.parts[0] != "logs":
            files[Path(scrub(str(relative)))] = _line(scrub(_anonymous(json.loads(path.read_bytes()))))
    for relative, content in files.items():
        (target / relative).parent.mkdir(parents=True, exist_ok=True)
        (target / relative).write_text(content, encoding="utf-8")
    for path in run.folder.telemetry.rglob("*.parquet"):
        copy = target / scrub(str(path.relative_to(run.path)))
        copy.parent.mkdir(parents=True, exist_ok=True)
        frame = pd.read_parquet(path)
        for column in [each for each in frame if frame[each].dtype.kind == "O"]:
            frame[column] = frame[column].map({each: scrub(each) for each in frame[column].dropna().unique()})
        frame.attrs = {}
        frame.to_parquet(copy, compression="zstd")
    return sum(path.stat().st_size for path in target.rglob("*") if path.is_file())


def _line(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False) + "\n"


def _anonymous(facts: Any) -> Any:
    """Drops the facts that identify a machine, and all of its boot line but the tuning."""
    if isinstance(facts, list):
        return [_anonymous(item) for item in facts]
    if not isinstance(facts, dict):
        return facts
    return {
        name: " ".join(filter(_TUNING.match, str(value).split())) if _BOOT_LINE.search(name) else _anonymous(value)
        for name, value in facts.items()
        if not _NAMING.search(name)
    }


def _slim(record: Row, coarse: bool) -> Row:
    """Keeps every measurement. Of the details, which hold whole commands, it keeps numbers and switches."""
    details = {name: value for name, value in record.get("details", {}).items() if isinstance(value, int | float)}
    slim: Row = record | {"details": details, "key": None}
    if coarse and (latency := slim.get("latency")):
        slim["latency"] = latency | {"histogram": Histogram.decode(latency["histogram"]).encode(digits=2)}
    if "counters" in slim:
        slim["counters"] = {name: count for name, count in slim["counters"].items() if count}
    return {name: value for name, value in slim.items() if value not in (None, {})}
