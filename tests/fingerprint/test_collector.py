import json
import os
import socket
import subprocess
import sys

import pytest

from weir.fingerprint import collector, metrics
from weir.fingerprint.collector import Machine, Sampler

NET = "Inter-|\n face |\n    lo: 10 1 0 0 0 0 0 0 10 1 0 0 0 0 0 0\n  eth1:1000 20 0 3 0 0 0 0 500 5 0 1 0 0 0 0\n"
BURN = "import sys, time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); sys.stdin.readline()"


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def readings_at_each_line(argv, count):
    """The program reads a line, does something, and prints one."""
    with subprocess.Popen(argv, stdin=-1, stdout=-1, bufsize=0) as process:
        sampler, seen = Sampler(), []
        sampler.watch({"w": {"pid": process.pid}})
        for _ in range(count):
            process.stdin.write(b"\n")
            if not process.stdout.readline():
                break
            seen.append(sampler.sample()[1]["w"])
    assert sampler.sample()[1]["w"] == {}
    return seen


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
    script = 'read go; for n in 1 2; do "$0" -S -c "$1"; done; echo; read end'
    seen = readings_at_each_line(["sh", "-c", script, sys.executable, BURN], 3)
    assert [each["cpu_percent"] for each in seen] == pytest.approx([20, 40, 40], abs=6)
    assert seen[0]["memory_bytes"] > seen[2]["memory_bytes"]
    assert "rx_pps" not in seen[0], "the host's traffic is not the workload's"


def test_a_child_that_ends_with_its_parent_is_counted_once():
    script = 'read go; ("$0" -S -c "$1"; :); echo; read end'
    seen = readings_at_each_line(["sh", "-c", script, sys.executable, BURN], 2)
    assert seen[1]["cpu_percent"] == pytest.approx(seen[0]["cpu_percent"], abs=9)


def test_a_child_that_nobody_waits_for_stays_counted():
    parent = """import signal, subprocess, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
input(); subprocess.run([sys.executable, "-S", "-c", sys.argv[1]]); print(flush=True); sys.stdin.readline()"""
    seen = readings_at_each_line([sys.executable, "-S", "-c", parent, BURN], 2)
    assert seen[1]["cpu_percent"] == pytest.approx(seen[0]["cpu_percent"], abs=9)


def test_a_thread_that_replaces_another_is_followed():
    program = """import os, sys, threading, time
def work(*rounds):
    for naps in rounds:
        for _ in range(naps): time.sleep(1e-3)
        print(flush=True); sys.stdin.readline()
input()
for rounds in ([0], [0, 100]):
    (thread := threading.Thread(target=work, args=rounds)).start(); thread.join()
    while len(os.listdir("/proc/self/task")) > 1: time.sleep(1e-3)"""
    first, _, second = readings_at_each_line([sys.executable, "-S", "-c", program], 3)
    if "switches_per_s" not in first:
        pytest.skip("this kernel has no schedstat")
    assert second["switches_per_s"] - first["switches_per_s"] > 50


def test_a_network_namespace_that_is_entered_later_is_read():
    seen = readings_at_each_line(["sh", "-c", "read go; exec unshare -Urn sh -c 'echo; read end'"], 1)
    if not seen:
        pytest.skip("user namespaces are not allowed")
    assert seen[0]["rx_pps"] == 0


def test_a_dataplane_that_did_not_answer_is_asked_again_in_the_next_trial(tmp_path):
    stats = {"ledger": {"received": 5, "sent": 5, "dropped": 0}, "threads": [], "ports": [], "tsc_hz": 1}
    data, sampler = json.dumps(stats).encode(), Sampler()
    roles = {"w": {"pid": os.getpid(), "control": str(tmp_path / "s")}}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(roles["w"]["control"])
        listener.listen()
        listener.setblocking(False)
        sampler.watch(roles)
        listener.accept()[0].close()
        assert "rx_pps" not in sampler.sample()[1]["w"]
        sampler.watch(roles)
        with listener.accept()[0] as peer:
            peer.sendall(b"200 OK\r\nDATA %d\r\n%s" % (len(data), data))
            assert sampler.sample()[1]["w"]["rx_pps"] == 5
    sampler.watch({})


def test_the_drain_dilutes_no_rate():
    def at(now):
        return 50 + now, {"dut": {"cpu_percent": 100 * now, "rx_pps": 1000 * min(now, 0.3), "memory_bytes": 7}}

    rows = list(metrics.rows([at(now) for now in (0, 0.1, 0.2, 0.3, 0.36)], 0.1, traffic_s=0.3))
    assert [(row["cpu_percent"], row["rx_pps"], row["memory_bytes"]) for row in rows] == [(100, 1000, 7)] * 3
    assert sum(row["interval_s"] for row in rows) == pytest.approx(0.3)


def test_a_dip_in_a_total_is_made_up_and_not_counted_again():
    samples = [(float(now), {"w": {"cpu_percent": total}}) for now, total in enumerate([0, 50, 20, 150])]
    assert [row["cpu_percent"] for row in metrics.rows(samples, 1)] == [50, 0, 100]


def test_a_total_that_starts_over_loses_one_reading():
    """As when an interface is deleted, and takes its counts out of the host's."""
    samples = [(float(now), {"": {"rx_pps": total}}) for now, total in enumerate([9000, 9010, 20, 30, 40])]
    assert [(row["step"], row["rx_pps"]) for row in metrics.rows(samples, 1)] == [(0, 10), (2, 10), (3, 10)]
