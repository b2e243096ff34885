import json
import math
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from allocation_kit import described_profiles, random_problem

from weir.fingerprint.allocation import bounds, search
from weir.fingerprint.allocation.costs import Costs, Group
from weir.fingerprint.allocation.plan import NothingFits, allocate
from weir.fingerprint.allocation.problem import Chain, Host, Problem
from weir.fingerprint.allocation.steadiness import Disturbance
from weir.model.plan import load_plan

PROFILES = described_profiles()
REFERENCE = Path(__file__).parents[2] / "results/reference/profiles"


def problem(hosts, **chains):
    return Problem(
        profiles=Path(),
        hosts={name: Host(neighbours=False, **each) for name, each in hosts.items()},
        chains={name: Chain(**{"functions": ["nat"], "loss": 0.01} | each) for name, each in chains.items()},
    )


def every_allocation(costs, chain=0, groups=()):
    """Each chain in turn joins a group, or begins one on any host."""
    if chain == len(costs.chains):
        if all(min(room) >= 0 for room in costs.left(groups)):
            yield groups
        return
    for index, group in enumerate([*groups, *(Group(host, ()) for host in range(len(costs.rooms)))]):
        grown = Group(group.host, (*group.members, chain))
        if costs.admits(grown, costs.rooms[group.host]):
            yield from every_allocation(costs, chain + 1, (*groups[:index], grown, *groups[index + 1 :]))


def cores_of(costs, groups):
    return sum(costs.placed(group).cores for group in groups)


def assert_sound(asked, found):
    assert sorted(name for slot in found.slots for name in slot.chains) == sorted(asked.chains)
    assert found.bound <= found.cores == sum(len(slot.cores) for slot in found.slots)
    for name, host in asked.hosts.items():
        slots = [slot for slot in found.slots if slot.host == name]
        cores, chains = [c for slot in slots for c in slot.cores], [asked.chains[c] for s in slots for c in s.chains]
        assert len(set(cores)) == len(cores)
        assert set(cores) <= set(range(host.cores))
        assert sum(chain.bps for chain in chains) <= (host.link or math.inf)
        assert sum(slot.memory_bytes for slot in slots) <= (host.memory or math.inf)
        assert all(name in chain.hosts for chain in chains if chain.hosts)
    assert all(slot.load <= 0.9 for slot in found.slots)


def test_a_chain_pays_the_base_once_and_interference_where_it_arises():
    chain = Chain(functions="Firewall -> NAT", rate=1e6)
    # The NAT's 20 MB are 2/3 of a copy to the firewall, and the firewall's 30 MB are 3/2 to the NAT.
    crowding = 1.5e-9 * 2 / 3 + 1e-9 * 1.25
    assert PROFILES.cost(chain, 32) == pytest.approx(60e-9 + crowding, abs=1e-12)
    assert PROFILES.cost(chain, 32, neighbours=True) == pytest.approx(63e-9 + crowding, abs=1e-12)
    assert PROFILES.cost(chain, 32, ways=4) == pytest.approx(66e-9, abs=1e-12)
    assert PROFILES.cost(chain.model_copy(update={"size": 791}), 32) == pytest.approx(90e-9 + crowding, abs=1e-12)
    assert PROFILES.cost(Chain(functions="nat", rate=1), 32, ways=3) == pytest.approx(32.5e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("sla", "cores", "burst"),
    [({}, 1, 128), ({"p99": 50e-6}, 2, 32), ({"p99": 6e-6}, 2, 32), ({"loss": 0, "rate": 40e6}, 3, 128)],
)
def test_the_sla_decides_the_cores_and_the_burst(sla, cores, burst):
    [slot] = allocate(problem({"a": {"cores": 8}}, web={"rate": 32e6} | sla), PROFILES).slots
    assert (len(slot.cores), slot.burst) == (cores, burst)


def test_chains_that_would_fit_but_for_interference_get_a_core_each():
    assert allocate(problem({"a": {"cores": 2}}, x={"rate": 15e6}, y={"rate": 15e6}), PROFILES).cores == 1
    assert allocate(problem({"a": {"cores": 2}}, x={"rate": 16.5e6}, y={"rate": 16.5e6}), PROFILES).cores == 2


def test_a_slow_start_leaves_headroom():
    asked = problem({"a": {"cores": 2}}, x={"rate": 32e6})
    assert [allocate(asked, replace(PROFILES, usable=share)).cores for share in (1, 0.95)] == [1, 2]


