"""Loss, copies, reordering, damage, restarts and new rules. A packet that should not pass never does."""

import base64
import json
import struct

import dp
import pytest
import splitbox_rig as rig

RULES = "deny dst udp port 2\nallow udp\n"
FRAMES = [rig.udp(number, 7, 1 + number % 2, bytes(number * 37 % 1473)) for number in range(200)]
ALLOWED = FRAMES[::2]
LINKS = [("entry", "client"), ("entry", "processor1"), ("client", "processor2"), ("processor1", "client")]
FAULTY = "wait 0.1s, write box/fault/on.switch 1, write source.active true, pause, wait 0.5s"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return rig.compile_policy(tmp_path_factory.mktemp("policy"), RULES)


@pytest.fixture
def folder(tree, tmp_path):
    return rig.deal(tree, tmp_path)


def fault(elements):
    """Takes effect once the sessions are up."""
    return f"fault :: {{ input -> on :: Switch -> output; on [1] -> {elements} -> output }}"


def late(seconds):
    return f"Queue(10000) -> DelayUnqueue({seconds}s)"


def with_replies(folder, elements, frames=FRAMES, **options):
    inside = rig.parties(folder, {("processor2", "client"): fault(f"SetTimestamp -> {elements}")}, **options)
    return rig.run(folder, inside, frames, FAULTY)


@pytest.mark.parametrize("paper", [False, True])
def test_copies_and_reordering_change_nothing(tree, tmp_path, paper):
    shuffle = f"""{{ input -> SetTimestamp -> copies :: Tee -> path :: RandomSwitch -> output;
        path [1] -> {late(0.003)} -> output; copies [1] -> {late(0.005)} -> output }}"""
    inside = rig.parties(rig.deal(tree, tmp_path, paper=paper), dict.fromkeys(LINKS, shuffle))
    outcome = rig.run(tmp_path, inside, FRAMES)
    assert sorted(outcome.frames) == sorted(ALLOWED)
    assert outcome.drops["client"]["replayed"] >= len(FRAMES)


def test_order_survives_a_short_delay(folder):
    uneven = f"path :: RoundRobinSwitch -> output; path [1] -> {late(0.0003)}"
    assert with_replies(folder, uneven).frames == ALLOWED


@pytest.mark.parametrize("link", LINKS)
def test_loss_drops_only_its_own_packets(folder, link):
    inside = rig.parties(folder, {link: fault("RandomSample(DROP 0.3)")}, client="AHEAD 1")
    outcome = rig.run(folder, inside, FRAMES, FAULTY, timing=True)
    assert 30 < len(outcome.frames) < len(ALLOWED)
    assert outcome.frames == [frame for frame in ALLOWED if frame in outcome.frames]
    assert outcome.held == 0
    if link != ("entry", "client"):
        counts = outcome.drops["client"]
        assert counts["missing reply"] + counts["denied"] + len(outcome.frames) == len(FRAMES)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ("StoreData(28, XXXX)", "altered"),
        ("StoreData(6, XXXXXX)", "altered"),
        (r"StoreData(1, \<02>)", "no session"),
        ("Truncate(20)", "bad message"),
    ],
)
def test_a_damaged_reply_drops_the_packet(folder, damage, reason):
    outcome = with_replies(folder, damage)
    assert outcome.frames == []
    assert outcome.drops["client"]["missing reply"] == len(FRAMES)
    assert outcome.drops["client"][reason] > 0


def test_a_replayed_reply_stands_for_no_other_packet(folder):
    """After the first packet, the link carries only copies of its reply."""
    copies = "".join(f"copies [{n}] -> {late(n / 1000)} -> output;" for n in range(1, 10))
    replay = (
        f"fault :: {{ input -> on :: Switch -> output; on [1] -> SetTimestamp -> copies :: Tee -> output; {copies} }}"
    )
    script = "wait 0.15s, write box/fault/on.switch 1, write source.active true, wait 0.5ms,"
    script += "write box/fault/on.switch -1, pause, wait 0.5s"
    outcome = rig.run(
        folder, rig.parties(folder, {("processor2", "client"): replay}), ALLOWED[:10], script, timing=True
    )
    assert outcome.frames == ALLOWED[:1]
    assert (outcome.drops["client"]["replayed"], outcome.drops["client"]["missing reply"]) == (9, 9)


def test_a_processor_that_disagrees_cannot_let_a_packet_in(folder):
    path = folder / "processor2.bundle"
    fields = json.loads(path.read_text())
    steps = [
        struct.pack("<iIi", mask, entry, ~1)
        for mask, entry, _ in struct.iter_unpack("<iIi", base64.b64decode(fields["steps"]))
    ]
    path.write_text(json.dumps(fields | {"steps": base64.b64encode(b"".join(steps)).decode()}))
    outcome = rig.run(folder, rig.parties(folder), FRAMES)
    assert outcome.frames == ALLOWED
    assert outcome.drops["client"]["disagreement"] == len(FRAMES) - len(ALLOWED)


def test_memory_is_bounded_without_replies(tree, tmp_path):
    outcome = with_replies(rig.deal(tree, tmp_path, window=512), "Switch(-1)", FRAMES[:1] * 2000, client="TIMEOUT 1h")
    assert (outcome.held, outcome.drops["client"]["missing reply"]) == (512, 2000 - 512)


