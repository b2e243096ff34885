import itertools
import json
import math
import subprocess

import dp
import pytest
from chain_kit import CATALOGUE, graphs, layouts
from dp import ROOT
from hypothesis import given
from hypothesis import strategies as st

from weir.chain import branches, click, model, policy
from weir.chain.layout import Options, lay_out
from weir.chain.measure import read_costs
from weir.chain.picture import picture
from weir.chain.profile import obstacle
from weir.chain.survey import OWN, survey
from weir.model.errors import BadInput

NORTH_SOUTH = [["VPN"], ["Monitor", "Firewall"], ["LB"]]


def stages(text, analysis="sound"):
    return graphs(text.replace("; ", "\n"), analysis)[0].stages


def test_command_line():
    command = [ROOT / ".venv/bin/weir", "chain", "compile", ROOT / "scenarios/policies/north-south.policy", "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found["stages"] == NORTH_SOUTH
    reasons = {(wait["first"], wait["second"]): wait["reason"] for wait in found["sequential"]}
    assert len(reasons) == 5
    assert "may drop" in reasons["Firewall", "LB"]


@pytest.mark.parametrize(
    "text",
    [
        "VPN -> Monitor -> Firewall -> LB  # a plain chain",
        "Chain(VPN, Monitor, Firewall, LB);",
        "Assign(LB, 4) Assign(VPN, 1) Assign(Monitor, 2) Assign(Firewall, 3)",
        "order (VPN,BEFORE,Monitor)\r\n\r\nORDER(Firewall, after, monitor)\rOrder(fw, before, LB)",
        "Position(VPN, first); Order(Firewall, before, LB); Order(Monitor, before, LB)",
        "Position(LB, last); Firewall; Monitor; Position(VPN, first)",
    ],
)
def test_ways_to_write_one_graph(text):
    assert stages(text) == NORTH_SOUTH


@pytest.mark.parametrize(
    ("pair", "sound", "by_paper"),
    [
        ("Monitor -> Firewall", True, True),
        ("Monitor -> Shaper", True, True),
        ("IDS -> VPN", True, True),
        ("Firewall -> Monitor", False, False),
        ("NAT -> LB", False, False),
        ("VPN -> Shaper", False, True),
        ("Firewall -> Shaper", False, True),
        ("Paint -> Monitor", False, True),
    ],
)
def test_pairs(pair, sound, by_paper):
    assert (len(stages(pair)) == 1, len(stages(pair, "paper")) == 1) == (sound, by_paper)


def test_a_dependence_that_skips_a_function():
    assert stages("Firewall -> SpendCycles -> Monitor") == [["Firewall", "SpendCycles"], ["Monitor"]]
    assert stages("W :: IPFilter(allow all, CONNTRACK true); Firewall -> W") == [["Firewall"], ["W"]]


def test_micrographs_merge():
    [graph] = graphs("A :: Monitor\nB :: Monitor\nSequence(A, B)\nIDS -> Firewall")
    assert graph.micrographs == [["A", "B"], ["IDS", "Firewall"]]
    assert graph.stages == [["A", "IDS", "Firewall"], ["B"]]
    assert any("no rule orders Firewall and B" in note for note in graph.notes)


@pytest.mark.parametrize(
    ("rules", "shape"),
    [
        ("Sequence(A, B); Sequence(C, D)", "(A -> B | C -> D)"),
        ("Sequence(A, B, C); D", "(D | A -> B -> C)"),
        ("Position(VPN, first); Sequence(A, B); Sequence(C, D)", "VPN -> (A -> B | C -> D)"),
        ("Sequence(A, B); LB -> C", "(A | LB) -> (B | C)"),  # B must see what LB wrote
        ("Sequence(A, B); Sequence(A, C); D", "(A | D) -> (B | C)"),
        ("VPN -> A -> Firewall -> LB", "VPN -> (A | Firewall) -> LB"),
    ],
)
def test_independent_chains_become_branches(rules, shape):
    [graph] = graphs("".join(f"{name} :: Monitor\n" for name in "ABCD") + rules.replace("; ", "\n"))
    assert branches.shape(graph.forks) == shape


def test_branches_do_not_wait_for_each_other():
    [layout] = layouts("A :: Monitor\nSequence(Monitor, A)\nSequence(IDS, LB)", cores=2)
    assert [wait[:2] for wait in layout.graph.waits] == [("Monitor", "A"), ("IDS", "LB")]
    assert layout.threads == {"Monitor": 0, "A": 0, "IDS": 1, "LB": 1}
    assert layout.copies == {"IDS": "whole"}


@given(st.permutations(OWN), st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_any_partial_order_is_kept_and_every_stage_is_safe(names, edges):
    orders = [(names[a], names[b]) for a, b in edges if a < b]
    [graph] = graphs("\n".join([*sorted(names), *(f"Order({a}, before, {b})" for a, b in orders)]))
    chain = list(itertools.chain(*graph.stages))
    assert sorted(chain) == sorted(names)
    assert all(chain.index(a) < chain.index(b) for a, b in orders)
    sides = (two for fork in graph.forks for two in itertools.combinations(fork, 2))
    for a, b in (sorted(pair, key=chain.index) for two in sides for pair in itertools.product(*two)):
        assert not obstacle(graph.functions[a].profile, graph.functions[b].profile, a, b)


@pytest.mark.parametrize(
    ("text", "cause", "lines"),
    [
        ("Order(NAT, before, LB); Monitor; Order(LB, before, IDS); Order(IDS, before, NAT)", "cycle", [1, 3, 4]),
        ("Priority(IDS > LB); Priority(LB > IDS)", "cycle", [1, 2]),
        ("Position(VPN, first); Position(VPN, last)", "both first and last", [1, 2]),
        ("Position(VPN, first); Position(NAT, first)", "only one", [1, 2]),
        ("Position(VPN, first); Order(NAT, before, VPN)", "contradict", [1, 2]),
        ("Position(VPN, last); Priority(VPN > IDS)", "alone", [1, 2]),
        ("Order(IDS, before, Monitor); Priority(IDS > Monitor)", "contradict", [1, 2]),
        ("Order(NAT, before, LB); Priority(LB > NAT)", "side by side", [1, 2]),
        ("IDS -> NAT; NAT -> Monitor; Priority(Monitor > IDS)", "between", [1, 2, 3]),
        ("Priority(IDS > NAT); Priority(IDS > LB)", "whether NAT or LB wins", [1, 2]),
        ("Priority(NAT > VPN)", "cannot be merged", [1]),
    ],
)
def test_contradictions_name_their_rules(text, cause, lines):
    with pytest.raises(BadInput, match=cause) as error:
        stages(text)
    rules = text.split("; ")
    assert [number for number, rule in enumerate(rules, 1) if f"{rule} on line {number}" in str(error.value)] == lines


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Monitor; Order(Firewal, before, LB)", "policy:2: unknown function 'Firewal'; did you mean 'Firewall'"),
        ("Ordr(NAT, before, LB)", "did you mean 'Order'"),
        ("Order(NAT, LB)", r"expected Order\(A, before, B\)"),
        ("Order(NAT, before, LB", "parenthesis"),
        ("NAT -> NAT", "twice"),
        ("A :: IPFiltr(allow all)", "did you mean 'IPFilter'"),
        ("# nothing", "no rules"),
        (" -> ".join(f"f{n}" for n in range(65)) + "".join(f"; f{n} :: Monitor" for n in range(65)), "at most 64"),
    ],
    ids=range(8),
)
def test_bad_input(text, message):
    with pytest.raises(BadInput, match=message):
        stages(text)


