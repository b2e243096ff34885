"""Sends timed IP packets into numbered inputs of a function, and tells which output each left on."""

from dataclasses import dataclass

from dp import run
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.utils import RawPcapReader, RawPcapWriter

START = 1_000_000_000


@dataclass
class Outcome:
    sent: list[tuple[int, bytes]]
    printed: list[str]

    @property
    def packets(self):
        return [(IPv6 if raw[0] >> 4 == 6 else IP)(raw) for _, raw in self.sent]


def on(output, packet):
    """What is expected there. Scapy computes every checksum afresh, so it is the oracle for those."""
    return output, bytes(packet)


def exchange(folder, config, events, *, script="", flags=(), ports=(2, 2), check=True):
    """`config` wires the elements in0, in1... to out0, out1... An event is (input, packet) or (input, packet, second).

    `script` holds DriverManager steps for the end of the capture.
    """
    inputs, outputs = ports
    with RawPcapWriter(str(folder / "in.pcap"), linktype=1) as capture:
        capture.write_header(None)
        second = 0
        for port, packet, *when in events:
            second = when[0] if when else second
            frame = bytes([port]) + bytes(11) + b"\x08\x00" + bytes(packet)
            capture.write_packet(frame, sec=START + int(second), usec=round(second % 1 * 1e6))
    patterns = ", ".join(f"0/{port:02x}" for port in range(inputs))
    lines = [
        f"FromDump(in.pcap, TIMING true, STOP true) -> ports :: Classifier({patterns}); dump :: ToDump(out.pcap);",
        *(f"ports[{port}] -> in{port} :: MarkIPHeader(14);" for port in range(inputs)),
        *(
            f"out{port} :: Strip(14) -> EtherEncap(0x0800, 0:0:0:0:0:0, {port}:0:0:0:0:0) -> dump;"
            for port in range(outputs)
        ),
        f"DriverManager(pause, {script});",
        config,
    ]
    result = run("\n".join(lines), "--simtime", *flags, cwd=folder, check=check)
    with RawPcapReader(str(folder / "out.pcap")) as capture:
        return Outcome([(frame[0], frame[14:]) for frame, _ in capture], result.stdout.splitlines())


def two_way(element):
    """The usual wiring, around an element that is called `f`."""
    return f"f :: {element}; in0 -> f -> out0; in1 -> [1] f [1] -> out1;"
