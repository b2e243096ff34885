"""Packets for the tests, and a way to run them through an element."""

import ipaddress
import json
import struct
from dataclasses import dataclass, replace

from dp import through


@dataclass(frozen=True)
class Packet:
    payload: bytes = b""
    protocol: str = "tcp"  # or udp, icmp, or a number
    src: str = "10.0.0.1"
    sport: int = 40000
    dst: str = "192.0.2.1"
    dport: int = 80
    to_server: bool = True
    flags: str = "A"
    seq: int = 0
    ack: int = 0
    fragment: int = 0

    def __bytes__(self):
        flags = sum(1 << "FSRPA".index(flag) for flag in self.flags)
        sequence = (self.seq % 2**32, self.ack % 2**32)
        header = {
            "tcp": struct.pack("!HHIIBBHI", self.sport, self.dport, *sequence, 0x50, flags, 65535, 0),
            "udp": struct.pack("!HHHH", self.sport, self.dport, 8 + len(self.payload), 0),
        }
        body = header.get(self.protocol, b"") + self.payload
        number = {"tcp": 6, "udp": 17, "icmp": 1}.get(self.protocol) or int(self.protocol)
        addresses = ipaddress.ip_address(self.src).packed + ipaddress.ip_address(self.dst).packed
        if ":" in self.src:
            ip = struct.pack("!HIHBB", 0x86DD, 6 << 28, len(body), number, 64)
        else:
            ip = struct.pack("!HHHHHBBH", 0x0800, 0x4500, 20 + len(body), 1, self.fragment, 64, number, 0)
        return (bytes(12) + ip + addresses + body).ljust(60, b"\0")

    def reversed(self):
        ends = {"src": self.dst, "sport": self.dport, "dst": self.src, "dport": self.sport}
        return replace(self, to_server=not self.to_server, **ends)


class Connection:
    """Numbers the segments of one TCP connection. The client's sequence numbers wrap at once."""

    def __init__(self, template=None, **fields):
        self.template = replace(template or Packet(), **fields)
        self.next = {True: 2**32 - 5, False: 7000}

    def segment(self, payload=b"", to_server=True, flags="A"):
        packet = self.template if to_server == self.template.to_server else self.template.reversed()
        packet = replace(packet, payload=payload, flags=flags, seq=self.next[to_server], ack=self.next[not to_server])
        self.next[to_server] += len(payload) + ("S" in flags or "F" in flags)
        return packet

    def open(self):
        return [self.segment(flags="S"), self.segment(to_server=False, flags="SA"), self.segment()]

    def send(self, *pieces, to_server=True):
        return [self.segment(piece, to_server) for piece in pieces]

    def answer(self, *pieces):
        return self.send(*pieces, to_server=False)


def cut(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def inspect(tmp_path, rules, packets, options="", element="IDS", read=()):
    """The outcome of dp.through, and the alerts."""
    (tmp_path / "test.rules").write_text(rules if isinstance(rules, str) else "\n".join(rules))
    log = tmp_path / "alerts.jsonl"
    log.unlink(missing_ok=True)
    config = f"MarkIPHeader(14) -> x :: {element}({tmp_path}/test.rules, LOG {log}, {options})"
    result = through(tmp_path, config, [bytes(packet) for packet in packets], read=[f"x.{name}" for name in read])
    return result, [json.loads(line) for line in log.read_text().splitlines()]
