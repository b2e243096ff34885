"""SplitBox's cycles at each party and bytes on each link, with 1 kB frames on one core of `replay`.

Arguments choose among the groups `target`, `processors`, `classbench` and `classbench-10k`. The last two need
WEIR_TEST_DATA, and the others have 60 rules with distinct masks.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.install import SCENARIOS
from weir.model.run_folder import RunFolder

TARGET = 10
FRAMING = 14 + 20 + 8 + 4
"""Ethernet, IPv4, UDP and the FCS, around each message."""
LINKS = {"A-C": ("entry", "client"), "A-B": ("entry", "processor1")}
LINKS |= {"C-B": ("client", "processor1"), "B-C": ("processor1", "client")}
PARTIES = ["entry", "client", *(f"processor{number}" for number in range(1, 6))]


def level(scheme: str, count: int, *options: str, sha1: str = "block", rules: Path | None = None) -> dict[str, Any]:
    drawn = str(rules) if rules else None
    setup = [drawn or "${prepared}/rules", "--scheme", scheme, "-t", count, *options]
    return {"count": count, "sha1": sha1, "setup": setup, "drawn": drawn}


def groups() -> dict[str, dict[str, Any]]:
    data = os.environ.get("WEIR_TEST_DATA")
    sets = sorted(Path(data, "classbench").iterdir()) if data else []
    return {
        "target": {
            "default t=2": level("default", 2),
            "paper t=2": level("paper", 2),
            "paper t=2 stream": level("paper", 2, sha1="stream"),
        },
        "processors": {
            **{f"{scheme} t={count}": level(scheme, count) for scheme in ("default", "paper") for count in (3, 5)},
            "default t=2 E=16": level("default", 2, "--packets-per-key", "16"),
        },
        **{
            group: {
                f"{scheme} {path.stem}": level(scheme, 2, *options, rules=path)
                for path in sets
                if ("10k" in path.name) == ("10k" in group)
                for scheme, options in {"default": [], "paper": ["--blinds", "16"]}.items()
            }
            for group in ("classbench", "classbench-10k")
        },
    }


def scenario(cases: dict[str, Any], repeats: int) -> dict[str, Any]:
    scripts = SCENARIOS / "splitbox"
    return {
        "factors": {"case": cases},
        "repeats": repeats,
        "telemetry": False,
        "prepare": [
            {"run": ["python", str(scripts / "make_rules.py"), 60], "stdout": "rules"},
            {"run": ["weir", "splitbox", "setup", "${case.setup}", "--out", "${prepared}"]},
            {
                "run": ["python", str(scripts / "make_config.py"), "${case.count}", 1, "${case.sha1}"],
                "stdout": "c.click",
            },
        ],
        "dut": {
            "config": "${prepared}/c.click",
            "params": {party: f"${{prepared}}/{party}.bundle" for party in PARTIES},
            "flags": ["--cycles"],
        },
        "traffic": {"size": 1024, "rules": "${case.drawn}"},
        "warmup": 0.05,
        "measures": {"capacity": {"duration": 0.2}},
        "metrics": {
            f"{sender}_{receiver}_{what}": {
                "handler": f"{sender}.sent",
                "field": f"{receiver}.{what}",
                "take": "per_packet",
            }
            for sender, receiver in LINKS.values()
            for what in ("bytes", "messages")
        },
        "figures": [{"name": "rate", "kind": "table", "metric": "mpps"}],
    }


def measure(cases: dict[str, Any], repeats: int) -> dict[str, list[dict[str, float]]]:
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "splitbox-costs.yml"), Path(scratch, "run")
        path.write_text(json.dumps(scenario(cases, repeats)))
        if (status := execute(Request(scenario=str(path), out=out))).exit_code:
            sys.exit(status.error)
        trials = RunFolder(out).trials()
    rows: dict[str, list[dict[str, float]]] = {name: [] for name in cases}
    for trial in trials:
        if not trial.valid or trial.received < 0.99 * trial.offered:
            sys.exit(f"{trial.factors}: {trial.reason or 'packets were lost'}")
        cycles = {p: sum(c for name, c in trial.element_cycles.items() if name.startswith(p)) for p in PARTIES}
        row = {"A": cycles["entry"], "B": max(cycles[party] for party in PARTIES[2:]), "C": cycles["client"]}
        row = {party: total / trial.offered for party, total in row.items()}
        for link, ends in LINKS.items():
            row[link] = (
                trial.metrics["{}_{}_bytes".format(*ends)] + FRAMING * trial.metrics["{}_{}_messages".format(*ends)]
            )
        rows[str(trial.factors["case"])].append(row)
    return rows


def report(measured: dict[str, list[dict[str, float]]]) -> None:
    rows = {name: {key: statistics.median(r[key] for r in each) for key in each[0]} for name, each in measured.items()}
    print(f"{'':<18}{'cycles a packet':^30}{'bytes a packet':^40}")
    print(f"{'':<18}" + "".join(f"{key:>10}" for key in ["A", "B", "C", *LINKS]))
    for name, row in rows.items():
        print(f"{name:<18}" + "".join(f"{value:>10,.0f}" for value in row.values()))
    slowest = {name: max(row[party] for party in "ABC") for name, row in rows.items()}
    baselines = {"paper t=2": "the fastest SHA-1", "paper t=2 stream": "SHA1_Init, Update and Final"}
    for name in baselines.keys() & slowest.keys():
        gain = slowest[name] / slowest["default t=2"]
        print(f"slowest party, default against the paper's with {baselines[name]}: {gain:.1f}x (target: {TARGET}x)")


if __name__ == "__main__":
    for group, cases in groups().items():
        if cases and group in (sys.argv[1:] or [group]):
            report(measure(cases, 3 if group == "target" else 1))
