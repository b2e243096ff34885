from collections import Counter

import pytest
from dp import run
from flow_rig import exchange, on, two_way
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, ICMPv6PacketTooBig, IPv6, IPv6ExtHdrDestOpt

CLIENT, VIP, SERVER = "10.0.0.1", "192.0.2.1", "172.16.0.1"
FLOWS = 1500
TEMPLATE = bytes(IP(src=CLIENT, dst=VIP) / UDP(dport=80, chksum=0))


def flows(first=1):
    return [(0, TEMPLATE[:20] + port.to_bytes(2, "big") + TEMPLATE[22:]) for port in range(first, first + FLOWS)]


def chosen(outcome):
    return [packet[19] for _, packet in outcome.sent]


def back_ends(numbers):
    return ", ".join(f"172.16.0.{number}" for number in numbers)


def test_ipv4_requests_replies_errors_and_fragments(tmp_path):
    def request(address, port):
        return IP(src=CLIENT, dst=address) / UDP(sport=7, dport=port) / bytes(range(40))

    def answer(address, port):
        return IP(src=address, dst=CLIENT) / UDP(sport=port, dport=7) / b"answer"

    def error(address, port):
        return IP(src="203.0.113.9", dst=address) / ICMP(type=3, code=4) / bytes(answer(address, port))

    elsewhere = request(VIP, 81)
    pairs = [
        *[(0, request(VIP, 80), request(SERVER, 8080)), (1, answer(SERVER, 8080), answer(VIP, 80))] * 2,
        (0, error(VIP, 80), error(SERVER, 8080)),
        *((0, *pair) for pair in zip(fragment(request(VIP, 80), 16), fragment(request(SERVER, 8080), 16), strict=True)),
        (0, elsewhere, elsewhere),
        (1, answer(SERVER, 22), answer(SERVER, 22)),
    ]
    config = two_way(f"LoadBalancer({SERVER}:8080, VIP {VIP}:80)")
    outcome = exchange(tmp_path, config, [(port, packet) for port, packet, _ in pairs], script="print f.back_ends")
    assert outcome.sent == [on(port, packet) for port, _, packet in pairs]
    assert outcome.printed == [f"{SERVER}:8080 output 0 weight 1 flows 1"]


def test_ipv6_requests_replies_errors_and_pings(tmp_path):
    client = "2001:db8::1"

    def conversation(address, port):
        answer = IPv6(src=address, dst=client) / TCP(sport=port, dport=7) / b"answer"
        return [
            (0, IPv6(src=client, dst=address) / IPv6ExtHdrDestOpt() / TCP(sport=7, dport=port)),
            (1, answer),
            (0, IPv6(src="2001:db8::9", dst=address) / ICMPv6PacketTooBig() / bytes(answer)),
            (0, IPv6(src=client, dst=address) / ICMPv6EchoRequest(id=5)),
            (1, IPv6(src=address, dst=client) / ICMPv6EchoReply(id=5)),
        ]

    sides = list(zip(conversation("2001:db8:1::80", 80), conversation("fd00::1", 8080), strict=True))
    events = [both[both[0][0]] for both in sides]
    outcome = exchange(tmp_path, two_way(f"LoadBalancer([fd00::1]:8080, {SERVER})"), events)
    assert outcome.sent == [on(*both[1 - both[0][0]]) for both in sides]


@pytest.mark.parametrize("method", ["consistent", "ecmp"])
def test_shares_follow_the_weights(tmp_path, method):
    config = two_way(f"LoadBalancer(172.16.0.1, 172.16.0.2 weight 3, 172.16.0.3 weight 6, METHOD {method})")
    shares = Counter(chosen(exchange(tmp_path, config, flows())))
    assert [shares[number] / FLOWS for number in (1, 2, 3)] == pytest.approx([0.1, 0.3, 0.6], abs=0.04)


def test_consistent_hashing_moves_only_the_flows_of_a_back_end_that_left(tmp_path):
    before = chosen(exchange(tmp_path, two_way(f"LoadBalancer({back_ends([1, 2, 3, 4, 5])})"), flows()))
    after = chosen(exchange(tmp_path, two_way(f"LoadBalancer({back_ends([5, 4, 2, 1])})"), flows()))
    assert all(new == old or old == 3 for old, new in zip(before, after, strict=True))
    assert {new for old, new in zip(before, after, strict=True) if old == 3} == {1, 2, 4, 5}


@pytest.mark.parametrize("method", ["consistent", "ecmp"])
def test_connections_stay_when_back_ends_change(tmp_path, method):
    change = "Script(wait 5, write f.remove 172.16.0.1, write f.fail 172.16.0.2, write f.add 172.16.0.4);"
    config = change + two_way(f"LoadBalancer({back_ends([1, 2, 3])}, METHOD {method})")
    events = flows() + [(*event, 10) for event in flows() + flows(first=FLOWS + 1)]
    outcome = exchange(tmp_path, config, events, script="print f.flows_of 172.16.0.1")
    first, again, new = (chosen(outcome)[start : start + FLOWS] for start in range(0, 3 * FLOWS, FLOWS))
    assert all(now in (3, 4) if was == 2 else now == was for was, now in zip(first, again, strict=True))
    assert set(new) == {3, 4}
    assert outcome.printed == [str(first.count(1))]


def test_outputs_as_back_ends_and_a_full_table(tmp_path):
    config = "in0 -> f :: LoadBalancer(output 0, output 1, CAPACITY 100) => out0, out1;"
    outcome = exchange(tmp_path, config, flows()[:150] * 2, ports=(1, 2), script="print f.flow_refusals")
    assert [packet for _, packet in outcome.sent] == [packet for _, packet in flows()[:100] * 2]
    assert outcome.sent[:100] == outcome.sent[100:]
    assert {output for output, _ in outcome.sent} == {0, 1}
    assert outcome.printed == ["100"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("1.0.0.1 wieght 2", "did you mean 'weight'"), ("1.0.0.1, 1.0.0.1", "twice"), ("output 3", "not connected")],
)
def test_bad_back_ends_name_their_cause(arguments, message):
    assert message in run(f"Idle -> LoadBalancer({arguments}) -> Discard", "-q", check=False).stderr
