"""Every I/O path carries frames intact, and threads are placed as the plan says."""

import json
import os
import subprocess

import pytest
from dp import DP, RELEASE, read, read_pcap, run, write_pcap
from scapy.all import IP, UDP, Dot1Q, Ether

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
FRAMES = [
    bytes(ETHER / IP(src="10.0.0.1", dst="10.0.0.2", id=size) / UDP() / bytes(size)) for size in range(18, 1472, 97)
]
TAGGED = bytes(ETHER / Dot1Q(vlan=7, prio=3) / IP(src="10.0.0.1", dst="10.0.0.2") / UDP() / bytes(20))
VETH = """echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
ip link add name a address 02:00:00:00:00:01 type veth peer name b address 02:00:00:00:00:02
ip link set dev a up; ip link set dev b up"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def in_namespace(folder, script, config, *flags):
    (folder / "io.click").write_text(config)
    command = ["unshare", "--net", "sh", "-ec", f'{VETH}\n{script}\nexec "$@"', "sh", DP, "io.click", *flags]
    # DPDK's AF_XDP driver does not free its umem when a port closes.
    (folder / "leaks").write_text("leak:xsk_umem__create\n")
    environment = os.environ | {"LSAN_OPTIONS": "suppressions=leaks"}
    result = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout


def loop(out, back, frames):
    """Sends once the link has had time to come up, and ends when all frames are back."""
    return f"""source :: FromDump(in.pcap, ACTIVE false) -> {out};
        Script(wait 0.3, write source.active true, wait 20, stop);
        {back} -> Counter(COUNT_CALL {len(frames)} stop) -> ToDump(out.pcap)"""


@needs_root
@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("back", "vdev"),
    [
        ("FromDevice(b)", None),
        ("FromDevice(b, METHOD PCAP)", None),
        ("FromDPDKDevice(0)", "net_af_packet0,iface=b"),
        ("FromDPDKDevice(0)", "net_af_xdp0,iface=b"),
        ("FromDPDKDevice(0)", "net_pcap0,iface=b"),
    ],
)
def test_kernel_paths_carry_frames_intact(tmp_path, back, vdev):
    frames = [*FRAMES, TAGGED]
    write_pcap(tmp_path / "in.pcap", frames)
    out = "Queue -> ToDevice(a, METHOD PCAP)" if "PCAP" in back else "ToDevice(a)"
    in_namespace(tmp_path, "", loop(out, back, frames), *(["--vdev", vdev] if vdev else []))
    assert read_pcap(tmp_path / "out.pcap") == frames


@needs_root
@pytest.mark.exclusive
def test_a_checksum_left_to_the_nic_is_finished_and_refusals_are_named(tmp_path):
    sender = """ip addr add 10.0.0.1/24 dev a; ip neigh add 10.0.0.2 lladdr 02:00:00:00:00:02 dev a
        ip link add name down type veth
        timeout 30 bash -c 'until [ -s out.pcap ]
        do echo hi >/dev/udp/10.0.0.2/9; sleep .1; done' &"""
    config = """FromDevice(b) -> Counter(COUNT_CALL 1 stop) -> ToDump(out.pcap);
        InfiniteSource(LENGTH 2000, LIMIT 1) -> long :: ToDevice(a);
        InfiniteSource(LIMIT 1) -> down :: ToDevice(down)"""
    drops = json.loads(in_namespace(tmp_path, sender, config, "-h", "stats"))["drops"]
    assert (drops["long"], drops["down"]) == ({"too long": 1}, {"link down": 1})
    received = Ether(read_pcap(tmp_path / "out.pcap")[0])
    found, received[UDP].chksum = received[UDP].chksum, None
    assert Ether(bytes(received))[UDP].chksum == found


@pytest.mark.exclusive
def test_jumbo_frames_cross_memif_in_segments(tmp_path):
    frames = [bytes(ETHER) + os.urandom(size) for size in (50, 2034, 2035, 8986, 50)]
    write_pcap(tmp_path / "in.pcap", frames)
    link = f"socket={tmp_path}/memif,socket-abstract=no"
    receiver = f"""FromDPDKDevice(0) -> Counter(COUNT_CALL {len(frames)} stop) -> ToDump(out.pcap);
        Script(print 'up', wait 30, stop)"""
    with subprocess.Popen(
        [DP, "--vdev", f"net_memif0,role=server,{link}", "-e", receiver], cwd=tmp_path, stdout=subprocess.PIPE
    ) as server:
        server.stdout.readline()
        sender = """port :: FromDPDKDevice(0) -> Discard; source :: FromDump(in.pcap, ACTIVE false) -> ToDPDKDevice(0);
            Script(label down, wait 0.05, goto down $(eq $(port.carrier) 0), write source.active true,
                   label up, wait 0.05, goto up $(eq $(port.carrier) 1), stop)"""
        run(sender, "--vdev", f"net_memif0,role=client,{link}", cwd=tmp_path)
    assert server.returncode == 0
    assert read_pcap(tmp_path / "out.pcap") == frames


