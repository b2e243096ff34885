import pytest
from dp import run
from flow_rig import exchange, on, two_way
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert, fragment
from scapy.layers.inet6 import IPv6

HOST, NAT, SERVER, ROUTER = "10.0.0.1", "192.0.2.1", "198.51.100.7", "203.0.113.9"
REWRITER = f"IPRewriter(pattern {NAT} 1024-65535# - - 0 1, drop%s)"


def udp(source, source_port, destination, destination_port, **ip):
    return IP(src=source, dst=destination, **ip) / UDP(sport=source_port, dport=destination_port) / b"data"


def tcp(source, source_port, destination, destination_port, payload=b"", **fields):
    return IP(src=source, dst=destination) / TCP(sport=source_port, dport=destination_port, **fields) / payload


def outputs(outcome):
    return [output for output, _ in outcome.sent]


def test_both_directions_are_translated_with_right_checksums(tmp_path):
    def unchecked(*tuple_):
        packet = udp(*tuple_)
        packet[UDP].chksum = 0
        return packet

    def with_options(*tuple_):
        return udp(*tuple_, options=[IPOption_Router_Alert()])

    events, expected = [], []
    for number, make in enumerate([udp, tcp, unchecked, with_options] * 5):
        host, port = f"10.{number * 12}.3.{255 - number}", 65535 - 3000 * number
        # The first packet of a flow takes another path than the later ones.
        for _ in range(2):
            events += [(0, make(host, port, SERVER, 53)), (1, make(SERVER, 53, NAT, 1024 + number))]
            expected += [on(0, make(NAT, 1024 + number, SERVER, 53)), on(1, make(SERVER, 53, host, port))]
    events += [(1, udp(SERVER, 54, NAT, 1024)), (1, tcp(SERVER, 53, NAT, 1024)), (1, udp(SERVER, 53, HOST, 65535))]
    assert exchange(tmp_path, two_way(REWRITER % ""), events).sent == expected


def test_a_udp_checksum_never_becomes_zero_and_a_wrong_one_stays_wrong(tmp_path):
    def with_payload(source, port, payload):
        return IP(src=source, dst=SERVER) / UDP(sport=port, dport=9) / payload

    cancelling = bytes(with_payload(NAT, 1024, b"\0\0"))[26:28]
    wrong = IP(src=HOST, dst=SERVER) / UDP(sport=5, dport=9, chksum=0x1234)
    events = [(0, with_payload(HOST, 5, cancelling))] * 2 + [(0, wrong)]
    first, second, third = exchange(tmp_path, two_way(REWRITER % ""), events).packets
    assert first[UDP].chksum == second[UDP].chksum == 0xFFFF
    assert third[UDP].chksum != IP(bytes(IP(src=NAT, dst=SERVER) / UDP(sport=1024, dport=9)))[UDP].chksum


def test_what_cannot_be_translated_is_dropped_or_passed(tmp_path):
    _, later = fragment(udp(HOST, 1, SERVER, 2) / bytes(20), 24)
    cut = IP(src=HOST, dst=SERVER, proto=6) / bytes(10)
    odd = [later, cut, IP(src=HOST, dst=SERVER) / ICMP(), IPv6(src="::1", dst="::2") / UDP(), IP(len=10)]
    config = two_way(f"IPRewriter(pattern {NAT} - - - 0 1, pass 1)")
    outcome = exchange(tmp_path, config, [(port, packet) for port in (0, 1) for packet in odd], script="print f.size")
    assert outcome.sent == [on(1, packet) for packet in odd]
    assert outcome.printed == ["0"]


@pytest.mark.parametrize("order", ["", "#", "?"])
def test_tcp_and_udp_each_exhaust_the_range_and_get_expired_ports_back(tmp_path, order):
    ports = range(2000, 2100)
    config = two_way(f"IPRewriter(pattern {NAT} 2000-2099{order} - - 0 1, drop, UDP_TIMEOUT 10)")
    events = [(0, make(HOST, port, SERVER, 80)) for make in (udp, tcp) for port in range(1, 104)]
    events += [(0, udp(HOST, port, SERVER, 80), 8) for port in range(1, 99)]
    events += [(0, udp(HOST, port, SERVER, 80), 14) for port in range(500, 503)]
    outcome = exchange(tmp_path, config, events, script="print f.mapping_failures")
    given = [packet.sport for packet in outcome.packets]
    assert sorted(given[:100]) == sorted(given[100:200]) == list(ports)
    assert given[200:298] == given[:98]
    assert sorted(given[298:]) == sorted(given[98:100])
    assert outcome.printed == ["7"]


