"""Loading, wiring, threads and ports."""

import json
import os
import subprocess
import sys

import pytest
from dp import RELEASE, ROOT, read, run, through, write_pcap


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("Idle ->\nStirp(14) -> Discard", "my.click:2: unknown element class 'Stirp'; did you mean 'Strip'?"),
        ("Idle -> CheckIPHeader(OFFSET 14,\n  CHEKSUM true) -> Discard", "did you mean 'CHECKSUM'?"),
        ("Idle -> DecIPTTL(active false) -> Discard", "unknown keyword 'active'; did you mean 'ACTIVE'?"),
        ("Idle -> s :: Strip -> Discard", "my.click:1: s :: Strip: LENGTH is required"),
        (
            "Idle -> RadixIPLookup(10.0.0.0/8 0,\n\n11.0.0.0/8 1) -> Discard",
            "my.click:3: RadixIPLookup: there is no output 1",
        ),
        ("Idle -> Paint(256) -> Discard", "Paint: COLOR:"),
        ("Idle -> Strip(1)", "output 0 is not connected"),
        ("Idle -> s :: Strip(1) -> Discard;\ns[1] -> Discard", "my.click:2: s :: Strip: there is no output 1"),
        ("FromDPDKDevice(0) -> s :: Strip(1) -> Discard; s -> Discard", "push output 0 is connected twice"),
        ("FromDPDKDevice(0) -> Strip(1) -> Unqueue -> Discard", "put a Queue between them"),
        ("Idle -> Classifier(12/080) -> Discard", "needs whole bytes"),
    ],
)
def test_an_error_names_its_place_and_cause(tmp_path, config, message):
    (tmp_path / "my.click").write_text(config)
    result = run(tmp_path / "my.click", "--check", check=False)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_missing_port_is_an_error_only_when_it_runs():
    config = "FromDPDKDevice(3) -> Discard"
    assert run(config, "--check").stderr == ""
    assert "there is no DPDK port '3'" in run(config, check=False).stderr


def test_an_endless_loop_is_cut_and_counted(tmp_path):
    write_pcap(tmp_path / "in.pcap", [b"a", b"b"])
    config = "FromDump(in.pcap, STOP true) -> p :: Paint(1) -> Counter -> p"
    assert json.loads(read(config, ["stats"], cwd=tmp_path)["stats"])["drops"] == {"p": {"endless loop": 2}}


def test_a_push_element_works_inside_a_pull(tmp_path):
    frame = bytes.fromhex("45000044000100004011") + bytes(10) + bytes(range(48))
    path = "MarkIPHeader -> IPFragmenter(36) -> Strip(20)"
    pushed = through(tmp_path, path, [frame] * 3)
    pulled = through(tmp_path, f"Queue -> {path}", [frame] * 3, "--simtime", extra="DriverManager(pause, wait 1s)")
    assert pulled.frames == pushed.frames == [bytes(range(start, start + 16)) for start in (0, 16, 32)] * 3


def test_held_packets_balance_the_ledger(tmp_path):
    result = through(tmp_path, "Tee -> q :: Queue -> Unqueue(ACTIVE false)", [b"x"] * 5)
    assert result.stats["ledger"] == {"received": 0, "created": 5, "sent": 0, "dropped": 0, "held": 5}


@pytest.mark.exclusive
def test_threads_share_elements_without_losing_a_count(tmp_path):
    config = """FromDPDKDevice(0) -> a :: Counter(COUNT_CALL 200 stop) -> EtherMirror -> d :: ToDump(/dev/null)
                -> b :: Counter -> ToDPDKDevice(1)"""
    values = read(config, ["a.count", "d.count", "b.count", "stats"], "-j2", "--vdev=net_null0", "--vdev=net_null1")
    stats = json.loads(values.pop("stats"))
    assert set(map(int, values.values())) == {stats["ledger"]["received"]} == {stats["ports"][1]["tx"]}
    assert stats["ledger"]["sent"] >= 200


def test_cycles_are_charged_to_the_element_that_spent_them(tmp_path):
    result = through(tmp_path, "before :: Counter -> slow :: SpendCycles(20000000)", [b"x"] * 5, "--cycles")
    cycles = result.stats["cycles"]
    assert cycles["slow"]["packets"] == cycles["before"]["packets"] == 5
    assert cycles["slow"]["cycles"] >= 5 * 20_000_000 > cycles["before"]["cycles"]


FORWARD = "FromDPDKDevice(0) -> Counter(COUNT_CALL 1 stop) -> Discard"


def fused(**environment):
    stats = read(FORWARD, ["stats"], "--vdev=net_null0", program=RELEASE, env=environment)["stats"]
    return json.loads(stats)["fused"]


def test_fused_code_is_cached_privately(tmp_path):
    assert fused(XDG_CACHE_HOME=str(tmp_path))
    [library] = (tmp_path / "weir/fused").iterdir()
    built = library.stat()
    assert fused(XDG_CACHE_HOME=str(tmp_path))
    assert library.stat().st_ino == built.st_ino
    assert library.parent.stat().st_mode & 0o077 == 0

    # What others could have written is never loaded.
    library.write_bytes(b"not ours")
    library.parent.chmod(0o777)
    assert fused(XDG_CACHE_HOME=str(tmp_path))
    assert library.read_bytes() == b"not ours"


def test_a_host_without_a_compiler_runs_unfused():
    assert not fused(WEIR_CC=os.devnull)
    assert (
        "cannot fuse" in run(FORWARD, "--vdev=net_null0", "--fuse=on", env={"WEIR_CC": os.devnull}, check=False).stderr
    )


def test_a_parameter_can_name_a_library(tmp_path):
    (tmp_path / "parts.click").write_text("elementclass Short { input -> Strip(2) -> output }")
    assert through(
        tmp_path, "Counter", [b"abc"], "PARTS=parts.click", extra="require(library $PARTS); Idle -> Short -> Idle"
    ).frames == [b"abc"]


def test_the_element_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "tools/element-reference", RELEASE], text=True)
    assert made == (ROOT / "docs/elements.md").read_text(), "run `make docs`"
