"""Cycles a packet for every element, on small frames, IMIX, mixed protocols and IPv6, and on error paths.

A run of all cases writes docs/element-cycles.md.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from _build import plugin
from _docs import publish, table
from _element_cases import COLUMNS, EXCUSED, IMIX, IPV6, MIXED, SECTIONS, SMALL, Case

from weir.model.install import dataplane

WARM_UP_TRIALS = 2
FILE_PACKETS = 40_000
UNFUSED = "Unfused"
Figures = dict[tuple[Case, str], float]


def class_of(case: Case) -> str:
    return case.element.partition("(")[0]


def excuses() -> dict[str, list[str]]:
    """The classes that have no case, by reason. It is an error for one to have no reason."""
    timed = {class_of(case) for cases in SECTIONS.values() for case in cases}
    reasons = {name: reason for reason, names in EXCUSED.items() for name in names}
    found: dict[str, list[str]] = {}
    for described in json.loads(subprocess.check_output([dataplane(), "--describe"]))["classes"]:
        name, folder = described["name"], Path(described["source"]).parent.name
        if name not in timed:
            reason = (
                "They handle no packets." if described["ports"] == "0/0" else reasons.get(name, reasons.get(folder))
            )
            if not reason:
                sys.exit(f"{name} has no case in bench/_element_cases.py, and no reason for having none")
            found.setdefault(reason, []).append(name)
    return found


def supply(column: str, settings: str) -> str:
    variants = {
        SMALL: [""],
        IMIX: ["SIZE 64 570 64 64 570 64 1518 64 570 64 64 570"],
        MIXED: ["", "TCP true"],
        IPV6: ["SRC 2001:2::/64, DST 2001:2:0:1::/64"],
    }
    check = "CheckIP6Header" if column == IPV6 else "CheckIPHeader"
    generators = (f"TrafficGenerator({', '.join(filter(None, [each, settings]))}) -> c;" for each in variants[column])
    return f"c :: {check}(OFFSET 14) -> s :: Supply; {' '.join(generators)}"


def compound(case: Case) -> str:
    wiring = case.wiring.replace("input", "m[1]").replace("output", "[1]m")
    return f"m :: Meter; e :: {case.element}; m -> {case.before or 'Null'} -> m; {wiring}"


def configuration(cells: list[tuple[Case, str]]) -> str:
    compounds: dict[str, str] = {}
    reads = []
    for case, column in cells:
        # Each cell has its own element, so that it meets no state left by other traffic.
        meter = compounds.setdefault(f"{compound(case)} /* {column} */", f"c{len(compounds)}")
        source = case.columns and compounds.setdefault(supply(column, case.traffic), f"c{len(compounds)}") + "/s"
        reads.append(f"print $({meter}/m.trials {source or ''})")
    declarations = "".join(f"{name} :: {{ {body} }}\n" for body, name in compounds.items())
    return f"{declarations}DriverManager({', '.join(reads)}, stop)"


def measure(cells: list[tuple[Case, str]], meter: Path, fuse: str) -> Figures:
    command = [dataplane(), "--plugin", meter, f"--fuse={fuse}", "--vdev", "net_null0", "--seed", "1"]
    done = subprocess.run(command, input=configuration(cells), cwd=meter.parent, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    figures, astray = {}, []
    for (case, column), line in zip(cells, done.stdout.splitlines(), strict=True):
        numbers = [int(word) for word in line.split()][3 * WARM_UP_TRIALS :]
        cycles, entered, left = numbers[::3], numbers[1::3], numbers[2::3]
        if not all(entered) or abs(sum(left) / sum(entered) - case.out) > 0.05:
            astray.append(f"{label(case)}, {column}: {sum(left)} of {sum(entered)} came out, not {case.out:.0%}")
            continue
        figures[case, column] = statistics.median(spent / count for spent, count in zip(cycles, entered, strict=True))
    if astray:
        sys.exit("\n".join(astray))
    return figures


def label(case: Case) -> str:
    return f"`{class_of(case)}`" + (f", {case.note}" if case.note else "")


def rows_of(cases: list[Case], meter: Path) -> list[list[str]]:
    cells = [(case, column) for case in cases for column in case.columns or [SMALL]]
    firsts = [(case, (case.columns or [SMALL])[0]) for case in cases]
    figures = measure(cells, meter, "on")
    figures |= {(case, UNFUSED): cycles for (case, _), cycles in measure(firsts, meter, "off").items()}
    shown = {cell: f"{cycles:,.{int(cycles < 10)}f}" for cell, cycles in figures.items()}
    return [[label(case), *(shown.get((case, column), "") for column in (*COLUMNS, UNFUSED))] for case in cases]


def write_inputs(folder: Path) -> None:
    source = f"TrafficGenerator(LIMIT {FILE_PACKETS}, STOP true, DRAIN 0) -> MarkIPHeader(14) -> ToDump(in.pcap)"
    text = f"{source} -> ToIPSummaryDump(in.txt, FIELDS src sport dst dport proto)"
    subprocess.run([dataplane(), "--fuse=off", "-e", text], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the rows or sections that match this expression")
    pattern = parser.parse_args().pattern
    untimed = "\n".join(f"- {', '.join(f'`{name}`' for name in names)}. {why}" for why, names in excuses().items())
    parts = []
    with tempfile.TemporaryDirectory() as folder:
        meter = plugin("element_meter", Path(folder))
        write_inputs(Path(folder))
        for title, cases in SECTIONS.items():
            if chosen := [case for case in cases if re.search(pattern, f"{title}: {label(case)}")]:
                parts.append(f"## {title}\n\n" + table(["Element", *COLUMNS, UNFUSED], rows_of(chosen, meter)))
                print(parts[-1], end="\n\n", flush=True)
    if not pattern:
        publish("element-cycles.md", "elements", "\n\n".join([*parts, f"## Not timed here\n\n{untimed}"]))


if __name__ == "__main__":
    main()
