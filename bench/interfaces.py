"""How long a user waits at each interface, on a usual input and on one ten times as large.

A run of all jobs writes the table in docs/speed.md.
"""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from _docs import publish, table
from allocate import REFERENCE as PROFILES
from allocate import SLA

from analysis import large_run
from weir.model.install import PLAYBOOKS, PROGRAMS, SCENARIOS, dataplane

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from allocation_kit import random_problem
from control_client import Client

HELP_S = 0.3
ROOT = Path(__file__).resolve().parents[1]
WEIR, PYTHON = PROGRAMS / "weir", PROGRAMS / "python"
Measure = Callable[[Path, int], float]


@dataclass
class Job:
    interface: str
    what: str  # with {} for the size, if it has one
    usual: int
    measure: Measure  # given an empty folder and a size


JOBS: list[Job] = []


def job(interface: str, what: str, usual: int = 0) -> Callable[[Measure], None]:
    return lambda measure: JOBS.append(Job(interface, what, usual, measure))


def seconds(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def written(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("\n".join(lines))
    return path


def rules(folder: Path, kind: str, count: int) -> Path:
    (folder / kind).write_bytes(subprocess.check_output([PYTHON, SCENARIOS / "rules/make_rules.py", kind, str(count)]))
    return folder / kind


def routes(count: int, first_byte: int = 1) -> Iterator[str]:
    return (f"{first_byte + (i >> 16)}.{i >> 8 & 255}.{i & 255}.0/24 0" for i in range(count))


def short_trials(folder: Path, count: int) -> Path:
    """Nearly all of the time is overhead."""
    lines = ["dut: {click: FromDPDKDevice(0) -> ToDPDKDevice(1)}", "measures: {capacity: {duration: 0.1s}}"]
    return written(folder / "least.yml", [*lines, f"repeats: {count}"])


def stored_run(folder: Path, trials: int) -> Path:
    return large_run(folder / "run", flows=1, with_latency=0.5, trials=trials)


def loading(configuration: str) -> float:
    return seconds(dataplane(), "-q", "-e", f"Idle -> {configuration} -> Discard")


@contextmanager
def flooded(folder: Path, element: str) -> Iterator[Client]:
    """A client of a dataplane that is busy with the element `e`."""
    path, flood = folder / "control", f"TrafficGenerator -> CheckIPHeader(14) -> e :: {element} -> Discard"
    with subprocess.Popen([dataplane(), "--unix-socket", path, "-e", flood]) as process:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                while connection.connect_ex(str(path)) and process.poll() is None:
                    time.sleep(0.01)
                yield Client(connection)
        finally:
            process.terminate()


def writes(client: Client, commands: Iterable[str]) -> float:
    began = time.perf_counter()
    for command in commands:
        if client.ask(f"WRITE {command}\n") != 200:
            sys.exit(f"weir-dp refused {command}")
    return time.perf_counter() - began


@job("Command line", f"`weir --help` (target: {HELP_S} s)")
def _(folder, size):
    return min(seconds(WEIR, "--help") for _ in range(3))


@job("Command line", "`weir list`")
def _(folder, size):
    return seconds(WEIR, "list")


@job("Command line", "`weir init`")
def _(folder, size):
    return seconds(WEIR, "init", folder / "mine")


@job("Command line", "`weir run --dry-run`, {} cases", 100)
def _(folder, size):
    seconds(WEIR, "init", folder / "mine")
    sizes = ",".join(str(64 + i) for i in range(size // 2))
    return seconds(WEIR, "run", folder / "mine/experiment.yml", "--dry-run", "--set", f"size={sizes}")


@job("Command line", "`weir run` with its report, {} trial of 0.1 s", 1)
def _(folder, size):
    return seconds(WEIR, "run", short_trials(folder, size), "--out", folder / "run")


@job("Command line", "`weir report`, {} trials of 10 cases", 1000)
def _(folder, size):
    return seconds(WEIR, "report", stored_run(folder, size))


@job("Command line", "`weir compare`, {} rows of CSV a side", 1000)
def _(folder, size):
    rows = written(folder / "table.csv", ["case,mpps", *(f"{i // 10},{10 + i % 7 / 100}" for i in range(size))])
    return seconds(WEIR, "compare", rows, rows)


@job("Command line", "`weir chain compile --click`, {} functions", 6)
def _(folder, size):
    kinds = ["Monitor", "Firewall", "IDS", "Shaper", "VPN", "LB"]
    declarations = [f"F{i} :: {kinds[i % len(kinds)]}" for i in range(size)]
    policy = written(folder / "policy", [*declarations, " -> ".join(f"F{i}" for i in range(size))])
    return seconds(WEIR, "chain", "compile", policy, "--click", "--cores", "2")


@job("Command line", "`weir splitbox setup`, {} rules", 100)
def _(folder, size):
    policy = rules(folder, "firewall", size)
    return seconds(WEIR, "splitbox", "setup", policy, "--actions", "allow,deny", "-o", folder / "bundles")


@job("Command line", "`weir allocate`, {} chains", 20)
def _(folder, size):
    problem = random_problem(1, chains=size, hosts=size // 4, cores=(2, 6), links=(25e9, 100e9), memory=(3e8, 8e8))
    data = problem.model_dump(mode="json") | {"profiles": str(PROFILES)}
    for chain in data["chains"].values():
        chain |= SLA
    return seconds(WEIR, "allocate", written(folder / "problem.yml", [yaml.safe_dump(data)]))


@job("Command line", "`weir fingerprint`, {} processes that live for 1 s", 10)
def _(folder, size):
    return seconds(WEIR, "fingerprint", "-o", folder / "out.json", "--", "sh", "-c", "sleep 1 & " * size + "wait")


@job("Playbook", "`run.yml` with its report, {} trial of 0.1 s", 1)
def _(folder, size):
    variables = f"scenario={short_trials(folder, size)} out={folder}/run"
    return seconds(PROGRAMS / "ansible-playbook", PLAYBOOKS / "run.yml", "-e", variables)


@job("Python", "`weir.load(run).summary`, {} trials", 1000)
def _(folder, size):
    return seconds(PYTHON, "-c", f"import weir; weir.load('{stored_run(folder, size)}').summary")


@job("Notebook", "All of `first-look.ipynb` in a new kernel, {} trials", 1000)
def _(folder, size):
    text = (ROOT / "notebooks/first-look.ipynb").read_text()
    notebook = written(
        folder / "look.ipynb", [text.replace("../results/reference/demo", str(stored_run(folder, size)))]
    )
    return seconds(PYTHON, "-c", f"import nbclient, nbformat; nbclient.execute(nbformat.read('{notebook}', 4))")


@job("`weir-dp`", "Starting and stopping")
def _(folder, size):
    return loading("Null")


def start_router(cache: Path) -> float:
    ports = ("--vdev", "net_null0", "--vdev", "net_null1")
    return seconds("env", f"XDG_CACHE_HOME={cache}", dataplane(), "-q", *ports, SCENARIOS / "click/router.click")


@job("`weir-dp`", "The router, fused afresh")
def _(folder, size):
    return start_router(folder)


@job("`weir-dp`", "The router, from the cache")
def _(folder, size):
    start_router(folder)
    return start_router(folder)


@job("`weir-dp`", "{} elements", 1000)
def _(folder, size):
    return loading(" -> ".join(["Null"] * size))


@job("`weir-dp`", "{} routes", 100_000)
def _(folder, size):
    return loading(f"RadixIPLookup(FILE {written(folder / 'routes', routes(size))})")


@job("`weir-dp`", "{} firewall rules", 1000)
def _(folder, size):
    return loading(f"IPFilter(file {rules(folder, 'firewall', size)})")


@job("`weir-dp`", "{} IDS rules", 1000)
def _(folder, size):
    return loading(f"IDS({rules(folder, 'ids', size)}, QUIET true)")


@job("Handlers, under a flood", "{} reads in turn", 1000)
def _(folder, size):
    with flooded(folder, "Counter") as client:
        began = time.perf_counter()
        for _ in range(size):
            client.read("e.count")
        return time.perf_counter() - began


@job("Handlers, under a flood", "{} routes added in turn, to a table of 100,000", 1000)
def _(folder, size):
    with flooded(folder, f"RadixIPLookup(FILE {written(folder / 'routes', routes(100_000))})") as client:
        return writes(client, (f"e.add {route}" for route in routes(size, first_byte=100)))


@job("Handlers, under a flood", "{} routes removed in turn, from a table of 100,000", 1000)
def _(folder, size):
    with flooded(folder, f"RadixIPLookup(FILE {written(folder / 'routes', routes(100_000))})") as client:
        return writes(client, (f"e.remove {route.split()[0]}" for route in routes(size)))


@job("Handlers, under a flood", "A firewall's rules replaced by {} others", 1000)
def _(folder, size):
    with flooded(folder, "IPFilter(allow all)") as client:
        return writes(client, [f"e.rules file {rules(folder, 'firewall', size)}"])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the rows that match this expression")
    pattern, rows, met = parser.parse_args().pattern, [], True
    for each in JOBS:
        what, times = each.what.format(f"{each.usual:,}"), []
        if not re.search(pattern, f"{each.interface}: {what}"):
            continue
        for size in sorted({each.usual, 10 * each.usual}):
            with tempfile.TemporaryDirectory() as folder:
                times.append(each.measure(Path(folder), size))
        met &= "--help" not in what or times[0] <= HELP_S
        rows.append([each.interface, what, *(f"{taken:.{2 if taken >= 0.01 else 3}f}" for taken in times), ""][:4])
        print("{:25}{:62}{:>7}{:>7}".format(*rows[-1]), flush=True)
    if not pattern:
        publish("speed.md", "interfaces", table(["Interface", "Job", "Seconds", "Ten times as large"], rows, labels=2))
    return met


if __name__ == "__main__":
    sys.exit(not main())
