import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from weir.model import document
from weir.model.errors import BadInput
from weir.model.plan import QUICK_PLAN_S, find, load_plan, shipped
from weir.model.schema import reference_text, schema_text

SWEEP = """
    factors:
      size: [64, 1518]
      mode:
        off: {flags: [--fuse=off, --no-batch]}
        on: {flags: []}
    variables: {flows: 10}
    dut:
      config: wire.click
      flags: [-q, "${mode.flags}"]
      params: {LABEL: "${mode}-${size}"}
    traffic: {size: "${size}", flows: "${flows}"}
    measures:
      capacity:
      latency: {when: {size: 64}, loads: [50%, 1.5M]}
"""


def test_factors_are_put_in_with_their_types(plan):
    cases = plan(SWEEP).cases
    assert [case.levels for case in cases] == [{"size": s, "mode": m} for s in (64, 1518) for m in ("off", "on")]
    first, last = cases[0].setup, cases[-1].setup
    assert (first.dut.flags, last.dut.flags) == (["-q", "--fuse=off", "--no-batch"], ["-q"])
    assert (first.dut.params, last.traffic.size) == ({"LABEL": "off-64"}, 1518)
    assert [str(load) for load in first.measures["latency"].loads] == ["50%", "1.5 Mpps"]
    assert list(last.measures) == ["capacity"]


def test_cases_are_chosen_and_excluded(plan):
    chosen = plan(SWEEP + "    cases: [{size: 64}, {mode: on}]\n    exclude: [{size: 64, mode: on}]\n")
    assert [case.label for case in chosen.cases] == ["size=64, mode=off", "size=1518, mode=on"]


def test_settings_change_factors_variables_and_keys(plan):
    changed = plan(SWEEP, "size=128", "mode=on", "flows=1,1k", "repeats=3", "dut.params.N=1,2", "generator=moongen")
    assert changed.sweep.repeats == 3
    assert [(c.setup.traffic.flows, c.setup.dut.params["N"]) for c in changed.cases] == [
        (flows, n) for flows in (1, 1000) for n in "12"
    ]
    assert {(c.setup.traffic.size, c.setup.generator.name) for c in changed.cases} == {(128, "moongen")}


