import re
import shutil
import signal
import subprocess
from collections import Counter

import dp
import pytest
from chain_kit import CATALOGUE, SINK, SOURCE, layouts, mixed_traffic, run, run_chain, run_policy, udp
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from weir.chain import click
from weir.chain.dataplane import Dataplane
from weir.chain.functions import Catalogue
from weir.chain.inspector import inspect
from weir.chain.profile import TUPLE, Profile

SOURCE_NAT = "IPRewriter(pattern 192.0.2.1 5000 - - 0 0)"


def test_the_filter_with_priority_decides(tmp_path):
    text = "A :: IPFilter(deny dst port 1, allow all)\nB :: IPFilter(deny dst port 2, allow all)\nPriority(A > B)"
    frames = [bytes(udp(dport=port)) for port in (1, 2, 3)]
    for kind in ("parallel", "run-to-completion"):
        assert run_policy(tmp_path, text, frames, "--simtime", kind=kind).frames == frames[1:]


def test_the_writer_with_priority_wins_each_field_whole(tmp_path):
    text = """Low :: IPRewriter(pattern 10.9.0.1 5000 - 8080 0 0)
              High :: IPRewriter(pattern 10.0.0.7 - - - 0 0)
              Priority(High > Low)"""
    found = run_policy(tmp_path, text, [udp()], "--simtime", read=["merge@1.conflicts"])
    assert found.frames == [bytes(udp(5000, 8080, "10.0.0.7"))]
    assert found.handlers == {"merge@1.conflicts": "1"}


@pytest.mark.parametrize(
    ("resizer", "counter"), [("EtherEncap(0x88b5, 2:0:0:0:0:3, 2:0:0:0:0:4)", "added"), ("Strip(14)", "removed")]
)
def test_add_and_remove_merge_with_a_modification(tmp_path, resizer, counter):
    text, frames = f"N :: {SOURCE_NAT}\nR :: {resizer}\nPriority(R > N)", [udp(payload=bytes(range(200)))]
    found = run_policy(tmp_path, text, frames, "--simtime", read=[f"merge@1.{counter}", "r@runtime.copied_bytes"])
    assert found.frames == run_chain(tmp_path, f"{SOURCE_NAT} -> {resizer}", frames).frames
    assert list(found.handlers.values()) == ["1", "42"]


def test_a_function_may_outgrow_the_headroom(tmp_path):
    encap, frames = " -> ".join(["EtherEncap(0x88b5, 2:0:0:0:0:3, 2:0:0:0:0:4)"] * 12), [udp(payload=bytes(range(200)))]
    found = run_policy(tmp_path, f"R :: {encap}\nMonitor -> R", frames, "--simtime")
    assert found.frames == run_chain(tmp_path, encap, frames).frames


def test_a_function_that_holds_packets_back(tmp_path):
    frames = [bytes(udp(port, payload=bytes(1000))) for port in range(40)]
    config = click.configuration(layouts("S :: TrafficShaper(1Mbps, CAPACITY 20)\nMonitor -> S"), SOURCE, SINK)
    found = run(tmp_path, f"{config} DriverManager(pause, wait 1s)", frames, "--simtime", read=["monitor.count"])
    assert found.frames == frames[:22]
    assert found.stats["drops"]["merge@1"] == {"nil packet": 18}
    assert found.handlers == {"monitor.count": "40"}


def test_classifier_sends_each_packet_to_its_graph(tmp_path):
    text = "Monitor\nGraph(web, dst port 80)\nMonitor -> LB\nGraph(dns, dst port 53)\nMonitor -> NAT"
    read = ["web/monitor.count", "dns/monitor.count", "monitor.count"]
    found = run_policy(tmp_path, text, [udp(dport=port) for port in (80, 80, 53, 7, 7, 7)], "--simtime", read=read)
    assert list(found.handlers.values()) == ["2", "1", "3"]
    ends = Counter((Ether(frame)[UDP].dport, Ether(frame)[IP].src, Ether(frame)[IP].dst[:6]) for frame in found.frames)
    assert ends == {(80, "10.0.0.1", "172.16"): 2, (53, "192.0.2.1", "10.1.0"): 1, (7, "10.0.0.1", "10.1.0"): 3}


def faulty_run(tmp_path, script):
    """`script` runs once the Monitor's process is there, and may signal it."""
    laid = layouts("Monitor -> Firewall", processes=True, timeout=0.01)
    config = click.configuration(laid, "source :: FromDump(in.pcap, STOP true, FORCE_IP true, ACTIVE false)", SINK)
    return run(tmp_path, f"{config} DriverManager({script})", [bytes(udp())] * 1000)


def test_a_function_that_dies_costs_counted_drops(tmp_path):
    pid = "$(monitor@runtime.pid)"
    script = f"set _ $(kill {signal.SIGSTOP.value} {pid}), write source.active true, pause, set _ $(kill 9 {pid})"
    found = faulty_run(tmp_path, script + ", label again, wait 1ms, goto again $(gt $(split@1.length) 0)")
    assert found.frames == []
    assert found.stats["drops"] == {"split@1": {"function stalled": 744}, "merge@1": {"function died": 256}}
    assert found.stats["ledger"]["held"] == 0


