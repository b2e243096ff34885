"""Route lookup, against a plain longest-prefix search."""

import gzip
import random
from ipaddress import IPv4Address, IPv6Address

import pytest
from dp import RELEASE, read, run, through

ENCAP = "EtherEncap({}, 0:0:0:0:0:0, 0:0:0:0:0:0)"


def longest(routes, address, bits):
    prefixes = ((address >> bits - length << bits - length, length) for length in range(bits, -1, -1))
    return next((routes[prefix] for prefix in prefixes if prefix in routes), None)


def edges(routes, bits, rng, count):
    """Addresses at both ends of prefixes, and just outside them."""
    chosen = rng.sample(sorted(routes), min(count, len(routes)))
    ends = [
        (start - 1, start, start + 2 ** (bits - length) - 1, start + 2 ** (bits - length)) for start, length in chosen
    ]
    return [address % 2**bits for four in ends for address in four]


def outputs_taken(folder, lookup, addresses, bits, *flags, before=(), **options):
    """Sends each address as a packet, and returns those that came out, with their outputs."""
    annotate = "GetIPAddress(0)" if bits == 32 else "GetIP6Address(0)"
    steps = ["pause", *before, "write gate.active true", "wait 1s"]
    extra = f"DriverManager({', '.join(steps)})"
    extra += "".join(f"; r[{i}] -> {ENCAP.format(i)} -> out" for i in (1, 2, 3))
    frames = [address.to_bytes(bits // 8) for address in addresses]
    gate = "Queue(100000) -> gate :: Unqueue(ACTIVE false, BURST 32)"
    path = f"{gate} -> {annotate} -> r :: {lookup} -> {ENCAP.format(0)} -> out :: Counter"
    result = through(folder, path, frames, "--simtime", *flags, extra=extra, **options)
    return sorted((int.from_bytes(frame[14:]), frame[13]) for frame in result.frames)


def expected(routes, addresses, bits):
    return sorted((each, output) for each in addresses if (output := longest(routes, each, bits)) is not None)


@pytest.mark.parametrize(
    ("lookup", "bits", "show"), [("RadixIPLookup", 32, IPv4Address), ("LookupIP6Route", 128, IPv6Address)]
)
@pytest.mark.parametrize("seed", [1, 2])
def test_nested_routes_survive_any_order_of_changes(tmp_path, lookup, bits, show, seed):
    rng = random.Random(seed)
    bases = [rng.getrandbits(bits) for _ in range(3)]
    routes, commands, seen = {}, [], {}
    for _ in range(600):
        length = rng.choice([0, *range(8, bits + 1)])
        near = rng.choice(bases) ^ (rng.getrandbits(1) << rng.randrange(bits))
        prefix = (near >> bits - length << bits - length, length)
        seen[prefix] = None
        if routes and rng.random() < 0.4:
            prefix = rng.choice(sorted(routes))
            del routes[prefix]
            commands.append(f"write r.remove {show(prefix[0])}/{prefix[1]}")
        else:
            routes[prefix] = rng.randrange(4)
            commands.append(f"write r.set {show(prefix[0])}/{length} {routes[prefix]}")
    addresses = edges(seen, bits, rng, 600)
    taken = outputs_taken(tmp_path, lookup, addresses, bits, before=commands)
    assert taken == expected(routes, addresses, bits)


def test_the_bgp_table_agrees_with_a_plain_search(tmp_path, test_data):
    path = test_data / "routes/ipasn_20140513.dat.gz"
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    rows = [line.replace("/", " ").split() for line in lines if line[0] != ";"]
    routes = {
        (int.from_bytes(bytes(map(int, ip.split(".")))), int(length)): int(origin) % 4 for ip, length, origin in rows
    }
    assert len(routes) == 512_621
    addresses = edges(routes, 32, random.Random(3), 5000)
    lookup = f'DirectIPLookup(FILE "{path}", HOPS "0|1|1.1.1.1 2|3")'
    assert outputs_taken(tmp_path, lookup, addresses, 32, "--fuse=on", program=RELEASE) == expected(
        routes, addresses, 32
    )


def table(tmp_path, content, **options):
    (tmp_path / "routes.txt").write_bytes(content)
    return run("Idle -> r :: RadixIPLookup(FILE routes.txt) -> Discard", "-q", "-h", "r.table", cwd=tmp_path, **options)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf10.0.0.0/8 1.1.1.1 0\r\n\r\n10.1.0.0/16 0 # near\r\n",
        b'Routes of lab 2\nPrefix,Gateway,Output\n"10.0.0.0/8",1.1.1.1,0\n,,\n10.1.0.0/16,,0',
        gzip.compress(b"; comment\r10.0.0.0/255.0.0.0\t1.1.1.1\t0\r10.1.2.3/16;-;0\r"),
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, content):
    assert table(tmp_path, content).stdout.split() == ["10.0.0.0/8", "1.1.1.1", "0", "10.1.0.0/16", "-", "0"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"10.0.0.300/8 0\n", "routes.txt:1:"),
        (b"10.0.0.0/8 0\n\n10.1.0.0/16 7\n", "routes.txt:3: there is no output 7"),
        (b"10.0.0.0/255.0.255.0 0\n", "is not a prefix"),
        ("10.0.0.0/8 0\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"10.0.0.0/8 0\n" * 1000)[:-20], "cut short"),
        (b"", "holds no routes"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    assert message in table(tmp_path, content, check=False).stderr


def test_several_changes_are_all_or_nothing():
    changes = r'"remove 10.0.0.0/8\nadd 11.0.0.0/8 0\nadd 11.0.0.0/8 0"'
    config = f"Idle -> r :: RadixIPLookup(10.0.0.0/8 1.2.3.4 0) -> Discard; Script(writeq r.ctrl {changes}, stop)"
    values = read(config, ["r.routes", "r.lookup 10.9.9.9"])
    assert values == {"r.routes": "1", "r.lookup 10.9.9.9": "0 1.2.3.4"}
