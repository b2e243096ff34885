import json
import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulated_runs import MARKUP, latency, noisy_side, steady, trial, write_run
from typer.testing import CliRunner

import weir
import weir.cli.compare
import weir.cli.results
from weir.analysis.comparison.csv_table import read_table
from weir.analysis.report import conclude
from weir.cli import app
from weir.model.errors import BadInput
from weir.model.run import Outcome

SIZES = {"size": [64, 1518]}
BIG = {"size": 1518}


def table(level, metric="mpps", repeats=8, noise=0.002, seed=0, **columns):
    return pd.DataFrame({metric: level * np.random.default_rng(seed).normal(1, noise, repeats), **columns})


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def base(tmp_path):
    return write_run(tmp_path / "base", steady({64: 10, 1518: 5}), SIZES)


@pytest.mark.parametrize(
    ("metric", "level", "noise", "verdict"),
    [
        ("mpps", 9, 0.002, "regression"),
        ("mpps", 11, 0.002, "improvement"),
        ("mpps", 9.9, 0.002, "unchanged"),
        ("mpps", 10, 0.1, "inconclusive"),
        ("latency_p99_us", 11, 0.002, "regression"),
        ("Latency (ms)", 9, 0.002, "improvement"),
    ],
)
def test_verdicts_follow_the_direction_of_the_metric(metric, level, noise, verdict):
    assert weir.compare(table(10, metric), table(level, metric, noise=noise, seed=1)).verdict.tolist() == [verdict]


def test_the_interval_is_welchs_on_logarithms():
    old, new = table(10, noise=0.02), table(9, noise=0.03, repeats=11, seed=1)
    expected = stats.ttest_ind(np.log(new.mpps), np.log(old.mpps), equal_var=False).confidence_interval(0.98)
    (row,) = weir.compare(old, new, "mpps").itertuples()
    assert (row.low, row.high) == pytest.approx(np.expm1(expected))


def test_one_slowed_case_among_twenty_is_the_only_alarm():
    random = np.random.default_rng(0)
    found = weir.compare(noisy_side(random), noisy_side(random, drop=0.1), metric="mpps", by=["case"])
    assert found.case[found.verdict.isin(["regression", "improvement"])].tolist() == [0]
    assert found.case.tolist() == list(range(20))


def test_too_few_repeats_decide_nothing_and_do_not_pass():
    result = weir.comparison(table(10, repeats=3), table(10, repeats=3))
    assert "too few repeats" in result.frame.note[0]
    assert not result.passed


def test_a_rare_stall_is_set_aside_and_a_frequent_one_is_not():
    for stalled, verdict in ((2, "unchanged"), (3, "inconclusive"), (10, "regression")):
        new = table(10, repeats=12)
        new.loc[: stalled - 1, "mpps"] *= 0.7
        assert weir.compare(table(10, repeats=12, seed=1), new).verdict[0] == verdict


def test_zeros_and_constants():
    assert weir.compare(table(0, "loss_percent"), table(0, "loss_percent")).verdict[0] == "unchanged"
    assert weir.compare(table(0, "loss_percent"), table(2, "loss_percent")).verdict[0] == "regression"
    assert weir.compare(table(10, noise=0), table(0)).verdict[0] == "regression"
    assert weir.compare(table(10, noise=0), table(10, noise=0)).verdict[0] == "unchanged"


@pytest.mark.parametrize(
    ("base_bound", "new_bound", "level", "verdict"),
    [
        (None, "lower", 9, "inconclusive"),
        (None, "lower", 11, "improvement"),
        ("lower", None, 9, "regression"),
        ("lower", None, 11, "inconclusive"),
        ("lower", "lower", 10, "inconclusive"),
    ],
)
def test_bounds(base_bound, new_bound, level, verdict):
    assert weir.compare(table(10, bound=base_bound), table(level, bound=new_bound)).verdict[0] == verdict


def test_an_unknown_direction_is_asked_for():
    with pytest.raises(BadInput, match="better"):
        weir.compare(table(10, "score"), table(9, "score"), "score")
    assert weir.compare(table(10, "score"), table(9, "score"), "score", better="lower").verdict[0] == "improvement"