def test_a_stall_keeps_a_strict_chain_from_behind_a_slow_one():
    asked = problem({"a": {"cores": 2}}, x={"rate": 1e6, "p99": 200e-6}, y={"functions": "ids", "rate": 1e6})
    stalling = replace(PROFILES, machine=dict.fromkeys((0.5, 0.75, 0.9), Disturbance(backlog=3000)))
    assert [allocate(asked, profiles).cores for profiles in (PROFILES, stalling)] == [1, 2]


def test_chains_on_one_core_pay_for_the_dataplane_once():
    found = allocate(
        problem({"a": {"cores": 1, "memory": 620e6}}, x={"rate": 1e6}, y={"rate": 1e6, "memory": "0.5GB"}), PROFILES
    )
    assert [slot.memory_bytes for slot in found.slots] == [620e6]


@pytest.mark.parametrize("seed", range(40))
def test_it_matches_exhaustive_search(seed):
    asked = random_problem(seed, chains=6, hosts=2 + seed % 2)
    costs = Costs(asked, PROFILES)
    best = min((cores_of(costs, groups) for groups in every_allocation(costs)), default=None)
    if best is None:
        with pytest.raises(NothingFits, match="nothing fits"):
            allocate(asked, PROFILES, seconds=100)
        return
    found = allocate(asked, PROFILES, seconds=100)
    assert bounds.fewest_cores(costs) <= best == found.cores == found.bound
    assert_sound(asked, found)


@pytest.mark.parametrize("seed", range(12))
def test_replanning_matches_exhaustive_search(seed):
    asked = random_problem(seed, chains=5, hosts=2, cores=(3, 4), links=(None, 20e9), rates=(1e6, 4e6))
    earlier = allocate(asked, PROFILES, seconds=100)
    for name in ("c0", "c3"):
        asked.chains[name] = asked.chains[name].model_copy(update={"rate": 1.8 * asked.chains[name].rate})
    costs = Costs(asked, PROFILES)
    slots = [(int(slot.host[1:]), {int(name[1:]) for name in slot.chains}) for slot in earlier.slots]

    def most_staying(groups, slots):
        if not slots:
            return 0
        (host, members), *rest = slots
        heirs = [group for group in groups if group.host == host and members & set(group.members)]
        gains = [len(members & set(g.members)) + most_staying(set(groups) - {g}, rest) for g in heirs]
        return max([most_staying(groups, rest), *gains])

    best = min((5 - most_staying(groups, slots), cores_of(costs, groups)) for groups in every_allocation(costs))
    found = allocate(asked, PROFILES, earlier, seconds=100)
    assert (len(found.moved), found.cores) == best
    assert_sound(asked, found)
    places = [{name: (s.host, s.cores[0]) for s in each.slots for name in s.chains} for each in (earlier, found)]
    assert sorted(name for name in asked.chains if places[0][name] != places[1][name]) == sorted(found.moved)


def test_a_chain_whose_core_is_no_longer_offered_has_moved():
    chains = {name: {"rate": 20e6} for name in "xy"}
    earlier = allocate(problem({"a": {"cores": 2}}, **chains), PROFILES)
    [name] = earlier.slots[1].chains
    found = allocate(problem({"a": {"cores": 1}}, **{name: chains[name]}), PROFILES, earlier)
    assert (found.slots[0].cores, found.moved, found.moves_bound) == ([0], [name], 1)


