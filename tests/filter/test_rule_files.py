"""Rule files, and the public ClassBench sets against a linear scan."""

import gzip
import random
import re
import struct
from ipaddress import ip_network

import numpy as np
import pytest
from dp import run, through


def read_classbench(path):
    """Each rule's lowest and highest source, destination, ports and protocol."""
    boxes = []
    for line in (gzip.open if path.suffix == ".gz" else open)(path, "rt"):
        source, destination, *numbers = re.split(r"[\s:]+", line.strip("@\r\n\t"))
        networks = [ip_network(text, strict=False) for text in (source, destination)]
        protocol, mask = (int(text, 16) for text in numbers[4].split("/"))
        ports = list(map(int, numbers[:4]))
        boxes.append(
            [*((int(n[0]), int(n[-1])) for n in networks), ports[:2], ports[2:], (protocol, protocol | 255 - mask)]
        )
    return np.array(boxes).transpose(2, 1, 0).astype(np.uint32, order="C")


def frame(source, destination, source_port, destination_port, protocol, flags=0):
    ip = struct.pack("!BBHIBBHII", 0x45, 0, 40, 0, 64, protocol, 0, source, destination)
    return bytes(12) + b"\x08\0" + ip + struct.pack("!HH9xB6x", source_port, destination_port, flags)


@pytest.mark.parametrize("name", ["acl1_1k", "fw1_1k", "acl1_10k.gz", "fw1_10k.gz"])
def test_classbench_agrees_with_a_linear_scan(tmp_path, test_data, name):
    path = test_data / "classbench" / name
    low, high = read_classbench(path)
    count = low.shape[1]
    rng = random.Random(name)
    frames, expected, hits = [], [], [0] * count
    for _ in range(6000):
        rule = rng.randrange(count)
        bounds = zip(low[:, rule].tolist(), high[:, rule].tolist(), strict=True)
        key = [rng.choice([a, b, rng.randint(a, b)]) for a, b in bounds]
        field = rng.randrange(5)
        key[field] = (key[field] + rng.choice([-1, 0, 0, 1])) % [1 << 32, 1 << 32, 65536, 65536, 256][field]
        point = np.array(key, np.uint32)[:, None]
        matches = np.flatnonzero(((low <= point) & (point <= high)).all(axis=0))
        frames.append(frame(*key))
        if matches.size:
            hits[matches[0]] += 1
            expected += frames[-1:] * int(matches[0] % 3 != 2)
    result = through(
        tmp_path, f"MarkIPHeader(14) -> f :: IPFilter(file {path} allow allow deny)", frames, read=["f.hits"]
    )
    assert result.frames == expected
    assert [int(line.split()[0]) for line in result.handlers["f.hits"].splitlines()] == hits


@pytest.mark.parametrize(("option", "passing"), [("", [0x02, 0x10]), ("flags", [0x02])])
def test_the_flags_column_counts_on_request(tmp_path, option, passing):
    (tmp_path / "rules").write_text("@0.0.0.0/0\t0.0.0.0/0\t0 : 65535\t80 : 80\t0x06/0xFF\t0x0200/0x1200\t\n")
    frames = {flags: frame(1, 2, 3, 80, 6, flags) for flags in (0x02, 0x10)}
    chain = f"MarkIPHeader(14) -> IPFilter(file {tmp_path}/rules {option})"
    assert through(tmp_path, chain, list(frames.values())).frames == [frames[flags] for flags in passing]


def test_a_file_as_people_save_it(tmp_path):
    lines = [
        "\ufeff# title",
        "",
        "DENY Dst Port 22, // copied",
        "@1.0.0.0/8 0.0.0.0/0 0:65535 053:053 0x11/0xFF deny",
        " allow udp",
    ]
    (tmp_path / "my rules").write_bytes("\r\n".join(lines).encode())
    frames = [frame(1 << 24, 2, 3, port, 17) for port in (22, 53, 80)]
    assert through(tmp_path, f'MarkIPHeader(14) -> IPFilter(file "{tmp_path}/my rules")', frames).frames == frames[2:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"allow tcp\n\nallow dst port\n", "rules:3: "),
        (b"@1.0.0.0/8 0.0.0.0/0 9 : 5 0 : 1 0x06/0xFF", "rules:1: in a ClassBench rule, the port range 9 : 5 is empty"),
        (b"@1.0.0.0/8 0.0.0.0/0 0 : 5", "rules:1: in a ClassBench rule, expected an integer"),
        ("deny tcp".encode("utf-16"), "UTF-16"),
        (b"# a failed export\n", "holds no rules"),
        (gzip.compress(b"deny tcp\n" * 100)[:-12], "cut short"),
    ],
    ids=["click", "range", "short", "utf-16", "empty", "cut"],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "rules").write_bytes(content)
    result = run("Idle -> IPFilter(file rules) -> Discard", "-q", cwd=tmp_path, check=False)
    assert result.returncode != 0
    assert message in result.stderr
