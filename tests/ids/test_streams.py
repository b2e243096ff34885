"""Reassembly, HTTP framing, prevention and the limits of each."""

import gzip
import json
import random
import zlib
from dataclasses import replace

import pytest
from dp import run, through
from ids.wire import Connection, Packet, cut, inspect

TCP = "tcp any any -> any any"
NEEDLE = f'drop {TCP} (content:"needle"; sid:1;)'
BODY = f'drop {TCP} (file_data; content:"MZ"; depth:2; content:"needle"; distance:0; sid:1;)'


def sids(tmp_path, rules, packets, options=""):
    return [alert["sid"] for alert in inspect(tmp_path, rules, packets, options)[1]]


def chunked(data, size):
    return b"".join(b"%x;x=y\r\n%s\r\n" % (len(piece), piece) for piece in cut(data, size)) + b"0\r\nT: 1\r\n\r\n"


def response(body, fields=None):
    return b"HTTP/1.1 200 OK\r\n" + (fields or b"Content-Length: %d" % len(body)) + b"\r\n\r\n" + body


def test_any_cut_order_and_overlap_gives_one_alert(tmp_path):
    rng, packets = random.Random(1), []
    data = b"start " + b"." * 50 + b"needle in a haystack"
    for port in range(1000, 1100):
        connection = Connection(sport=port)
        packets += connection.open()
        (whole,) = connection.send(data)
        size = rng.randint(1, 20)
        pieces = [
            replace(whole, payload=data[at : at + size + rng.randrange(9)], seq=whole.seq + at)
            for at in range(0, len(data), size)
        ]
        packets += rng.sample(pieces * 2, 2 * len(pieces))
    rule = f'alert {TCP} (content:"start"; depth:5; content:"needle"; distance:50; content:"stack"; sid:1;)'
    result, alerts = inspect(tmp_path, rule, packets, read=["conflicts"])
    assert [alert["src_port"] for alert in alerts] == list(range(1000, 1100))
    assert result.handlers["x.conflicts"] == "0"


def test_a_literal_of_any_length_is_found_across_every_seam(tmp_path):
    rng, rules, packets, expected = random.Random(1), [], [], []
    for length in (2, 3, 4, 5, 32, 40):
        literal = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=length))
        rules.append(f'alert {TCP} (content:"{literal}"; nocase; sid:{length};)')
        for at in range(1, length):
            data = literal.upper().encode()
            packets += Connection(sport=1000 + len(expected)).send(b"." * 62 + data[:at], data[at:] + b"." * 40)
            expected.append(length)
    assert sids(tmp_path, rules, packets, "WINDOW 64") == expected


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_header_buffers_are_the_same_however_the_head_is_written(tmp_path, size):
    header = r"/^A: 1 2\r\nCookie: \r\nB: 3\r\nContent-Length: 2\r\nC: 4\r\n\r\n\z/H"
    rule = f'alert {TCP} (pcre:"{header}"; content:"k=v"; http_cookie; content:"ok"; http_client_body; sid:1;)'
    tidy = b"POST / HTTP/1.1\r\nA: 1 2\r\nCookie: k=v\r\nB: 3\r\nContent-Length: 2\r\nC: 4\r\n\r\nok"
    forms = [tidy, tidy.replace(b"1 2", b"1\r\n\t2"), tidy.replace(b"4\r", b"4"), tidy.replace(b"\r", b"")]
    assert sids(tmp_path, rule, Connection().send(*cut(b"".join(forms), size))) == [1] * len(forms)


def test_turns_and_the_window(tmp_path):
    rules = [
        NEEDLE,
        f'alert {TCP} (content:"USER"; depth:4; sid:2;)',
        f'alert {TCP} (content:"<a"; content:"b>"; sid:3;)',
    ]
    c = Connection()
    packets = (
        c.send(b"nee") + c.answer(b"echo") + c.send(b"dle", b" US", b"ER") + c.answer(b"ok") + c.send(b"US", b"ER")
    )
    packets += c.send(b"<a", b"." * 126, b"b>", b"." * 200, b"<a", b"." * 127, b"b>")
    assert sids(tmp_path, rules, packets, "WINDOW 128") == [1, 2, 3]


def test_overlap_and_reordering_hide_nothing(tmp_path):
    rules = [
        f'alert {TCP} (content:"USER"; depth:4; flowbits:set,user; sid:1;)',
        f'alert {TCP} (content:"PASS"; flowbits:isset,user; sid:2;)',
    ]
    c = Connection()
    hello, user, password = c.send(b"hello", b"USER", b"PASS")
    assert sids(tmp_path, rules, [hello, password, replace(user, payload=b"oUSER", seq=user.seq - 1)]) == [1, 2]


