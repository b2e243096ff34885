"""How long a user waits at each interface, on a usual input and on one ten times as large."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from weir.model.install import PLAYBOOKS, PROGRAMS, SCENARIOS, dataplane

HELP_S = 0.3
REFERENCE = Path(__file__).resolve().parents[1] / "results/reference/demo"
WEIR, PYTHON = PROGRAMS / "weir", PROGRAMS / "python"
Row = tuple[str, Callable[[], float]]


def seconds(*command: str | Path, tries: int = 1) -> float:
    """The least of the tries."""
    began = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    taken = time.perf_counter() - began
    return taken if tries == 1 else min(taken, seconds(*command, tries=tries - 1))


def written(path: Path, lines: Iterator[str]) -> Path:
    path.write_text("\n".join(lines))
    return path


def loading(configuration: str) -> float:
    return seconds(dataplane(), "-q", "-e", f"Idle -> {configuration} -> Discard")


def handler_reads(folder: Path, count: int = 1000) -> float:
    """One after another, while the dataplane is flooded."""
    path = folder / "control"
    flood = "TrafficGenerator -> c :: Counter -> Discard"
    with subprocess.Popen([dataplane(), "--unix-socket", path, "-e", flood]) as process:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                while connection.connect_ex(str(path)) and process.poll() is None:
                    time.sleep(0.01)
                connection.recv(100)
                began = time.perf_counter()
                for _ in range(count):
                    connection.sendall(b"READ c.count\n")
                    connection.recv(200)
                return time.perf_counter() - began
        finally:
            process.terminate()


def dataplane_rows(folder: Path) -> Iterator[Row]:
    router = (dataplane(), "-q", "--vdev", "net_null0", "--vdev", "net_null1", SCENARIOS / "click/router.click")
    cached = partial(seconds, "env", f"XDG_CACHE_HOME={folder}", *router)
    yield "weir-dp: an empty configuration", partial(loading, "Null")
    yield "weir-dp: the router, compiled afresh", cached
    yield "weir-dp: the router, from the cache", cached
    for n in (1_000, 10_000):
        yield f"weir-dp: {n:,} elements", partial(loading, " -> ".join(["Null"] * n))
    for n in (100_000, 1_000_000):
        routes = written(folder / "routes", (f"{1 + (i >> 16)}.{i >> 8 & 255}.{i & 255}.0/24 0" for i in range(n)))
        yield f"weir-dp: {n:,} routes", partial(loading, f"RadixIPLookup(FILE {routes})")
    for n in (1_000, 10_000):
        for kind, element in (("firewall", "IPFilter(file {})"), ("ids", "IDS({}, QUIET true)")):
            rules = folder / "rules"
            rules.write_bytes(subprocess.check_output([PYTHON, SCENARIOS / "rules/make_rules.py", kind, str(n)]))
            yield f"weir-dp: {n:,} {kind} rules", partial(loading, element.format(rules))
    yield "Control socket: 1,000 reads", partial(handler_reads, folder)


def command_rows(folder: Path) -> Iterator[Row]:
    yield f"weir --help (target: {HELP_S} s)", partial(seconds, WEIR, "--help", tries=3)
    yield "weir list", partial(seconds, WEIR, "list")
    yield "weir init", partial(seconds, WEIR, "init", folder / "mine")
    scenario = folder / "mine/experiment.yml"
    for n in (100, 1000):
        sizes = "size=" + ",".join(str(64 + i) for i in range(n // 2))
        yield f"weir run --dry-run: {n:,} cases", partial(seconds, WEIR, "run", scenario, "-n", "--set", sizes)
    yield (
        "Python: weir.load(demo).summary",
        partial(seconds, PYTHON, "-c", f"import weir; weir.load('{REFERENCE}').summary"),
    )
    for n in (1_000, 10_000):
        rows = (f"{i // 10},{10 + i % 7 / 100}" if i >= 0 else "case,mpps" for i in range(-1, n))
        table = written(folder / "table.csv", rows)
        yield f"weir compare: {n:,} rows of CSV", partial(seconds, WEIR, "compare", table, table)


def run_rows(folder: Path) -> Iterator[Row]:
    """One trial of 0.1 s, so nearly all of the time is overhead."""
    text = "dut: {click: FromDPDKDevice(0) -> ToDPDKDevice(1)}\nrepeats: 1\nmeasures: {capacity: {duration: 0.1s}}"
    scenario = written(folder / "least.yml", iter([text]))
    yield "weir run: one short trial, and its report", partial(seconds, WEIR, "run", scenario, "--out", folder / "a")
    playbook = (PROGRAMS / "ansible-playbook", PLAYBOOKS / "run.yml", "-e", f"scenario={scenario} out={folder}/b")
    yield "ansible-playbook: the same", partial(seconds, *playbook)
    yield "weir report: the same run", partial(seconds, WEIR, "report", folder / "a")


def main() -> bool:
    groups = {"dataplane": dataplane_rows, "commands": command_rows, "runs": run_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups)
    only, times = parser.parse_args().only, {}
    with tempfile.TemporaryDirectory() as folder:
        for group in [only] if only else groups:
            for name, measure in groups[group](Path(folder)):
                times[name] = measure()
                print(f"{name:45} {times[name]:6.2f} s", flush=True)
    return all(taken <= HELP_S for name, taken in times.items() if "--help" in name)


if __name__ == "__main__":
    sys.exit(not main())