@pytest.mark.parametrize(
    ("records", "note"),
    [
        ([], "missing on the new side"),
        ([trial(5, factors=BIG, valid=False, reason="fell short")], "invalid on the new side: fell short"),
        (
            [*steady({1518: 5}), Outcome(measure="", factors=BIG, status="failed", reason="SEGV")],
            "failed on the new side",
        ),
    ],
)
def test_a_lost_case_fails_the_gate(base, tmp_path, records, note):
    new = write_run(tmp_path / "new", steady({64: 10}) + records, SIZES)
    found = weir.compare(base, new)
    assert found.verdict.tolist() == ["unchanged", "regression"]
    assert note in found.note[1]
    assert weir.compare(new, base).verdict[1] != "regression"
    assert "regression" in weir.compare(new, new).verdict.tolist()


def test_differences_are_named_and_decisive_ones_refused(base, tmp_path):
    records = steady({64: 10, 1518: 5})
    named = write_run(tmp_path / "named", records, SIZES, hosts={"dut": {"kernel": "6.8"}})
    assert "hosts.dut.kernel" in str(weir.comparison(base, named))
    for index, other in enumerate([{"testbed": "lab"}, {"method": {"duration": 2}}, {"hosts": {"a": {"cpu": "Xeon"}}}]):
        new = write_run(tmp_path / str(index), records, SIZES, **other)
        with pytest.raises(BadInput, match="cannot be compared"):
            weir.compare(base, new)
        assert weir.comparison(base, new, force=True).passed
    with pytest.raises(BadInput, match="no case in common"):
        weir.compare(base, write_run(tmp_path / "other", steady({128: 1})))


def test_by_combines_cases_and_never_counts_them_as_repeats(base, tmp_path):
    new = write_run(tmp_path / "new", steady({64: 8.1, 1518: 5}), SIZES)
    (row,) = weir.compare(base, new, "mpps", by=[]).itertuples()
    assert (row.change, row.new_repeats) == (pytest.approx(-0.1), 8)


def ab_records(slowdown):
    """The host drifts by far more than the sides differ, and only pairing by block can see through that."""
    random = np.random.default_rng(0)
    records = []
    for block, speed in enumerate(random.uniform(0.8, 1.2, 8)):
        for build, extra in (("old", 0), (MARKUP, slowdown)):
            costs = {"check": 5, "lookup": 15 + extra}
            costs = {name: cost / speed * random.normal(1, 0.002) for name, cost in costs.items()}
            mpps = 1000 / sum(costs.values())
            spent = {name: cost * mpps * 1e6 for name, cost in costs.items()}
            records.append(trial(mpps, block, factors={"build": build}, element_cycles=spent))
    return records


def test_levels_of_one_run_are_paired_and_the_slow_element_is_named(tmp_path):
    path = write_run(tmp_path, ab_records(1), {"build": ["old", MARKUP]}, scenario={"compare": {"factor": "build"}})
    (row,) = weir.compare(path, factor="build").itertuples()
    assert (row.verdict, row.element) == ("regression", "lookup")
    assert weir.compare(path, factor="build", levels=(MARKUP, "old")).verdict[0] == "improvement"
    with pytest.raises(BadInput, match="did you mean 'old'"):
        weir.compare(path, factor="build", levels=("olde", None))
    passed, text = conclude(path)
    assert not passed and "lookup takes" in text
    assert command("compare", path).exit_code == 1


def test_latency_is_gated_by_default(tmp_path):
    def side(name, microseconds):
        probes = latency([microseconds] * 300)
        return write_run(tmp_path / name, [trial(1, n, "latency", {"load": "50%"}, latency=probes) for n in range(4)])

    found = weir.compare(side("a", 10), side("b", 12)).set_index("metric").verdict.to_dict()
    assert found == {"mpps": "unchanged", "latency_p50_us": "regression", "latency_p99_us": "regression"}


