"""No packet under way is lost when a run pauses or ends, or when its configuration is replaced."""

import contextlib
import json
import signal
import socket
import subprocess
import time

import dp
import pytest
from control_client import Client

# A loaded machine must not look like a stalled function.
NARROW = "WINDOW 2, TIMEOUT 100"
IN_A_PROCESS = "NFPSplit(TIMEOUT 100) -> NFPRuntime(0, PROCESS true) -> {} -> NFPMerge -> sent :: Counter -> Discard"


def counted(config, threads):
    values = dp.read(config, ["sent.count", "stats"], "--fuse=off", "--no-pin", "-j", threads)
    return int(values["sent.count"]), json.loads(values["stats"])


@contextlib.contextmanager
def serving(folder, config, *flags):
    command = [dp.DP, "-R", "-u", "socket", "--fuse=off", "--no-pin", *flags, "-e", config]
    with (
        subprocess.Popen(command, cwd=folder) as process,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        try:
            while connection.connect_ex(str(folder / "socket")):
                assert process.poll() is None
                time.sleep(0.01)
            connection.settimeout(60)
            yield process, Client(connection)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 0), (1, 2)])
def test_a_function_that_makes_packets_as_the_run_ends(first, second):
    """It sends more than the next stage has room for, and must wait for a thread that has been told to stop."""
    config = f"""source :: InfiniteSource(LIMIT 8, BURST 8, STOP true); StaticThreadSched(source {first});
        source -> NFPRuntime({first}) -> tee :: Tee;
        tee [0], tee [1] -> NFPRuntime({second}, {NARROW}) -> sent :: Counter -> Discard"""
    assert counted(config, 3)[0] == 16


@pytest.mark.parametrize("function", [0, 2])
def test_a_source_that_waits_as_the_run_ends(function):
    config = f"""source :: InfiniteSource(BURST 32); StaticThreadSched(source 1);
        source -> NFPRuntime({function}, {NARROW}) -> sent :: Counter -> Discard;
        DriverManager(label again, wait 1ms, goto again $(eq $(sent.count) 0), stop)"""
    sent, stats = counted(config, 3)
    assert sent == stats["ledger"]["created"]


def test_a_suspended_dataplane_has_no_stalled_function(tmp_path):
    spin = " -> ".join(["SpendCycles(1000000)"] * 30)
    config = f"""source :: InfiniteSource(BURST 4); StaticThreadSched(source 1);
        source -> ring :: NFPRuntime(2, WINDOW 2, TIMEOUT 2) -> {spin} -> sent :: Counter -> Discard"""
    with serving(tmp_path, config, "-j3") as (process, client):
        while client.read("sent.count") == "0":
            pass
        time.sleep(0.05)  # a handler leaves the function between two batches
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.1)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.05)
        before = int(client.read("sent.count"))
        while int(client.read("sent.count")) < before + 8:
            pass
        assert "ring" not in json.loads(client.read("stats"))["drops"]


def test_replacing_waits_for_the_packets_in_a_process(tmp_path):
    config = f"InfiniteSource -> {IN_A_PROCESS.format('SpendCycles(1000000)')}"
    # Only a packet that passes is written, and the ledger goes on across the replacement.
    with serving(tmp_path, config.replace("Discard", "ToDump(out.pcap)")) as (_, client):
        while client.read("sent.count") == "0":
            pass
        assert client.replace("Idle") == 200
        created = json.loads(client.read("stats"))["ledger"]["created"]
    assert len(dp.read_pcap(tmp_path / "out.pcap")) == created


def test_a_new_process_runs_nothing_of_the_old_configuration(tmp_path):
    with serving(tmp_path, "Script(label again, print >>ticks $(now), wait 1ms, goto again)") as (_, client):
        assert client.replace(f"Idle -> {IN_A_PROCESS.format('inside :: Counter')}") == 200
        ticks = (tmp_path / "ticks").read_text()
        time.sleep(0.05)
        assert client.read("inside.count") == "0"
        assert (tmp_path / "ticks").read_text() == ticks


def test_a_new_process_keeps_no_connection_open(tmp_path):
    with serving(tmp_path, "Idle") as (_, client):
        assert client.replace(f"Idle -> {IN_A_PROCESS.format('Null')}") == 200
        assert client.ask("QUIT\r\n") == 200
        assert client.answers.read() == b""


def test_a_process_gives_its_buffers_back(tmp_path):
    """The function outgrows the headroom, so it needs buffers. Ten pools of the usual size would not fit."""
    encap = " -> ".join(["EtherEncap(0x88b5, 2:0:0:0:0:3, 2:0:0:0:0:4)"] * 10)
    config = f"FromDPDKDevice(0) -> {IN_A_PROCESS.format(f'{encap} -> Strip(140)')}".replace(
        "NFPMerge", "m :: NFPMerge"
    )
    with serving(tmp_path, config, "--vdev=net_null0", "--memory=64") as (_, client):
        for _ in range(10):
            while client.read("sent.count") == client.read("m.drops") == "0":
                pass
            assert client.read("m.drops") == "0"
            assert client.replace(config) == 200