def test_byte_order_mark(tmp_path):
    (tmp_path / "policy").write_text("Monitor -> Firewall", encoding="utf-8-sig")
    assert list(policy.read(tmp_path / "policy", CATALOGUE).sections[0].functions) == ["Monitor", "Firewall"]


def test_survey():
    shares, unsound = survey(CATALOGUE)
    assert shares[0][2:] == pytest.approx((100 * 3647 / 6778, 100 * 2814 / 6778))
    assert shares[1].parallel_percent < shares[0].parallel_percent
    assert {"VPN before Shaper", "Firewall before Shaper"} <= set(unsound)


@pytest.mark.parametrize(
    ("text", "options", "copies"),
    [
        ("Monitor -> Firewall", {}, {}),
        ("Monitor -> Firewall", {"reuse": False}, {"Firewall": "whole"}),
        ("Monitor -> DecIPTTL", {}, {}),
        ("Monitor -> DecIPTTL", {"reuse": False}, {"DecIPTTL": "header"}),
        ("Monitor -> LB", {}, {"LB": "header"}),
        ("Monitor -> LB", {"header_only": False}, {"LB": "whole"}),
        ("Monitor -> VPN", {}, {"VPN": "whole"}),
    ],
)
def test_copies(text, options, copies):
    assert layouts(text, **options)[0].as_json()["copies"] == copies


