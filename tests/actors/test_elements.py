"""The real functions in a cluster, in simulated time."""

from pathlib import Path

import dp
import pytest
from actor_rig import TRANSLATE, build_plugin, members, simulate, view
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import Ether

BLANK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
FLOWS = 500
TRAFFIC = f"""g :: TrafficGenerator(FLOWS {FLOWS}, SIZE $SIZE, DST 198.19.0.1, DST_PORT 80, ACTIVE false)
    -> MarkIPHeader(14) -> [1] s0 [1] -> out :: Null -> ToDump(out.pcap) -> TrafficSink(g); define($SIZE 64);"""
BEGIN = 'writeq g.begin "RATE 20000, LIMIT 4000", wait 50ms'


def migrate_between(folder, chains, first, later, *flags):
    """The first frames start flows on r0, and the later ones come once those are on r1. Returns both workloads."""
    dp.write_pcap(folder / "first.pcap", first)
    dp.write_pcap(folder / "later.pcap", later)
    config = members(chains)
    config += """first :: FromDump(first.pcap, ACTIVE false) -> mark :: MarkIPHeader(14) -> [1] s0;
        later :: FromDump(later.pcap, ACTIVE false) -> mark; s0[1] -> ToDump(out.pcap);"""
    steps = [view(1, "s0 r0 r1", "drain/1"), "write first.active true", "wait 5ms", "write r0.migrate 1", "wait 5ms"]
    return simulate(folder, config, [*steps, "write later.active true"], ["r0", "r1"], *flags)


def tuples_sent(folder):
    return {frame[26:38] for frame in dp.read_pcap(folder / "out.pcap")}


@pytest.mark.parametrize(("options", "size"), [("", 64), (", BATCH 1, CONCURRENT 7", 64), (", MTU 300", 3000)])
def test_flows_keep_their_mappings_and_packets_across_migrations(folder, options, size):
    steps = [view(1, "s0 r0 r1 r2", "drain/1 drain/2"), BEGIN]
    steps += ["write r0.migrate 1", "wait 30ms", "write r1.migrate 2 200", "wait 30ms", "write r2.migrate 0 50"]
    config = members([TRANSLATE] * 3, options=options) + TRAFFIC
    counts, *runtimes = simulate(folder, config, steps, ["g.counts", "r0", "r1", "r2"], f"SIZE={size}")
    assert (counts["offered"], counts["received"], counts["counters"]["duplicates"]) == (4000, 4000, 0)
    assert [(each["flows"], each["leases"]) for each in runtimes] == [(50, 450), (300, 0), (150, 0)]
    assert len(tuples_sent(folder)) == FLOWS


def test_a_migration_takes_the_flows_whose_verdict_is_still_on_its_way(folder):
    """To the caller they have arrived, since their source has the verdict."""
    config = members(["Monitor"] * 2).replace("wire[1] ->", "wire[1] -> senders :: Classifier(11/20, -) [1] ->")
    config += TRAFFIC + "senders -> late :: Switch -> r1;"
    steps = [view(1, "s0 r0 r1", "drain/1"), BEGIN, "write late.switch -1", "write r0.migrate 1", "wait 5ms"]
    steps += ["write r1.migrate 0", "wait 5ms", "write late.switch 0"]
    counts, r0, r1 = simulate(folder, config, steps, ["g.counts", "r0", "r1"])
    assert (r0["migrated"], r1["migrated"], r0["flows"], counts["received"]) == (FLOWS, FLOWS, FLOWS, 4000)


def test_two_switches_share_the_flows(folder):
    config = members([TRANSLATE] * 2, switches=2) + TRAFFIC + "Idle -> [1] s1 [1] -> out;"
    steps = [view(1, "s0 s1 r0 r1"), BEGIN, "write r0.migrate 1"]
    counts, r1, s0, s1 = simulate(folder, config, steps, ["g.counts", "r1", "s0", "s1"])
    assert (counts["received"], r1["flows"], len(tuples_sent(folder))) == (4000, FLOWS, FLOWS)
    assert min(s0["emitted"], s1["emitted"]) > 1000


def test_flows_outlive_two_crashes_in_turn(folder):
    steps = [view(1, "s0 r0 r1 r2", "drain/1 drain/2"), "write r0.replica 1", BEGIN, "write cable0.switch -1"]
    steps += [view(2, "s0 r1 r2"), "write r1.replica 2", "write r1.recover 0", "wait 30ms"]
    steps += ["write cable1.switch -1", view(3, "s0 r2"), "write r2.recover 1"]
    counts, r2 = simulate(folder, members([TRANSLATE] * 3) + TRAFFIC, steps, ["g.counts", "r2"])
    assert (r2["recovered"], r2["unrecovered"], counts["counters"]["duplicates"]) == (FLOWS, 0, 0)
    assert counts["received"] > 3900
    assert len(tuples_sent(folder)) == FLOWS