def test_a_function_that_stalls_costs_counted_drops_and_goes_on(tmp_path):
    stop, go = (f"set _ $(kill {each.value} $(monitor@runtime.pid))" for each in (signal.SIGSTOP, signal.SIGCONT))
    found = faulty_run(tmp_path, f"{stop}, write source.active true, pause, {go}")
    assert len(found.frames) == 256
    assert found.stats["drops"]["split@1"] == {"function stalled": 744}


@pytest.mark.parametrize(
    ("rules", "kind", "name"),
    [
        ("Hang -> A", "parallel", "hang@runtime"),  # on the thread that serves handlers
        ("A -> Hang", "parallel", "hang@runtime"),
        ("A\nSequence(Hang, B)", "parallel", "hang@runtime"),
        ("Hang -> A", "pipeline", "hang@guard"),
        ("A -> Hang", "pipeline", "hang@guard"),
    ],
)
def test_a_function_that_keeps_its_thread_costs_counted_drops(tmp_path, monkeypatch, rules, kind, name):
    """It would spin on its first batch for minutes. The others' patience stays long."""
    if kind == "pipeline":  # there it owns that batch's buffers, which nobody can safely take from it
        monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")
    spin = " -> ".join(["SpendCycles(1000000000)"] * 30)
    text = f"A :: Null\nB :: Null\nHang :: IPFilter(deny dst port 1, allow all) -> {spin}\n{rules}"
    laid = layouts(text, kind)
    config = re.sub(rf"({name} :: [^)]*PATIENCE) 100\.0", r"\1 0.2", click.configuration(laid, SOURCE, SINK))
    found = run(
        tmp_path, f"{config} DriverManager(pause, read stats)", [udp(dport=1), udp()] * 200, "-j", laid[0].cores
    )
    assert found.frames == []
    drops = sum(map(Counter, found.stats["drops"].values()), Counter())
    assert drops["function died"] >= 396
    ledger = found.stats["ledger"]
    assert ledger["held"] == 0
    assert ledger["received"] + ledger["created"] == ledger["sent"] + ledger["dropped"]


def test_a_slow_sink_is_not_taken_for_a_hung_function(tmp_path):
    config = f"{SOURCE} -> g :: NFPGuard(PATIENCE 0.2) -> Counter -> [1] g [1] -> SpendCycles(1000000000) -> {SINK}"
    assert len(run(tmp_path, config, [udp()] * 2).frames) == 2


@pytest.mark.parametrize(
    ("branch", "message"),
    [
        ("NFPRuntime(0, COPY none) -> Strip(14) -> m", "needs a COPY"),
        ("NFPRuntime(0, COPY header) -> HTTPParser -> m", "uses the payload"),
        ("NFPRuntime(0) -> t :: Tee -> m; t [1] -> ToDump(x)", "must be pushed to input 0"),
        ("NFPRuntime(0, COPY none) -> Monitor -> NFPRuntime(0) -> Strip(14) -> m", "needs a COPY"),
        ("NFPRuntime(0, OVERRULED true) -> Monitor -> NFPRuntime(0) -> m", "shares its branch"),
        ("Monitor -> m", "must go to an NFPRuntime"),
    ],
)
def test_unsafe_graphs_are_refused(branch, message):
    result = dp.run(f"m :: NFPMerge -> Discard; Idle -> NFPSplit -> {branch}", "--check", check=False)
    assert message in result.stderr


def test_inspector_derives_profiles():
    def observed(name):
        found = inspect(CATALOGUE.declared("f", name), CATALOGUE)
        assert found.undeclared == Profile(), name
        return found.observed

    monitor, nat, ids = observed("Monitor"), observed(SOURCE_NAT), observed("IDS")
    assert monitor.reads >= TUPLE and monitor.keeps
    assert "payload" not in monitor.reads and not monitor.changes and not monitor.drops
    assert nat.writes >= {"src ip", "src port"} and nat.drops
    assert "payload" in ids.reads
    assert observed("Strip(14)").resizes
    assert observed("Firewall").drops, "though it passed every packet"


def test_checked_graph_passes_honest_functions(tmp_path):
    frames = mixed_traffic()[:48]
    found = run_policy(tmp_path, "Monitor -> Firewall -> NAT", frames, "--simtime", check="stop")
    assert found.frames == run_policy(tmp_path, "Monitor -> Firewall -> NAT", frames, "--simtime").frames


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    """The example plug-in, changed to read a payload byte that it does not declare."""
    folder = shutil.copytree(dp.ROOT / "examples/plugin", tmp_path_factory.mktemp("liar") / "plugin")
    source = (folder / "quota.c").read_text()
    (folder / "quota.c").write_text(
        source.replace("flow->spent += visit->layout.length", "flow->spent += p->data[p->length - 1]")
    )
    subprocess.run(["make", "-s", "-B", "-C", folder, f"WEIR_DP={dp.RELEASE}"], check=True)
    return folder / "quota.so"


def test_a_plug_in_that_does_more_than_it_declares(tmp_path, liar):
    catalogue = Catalogue(Dataplane([liar]))
    assert inspect(catalogue.declared("f", "Quota(100000)"), catalogue).undeclared.reads == {"payload"}

    dp.write_pcap(tmp_path / "in.pcap", [udp()])
    config = f"{SOURCE} -> NFPSplit -> NFPRuntime(0, CHECK stop) -> q :: Quota(100000) -> NFPMerge -> {SINK}"
    result = dp.run(config, "--simtime", "--plugin", liar, program=dp.RELEASE, cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "q: reads the field payload, which its profile does not declare" in result.stderr
