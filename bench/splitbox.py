"""SplitBox's cycles at each party and bytes on each link, with 1 kB frames on `replay`.

Arguments choose among the groups `target`, `processors`, `classbench` and `cores`. The ClassBench sets come from
WEIR_TEST_DATA. Other cases have 60 rules with distinct masks.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from _docs import publish, table

from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.install import SCENARIOS
from weir.model.run_folder import RunFolder

TARGET = 10
FRAMING = 14 + 20 + 8 + 4
"""Ethernet, IPv4, UDP and the FCS, around each message."""
LINKS = {"A-C": ("entry", "client"), "A-B": ("entry", "processor1")}
LINKS |= {"C-B": ("client", "processor1"), "B-C": ("processor1", "client")}
SCHEMES = ("default", "paper")
DEFAULT, PAPER, STREAM = "default, t = 2", "paper, t = 2", "paper, t = 2, `SHA1 stream`"
PARTIES = ["entry", "client", *(f"processor{number}" for number in range(1, 6))]


def level(
    scheme: str, count: int, *options: str, sha1: str = "block", rules: Path | None = None, cores: int = 1
) -> dict[str, Any]:
    drawn = str(rules) if rules else None
    # The paper's tables hold a hash for each blind and entry.
    blinds = ["--blinds", "16"] if rules and scheme == "paper" else []
    setup = [drawn or "${prepared}/rules", "--scheme", scheme, "-t", count, *options, *blinds]
    return {"count": count, "sha1": sha1, "setup": setup, "drawn": drawn, "cores": cores}


def groups() -> dict[str, dict[str, Any]]:
    data = os.environ.get("WEIR_TEST_DATA")
    sets = {path.name.partition(".")[0]: path for path in sorted(Path(data, "classbench").iterdir())} if data else {}
    scaled = {"60 rules": None} | {name: path for name, path in sets.items() if name == "fw1_1k"}
    return {
        "target": {DEFAULT: level("default", 2), PAPER: level("paper", 2), STREAM: level("paper", 2, sha1="stream")},
        "processors": {
            **{f"{scheme}, t = {count}": level(scheme, count) for scheme in SCHEMES for count in (3, 5)},
            "default, t = 2, 16 packets a key": level("default", 2, "--packets-per-key", "16"),
        },
        "classbench": {
            f"{scheme}, {name}": level(scheme, 2, rules=path) for name, path in sets.items() for scheme in SCHEMES
        },
        "cores": {
            f"{scheme}, {name}, {cores}": level(scheme, 2, rules=path, cores=cores)
            for name, path in scaled.items()
            for scheme in SCHEMES
            for cores in (1, 2)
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
                "run": ["python", str(scripts / "make_config.py"), "${case.count}", "${case.cores}", "${case.sha1}"],
                "stdout": "c.click",
            },
        ],
        "dut": {
            "config": "${prepared}/c.click",
            "params": {party: f"${{prepared}}/{party}.bundle" for party in PARTIES},
            "flags": ["--cycles"],
            "cores": "${case.cores}",
        },
        "traffic": {"size": 1024, "rules": "${case.drawn}"},
        "warmup": 0.3,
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


def measure(cases: dict[str, Any], repeats: int) -> dict[str, dict[str, float]]:
    """The median of each case's repeats."""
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
        rows[str(trial.factors["case"])].append(row | {"kpps": trial.received / trial.duration_s / 1e3})
    return {name: {key: statistics.median(r[key] for r in each) for key in each[0]} for name, each in rows.items()}


def costs(rows: dict[str, dict[str, float]]) -> str:
    header = ["Case", "Cycles: A", "B", "C", "Bytes: A to C", "A to B", "C to B", "B to C"]
    return table(header, ([name, *(f"{row[key]:,.0f}" for key in [*"ABC", *LINKS])] for name, row in rows.items()))


def gains(rows: dict[str, dict[str, float]]) -> str:
    slowest = {name: max(row[party] for party in "ABC") for name, row in rows.items()}
    fastest, stream = (slowest[name] / slowest[DEFAULT] for name in (PAPER, STREAM))
    return (
        f"{costs(rows)}\n\nThe default's slowest party handles **{fastest:.1f} times** the packets of the paper's with "
        f"OpenSSL's fastest SHA-1, its bare block\nfunction (target: {TARGET}), and {stream:.1f} times with Init, "
        "Update and Final."
    )


def scaling(rows: dict[str, dict[str, float]]) -> str:
    names = dict.fromkeys(name.rpartition(",")[0] for name in rows)
    rates = {name: [rows[f"{name}, {cores}"]["kpps"] for cores in (1, 2)] for name in names}
    lines = ([name, f"{one:,.1f}", f"{two:,.1f}", f"{two / one:.2f}"] for name, (one, two) in rates.items())
    return table(["Case", "kpps: one core", "Two cores", "Ratio"], lines)


if __name__ == "__main__":
    for group, cases in groups().items():
        if cases and group in (sys.argv[1:] or [group]):
            describe = {"target": gains, "cores": scaling}.get(group, costs)
            text = describe(measure(cases, 5 if group == "target" else 1))
            print(text, end="\n\n")
            publish("splitbox.md", group, text)