def test_nothing_leaves_while_the_replica_is_silent(folder):
    steps = [view(1, "s0 r0 r1", "drain/1"), "write r0.replica 1", "wait 1ms", "write cable1.switch -1", BEGIN]
    counts, r0 = simulate(folder, members(["Monitor"] * 2) + TRAFFIC, steps, ["g.counts", "r0"])
    assert r0["packets"] > FLOWS
    assert counts["received"] == 0


def test_the_old_replica_serves_until_the_next_has_every_flow(folder):
    steps = [view(1, "s0 r0 r1 r2", "drain/1 drain/2"), "write r0.replica 1", BEGIN, "wait 100ms"]
    steps += ["write cable2.switch -1", "write r0.replica 2", "wait 100ms"]
    steps += ["write cable0.switch -1", view(2, "s0 r1 r2"), "write r1.recover 0"]
    config = members(["Monitor"] * 3) + TRAFFIC.replace(f"FLOWS {FLOWS}", "FLOWS 4000")
    counts, r0, r1 = simulate(folder, config, steps, ["g.counts", "r0", "r1"])
    assert (r0["replica"], r0["protected"]) == ("2", False)
    assert (counts["received"], r1["recovered"]) == (4000, 4000)


def test_ipv6_flows_migrate_and_are_recovered(folder):
    """Their copies are too long for a replica's slots."""
    steps = [view(1, "s0 r0 r1 r2", "drain/1 drain/2"), "write r1.replica 2", BEGIN, "write r0.migrate 1", "wait 20ms"]
    steps += ["write cable1.switch -1", view(2, "s0 r0 r2"), "write r2.recover 1"]
    config = members(["Monitor"] * 3) + TRAFFIC.replace("DST 198.19.0.1", "SRC 2001:2::/64, DST 2001:2:0:1::1")
    r0, r2 = simulate(folder, config.replace("MarkIPHeader", "MarkIP6Header"), steps, ["r0", "r2"], "SIZE=90")
    assert (r0["moved_out"], r2["recovered"], r2["flows"]) == (FLOWS, FLOWS, FLOWS)


def test_a_pause_fills_the_buffer_but_an_overload_keeps_the_queue_short(folder):
    config = members(["Null"]).replace("wire[0] ->", "wire[0] -> Queue(300) -> slow :: RatedUnqueue(20000) ->")
    config = config.replace("ActorSwitch(0,", "ActorSwitch(0, BUFFER 2000000,") + TRAFFIC

    def run(rate, *steps):
        steps = [view(1, "s0 r0"), f'writeq g.begin "RATE {rate}, DURATION 1s"', *steps]
        return simulate(folder, config, steps, ["s0"], "SIZE=1500")[0]

    paused = run(5000, "write cable0.switch -1", "wait 180ms", "write cable0.switch 0", "wait 100ms")
    assert (paused["buffer_full"], paused["backlog"] < 100_000) == (0, True)
    overloaded = run(30_000, "wait 200ms")
    assert overloaded["buffer_full"] > 0
    assert 300_000 < overloaded["backlog"] < 400_000


def test_state_that_the_target_cannot_read_stays_and_goes_on(folder):
    steps = [view(1, "s0 r0 r1", "drain/1"), BEGIN, "write r0.migrate 1"]
    counts, r0, r1 = simulate(folder, members(["Monitor", "Null"]) + TRAFFIC, steps, ["g.counts", "r0", "r1"])
    assert (counts["received"], r0["flows"], r1["flows"]) == (4000, FLOWS, 0)
    assert "cannot read" in r0["migration_error"]
    assert "this chain lacks" in r1["refusal"]


@pytest.mark.parametrize(
    ("chain", "state"), [("IPFilter(allow all, CONNTRACK true)", "0,0,115,0"), ("Deduplicate()", "[12]=115,115,0,0")]
)
def test_a_flag_in_imported_state_may_be_any_byte(folder, chain, state):
    name = f'"{chain.partition("(")[0]}"'
    plugin = build_plugin(folder, Path(__file__).with_name("impostor.c"), "impostor.so", NAME=name, BYTES=state)
    segment = BLANK / IP(src="10.0.0.2", dst="10.9.0.1") / TCP(flags="A") / bytes(100)
    _, r1 = migrate_between(folder, ["Impostor", chain], [segment], [segment], *plugin)
    assert (r1["moved_in"], r1["packets"]) == (1, 1)
    assert dp.read_pcap(folder / "out.pcap") == [bytes(segment)] * 2