def test_a_click_file_is_a_scenario(scenario, tmp_path):
    [small, large] = load_plan(tmp_path / "wire.click", tmp_path, ["traffic.size=64,1518", "dut.cores=2"]).cases
    assert (small.setup.dut.config, small.setup.dut.cores) == (tmp_path / "wire.click", 2)
    assert large.levels == {"size": 1518}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dut: wire.click\nrepeat: 3", "s.yml:2: repeat: unknown key; did you mean 'repeats'?"),
        ("dut:\n  config: wire.click\n  flag: -q", "s.yml:3: dut.flag: unknown key; did you mean 'flags'?"),
        ("dut: wire.clik", "did you mean 'wire.click'?"),
        ("dut: wire.click\ntestbed: lokal", "s.yml:2: testbed: 'lokal' is not valid; did you mean 'local'?"),
        ("dut: wire.click\nmeasures:\n  capcity:", "s.yml:3: measures.capcity: unknown kind 'capcity'; did you mean"),
        (
            "dut: wire.click\nmeasures:\n  latency:\n    load: 5%",
            "s.yml:4: measures.latency.load: unknown key; did you mean 'loads'?",
        ),
        ("dut: wire.click\nmeasures: {latency: {loads: 0.5}}", "for a share, write 50%"),
        ("dut: wire.click\nmeasures: {latency: {of: pdr}}", "'pdr' is not valid here; choose from capacity, line_rate"),
        (
            "dut: wire.click\nfactors: {size: [64, 12]}\ntraffic:\n  size: ${size}",
            "s.yml:4: traffic.size: expected a frame",
        ),
        ("dut: wire.click\nfactors: {size: [64]}\ntraffic:\n  size: ${sise}", "s.yml:4: ${sise} is no factor"),
        ("dut: wire.click\nfactors:\n  size: [64, 128]", "s.yml:3: factors.size: nothing uses ${size}"),
        ("dut: wire.click\ntraffic: {size: ${size}}", 'write "${name}" in quotes'),
        ("dut: wire.click\nrepeats: 1\nrepeats: 2", "s.yml:3: 'repeats' is given twice"),
        ("dut: wire.click\ntraffic:\n\tsize: 64", "s.yml:3: "),
        (
            "dut: wire.click\nlinks: [[generator, dot]]",
            "s.yml:2: links.0: 'dot' is not valid here; did you mean 'dut'?",
        ),
        (
            "dut: wire.click\nfigures: [{name: a, kind: line, x: n, series: b}]",
            "s.yml:2: figures.0: unknown factor 'b'",
        ),
        ("dut: {command: sleep 1}", "say when it is ready"),
        ("dut: wire.click\nvariables: {a: '${a}'}\nskip: ${a}", "refers to itself"),
        ("dut: &a [*a]", "levels"),
        ("repeats: 2", "there is nothing to measure"),
        ("- dut", "a scenario is a mapping"),
        ("", "a scenario is a mapping"),
    ],
)
def test_an_error_names_its_place_and_cause(plan, text, message):
    with pytest.raises(BadInput) as caught:
        plan(text)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sise=64", "did you mean 'size'?"),
        ("mode=of", "did you mean 'off'?"),
        ("repeats=0", "--set repeats=0: repeats"),
    ],
)
def test_a_wrong_setting_is_named(plan, setting, message):
    with pytest.raises(BadInput) as caught:
        plan(SWEEP, setting)
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_other_editors_read_the_same(scenario, tmp_path, encoding):
    path = scenario(SWEEP)
    clean = document.read(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert document.read(path) == clean


def test_an_unknown_name_suggests_a_shipped_scenario():
    with pytest.raises(BadInput, match="did you mean 'demo'"):
        find("dmeo")


def test_a_quick_plan_fits_its_time(plan):
    quick = plan(SWEEP, f"size={','.join(map(str, range(64, 364)))}", quick=True)
    assert quick.seconds() <= 1.1 * QUICK_PLAN_S
    assert len(quick.cases) + len(quick.left_out) == 600


def test_quick_picks_among_named_levels(plan):
    quick = plan(SWEEP + "    quick: {factors: {mode: [off], size: 64}}\n", quick=True)
    assert [case.setup.dut.flags for case in quick.cases] == [["-q", "--fuse=off", "--no-batch"]]


@pytest.mark.parametrize("name", shipped())
def test_shipped_scenarios_load_and_match_the_schema(name, tmp_path):
    assert load_plan(find(name), tmp_path).sweep.description
    assert load_plan(find(name), tmp_path, quick=True).seconds() <= 1.1 * QUICK_PLAN_S
    jsonschema.validate(json.loads(json.dumps(document.read(find(name)))), json.loads(schema_text()))


def test_the_schema_refuses_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"dut": {"confg": "a.click"}}, json.loads(schema_text()))


def test_the_reference_is_current():
    page = Path(__file__).parents[2] / "docs/scenario-reference.md"
    assert page.read_text() == reference_text(), f"run `weir schema --markdown >{page}`"


def test_init_writes_a_scenario_and_overwrites_nothing(tmp_path):
    def weir(*words):
        return subprocess.run([sys.executable, "-m", "weir", *words], cwd=tmp_path, capture_output=True, text=True)

    assert weir("init", "new").returncode == 0
    assert "4 cases in 6 repeats" in weir("run", "new/experiment.yml", "--dry-run").stdout
    (tmp_path / "new/experiment.yml").write_text("mine")
    assert weir("init", "new").returncode == 2
    assert (tmp_path / "new/experiment.yml").read_text() == "mine"


def test_merged_keys_keep_their_order():
    """Roles start, and measures are taken, in the order of their keys."""
    names = [f"key{number}" for number in range(20)]
    assert list(document.parse(f"<<: {{{', '.join(names)}}}", "s.yml")) == names