def test_reordering_at_the_start_of_a_connection_without_a_handshake(tmp_path):
    rules = [NEEDLE, f'alert {TCP} (content:"/needle"; http_uri; sid:2;)', f'alert {TCP} (content:"HTTP"; sid:3;)']
    pieces = Connection().send(b"GE", b"T /nee", b"dle ", b"HTTP/1.1\r\n\r\n")
    assert sorted(sids(tmp_path, rules, [pieces[i] for i in (3, 1, 0, 2)])) == [1, 2, 3]


def test_a_hole_that_the_receiver_acknowledged_is_passed(tmp_path):
    c = Connection()
    packets = c.open() + c.send(b"nee")
    c.send(b"lost")
    packets += c.send(b"dle nee") + c.answer(b"") + c.send(b"dle")
    result, alerts = inspect(tmp_path, NEEDLE, packets, read=["gaps"])
    assert (len(alerts), result.handlers["x.gaps"]) == (1, "1")


def test_only_an_answered_syn_restarts_a_connection(tmp_path):
    old, new = Connection(), Connection()
    new.next = {True: 5, False: 99999}
    syn, *rest = new.open()
    packets = [*old.open(), *old.send(b"nee"), syn, *old.send(b"dle nee"), *rest, *new.send(b"dle", b"nee", b"dle")]
    assert sids(tmp_path, NEEDLE, packets) == [1, 1]


def test_bodies_are_decoded_however_they_are_cut(tmp_path):
    body = b"MZ" + random.Random(1).randbytes(300) + b"needle"
    encodings = [
        response(body),
        response(chunked(body, 5), b"Transfer-Encoding: Chunked\r\nContent-Length: 1"),
        response(chunked(gzip.compress(body[:9]) + gzip.compress(body[9:]), 7), b"Transfer-Encoding: gzip, chunked"),
        response(chunked(zlib.compress(body), 99), b"Transfer-Encoding: chunked\r\nContent-Encoding: deflate"),
        response(zlib.compress(body, wbits=-15), b"Content-Encoding: deflate"),
    ]
    packets = Connection(sport=1).answer(response(b"MZ") + response(b"needle") + response(b".MZneedle"))
    for size in (1, 13, 5000):
        c = Connection(sport=size + 1000)
        packets += c.send(b"HEAD / HTTP/1.1\r\n\r\n")
        packets += c.answer(
            *cut(b"HTTP/1.1 100 Go\r\n\r\n" + response(b"", b"Content-Length: 9") + b"".join(encodings), size)
        )
    assert sids(tmp_path, BODY, packets) == [1] * 15


def test_decompression_stops_at_its_limit(tmp_path):
    rule = f'alert {TCP} (file_data; content:"needle"; sid:1;)'
    packets = Connection().answer(
        *cut(response(gzip.compress(bytes(300_000) + b"needle"), b"Content-Encoding: gzip"), 99)
    )
    assert sids(tmp_path, rule, packets) == [1]
    result, alerts = inspect(tmp_path, rule, packets, "INFLATE 200000", read=["undecoded"])
    assert (alerts, result.handlers["x.undecoded"]) == ([], "1")


def prevent(tmp_path, packets, rules=NEEDLE, options=""):
    """The indices of the packets that pass."""
    result, _ = inspect(tmp_path, rules, packets, options, "IPS")
    passed = set(result.frames)
    return [index for index, packet in enumerate(packets) if bytes(packet) in passed]


def test_a_drop_blocks_its_connection_alone(tmp_path):
    c = Connection()
    first, middle, last = c.send(b"ne", b"ed", b"le")
    packets = [first, last, middle, middle, *c.answer(b"ok"), *Connection(sport=2).send(b"fine")]
    assert prevent(tmp_path, packets) == [0, 1, 5]
    assert inspect(tmp_path, NEEDLE, packets)[0].frames == [bytes(packet) for packet in packets]


def test_a_threshold_limits_alerts_but_not_drops(tmp_path):
    rule = 'alert udp any any -> any any (content:"x"; threshold:type limit, track by_src, count 1, seconds 9; sid:1;)'
    packets = [Packet(text, "udp") for text in (b"x1", b"ok", b"x2")]
    assert prevent(tmp_path, packets, rule) == [0, 1, 2]
    result, alerts = inspect(tmp_path, rule, packets, "DROP_ALERTS true", "IPS")
    assert (result.frames, [alert["action"] for alert in alerts]) == ([bytes(packets[1])], ["drop"])