def test_denied_packets_leave_nothing_at_the_switch(folder):
    config = members(["IPFilter(deny all)"]) + TRAFFIC
    s0, r0 = simulate(folder, config, [view(1, "s0 r0"), BEGIN], ["s0", "r0"])
    assert (r0["packets"], r0["flows"], s0["flows"]) == (4000, 0, 0)


def test_a_runtime_with_another_key_gets_nothing(folder):
    (folder / "other").write_text("x" * 40)
    config = members(["Monitor"]).replace("ActorRuntime(0, KEY_FILE key", "ActorRuntime(0, KEY_FILE other") + TRAFFIC
    r0, stats = simulate(folder, config, [view(1, "s0 r0"), BEGIN], ["r0", "stats"])
    assert r0["packets"] == 0
    assert set(stats["drops"]["r0"]) == set(stats["drops"]["s0"]) == {"bad authentication"}


def test_repeated_and_damaged_frames_are_dropped(folder):
    tap = "cable0 :: Switch -> copies :: Tee(3) -> wire; copies[1] -> wire; copies[2] -> StoreData(30, xyz) -> wire;"
    config = members(["Monitor"]).replace("cable0 :: Switch -> wire;", tap) + TRAFFIC
    counts, stats = simulate(folder, config, [view(1, "s0 r0"), BEGIN], ["g.counts", "stats"])
    assert (counts["received"], counts["counters"]["duplicates"]) == (4000, 0)
    assert set(stats["drops"]["s0"]) == {"bad authentication", "replayed frame"}


def test_a_cluster_frame_from_outside_is_only_traffic(folder):
    loop = "cable0 :: Switch -> copies :: Tee -> wire; "
    config = members(["Null"]).replace("cable0 :: Switch -> wire;", loop)
    config += "copies[1] -> Queue(5) -> Unqueue(LIMIT 5) -> [1] s0 [1] -> Discard;"
    s0, stats = simulate(folder, config, [view(1, "s0 r0")], ["s0", "stats"])
    assert s0["packets"] == s0["emitted"] == 5
    assert "s0" not in stats["drops"]


def test_replies_and_icmp_errors_follow_a_migrated_flow(folder):
    request = IP(src="10.0.0.2", dst="8.8.8.8") / UDP(sport=2000, dport=53)
    mapped = IP(src="192.0.2.1", dst="8.8.8.8") / UDP(sport=2000, dport=53)
    answer = IP(src="8.8.8.8", dst="192.0.2.1") / UDP(sport=53, dport=2000)
    error = IP(src="9.9.9.9", dst="192.0.2.1") / ICMP(type=3) / mapped
    chains = ["IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)"] * 2
    r0, r1 = migrate_between(folder, chains, [BLANK / request], [BLANK / answer, BLANK / error])
    assert (r0["packets"], r1["packets"]) == (1, 2)
    assert Ether(dp.read_pcap(folder / "out.pcap")[1])[IP].dst == "10.0.0.2"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("write r0.cluster 1", "is not after"),
        ("write r0.cluster 2 runtime/0", "is not what"),
        ("write r0.cluster 2 $(r0.member) $(r0.member)", "two members are runtime 0"),
        ("write r0.cluster 2 $(r0.member)", "needs a switch"),
        ("write r0.cluster 2 $(s0.member) $(r0.member) runtime/1/8/ab", "differ in RUNTIMES"),
        (f"{view(2, 's0 r0')}, {view(3, 's0 r0 r1')}", "must restart"),
        ("write r0.migrate 0", "not another member"),
        ("write r0.replica 7", "not another member"),
    ],
)
def test_bad_calls_name_their_cause(folder, step, message):
    config = (
        members(["Null"] * 2) + f"Idle -> [1] s0 [1] -> Discard; DriverManager({view(1, 's0 r0 r1')}, {step}, stop)"
    )
    assert message in dp.run(config, "--simtime", cwd=folder, check=False).stderr


@pytest.mark.parametrize(
    ("text", "valid"),
    [("\ufeff" + "k" * 32 + "\r\n\r\n", True), ("short", False), ("", False), (("k" * 32 + "\n") * 2, False)],
)
def test_key_files(folder, text, valid):
    (folder / "key").write_text(text)
    result = dp.run(members(["Null"]) + "Idle -> [1] s0 [1] -> Discard;", "--check", cwd=folder, check=False)
    assert (result.returncode == 0) == valid == ("KEY_FILE" not in result.stderr)
