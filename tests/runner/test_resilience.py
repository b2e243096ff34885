"""Whatever ends a trial, finished trials stay, nothing is left behind, and `--resume` completes the run."""

import os
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from weir.lab import netns
from weir.model.install import PLAYBOOKS, PROGRAMS
from weir.model.run_folder import RunFolder

pytestmark = [pytest.mark.exclusive, pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

# While the file `hold` exists, the second trial announces itself and cannot end.
TWO_TRIALS = """
    testbed: local
    repeats: 1
    warmup: 0
    dut: wire.click
    measures:
      latency: {duration: 0.05, loads: 1k}
      timeline:
        load: 1k
        duration: 0.3
        events: [{at: 0, run: "touch ${here}/begun; while test -e ${here}/hold; do sleep 0.05; done"}]
    limits: {rate_error: 99%, duration_error: 99%}
"""


@pytest.fixture
def held(scenario, tmp_path):
    (tmp_path / "hold").touch()
    return scenario(TWO_TRIALS)


@pytest.fixture
def recovers(held, run_here, tmp_path, marked, eventually):
    def check():
        eventually(lambda: not marked())
        before = [trial for trial in RunFolder(tmp_path / "out").trials() if trial.measure == "latency"]
        assert len(before) == 1
        (tmp_path / "hold").unlink(missing_ok=True)
        status = run_here(held, resume=True)
        assert status.exit_code == 0, status.error
        folder = RunFolder(tmp_path / "out")
        assert [trial for trial in folder.trials() if trial.measure == "latency"] == before
        assert folder.trials()[-1].measure == "timeline"
        assert folder.trials()[-1].offered
        assert (folder.manifest.status, folder.outcomes()) == ("complete", [])

    return check


@pytest.mark.parametrize(
    ("victim", "number", "message"),
    [
        ("dut.sock", signal.SIGKILL, "dut on localhost was killed by SIGKILL"),
        ("generator.sock", signal.SIGKILL, "generator on localhost was killed by SIGKILL"),
        ("dut.sock", signal.SIGSTOP, "dut on localhost hangs"),
    ],
)
def test_a_process_dies_or_hangs(held, run_here, tmp_path, marked, eventually, recovers, victim, number, message):
    def strike():
        eventually((tmp_path / "begun").exists)
        [pid] = [pid for pid, command in marked().items() if victim in command]
        os.kill(pid, number)
        (tmp_path / "hold").unlink()

    threading.Thread(target=strike).start()
    status = run_here(held, variables={"weir_timeout": 4} if number == signal.SIGSTOP else None)
    assert (status.exit_code, message in status.error) == (3, True), status.error
    assert not RunFolder(tmp_path / "out").trials()[-1].valid
    recovers()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_controller_is_ended(held, tmp_path, eventually, recovers, number, code):
    with subprocess.Popen([PROGRAMS / "weir", "run", held, "--out", tmp_path / "out"]) as weir:
        eventually((tmp_path / "begun").exists)
        weir.send_signal(number)
        assert weir.wait(60) == code
    eventually(lambda: RunFolder(tmp_path / "out").manifest.status == "interrupted")
    recovers()


@as_root
def test_the_disk_fills(held, run_here, tmp_path, eventually, recovers):
    out = tmp_path / "out"
    out.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "weir-test", out], check=False).returncode:
        pytest.skip("cannot mount")

    def fill():
        eventually((tmp_path / "begun").exists)
        with (out / "trials.jsonl").open("ab") as trials:  # the rest of its last page would hold another record
            trials.write(b"\n" * (-trials.tell() % 4096 + 4000))
        with suppress(OSError):
            (out / "ballast").write_bytes(bytes(1 << 20))
        (tmp_path / "hold").unlink()

    try:
        threading.Thread(target=fill).start()
        status = run_here(held)
        assert (status.exit_code, "No space left" in status.error) == (3, True), status.error
        (out / "ballast").unlink()
        recovers()
    finally:
        subprocess.run(["umount", out], check=True)


@as_root
@pytest.mark.skipif(not (shutil.which("sudo") and Path("/usr/sbin/sshd").exists()), reason="needs sshd and sudo")
def test_the_router_over_ssh_survives_a_cut_link(tmp_path, marked, eventually):
    """Through a jump host with `become`, by the playbook itself."""
    name, out = f"test{os.getpid()}", tmp_path / "out"
    path = tmp_path / "router.yml"
    path.write_text(
        f"dut: {PLAYBOOKS.parent}/scenarios/click/router.click\nrepeats: 1\nwarmup: 0.05\ndrain: 0.5\n"
        "traffic: {flows: 16}\nlimits: {rate_error: 99%, duration_error: 99%}\nfigures: [{name: all, kind: table}]\n"
        "measures: {latency: {duration: 0.1, loads: 1k}, long: {kind: latency, duration: 3, loads: 100}}\n"
    )

    def dataplanes():
        pids = subprocess.check_output(["ip", "netns", "pids", f"weir.{name}.server"], text=True).split()
        with suppress(OSError):
            return [pid for pid in pids if "weir-dp" in Path(f"/proc/{pid}/comm").read_text()]
        return ["unknown"]

    inventory = netns.up(name, jump=True, become=True)
    try:
        play = [
            PROGRAMS / "ansible-playbook",
            "-i",
            inventory,
            PLAYBOOKS / "run.yml",
            "-e",
            f"scenario={path} out={out}",
        ]
        with subprocess.Popen(play, stdin=subprocess.DEVNULL) as first:
            eventually(
                lambda: first.poll() is not None or ((out / "manifest.json").exists() and RunFolder(out).trials()), 150
            )
            assert dataplanes()
            for pid, command in marked().items():
                if command.startswith("ssh -T"):
                    with suppress(ProcessLookupError):  # the loss of one link makes the run end the other
                        os.kill(pid, signal.SIGKILL)
            assert first.wait(60) != 0
        assert "the connection to the agent ended" in RunFolder(out).manifest.error
        eventually(lambda: not dataplanes())
        kept = RunFolder(out).trials()[0]
        subprocess.run([*play, "-e", "resume=true"], stdin=subprocess.DEVNULL, check=True)
    finally:
        netns.down(name)
    folder = RunFolder(out)
    first_trial, *_, last = folder.trials()
    assert first_trial == kept
    assert last.offered == last.received == last.counters["dut.sent"] > 0
    assert {site["host"] for site in last.details["placement"].values()} == {"tester", "server"}
    assert (folder.manifest.status, folder.manifest.testbed, folder.report.exists()) == ("complete", "netns", True)
