"""Runs SplitBox's parties in one process, in simulated time, with elements of the test's choice on their links."""

import base64
import hmac
import json
import struct
from dataclasses import dataclass

import dp
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from weir.splitbox.bundles import Settings, make_bundles, write_bundles
from weir.splitbox.sources import read_policy
from weir.splitbox.tree import flatten

HELLO, WELCOME, PING, PONG, PACKET, TOKENS, REPLIES = range(1, 8)
ONCE = "wait 0.1s, write source.active true, pause, wait 1s"


def compile_policy(folder, text, name="policy.rules"):
    (folder / name).write_text(text)
    return flatten(read_policy(folder / name))


def deal(tree, folder, **settings):
    write_bundles(make_bundles(tree, Settings(**{"blinds": 8} | settings)), folder, replace=True)
    return folder


def udp(source, destination, port=80, payload=b""):
    """An Ethernet frame. The addresses are numbers, and there are no checksums."""
    ip = struct.pack(">BBHHHBBHII", 0x45, 0, 28 + len(payload), 0, 0, 64, 17, 0, source, destination)
    return bytes(12) + b"\x08\x00" + ip + struct.pack(">4H", 5000, port, 8 + len(payload), 0) + payload


def parties(folder, links=None, arguments="", client=""):
    """The inside of a compound element. `links` has elements for a (sender, receiver) pair."""
    processors = sorted(path.stem for path in folder.glob("processor*.bundle"))
    peers = {"entry": ["client", *processors], "client": [None, "entry", *processors]}
    peers |= {name: ["entry", "client"] for name in processors}
    lines = [
        f"{name} :: SplitBox{name.rstrip('0123456789').title()}({folder}/{name}.bundle, {arguments}, "
        f"{client if name == 'client' else ''});"
        for name in peers
    ]
    for sender, receivers in peers.items():
        for output, receiver in enumerate(receivers):
            if receiver:
                between = (links or {}).get((sender, receiver), "Null")
                lines.append(f"{sender} [{output}] -> {between} -> [{int(receiver == 'entry')}] {receiver};")
    return "\n".join([*lines, "input -> entry; client -> output;"])


@dataclass
class Outcome:
    frames: list[bytes]
    drops: dict[str, dict[str, int]]
    handlers: dict[str, str]
    held: int


def run(folder, inside, frames, script=ONCE, read=(), timing=False, flags=("--simtime",)):
    dp.write_pcap(folder / "in.pcap", frames)
    config = f"""
        source :: FromDump(in.pcap, ACTIVE false, STOP true, FORCE_IP true, TIMING {timing}, BURST 20)
            -> box :: {{ {inside} }} -> ToDump(out.pcap);
        DriverManager({script});"""
    values = dp.read(config, [*read, "stats"], *flags, cwd=folder)
    stats = json.loads(values.pop("stats"))
    drops = {name.removeprefix("box/"): reasons for name, reasons in stats["drops"].items()}
    return Outcome(dp.read_pcap(folder / "out.pcap"), drops, values, stats["ledger"]["held"])


def bundle(folder, party):
    fields = json.loads((folder / f"{party}.bundle").read_text())
    return {k: base64.b64decode(v) if isinstance(v, str) and k != "scheme" else v for k, v in fields.items()}


def taps(*pairs):
    """Records both directions of each link."""
    return {(a, b): f"ToDump({a}-{b}.pcap)" for pair in pairs for a, b in (pair, pair[::-1])}


class Recording:
    """A link's messages, opened with nothing but the bundle of the party that answers on it."""

    def __init__(self, folder, caller, answerer, known):
        self.there = dp.read_pcap(folder / f"{caller}-{answerer}.pcap")
        self.back = dp.read_pcap(folder / f"{answerer}-{caller}.pcap")
        self.clear = known["scheme"] == "paper"
        secret = known["secrets"][32 * ["entry", "client"].index(caller) :][:32]
        [welcome] = {message for message in self.back if message[0] == WELCOME}
        self.keys = hmac.digest(secret, b"\xff" + welcome[1:44], "sha512")

    def bodies(self, kind):
        messages, key = (self.back, self.keys[16:32]) if kind == REPLIES else (self.there, self.keys[:16])
        chosen = [message for message in messages if message[0] == kind]
        return [m[12:] if self.clear else AESGCM(key).decrypt(m[:12], m[12:], None) for m in chosen]

    def records(self, size):
        """One for each packet, from the first."""
        stream = b"".join(body[20:] for body in self.bodies(TOKENS))
        return [stream[at : at + size] for at in range(0, len(stream), size)]
