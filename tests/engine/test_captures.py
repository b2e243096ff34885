"""FromDump and ToDump, against Scapy's reader."""

import gzip

from dp import read, read_pcap, run, write_pcap
from scapy.all import RawPcapReader, rdpcap


def test_every_public_capture_is_copied_exactly(tmp_path, test_data):
    paths = sorted((test_data / "pcap").iterdir())
    copies = (
        f'in{i} :: FromDump("{path}", STOP true) -> ToDump({i}.pcap, USE_ENCAP_FROM in{i});'
        for i, path in enumerate(paths)
    )
    run("".join(copies) + f"DriverManager(pause {len(paths)})", cwd=tmp_path)
    for i, path in enumerate(paths):
        original, copy = rdpcap(str(path)), rdpcap(str(tmp_path / f"{i}.pcap"))
        assert [frame for frame, _ in RawPcapReader(str(path))] == read_pcap(tmp_path / f"{i}.pcap"), path.name
        assert [(p.time, p.wirelen) for p in original] == [(p.time, p.wirelen) for p in copy], path.name


def test_force_ip_finds_the_header_behind_every_link_layer(tmp_path, test_data):
    paths = sorted((test_data / "pcap").iterdir())
    sources = (
        f'FromDump("{path}", STOP true, FORCE_IP true) -> c{i} :: Counter -> Discard;' for i, path in enumerate(paths)
    )
    counts = read("".join(sources) + f"DriverManager(pause {len(paths)})", [f"c{i}.count" for i in range(len(paths))])
    with_ip = [sum("IP" in packet or "IPv6" in packet for packet in rdpcap(str(path))) for path in paths]
    assert list(map(int, counts.values())) == with_ip


def test_a_cut_file_keeps_its_whole_packets_and_fails(tmp_path):
    write_pcap(tmp_path / "whole.pcap", [b"first", b"second"])
    (tmp_path / "cut.pcap").write_bytes((tmp_path / "whole.pcap").read_bytes()[:-2])
    result = run("FromDump(cut.pcap, STOP true) -> ToDump(out.pcap)", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "cut.pcap: packet 2: truncated" in result.stderr
    assert read_pcap(tmp_path / "out.pcap") == [b"first"]


def test_a_full_disk_is_a_failure(tmp_path):
    write_pcap(tmp_path / "in.pcap", [b"frame"])
    result = run("FromDump(in.pcap, STOP true) -> ToDump(/dev/full)", cwd=tmp_path, check=False)
    assert (result.returncode, "No space left" in result.stderr) == (1, True)


def test_a_compressed_file_is_replayed_at_its_pace_within_a_window(tmp_path):
    write_pcap(tmp_path / "in.pcap", [bytes([i]) for i in range(10)])
    (tmp_path / "in.gz").write_bytes(gzip.compress((tmp_path / "in.pcap").read_bytes()))
    source = "FromDump(in.gz, TIMING true, STOP true, START_AFTER 2ms, INTERVAL 3ms)"
    run(f"{source} -> SetTimestamp -> ToDump(out.pcap)", "--simtime", cwd=tmp_path)
    packets = rdpcap(str(tmp_path / "out.pcap"))
    assert [(bytes(p), round((p.time - packets[0].time) * 1000)) for p in packets] == [
        (b"\2", 0),
        (b"\3", 1),
        (b"\4", 2),
    ]