def test_the_command_writes_every_format(base, tmp_path):
    assert command("compare", base, base).exit_code == 0
    new = write_run(tmp_path / "new", steady({64: 9, MARKUP: 5}))
    files = {kind: tmp_path / "out" / kind for kind in ("markdown", "junit", "json", "html")}
    done = command("compare", base, new, *(part for kind, path in files.items() for part in (f"--{kind}", path)))
    assert done.exit_code == 1
    assert "Failed: 2 regressions, 1 inconclusive" in done.output
    suite = ElementTree.parse(files["junit"]).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("3", "2", 2)
    assert f"mpps, size={MARKUP}" in [each.get("name") for each in suite]
    document = json.loads(files["json"].read_text(), parse_constant=pytest.fail)
    assert not document["passed"] and document["rows"][0]["change"] == pytest.approx(-0.1)
    assert all("<b>" not in files[kind].read_text() for kind in ("markdown", "html"))


@pytest.mark.parametrize(
    "content",
    [
        "size,mpps\n64,1.5\n128,2\n",
        "```\nsize;other;mpps\n64;0,25;1,500\n128;1;2\n```",
        "\ufeffSize , MPPS\r\n\r\n64, 1.5\r\n128,2,\r\n,\r\n",
        "Results of Monday;\n\nsize;mpps\n64;1,5\nsize;mpps\n128;2\n",
        'size\tmpps\n"64"\t15e-1\n128\t2',
        ',size,mpps\n0,64,"1,5"\n1,128,2\n',
    ],
)
def test_tables_as_they_are_saved(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, newline="")
    assert read_table(tmp_path / "t.csv")[["size", "mpps"]].to_dict("list") == {"size": [64, 128], "mpps": [1.5, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size;mpps\n64;1,234\n", "t.csv:2: the comma in mpps = 1,234"),
        ("size,mpps\n64,1\n64,1\n64,fast\n", "t.csv:4: mpps is 'fast'"),
        ("size,mpps\n64,1\n64,1\n64,1,5\n", "t.csv:4: 3 cells"),
        ("64,1\n64,2\n", "column names"),
        ("mpps,Mpps\n1,2\n", "two columns"),
        ("size,mbps\n64,1\n", "did you mean 'mbps'"),
    ],
)
def test_a_bad_table_says_where(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(BadInput, match=message):
        weir.compare(tmp_path / "t.csv", tmp_path / "t.csv", "mpps")


def test_a_table_is_compared_with_a_table_or_a_run_or_within_itself(base, tmp_path):
    rows = weir.load(base).repeats[["size", "repeat", "mpps"]]
    rows.to_csv(tmp_path / "a.csv", index=False)
    slower = rows.assign(mpps=rows.mpps * np.where(rows["size"] == 64, 0.9, 1))
    slower.to_csv(tmp_path / "b.csv", index=False)
    both = pd.concat([rows.assign(tool="a"), slower.assign(tool="b")])
    for found in (
        weir.compare(tmp_path / "a.csv", tmp_path / "b.csv"),
        weir.compare(base, tmp_path / "b.csv"),
        weir.compare(both, factor="tool"),
    ):
        assert found[["size", "verdict"]].to_numpy().tolist() == [[64, "regression"], [1518, "unchanged"]]


def test_a_trend_names_the_run_where_the_level_fell(tmp_path):
    for day in range(12):
        records = steady({64: 10 if day < 8 else 9, 1518: 5}, repeats=3, seed=day)
        write_run(tmp_path / "runs" / f"day-{day}", records, SIZES, started_at=day * 86400)
    found = weir.trend(tmp_path / "runs")
    (step,) = found.dropna(subset="verdict").itertuples()
    assert (step.size, step.verdict, step.path[-5:]) == (64, "regression", "day-8")
    assert math.isclose(step.change, -0.1, abs_tol=0.01)
    done = command("trend", tmp_path / "runs", "--html", tmp_path / "trend.html")
    assert "1 change of level in 2 series over 12 runs" in done.output
    assert "data:image/png" in (tmp_path / "trend.html").read_text()
