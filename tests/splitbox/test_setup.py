import itertools
import stat

import pytest
import splitbox_rig as rig
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import weir.cli.splitbox  # noqa: F401
from weir.cli import app
from weir.model.errors import BadInput
from weir.model.plan import find, load_plan
from weir.splitbox.header import prefixes
from weir.splitbox.sources import read_policy


def setup(*arguments):
    return CliRunner().invoke(app, ["splitbox", "setup", *map(str, arguments)], catch_exceptions=False)


@given(*[st.integers(0, 255)] * 3)
def test_prefixes_cover_a_masked_range_once(mask, low, high):
    for number in range(256):
        hits = sum(number & match.mask == match.value for match in prefixes(mask, low, high))
        assert hits == (low <= number & mask <= high)


def test_each_party_gets_only_its_own(tmp_path):
    (tmp_path / "rules").write_text("deny src host 203.0.113.9\nallow tcp\n")
    out = tmp_path / "out"
    assert setup(tmp_path / "rules", "-o", out, "-t", 3).exit_code == 0
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()} == {0o600}
    bundles = {path.stem: rig.bundle(out, path.stem) for path in out.iterdir()}
    parts = {name: {key for key, value in each.items() if isinstance(value, bytes)} for name, each in bundles.items()}
    assert parts["entry"] == {"secrets", "masks", "lanes", "thresholds", "reach"}
    assert parts["client"] == {"secrets", "values", "actions"}
    assert parts["processor3"] == {"secrets", "steps"}

    secrets = {
        name: {each["secrets"][at : at + 32] for at in range(0, 160, 32)} - {bytes(32)}
        for name, each in bundles.items()
    }
    for a, b in itertools.combinations(secrets, 2):
        assert len(secrets[a] & secrets[b]) == (0 if "processor" in a and "processor" in b else 1)
    every = [secret for own in secrets.values() for secret in own]
    assert all(every.count(secret) == 2 for secret in every)

    with pytest.raises(BadInput, match="--force"):
        setup(tmp_path / "rules", "-o", out)
    setup(tmp_path / "rules", "-o", out, "-t", 3, "--force")
    assert rig.bundle(out, "entry")["secrets"] != bundles["entry"]["secrets"]


def test_every_form_of_a_policy_reads_alike(tmp_path):
    folder = tmp_path / 'odd, "name" $x é'
    folder.mkdir()
    texts = {
        "a.rules": "\ufeffdeny src net 10.0.0.0/8 # why\r\n\r\nALLOW tcp\r\n",
        "b.YML": "\ufeffrules:\r\n- {match: src net 10.0.0.0/8, then: Deny}\r\n- match: |\r\n    tcp\r\n  then: allow",
        "c.click": """AddressInfo(inside 10.0.0.0/8);
            FromDPDKDevice(0) -> IPFilter(deny all) -> fw :: IPFilter(deny src net inside, // why
                allow tcp) -> ToDump(never.pcap);""",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    first, *others = (read_policy(folder / name, element="fw" if name == "c.click" else None) for name in texts)
    assert [rule.then for rule in first] == [None, 0]
    assert others == [first, first]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.yml", "- then: allow\n- match: tcp prot 80\n  then: drop", r"p\.yml:2: .*prot"),
        ("p.yml", "- match: tcp\n  than: drop", r"p\.yml:2: .*did you mean 'then'"),
        ("p.yml", "- match: tcp", "needs `then`"),
        ("p.yml", "- {match: , then: allow}", "takes a pattern"),
        ("p.yml", "- then: alow", "did you mean 'allow'"),
        ("p.yml", "- set: {dst: 10.0.0.1/8}", r"p\.yml:1: .*host bits"),
        ("p.yml", "- set: {dst_port: 70000}", "from 0 to 65535"),
        ("p.rules", "allow tcp\npermit udp", r"p\.rules:2: "),
        ("p.rules", "# nothing", "no rules"),
        ("p.rules", "allow ip[4:2] > 0 and ip[24:4] > 0 and ip[28:4] > 0 and ip[32:4] > 0", "more than 131,072"),
        ("p.click", "Idle -> IPFilter(CONNTRACK true, allow all) -> Discard", "CONNTRACK"),
        ("p.click", "Idle -> a :: IPFilter(allow all) -> b :: IPFilter(allow all) -> Discard", "one of a, b"),
    ],
)
def test_bad_policies(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=message):
        setup(tmp_path / name, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_scenario_gives_each_party_a_host_on_netns(tmp_path):
    def casts(*changes):
        return [case.setup.cast for case in load_plan(find("splitbox"), tmp_path, ["scheme=default", *changes]).cases]

    assert {tuple(cast) for cast in casts()} == {("together",)}
    assert {len({role.host for role in cast.values()}) for cast in casts("testbed=netns")} == {4}