def test_a_large_problem_is_sound_and_improves_part_by_part(monkeypatch):
    asked = random_problem(1, chains=200, hosts=50, cores=(2, 6), links=(25e9, 100e9))
    greedy = allocate(asked, PROFILES, seconds=0)
    ticks = iter(range(1000))
    monkeypatch.setattr(search, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    monkeypatch.setattr(search, "PART_S", 100)
    found = allocate(asked, PROFILES, seconds=25)
    assert_sound(asked, found)
    assert found.cores < greedy.cores

    gone = found.slots[0].host
    del asked.hosts[gone]
    asked.chains.update({name: chain.model_copy(update={"hosts": []}) for name, chain in asked.chains.items()})
    again = allocate(asked, PROFILES, found, seconds=5)
    assert_sound(asked, again)
    assert set(again.moved) == {name for slot in found.slots if slot.host == gone for name in slot.chains}


@pytest.mark.parametrize(
    ("hosts", "chains", "cause"),
    [
        ({"a": {"cores": 2}}, [{"p99": 1e-6}], "c0: p99: it allows 1 µs, and the least is 5 µs"),
        (
            {"a": {"cores": 2}},
            [{"rate": 90e6}],
            "c0: cores: 90 Mpps needs 3 on one host, and a has 2; .* 90% of a core's 37 Mpps",
        ),
        ({"a": {"cores": 2, "memory": "110MB"}}, [{}], "c0: memory: it needs 120 MB, and a has 110"),
        ({"a": {"cores": 2, "memory": "1G"}}, [{"memory": "450M"}] * 2, "memory: the chains need at least 1,100 MB"),
        ({name: {"cores": 4, "memory": "200M"} for name in "ab"}, [{}] * 3, "memory: all would fit with more memory"),
        ({"a": {"cores": 2, "link": 1e9}}, [{}], "c0: link: it needs 13.44 Gb/s"),
        ({"a": {"cores": 2}}, [{}] * 3, "cores: the chains need at least 3, and the hosts have 2"),
        ({name: {"cores": 4, "link": 25e9} for name in "ab"}, [{}] * 3, "link: all would fit with faster links"),
        ({name: {"cores": 1} for name in "ab"}, [{"hosts": ["a"]}] * 2, "hosts: all would fit if"),
    ],
)
def test_it_names_the_constraint(hosts, chains, cause):
    with pytest.raises(NothingFits, match=cause):
        allocate(
            problem(hosts, **{f"c{n}": {"rate": 20e6} | each for n, each in enumerate(chains)}), PROFILES, seconds=50
        )


PROBLEM = f"""\
profiles: {REFERENCE}
hosts:
  edge: {{cores: 1, count: 2, link: 25G}}
chains:
  web: {{functions: [firewall, nat], rate: 1.5Mpps, loss: 5%, p99: 20ms, hosts: edge}}
  dns: {{functions: monitor, rate: 500k, loss: 4%}}
"""


def test_the_command_writes_a_scenario_that_checks_each_sla(cli, tmp_path):
    Path("p.yml").write_text(PROBLEM)
    code, printed = cli("allocate", "p.yml", "-o", "plan")
    assert code == 0
    assert "Cores: 1, which is the fewest possible" in printed
    plan = load_plan(tmp_path / "plan/verify.yml", tmp_path / "scratch")
    [case] = plan.cases
    assert case.setup.replay.shares == [75000, 25000]
    first, second = map(int, re.findall(r"BURST (\d+)", case.setup.dut.click))
    assert second == math.ceil(first / 3)
    assert case.setup.traffic.flows == 20000
    assert case.setup.measures["sla"].loads[0].value == 2e6
    assert {check.metric: check.at_most for check in plan.sweep.expect} == {"loss_percent": 4, "latency_p99_us": 20000}
    assert "Moves: 0" in cli("allocate", "p.yml", "--from", "plan", "-o", "plan")[1]
    assert json.loads(Path("plan/allocation.json").read_text())["format"] == 1


@pytest.mark.parametrize(
    ("slow", "said", "unsaid"),
    [
        (lambda number: False, "Cores: 1", "headroom|spell"),
        (lambda number: 150 < number < 300, "slow for a spell", "headroom"),
        (lambda number: number % 60 < 20, r"[34]\d% of each core is kept as headroom", "spell"),
    ],
    ids=["steady", "once", "again and again"],
)
def test_it_says_when_the_profiles_are_unsteady(cli, slow, said, unsaid):
    trials = Path(shutil.copytree(REFERENCE, "unsteady"), "trials.jsonl")
    rows = [json.loads(line) for line in trials.read_text().splitlines()]
    for number, row in enumerate(rows):
        row["duration_s"] *= 1.6 if slow(number) else 1
    trials.write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("p.yml").write_text(PROBLEM.replace(str(REFERENCE), "unsteady"))
    printed = cli("allocate", "p.yml")[1]
    assert re.search(said, printed)
    assert not re.search(unsaid, printed)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("firewall", "firewal", "p.yml:5: chains.web.functions: there is no profile of 'firewal'; did you mean"),
        ("hosts: edge", "hosts: egde", "p.yml:5: chains.web.hosts: unknown host 'egde'; did you mean 'edge'"),
        ("rate: 500k", "rate: 500k, size: 9000", "p.yml:6: chains.dns.size: its functions have no profile at 9000"),
        ("link: 25G", "memory: 2 gigs", "p.yml:3: hosts.edge.memory: expected a size such as"),
        ("rate: 500k", "rate: 500k, memory: 512", "p.yml:6: chains.dns.memory: that is only 512 bytes"),
        ("p99", "p999", "unknown key; did you mean 'p99'"),
        ("reference/profiles", "reference/demo", "is not a run of `weir run profiles`"),
    ],
)
def test_bad_input_names_its_place(cli, old, new, message):
    Path("p.yml").write_text(PROBLEM.replace(old, new))
    code, printed = cli("allocate", "p.yml")
    assert code == 2
    assert message in printed