def test_the_ips_drops_what_it_cannot_inspect(tmp_path):
    first, hole, early = Connection().send(b"nxx", b"-", b"abc")
    packets = [first, replace(first, payload=b"nee"), early, replace(early, payload=b"abd")]
    packets += [
        replace(hole, seq=hole.seq + 2**30),
        Packet(b"12345678", "udp", fragment=0x2000),
        Packet(b"\0", "6"),
        hole,
    ]
    assert prevent(tmp_path, packets) == [0, 2, 7]
    assert prevent(tmp_path, packets, options="PASS_FRAGMENTS true") == [0, 2, 5, 7]


@pytest.mark.parametrize(
    "head",
    [b"GET /" + b"a" * 70000, b"POST / HTTP/1.1\nContent-Length: 1\nContent-Length: 2\n\n"],
    ids=["long", "ambiguous"],
)
def test_unreadable_http_is_blocked(tmp_path, head):
    c = Connection()
    packets = c.open() + c.send(*cut(head, 1400), b"more")
    assert len(packets) - 1 not in prevent(tmp_path, packets, BODY)


def test_memory_is_bounded_and_old_connections_go_on(tmp_path):
    old = Connection(sport=999)
    packets = old.send(b"." * 1400, b"." * 1400, b"nee")
    packets += [packet for port in range(1000, 1600) for packet in Connection(sport=port).send(b"." * 1400)]
    packets += old.send(b"dle") + Connection(sport=2000).send(b"needle")
    result, alerts = inspect(tmp_path, NEEDLE, packets, "MEMORY 1", read=["stream_memory", "untracked"])
    assert [alert["src_port"] for alert in alerts] == [999, 2000]
    assert 2**19 < int(result.handlers["x.stream_memory"]) <= 2**20
    assert int(result.handlers["x.untracked"]) > 0


def test_a_full_table_leaves_single_packets_inspected(tmp_path):
    packets = [Packet(b"fine", sport=1), Packet(b"needle", sport=2), Packet(b"fine", sport=3)]
    assert sids(tmp_path, NEEDLE, packets, "CAPACITY 1") == [1]
    assert prevent(tmp_path, packets, options="CAPACITY 1") == [0]


def test_http_parser(tmp_path):
    c = Connection()
    requests = b"HEAD /a HTTP/1.1\r\n\r\nPOST /b HTTP/1.1\r\nhost: h\xff\r\nTransfer-Encoding: chunked\r\n\r\n"
    packets = c.open() + c.send(*cut(requests + chunked(b"GET / HTTP/1.1\r\n\r\n", 4), 7))[::-1]
    packets += c.answer(response(b"", b"Content-Length: 50"), b"HTTP/1.1 404 No\r\nContent-Length: 2\r\n\r\nno")
    packets += [*Connection(sport=22).send(b"SSH-2.0\r\n", b"hello you there\n"), Packet(b"GET /\n", "udp")]
    names = [f"x.{name}" for name in ("requests", "responses", "body_bytes", "methods", "statuses", "flows")]
    frames = [bytes(packet) for packet in packets]
    result = through(tmp_path, "MarkIPHeader(14) -> x :: HTTPParser", frames, read=names)
    *figures, flows = (result.handlers[name].strip() for name in names)
    assert result.frames == frames
    assert figures == ["2", "2", "20", "HEAD 1\nPOST 1", "200 1\n404 1"]
    last = {"method": "POST", "target": "/b", "host": "h\ufffd", "status": 404, "src_port": 40000}
    assert last.items() <= json.loads(flows).items()


def test_every_public_capture_passes_under_the_sanitizers(test_data):
    captures = sorted((test_data / "pcap").iterdir())
    sources = "".join(f"FromDump({path}, STOP true, FORCE_IP true) -> before;" for path in captures)
    config = f"""before :: Counter -> ids :: IDS({test_data}/ids, QUIET true) -> http :: HTTPParser -> after :: Counter
        -> IPS({test_data}/ids, DROP_ALERTS true, QUIET true) -> Discard; {sources}
        DriverManager(wait_stop {len(captures)}, print before.count, print after.count, print http.requests)"""
    before, after, requests = map(int, run(config).stdout.split())
    assert before == after > 1000
    assert requests > 40
