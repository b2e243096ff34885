import os
import subprocess
import sys

import pytest

from weir.fingerprint import collector, metrics
from weir.fingerprint.collector import Machine, Sampler

NET = "Inter-|\n face |\n    lo: 10 1 0 0 0 0 0 0 10 1 0 0 0 0 0 0\n  eth1:1000 20 0 3 0 0 0 0 500 5 0 1 0 0 0 0\n"


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def test_what_a_host_lacks_is_absent(tmp_path):
    readings = Machine(tree(tmp_path, {"proc/net/dev": NET})).read(gently=True)
    assert readings == {"rx_bps": 8080, "rx_pps": 21, "tx_bps": 4080, "tx_pps": 6, "drops_per_s": 4}


def test_disks_are_counted_once_and_energy_across_its_wrap(tmp_path):
    stat, zone = "7 0 100 0 9 0 200 0 0 1500 0\n", "sys/class/powercap/intel-rapl:0"
    files = {"sys/block/sda/stat": stat, "sys/block/sda/device": "", "sys/block/dm-0/stat": stat}
    files |= {f"{zone}/name": "package-0", f"{zone}/energy_uj": "9000000", f"{zone}/max_energy_range_uj": "10000000"}
    files |= {f"{zone}:0/name": "core", f"{zone}:0/energy_uj": "5", "proc/pressure/io": "some avg10=0 total=250000\n"}
    machine = Machine(tree(tmp_path, files))
    first = machine.read(gently=True)
    assert (first["write_bytes_per_s"], first["read_iops"], first["io_pressure_percent"]) == (102400, 7, 25)
    tree(tmp_path, {f"{zone}/energy_uj": "2000000"})
    assert machine.read(gently=True)["power_w"] - first["power_w"] == 3


def test_counters_are_read_through_perf_events(monkeypatch):
    monkeypatch.setattr(collector, "EVENTS", {"task_ns": (1, 1), "unknown": (9999, 0)})
    counters = collector.Counters([(os.getpid(), -1)])
    if not (before := counters.read()):
        pytest.skip("perf events are not allowed")
    sum(range(100_000))
    assert list(before) == ["task_ns"]
    assert counters.read()["task_ns"] > before["task_ns"]
    counters.close()


def test_children_that_come_and_go_are_counted_once():
    child = "import sys, time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); sys.stdin.readline()"
    script = 'read go; for n in 1 2; do "$0" -S -c "$1"; done; echo; read end'
    with subprocess.Popen(["sh", "-c", script, sys.executable, child], stdin=-1, stdout=-1, bufsize=0) as parent:
        sampler, seen = Sampler(), []
        sampler.watch({"w": {"pid": parent.pid}})
        for _ in range(3):
            parent.stdin.write(b"\n")
            parent.stdout.readline()
            seen.append(sampler.sample()[1]["w"])
    assert [each["cpu_percent"] for each in seen] == pytest.approx([20, 40, 40], abs=6)
    assert seen[0]["memory_bytes"] > seen[2]["memory_bytes"]
    assert "rx_pps" not in seen[0], "the host's traffic is not the workload's"
    assert sampler.sample()[1]["w"] == {}


def test_the_drain_dilutes_no_rate():
    def at(now):
        return 50 + now, {"dut": {"cpu_percent": 100 * now, "rx_pps": 1000 * min(now, 0.3), "memory_bytes": 7}}

    rows = list(metrics.rows([at(now) for now in (0, 0.1, 0.2, 0.3, 0.36)], 0.1, traffic_s=0.3))
    assert [(row["cpu_percent"], row["rx_pps"], row["memory_bytes"]) for row in rows] == [(100, 1000, 7)] * 3
    assert sum(row["interval_s"] for row in rows) == pytest.approx(0.3)


def test_a_dip_in_a_total_is_made_up_and_not_counted_again():
    samples = [(float(now), {"w": {"cpu_percent": total}}) for now, total in enumerate([0, 50, 20, 150])]
    assert [row["cpu_percent"] for row in metrics.rows(samples, 1)] == [50, 0, 100]
