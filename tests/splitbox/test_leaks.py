"""What one party's recorded view of the test's own traffic shows. Each check is the same for both schemes."""

import hashlib
import itertools
import random
import struct
from types import SimpleNamespace

import pytest
import splitbox_rig as rig
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

RULES = """
    deny src net 10.77.0.0/16
    allow dst udp port 1
    deny dst udp port 2
    allow dst udp port 3
    deny dst udp port 4
"""
SECRET_NET = 10 << 8 | 77
PAYLOAD = b"a payload that only the entry and the client may read"
_rng = random.Random(1)
HEADERS = [(_rng.getrandbits(32), _rng.getrandbits(32), 1 + number % 4) for number in range(20)] * 2


@pytest.fixture(scope="module", params=["paper", "default"])
def view(request, tmp_path_factory):
    """All that the first processor has: its bundle and its two links. Also the wire from the entry to the client."""
    folder = tmp_path_factory.mktemp(request.param)
    rig.deal(rig.compile_policy(folder, RULES), folder, paper=request.param == "paper")
    links = rig.taps(("entry", "processor1"), ("client", "processor1"), ("entry", "client"))
    outcome = rig.run(folder, rig.parties(folder, links), [rig.udp(*header, PAYLOAD * 3) for header in HEADERS])
    assert len(outcome.frames) == len(HEADERS) // 2
    known = rig.bundle(folder, "processor1")
    entry, client = (rig.Recording(folder, caller, "processor1", known) for caller in ("entry", "client"))
    leaks = request.param == "paper"
    records = entry.records(known["width"] if leaks else 8 * known["mask_count"])
    assert len(records) == len(HEADERS)
    tables = [known["hashes"]] if leaks else client.records(8 * known["entry_count"])
    return SimpleNamespace(
        leaks=leaks, folder=folder, known=known, entry=entry, client=client, records=records, tables=tables
    )


def words(data):
    return struct.unpack(f"<{len(data) // 8}Q", data)


def test_two_packets_give_the_xor_of_their_addresses(view):
    found = [
        True
        for (a, one), (b, other) in itertools.combinations(zip(HEADERS, view.records, strict=True), 2)
        for x, y in itertools.product(words(one), words(other))
        if x ^ y == (a[0] ^ b[0]) << 32 | a[1] ^ b[1]
    ]
    assert bool(found) == view.leaks


def test_tokens_repeat_between_packets(view):
    """Every header is sent twice, and a quarter of the packets have each port."""
    for records in [view.records] if view.leaks else [view.records, view.tables]:
        tokens = [token for record in records for token in words(record)]
        assert (len(set(tokens)) < len(tokens)) == view.leaks


def test_a_search_of_the_table_gives_a_rule(view):
    """With the masks and one known packet, which does not match, try every value of the rule's 16 bits."""
    masks = rig.bundle(view.folder, "processor1" if view.leaks else "entry")["masks"]
    number = struct.unpack_from("<i", view.known["steps"])[0]
    mask = int.from_bytes(masks[16 * number :][:16], "little")
    masked = int.from_bytes(view.records[0][:16], "little") & mask
    table = b"".join(view.tables)
    known = {table[at : at + 8] for at in range(0, len(table), 4)}
    found = [
        difference ^ HEADERS[0][0] >> 16
        for difference in range(1 << 16)
        if hashlib.sha1((masked ^ difference << 48).to_bytes(16, "little")).digest()[:8] in known
    ]
    assert (SECRET_NET in found) == view.leaks
    if not view.leaks:
        # Nor does the right guess show under any key that the processor holds.
        held = view.entry.keys + view.client.keys + view.known["secrets"]
        value = rig.bundle(view.folder, "client")["values"][:16]
        for key in (held[at : at + 16] for at in range(0, len(held), 16)):
            assert not {aes(key, value)[:8], token(key, 1, value)} & known


def aes(key, block):
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(block)


def token(session_key, sequence, string):
    return aes(aes(session_key, sequence.to_bytes(16, "little")), string)[:8]


def test_replies_tell_allow_from_drop(view):
    size = 8 + (96 if view.leaks else 4)
    stream = b"".join(body[8:] for body in view.client.bodies(rig.REPLIES))
    replies = [stream[at + 8 : at + size] for at in range(0, len(stream), size)]
    ports_by_reply = {}
    for (_, _, port), reply in zip(HEADERS, replies, strict=True):
        ports_by_reply.setdefault(reply, set()).add(port)
    assert list(ports_by_reply.values()) == ([{1, 3}, {2, 4}] if view.leaks else [{1}, {2}, {3}, {4}])


def test_payloads_show_between_the_entry_and_the_client(view):
    assert (PAYLOAD in (view.folder / "entry-client.pcap").read_bytes()) == view.leaks


@pytest.mark.parametrize("view", ["default"], indirect=True)
def test_tables_are_what_the_manual_says(view):
    client = rig.bundle(view.folder, "client")
    key = rig.Recording(view.folder, "entry", "client", client).keys[32:48]
    values = [client["values"][at : at + 16] for at in range(0, len(client["values"]), 16)]
    for sequence, table in enumerate(view.tables, 1):
        assert table == b"".join(token(key, sequence, value) for value in values)