@pytest.mark.parametrize("mtu", [576, 1500])
def test_no_message_exceeds_the_mtu(folder, mtu):
    frames = [rig.udp(1, 2, 1, bytes(size)) for size in [*range(450, 470), *range(1375, 1395), 1472, 8972]]
    links = dict.fromkeys(LINKS, f"CheckLength({mtu - 28})")
    assert rig.run(folder, rig.parties(folder, links, f"MTU {mtu}"), frames).frames == frames


def test_a_restart_reuses_no_key_and_takes_no_old_message(folder):
    pairs = [("entry", "client"), ("entry", "processor1"), ("client", "processor1")]
    keys = []
    for _ in range(2):
        rig.run(folder, rig.parties(folder, rig.taps(*pairs)), FRAMES[:4], flags=["--simtime", "--seed", 1])
        derived = b"".join(rig.Recording(folder, a, b, rig.bundle(folder, b)).keys for a, b in pairs)
        keys += [derived[at : at + 16] for at in range(0, len(derived), 16)]
    assert len(set(keys)) == len(keys)

    old = "old :: FromDump(entry-client.pcap, ACTIVE false) -> client;"
    script = "wait 0.1s, write box/old.active true, wait 0.1s, write source.active true, pause, wait 0.5s"
    outcome = rig.run(folder, rig.parties(folder) + old, FRAMES[4:8], script)
    assert outcome.frames == FRAMES[4:8:2]
    assert outcome.drops["client"]["no session"] >= 4


@pytest.mark.parametrize("party", ["entry", "client", "processor1"])
def test_traffic_resumes_after_one_party_starts_afresh(folder, party):
    """Loading the same bundle with no grace forgets every session, as a restart does."""
    script = (
        f"wait 0.1s, write source.active true, wait 0.1s, write box/{party}.bundle {party}.bundle, pause, wait 0.5s"
    )
    frames = [rig.udp(number, 7, 1 + number % 2) for number in range(1600)]
    outcome = rig.run(folder, rig.parties(folder, arguments="GRACE 0"), frames, script, timing=True)
    assert outcome.frames[-50:] == frames[-100::2]
    assert set(outcome.frames) <= set(frames[::2])


def test_rules_change_without_loss(folder):
    rig.deal(rig.compile_policy(folder, "[{match: dst udp port 2, set: {dst_port: 9}}]", "new.yml"), folder / "new")
    order = ["processor2", "entry", "client", "processor1"]
    writes = "".join(f"wait 20ms, write box/{party}.bundle new/{party}.bundle," for party in order)
    script = f"wait 0.1s, write source.active true, {writes} pause, wait 0.5s"
    frames = [rig.udp(number, 7, 1 + number % 2) for number in range(200)]
    outcome = rig.run(folder, rig.parties(folder), frames, script, timing=True, read=["box/client.count"])
    passed = [(struct.unpack_from(">I", frame, 26)[0], frame[37]) for frame in outcome.frames]
    change = next(number for number, port in passed if port == 9)
    assert change >= 80
    assert outcome.handlers["box/client.count"] == "200"
    assert {port for number, port in passed if number < change} == {1}
    assert [each for each in passed if each[0] >= change] == [(number, 9) for number in range(change, 200, 2)]


def test_old_rules_end_with_the_grace(folder, tree):
    rig.deal(tree, folder / "new")
    script = "wait 0.1s, write box/client.bundle new/client.bundle, wait 11s, write source.active true, pause"
    assert rig.run(folder, rig.parties(folder), FRAMES, script).frames == []


@pytest.mark.exclusive
def test_a_processor_on_two_threads(folder):
    def spread(name):
        return f"""{{ input -> turn :: RoundRobinSwitch -> output; turn [1] -> {name} :: Pipeliner(4096) -> output;
            StaticThreadSched({name} 1) }}"""

    links = {("entry", "processor1"): spread("tokens"), ("client", "processor1"): spread("tables")}
    links |= {("processor1", peer): f"{peer}_ring :: Pipeliner(4096)" for peer in ("entry", "client")}
    inside = rig.parties(folder, links, client="TIMEOUT 1h") + "StaticThreadSched(entry_ring 0, client_ring 0);"
    until = "label {0}, wait 5ms, goto {0} $(ne $({1}) {2})"
    script = f"{until.format('a', 'box/entry.ready', 'true')}, write source.active true, pause,"
    script += until.format("b", "box/client.count", 1000)
    outcome = rig.run(folder, inside, FRAMES * 5, script, flags=["-j", 2])
    assert sorted(outcome.frames) == sorted(ALLOWED * 5)


def test_the_output_becomes_the_paint(tmp_path):
    rig.deal(rig.compile_policy(tmp_path, "3 dst udp port 2\nallow all"), tmp_path)
    inside = rig.parties(tmp_path).replace("client -> output", "client -> paint :: CheckPaint(3) -> output")
    assert rig.run(tmp_path, inside + "paint [1] -> Discard", FRAMES[:10]).frames == FRAMES[1:10:2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.chmod(0o640), "chmod 600"),
        (lambda path: path.write_text(path.read_text()[:200]), "not a whole bundle"),
        (lambda path: path.write_text(path.read_text().replace('"leaf_count": 3', '"leaf_count": 1')), "damaged"),
        (lambda path: path.with_name("client.bundle").replace(path), "is for the client"),
    ],
)
def test_a_bad_bundle_is_refused_without_quoting_it(folder, change, message):
    path = folder / "processor1.bundle"
    secret = json.loads(path.read_text())["secrets"][:12]
    change(path)
    result = dp.run(f"Idle -> p :: SplitBoxProcessor({path}) -> Discard; p [1] -> Discard", "--check", check=False)
    assert result.returncode == 2 and message in result.stderr and secret not in result.stderr
