import json
import random
import shutil
from pathlib import Path

import dp
import pytest
from simulated_runs import trial, write_run

import weir
from weir.fingerprint.allocation import steadiness
from weir.fingerprint.allocation.problem import Chain
from weir.fingerprint.allocation.profiles import Profiles
from weir.fingerprint.allocation.steadiness import Outcome
from weir.model.plan import load_plan

REFERENCE = Path(__file__).parents[2] / "results/reference/profiles"
RELEASED = Path(__file__).parent / "released/profiles"


def test_profiles_are_read_from_a_run():
    run = weir.load(REFERENCE)
    profiles = Profiles.of(run)
    nat, query = profiles.functions["nat"], "function == 'nat' and burst == 32 and size == 64 and measure == 'capacity'"
    rows = run.summary.query(query).set_index("company")
    assert nat.cost[32][64] == pytest.approx(1e-6 / rows.mpps["alone"])
    assert nat.shared[4][32][64] == pytest.approx(1e-6 / rows.mpps["shared"] - nat.cost[32][64])
    assert [point.load for point in nat.points[128]] == [0.5, 0.75, 0.9]
    assert 0.8 < profiles.usable < 0.95
    small, large = (Chain(functions="vpn, ids", rate=1, size=size) for size in (64, 1518))
    assert profiles.cost(large, 32) > 2 * profiles.cost(small, 32)
    assert profiles.behaviour(large, 32)[0].p99_s > 2 * profiles.behaviour(small, 32)[0].p99_s
    assert 20e6 < profiles.memory_bytes(small) < 100e6


@pytest.mark.parametrize(("repeats", "blamed"), [({0}, False), ({0, 1}, False), ({0, 1, 2}, True)])
def test_a_function_is_blamed_only_for_loss_that_recurs(tmp_path, repeats, blamed):
    shutil.copytree(REFERENCE, tmp_path / "run")
    rows = [json.loads(line) for line in (REFERENCE / "trials.jsonl").read_text().splitlines()]
    for row in (row for row in rows if row["measure"] == "latency"):
        hit = row["factors"]["function"] == "ids" and row["repeat"] in repeats
        row["received"] = round(row["offered"] * (1 - 0.05 * hit))
    (tmp_path / "run/trials.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    profiles = Profiles.of(weir.load(tmp_path / "run"))
    ids, nat = (profiles.behaviour(Chain(functions=name, rate=1), 32)[-1].loss for name in ("ids", "nat"))
    assert ids - nat == pytest.approx(0.05 * blamed, abs=1e-4)


@pytest.mark.parametrize(("every", "loss", "backlog"), [(5, 0.002, 1000), (30, 0, 0)])
def test_the_machine_is_charged_with_what_a_typical_second_holds(every, loss, backlog):
    trials = [Outcome(n, 0.2, 0.01 * (n % every == 0), 1e-5 + 1e-4 * (n % every == 0)) for n in range(30)]
    cases = [(1e-7, trials[n : n + 3]) for n in range(0, 30, 3)]
    assert steadiness.disturbance(cases) == pytest.approx((loss, backlog))


def simulated_profiles(path, slow):
    """Three blocks of 20 starts, in random order. Those that `slow` names run at 60%."""
    draw, records = random.Random(1), []
    rates = {"forward": 100} | {f"f{number}": 20 + 5 * number for number in range(9)}
    companies = {"alone": {"ways": 1}, "shared": {"ways": 4}}
    cases = [{"function": name, "burst": 32, "size": 64, "company": each} for name in rates for each in companies]
    for repeat in range(3):
        for case in draw.sample(cases, len(cases)):
            mpps = rates[case["function"]] * (0.9 if case["company"] == "shared" else 1) * draw.uniform(0.99, 1.01)
            records.append(trial(mpps * (0.6 if len(records) in slow else 1), repeat, factors=case))
    factors = {"function": list(rates), "burst": [32], "size": [64], "company": companies}
    return Profiles.of(weir.load(write_run(path, records, scenario={"factors": factors})))


@pytest.mark.parametrize("spell", [range(8), range(10, 30), range(20, 40), range(32, 48), range(50, 60)], ids=str)
def test_one_slow_spell_decides_no_cost_and_no_headroom(tmp_path, spell):
    steady, slowed = simulated_profiles(tmp_path / "a", ()), simulated_profiles(tmp_path / "b", spell)
    assert (steady.left_out, slowed.left_out) == (0, len(spell))
    assert slowed.usable == pytest.approx(steady.usable, abs=0.01)
    for chain in (Chain(functions=f"f{number}", rate=1) for number in range(9)):
        assert slowed.cost(chain, 32, ways=4) == pytest.approx(steady.cost(chain, 32, ways=4), rel=0.03)


@pytest.mark.parametrize("slow", [[*range(5, 20), *range(45, 60)], range(0, 60, 3), range(10, 50)], ids=len)
def test_slowness_that_recurs_or_prevails_is_planned_for(tmp_path, slow):
    steady, slowed = simulated_profiles(tmp_path / "a", ()), simulated_profiles(tmp_path / "b", slow)
    chain = Chain(functions="f0", rate=1)
    assert slowed.usable / slowed.cost(chain, 32) < 0.8 * steady.usable / steady.cost(chain, 32)


def test_released_profiles_still_plan_but_not_memory(cli, tmp_path):
    text = f"""profiles: {RELEASED}
hosts: {{a: {{cores: 1}}}}
chains: {{x: {{functions: nat, rate: 1M, loss: 1%}}, y: {{functions: ids, rate: 1M, loss: 1%}}}}"""
    Path("p.yml").write_text(text)
    assert cli("allocate", "p.yml", "-o", "plan")[0] == 0
    [case] = load_plan(tmp_path / "plan/verify.yml", tmp_path / "scratch").cases
    assert case.setup.traffic.flows == 2 * 10007
    Path("p.yml").write_text(text.replace("cores: 1", "cores: 1, memory: 1G"))
    code, printed = cli("allocate", "p.yml")
    assert (code, "do not tell their memory" in printed) == (2, True)


def test_batch_switch_keeps_its_shares():
    config = """InfiniteSource(LIMIT 4000, BURST 1, STOP true) -> s :: BatchSwitch(3, 1);
                s[0] -> a :: Counter -> Discard; s[1] -> b :: Counter -> Discard"""
    assert dp.read(config, ["a.count", "b.count"]) == {"a.count": "3000", "b.count": "1000"}
    refused = dp.run("Idle -> s :: BatchSwitch(1, 2) -> Discard", check=False)
    assert "outputs needs one weight" in refused.stderr


@pytest.mark.exclusive
def test_queues_get_their_shares_of_a_load(run_scenario):
    text = """
        dut:
          click: |
            out :: ToDPDKDevice(1);
            FromDPDKDevice(0, 0, N_QUEUES 1) -> a :: Counter -> out;
            FromDPDKDevice(0, 1, N_QUEUES 1) -> b :: Counter -> out;
          flags: [--fuse=off]
        replay: {ring: 1000, shares: [3, 1]}
        warmup: 0
        measures: {latency: {duration: 0.1, loads: [10k]}}
        metrics: {a: {handler: a.count}, b: {handler: b.count}}
    """
    [trial] = run_scenario(text).trials.itertuples()
    assert (trial.a, trial.b, trial.received) == (750, 250, 1000)