@pytest.mark.exclusive
def test_a_memif_port_outlives_its_peers(tmp_path):
    """On one CPU, DPDK's interrupt thread takes a peer's memory away while the polling thread stands in the driver."""
    link, peers = f"socket={tmp_path}/memif,socket-abstract=no", 20
    cpu = str(min(os.sched_getaffinity(0)))
    survivor = ["taskset", "-c", cpu, RELEASE, "--vdev", f"net_memif0,role=server,{link}", "-h", "seen.count", "-e"]
    survivor.append("FromDPDKDevice(0) -> seen :: Counter -> ToDPDKDevice(0); Script(print 'up', wait 60, stop)")
    peer = [RELEASE, "--vdev", f"net_memif0,role=client,{link}", "-e"]
    peer.append("""source :: InfiniteSource(LIMIT 1, ACTIVE false) -> ToDPDKDevice(0);
        port :: FromDPDKDevice(0) -> Counter(COUNT_CALL 1 tell.run) -> Discard;
        tell :: Script(TYPE PASSIVE, print 'echo');
        Script(label down, wait 0.002, goto down $(eq $(port.carrier) 0), write source.active true);
        Script(wait 10, stop)""")
    with subprocess.Popen(survivor, stdout=subprocess.PIPE, text=True) as server:
        try:
            server.stdout.readline()
            for _ in range(peers):
                with subprocess.Popen(peer, stdout=subprocess.PIPE, text=True) as client:
                    said = client.stdout.readline()
                    client.kill()
                assert said == "echo\n", f"the survivor ended with {server.poll()}"
        finally:
            server.terminate()
        assert (server.stdout.read(), server.wait()) == (f"{peers}\n", 0)


def test_a_port_without_a_peer_drops_as_link_down(tmp_path):
    vdev = f"net_memif0,role=server,socket={tmp_path}/memif,socket-abstract=no"
    stats = read("InfiniteSource(LIMIT 100, STOP true) -> out :: ToDPDKDevice(0)", ["stats"], "--vdev", vdev)["stats"]
    assert json.loads(stats)["drops"] == {"out": {"link down": 100}}


@pytest.mark.exclusive
@pytest.mark.parametrize("threads", [1, 2])
def test_a_pipeliner_keeps_every_packet_and_the_order(tmp_path, threads):
    frames = [i.to_bytes(2) for i in range(3000)]
    write_pcap(tmp_path / "in.pcap", frames)
    config = """FromDump(in.pcap, BURST 500) -> Pipeliner(2048, BLOCKING true)
        -> Counter(COUNT_CALL 3000 stop) -> ToDump(out.pcap)"""
    run(config, "-j", threads, cwd=tmp_path)
    assert read_pcap(tmp_path / "out.pcap") == frames


@pytest.mark.exclusive
@pytest.mark.parametrize("reader", [0, 1])
def test_a_blocking_pipeliner_loses_nothing_when_its_reader_ends_first(reader):
    config = f"""source :: InfiniteSource(BURST 256) -> stage :: Pipeliner(4, BURST 1, BLOCKING true)
        -> SpendCycles(10000) -> out :: Counter(COUNT_CALL 300 stop) -> Discard;
        StaticThreadSched(stage {reader}, source {1 - reader})"""
    counts = read(config, ["source.count", "out.count"], "-j2")
    assert int(counts["out.count"]) == int(counts["source.count"]) > 300


def test_the_plan_shows_thread_vectors_and_locks_only_where_needed():
    config = """in :: FromDPDKDevice(0) -> count :: Counter -> t :: Tee(3) -> ToDPDKDevice(0, MAXQUEUES 2);
        t[1] -> dump :: ToDump(/dev/null); t[2] -> stage :: Pipeliner -> late :: ToDump(/dev/null);
        StaticThreadSched(stage 2)"""
    plan = run(config, "--plan", "-j3", "--vdev=net_null0").stdout.splitlines()
    assert {
        "  thread 0 sends on queue 0, under a lock",
        "  thread 1 sends on queue 1",
        "  thread 2 sends on queue 0, under a lock",
        "count: threads 0 1 2",
        "dump: threads 0 1 2, under the lock",
        "late: thread 2",
    } <= set(plan)
    assert plan[plan.index("in: threads 0 1 2") + 1].startswith("  fused with count")


def test_the_graph_marks_pull_connections():
    graph = run("FromDPDKDevice(0) -> q :: Queue -> ToDPDKDevice(1)", "--graph").stdout
    assert 'n1 [label="q :: Queue"]' in graph
    assert "n0 -> n1 [style=solid]" in graph
    assert "n1 -> n2 [style=dashed]" in graph


def test_a_trace_follows_the_first_packets(tmp_path):
    write_pcap(tmp_path / "in.pcap", [b"abcdef"] * 3)
    result = run(
        "FromDump(in.pcap, STOP true) -> s :: Strip(2) -> c :: CheckIPHeader -> Discard", "--trace=2", cwd=tmp_path
    )
    one = ["[0] s 6 | 61626364 6566", "[0] c 4 | 63646566", "dropped by c: tiny packet"]
    lines = [" ".join(line.split()) for line in result.stderr.splitlines()]
    assert lines == ["packet 1, on thread 0", *one, "packet 2, on thread 0", *one]


def test_copying_changes_no_byte(tmp_path):
    write_pcap(tmp_path / "wire.pcap", FRAMES)
    config = f"FromDPDKDevice(0, COPY true) -> Counter(COUNT_CALL {len(FRAMES)} stop) -> ToDPDKDevice(0, COPY true)"
    run(config, "--vdev=net_pcap0,rx_pcap=wire.pcap,tx_pcap=sent.pcap", "--fuse=off", cwd=tmp_path)
    assert read_pcap(tmp_path / "sent.pcap") == FRAMES