def test_a_host_keeps_one_address_of_a_pool_until_that_is_full(tmp_path):
    config = two_way("IPRewriter(pattern 192.0.2.1-192.0.2.2 7000-7002 - - 0 1, drop)")
    packets = exchange(tmp_path, config, [(0, udp(HOST, port, SERVER, 80)) for port in range(1, 9)]).packets
    assert len({(packet.src, packet.sport) for packet in packets}) == len(packets) == 6
    assert len({packet.src for packet in packets[:3]}) == 1


def test_each_state_of_a_connection_has_its_time_out(tmp_path):
    config = two_way(REWRITER % ", TCP_TIMEOUT 1000, TCP_NODATA_TIMEOUT 100, TCP_DONE_TIMEOUT 10")
    events = []
    for port, flags, payload in [(0, "A", b"x"), (1, "S", b""), (2, "FA", b"x")]:
        events.append((0, tcp(HOST, port + 1, SERVER, 80, payload, flags=flags)))
        events.append((1, tcp(SERVER, 80, NAT, 1024 + port, payload, flags=flags)))
    for second in (9, 20, 121, 1122):
        events += [(1, tcp(SERVER, 80, NAT, 1024 + port, flags="A"), second) for port in range(3)]
    assert [packet.dport for packet in exchange(tmp_path, config, events).packets[6:]] == [1, 2, 3, 1, 2, 1]


def test_idle_mappings_are_swept_without_traffic(tmp_path):
    events = [(0, udp(HOST, port, SERVER, 80)) for port in range(1, 300)]
    script = "print f.size, wait 7, print f.size, wait 6, print f.size"
    assert exchange(tmp_path, two_way(REWRITER % ", UDP_TIMEOUT 8"), events, script=script).printed == [
        "299",
        "299",
        "0",
    ]


def test_capacity_evicts_the_nearest_to_expiry_but_honours_guarantees(tmp_path):
    events = [(0, udp(HOST, port + 1, SERVER, 80), port / 100) for port in range(201)]
    events += [(1, udp(SERVER, 80, NAT, 1024), 10)]
    events += [(0, udp(HOST, port, SERVER, 80), 11) for port in (1000, 1001)]
    events += [(1, udp(SERVER, 80, NAT, 1024 + port), 12) for port in range(5)]
    script = "print f.size, print f.mapping_failures, write f.capacity 3, print f.size"
    outcome = exchange(tmp_path, two_way(REWRITER % ", MAPPING_CAPACITY 200"), events, script=script)
    assert [packet.dport for packet in outcome.packets[203:]] == [1, 4, 5]
    assert outcome.printed == ["200", "1", "3"]


def test_pings_and_errors_in_both_directions(tmp_path):
    config = f"""
        ports0, ports1 :: IPClassifier(icmp type echo or icmp type echo-reply, icmp, -);
        f :: {REWRITER % ""}; ping :: ICMPPingRewriter(pattern {NAT} - 0-65535# 0 1, drop);
        errors :: ICMPRewriter(f:0 ping:0);
        in0 -> ports0 => ping, errors, f; in1 -> ports1 => [1] ping, errors, [1] f;
        ping -> out0; errors -> out0; f -> out0; ping [1] -> out1; errors [1] -> out1; f [1] -> out1;"""

    def echo(source, destination, kind, identifier):
        return IP(src=source, dst=destination) / ICMP(type=kind, id=identifier)

    def error(source, destination, about, size=None):
        return IP(src=source, dst=destination) / ICMP(type=3, code=4) / bytes(about)[:size]

    inside, outside = tcp(HOST, 5, SERVER, 80), tcp(NAT, 1024, SERVER, 80)
    pairs = [
        (0, inside, outside),
        (0, echo(HOST, SERVER, 8, 77), echo(NAT, SERVER, 8, 0)),
        (1, echo(SERVER, NAT, 0, 0), echo(SERVER, HOST, 0, 77)),
        (0, echo(HOST, SERVER, 8, 0), echo(NAT, SERVER, 8, 1)),
        (1, echo(SERVER, NAT, 0, 1), echo(SERVER, HOST, 0, 0)),
        (1, error(ROUTER, NAT, outside), error(ROUTER, HOST, inside)),
        (1, error(ROUTER, NAT, outside, 28), error(ROUTER, HOST, inside, 28)),
        (1, error(ROUTER, NAT, echo(NAT, SERVER, 8, 0)), error(ROUTER, HOST, echo(HOST, SERVER, 8, 77))),
        (0, error(HOST, SERVER, tcp(SERVER, 80, HOST, 5)), error(NAT, SERVER, tcp(SERVER, 80, NAT, 1024))),
    ]
    outcome = exchange(tmp_path, config, [(port, before) for port, before, _ in pairs])
    assert outcome.sent == [on(port, after) for port, _, after in pairs]


