"""The limits of docs/limits.md: under caps on memory and time, an input at each loads and one past it is refused."""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from _docs import publish, table

from weir.model.install import PROGRAMS, dataplane

MOST_BYTES = 6 << 30
MOST_CPU_S = 30


class Limit(NamedTuple):
    name: str
    command: list[str | Path]
    """Reads the file `input`."""
    text: Callable[[int], str | bytes]
    within: int
    past: int


def checked(configuration: str) -> list[str | Path]:
    return [dataplane(), "--check", "--fuse=off", "-e", f"Idle -> {configuration} -> Discard"]


def doubling(first: str, step: str) -> Callable[[int], str]:
    """Each level uses the one before it twice."""
    return lambda levels: first + "".join(step.format(new=n + 1, old=n) for n in range(levels))


def elements(levels: int) -> str:
    step = "elementclass C{new} {{ input -> C{old} -> C{old} -> output }}\n"
    return doubling("elementclass C0 { input -> Null -> output }\n", step)(levels) + f"Idle -> C{levels} -> Discard"


def signatures(count: int) -> str:
    return "".join(f'alert udp any any -> any any (content:"k{n * 7919:x}z"; sid:{n + 1};)\n' for n in range(count))


CLICK: list[str | Path] = [dataplane(), "--check", "--fuse=off", "input"]
SCENARIO: list[str | Path] = [PROGRAMS / "weir", "run", "./input", "--dry-run"]
FILTER, IDS = checked("IPFilter(file input)"), checked("IDS(input, QUIET true)")
SMALL = "dut: {click: FromDPDKDevice(0) -> ToDPDKDevice(1)}\n"
LIMITS = [
    Limit("Click: megabytes", CLICK, lambda n: "Idle -> Discard;" + " " * (n << 20), 255, 257),
    Limit("Click: nesting", CLICK, lambda n: f"Idle -> {'{ input -> ' * n}Null{' -> output }' * n} -> Idle", 95, 10**5),
    Limit("Click: 2^n elements", CLICK, elements, 18, 60),
    Limit("Click: 2^n bytes", CLICK, doubling("define($v0 x)", "define($v{new} $v{old}$v{old})"), 25, 60),
    Limit("Filter: nesting", FILTER, lambda n: f"allow {'(' * n}tcp{')' * n}", 450, 10**5),
    Limit(
        "Filter: rules",
        FILTER,
        lambda n: "".join(f"allow src 10.{i >> 16}.{i >> 8 & 255}.{i & 255}\n" for i in range(n)),
        260_000,
        270_000,
    ),
    Limit(
        "Filter: 2^n alternatives",
        FILTER,
        lambda n: "allow true" + "".join(f" and (ip[{20 + 4 * i}] 1 or ip[{22 + 4 * i}] 2)" for i in range(n)),
        12,
        50,
    ),
    Limit(
        "Filter: megabytes in a gzip line", FILTER, lambda n: gzip.compress(b"allow all" + b" " * (n << 20), 1), 0, 200
    ),
    Limit("IDS: rules", IDS, signatures, 200_000, 200_001),
    Limit("IDS: nesting", IDS, lambda n: f"alert ip {'[' * n}1.0.0.1{']' * n} any -> any any (sid:1;)", 30, 10**5),
    Limit("IDS: includes itself", IDS, lambda n: signatures(1) + "include input\n" * n, 0, 2),
    Limit("Scenario: kilobytes", SCENARIO, lambda n: SMALL + f"#{'.' * 1022}\n" * n, 4090, 4100),
    Limit("Scenario: nesting", SCENARIO, lambda n: SMALL + f"description: {'[' * n}a{']' * n}", 0, 10**5),
    Limit(
        "Scenario: 2^n aliases",
        SCENARIO,
        lambda n: SMALL + doubling("variables:\n", " a{new}: &a{new} [*a{old}, *a{old}]\n")(n).replace("*a0", "0"),
        0,
        60,
    ),
    Limit(
        "Scenario: cases",
        SCENARIO,
        lambda n: SMALL + f"traffic: {{flows: '${{n}}'}}\nfactors: {{n: {list(range(1, n + 1))}}}",
        5000,
        5001,
    ),
]


def cap() -> None:
    # Not the address space, of which DPDK reserves far more than it uses.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_S, MOST_CPU_S))


def attempt(limit: Limit, size: int, wanted: int, folder: Path) -> str | None:
    """What it cost, or None if it ended in another way than wanted."""
    text = limit.text(size)
    (folder / "input").write_bytes(text.encode() if isinstance(text, str) else text)
    del text
    with (folder / "output").open("w+") as output:
        process = subprocess.Popen(limit.command, cwd=folder, stdout=subprocess.DEVNULL, stderr=output, preexec_fn=cap)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        message = output.readline(110).strip()
    good = process.returncode == wanted
    cost = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MB"
    print(
        f"{limit.name:33} {size:>8,} {cost:>16} {'' if good else f'WRONG ({process.returncode})'} {message}", flush=True
    )
    return cost if good else None


def main() -> bool:
    chosen = [limit for limit in LIMITS if limit.name.startswith(tuple(sys.argv[1:]) or "")]
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [
                limit.name,
                f"{limit.within:,}",
                attempt(limit, limit.within, 0, Path(folder)),
                f"{limit.past:,}",
                attempt(limit, limit.past, 2, Path(folder)),
            ]
            for limit in chosen
        ]
    good = all(map(all, rows))
    if good and chosen == LIMITS:
        publish("limits.md", "limits", table(["Input", "Loaded", "Cost", "Refused", "Cost"], rows))
    return good


if __name__ == "__main__":
    sys.exit(not main())