def test_picture_names_every_function():
    labels = [text.get_text().split("\n")[0] for text in picture(layouts("VPN -> Monitor -> LB")).axes[0].texts]
    assert [label for label in labels if label] == ["in", "VPN", "Monitor", "LB", "merge", "out"]


def costs(**functions):
    free, crossing = model.Overhead(busy=20, single=100, batch=700), model.Overhead(busy=60, single=900, batch=3000)
    return model.Costs(hz=3e9, io=free, hop=crossing, fork=crossing, copying_fork=crossing, functions=functions)


@pytest.mark.parametrize(
    ("policy_text", "cycles", "burst", "best"),
    [
        ("Monitor -> Firewall", 10, 32, "run-to-completion"),
        ("Monitor -> Firewall", 300, 32, "parallel"),
        ("Monitor -> Firewall", 300, 1, "run-to-completion"),
        ("Monitor -> Firewall", 3000, 1, "parallel"),
        ("Firewall -> Monitor", 3000, 32, "run-to-completion"),
    ],
)
def test_choice(policy_text, cycles, burst, best):
    ranking = model.rank(graphs(policy_text)[0], Options(2), costs(Monitor=cycles, Firewall=cycles), 1e5, burst)
    assert ranking[0].layout.kind == best


def test_prediction_adds_up():
    [layout] = layouts("Monitor -> Firewall")
    known = costs(Monitor=3000, Firewall=1000)
    assert model.predict(layout, known, 1e5)[1:] == pytest.approx((3000 / 3060, (700 + 3000 + 32 * 3000) / 3000))
    assert model.predict(layout, known, 1e6).latency_us == math.inf


def test_wider_stages_and_further_writers_cost_more():
    more = {
        "branch": model.Overhead(busy=10, single=0, batch=300),
        "writer": model.Overhead(busy=90, single=0, batch=6000),
    }
    known = costs(Monitor=0, IDS=0, Firewall=0, NAT=0, LB=0).model_copy(update=more)
    wide, writers = (layouts(text)[0] for text in ("Monitor -> IDS -> Firewall", "Priority(NAT > LB)"))
    assert model.predict(wide, known, 1e5)[1:] == pytest.approx((3000 / 70, 4000 / 3000))
    assert model.predict(writers, known, 1e5)[1:] == pytest.approx((3000 / 150, 9700 / 3000))


def test_a_burst_of_many_flows_is_shared_among_the_cores():
    ranking = model.rank(
        graphs("Monitor -> Firewall")[0], Options(2), costs(Monitor=300, Firewall=300), 1e5, spread=True
    )
    assert ranking[0].layout.kind == "run-to-completion"


def test_stored_costs(tmp_path):
    """Format 1 has only these keys."""
    keys = {"hz", "io", "hop", "fork", "copying_fork", "functions"}
    text = json.dumps({"format": 1} | costs(fw=70).model_dump(include=keys))
    (path := tmp_path / "costs.json").write_text(text)
    assert read_costs(path, ["Firewall"]).functions == {"Firewall": 70}
    path.write_text(text.replace("70.0", "Infinity"))
    with pytest.raises(BadInput, match=r"functions\.fw: .* finite"):
        read_costs(path, ["Firewall"])


def test_stages_share_too_few_cores_evenly():
    [layout] = layouts("Position(VPN, first)\nMonitor -> IDS -> Firewall", cores=2)
    assert layout.threads == {"VPN": 0, "Monitor": 1, "IDS": 0, "Firewall": 1}


def test_the_port_is_read_on_the_thread_that_the_layout_expects():
    config = click.configuration(layouts("Monitor -> Firewall")).replace("(0, MAXTHREADS", "(0, VERBOSE 2, MAXTHREADS")
    ports = ["--vdev", "net_null0", "--vdev", "net_null1"]
    assert "queue 0 is on thread 0" in dp.run(config, "-q", "--fuse=off", "--no-pin", "-j", 2, *ports).stderr


def test_pipeline_is_cut_by_cost():
    layout = lay_out(graphs("NAT -> LB -> VPN")[0], "pipeline", Options(2), {"NAT": 50, "LB": 50, "VPN": 400})
    assert layout.as_json()["threads"] == {"NAT": 0, "LB": 0, "VPN": 1}