@pytest.mark.parametrize(("element", "second"), [("IPAddrRewriter", "192.0.2.1"), ("IPAddrPairRewriter", "192.0.2.2")])
def test_address_rewriters_take_any_protocol(tmp_path, element, second):
    config = two_way(f"{element}(pattern 192.0.2.0/24# - 0 1, drop)")
    events = [
        (0, udp(HOST, 1, SERVER, 2)),
        (0, tcp(HOST, 1, ROUTER, 2)),
        (1, IP(src=SERVER, dst=NAT, proto=47) / b"gre"),
    ]
    expected = [udp(NAT, 1, SERVER, 2), tcp(second, 1, ROUTER, 2), IP(src=SERVER, dst=HOST, proto=47) / b"gre"]
    assert exchange(tmp_path, config, events).sent == list(map(on, [0, 0, 1], expected, strict=True))


def test_active_ftp_gets_its_data_connection_and_sequence_numbers(tmp_path):
    config = f"f :: {REWRITER % ''}; in0 -> FTPPortMapper(f, f, 0) -> f -> out0; in1 -> [1] f [1] -> out1;"
    before, after = b"PORT 10,0,0,1,0,9\r\n", b"PORT 192,0,2,1,4,1\r\n"
    end, moved = 100 + len(before), 100 + len(after)

    def acknowledgement(address, port, edge):
        return tcp(SERVER, 21, address, port, flags="A", ack=edge, options=[("NOP", None), ("SAck", (edge, edge + 5))])

    pairs = [
        (0, tcp(HOST, 5, SERVER, 21), tcp(NAT, 1024, SERVER, 21)),
        *[(0, tcp(HOST, 5, SERVER, 21, before, seq=100), tcp(NAT, 1024, SERVER, 21, after, seq=100))] * 2,
        (0, tcp(HOST, 5, SERVER, 21, b"LIST", seq=end), tcp(NAT, 1024, SERVER, 21, b"LIST", seq=moved)),
        (1, acknowledgement(NAT, 1024, moved), acknowledgement(HOST, 5, end)),
        (1, tcp(SERVER, 20, NAT, 1025), tcp(SERVER, 20, HOST, 9)),
    ]
    outcome = exchange(tmp_path, config, [(port, packet) for port, packet, _ in pairs])
    assert outcome.sent == [on(port, packet) for port, _, packet in pairs]


def test_mappers_choose_among_patterns(tmp_path):
    config = """turns :: RoundRobinIPMapper(- - 10.1.0.1 - 0 0, - - 10.1.0.2 - 0 0);
        hashed :: SourceIPHashMapper(129 7, - - 10.2.0.1 - 1 1 1, - - 10.2.0.2 - 1 1 2);"""
    events = [(0, udp(HOST, port, SERVER, 80)) for port in (1, 2, 3, 1)]
    events += [(1, udp(f"10.9.0.{host}", port, SERVER, 80)) for port in (1, 2) for host in range(20)]
    chosen = [
        packet.dst for packet in exchange(tmp_path, config + two_way("IPRewriter(turns, hashed)"), events).packets
    ]
    assert chosen[:4] == ["10.1.0.1", "10.1.0.2", "10.1.0.1", "10.1.0.1"]
    assert chosen[4:24] == chosen[24:]
    assert set(chosen[4:]) == {"10.2.0.1", "10.2.0.2"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pattern 1.0.0.1 9-1 - - 0 0", "input spec 0: bad source port"),
        ("patern 1.0.0.1 - - - 0 0", "did you mean 'pattern'"),
        ("keep 0 1", "output 1 is not connected"),
        ("drop, drop", "one specification for each of its 1 inputs"),
        ("drop, MAPPING_CAPACITY f", "name each other"),
    ],
)
def test_bad_configurations_name_their_cause(arguments, message):
    result = run(f"Idle -> f :: IPRewriter({arguments}) -> Discard", "-q", check=False)
    assert result.returncode != 0
    assert message in result.stderr
