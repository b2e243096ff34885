import json
import re
import socket
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text
from simulated_runs import FIGURES, MARKUP, steady, study, trial, write_run

import weir
from weir.analysis import report
from weir.analysis.export import export
from weir.analysis.figures import declared
from weir.analysis.figures.style import styled
from weir.analysis.pages import Section
from weir.analysis.table import Table, write_csv
from weir.model.errors import BadInput


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return weir.load(study(tmp_path_factory.mktemp("study")))


def plot(run, name):
    return run.plot(**next(each for each in FIGURES if each["name"] == name))


@pytest.mark.parametrize("name", [each["name"] for each in FIGURES if each["kind"] != "table"])
def test_every_kind_fits_its_column_and_shows_markup_as_text(run, name):
    drawn = plot(run, name)
    figure = drawn.figure
    with styled():
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
    assert figure.get_figwidth() in (3.33, 3.5, 7.0, 7.16)
    assert min(box.x0, box.y0, figure.get_figwidth() - box.x1, figure.get_figheight() - box.y1) > -0.01
    texts = [each for each in figure.findobj(Text) if "$x_1$" in each.get_text()]
    assert texts and not any(each.get_parse_math() for each in texts)
    assert "replay testbed" in figure.get_supxlabel()
    assert not drawn.data.empty


def test_figures_draw_the_estimates(run):
    bars = plot(run, "bars")
    assert sorted(patch.get_height() for patch in bars.figure.axes[0].patches) == pytest.approx(sorted(bars.data.value))
    assert sum("≥" in each.get_text() for each in bars.figure.axes[0].texts) == 1
    stacked = plot(run, "stacked").figure.axes[0]
    assert {each.get_text() for each in stacked.texts} == {"17.0", "26.0", "35.0"}
    line_rate = plot(run, "throughput").figure.axes[0].lines[-1]
    assert line_rate.get_ydata() == pytest.approx([59.524, 18.116, 3.251], abs=1e-3)
    hollow = [line for line in plot(run, "scaling").figure.axes[0].lines if line.get_markerfacecolor() == "white"]
    assert [list(line.get_xdata())[1:] for line in hollow] == [[4, 8]] * 3
    assert {each.get_text() for each in plot(run, "timeline").figure.axes[0].texts} == {
        "crash",
        "detected",
        "recovered",
    }


def test_defaults_suit_what_was_measured(run):
    assert {each.kind for each in declared(run)} == {"throughput", "bars", "load", "cdf", "tail", "timeline"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x": "sise"}, "did you mean 'size'"),
        ({"metric": "mppps"}, "did you mean 'mpps'"),
        ({"metric": ["mpps", "gbps"], "stacked": True}, "different units"),
        ({"where": {"size": 65}}, "no case has mpps with size=65"),
    ],
)
def test_a_wrong_figure_says_why(run, settings, message):
    with pytest.raises(BadInput, match=message):
        run.plot("bars", **settings)


def extra_section(run):
    return Section("Fingerprint", [f"{len(run.trials)} trials"])


def test_the_report_is_ordered_self_contained_and_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "SECTIONS", ("anything:section",))
    monkeypatch.setattr(report, "resolve_name", lambda name: extra_section)
    figures = [{"name": "rate", "kind": "bars"}, {"name": "none", "kind": "cdf"}, {"name": "all", "kind": "table"}]
    scenario = {"figures": figures, "expect": [{"metric": "mpps", "at_least": 7}]}
    records = [*steady({MARKUP: 10, "plain": 5}, factor="mode"), trial(1, valid=False, reason="<script>fell short")]
    passed, text = report.conclude(write_run(tmp_path, records, scenario=scenario, command="weir run x"))
    assert not passed
    assert MARKUP in text and "'none' is not drawn" in text
    html = (tmp_path / "report.html").read_text()
    parts = [
        "Checks: 1 failed",
        "with mode=plain",
        "data:image/png",
        "<p>17 trials</p>",
        "&lt;script&gt;fell short",
        "weir run x",
    ]
    assert [html.index(part) for part in parts] == sorted(html.index(part) for part in parts)
    assert not re.search(r'<b>|<script|(src|href)="(?!data:)', html)
    files = {path.name for path in (tmp_path / "figures").iterdir()}
    assert files == {"rate.pdf", "rate.png", "rate.csv", "all.tex", "all.csv"}
    pdf = (tmp_path / "figures" / "rate.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_a_run_that_failed_at_once_still_has_a_report(tmp_path):
    _, text = report.conclude(write_run(tmp_path, [], {"size": [64]}, status="failed", error="no link"))
    assert "The run failed: no link." in text
    assert "1 case not reached" in (tmp_path / "report.html").read_text()


def test_text_stays_text_in_every_format(tmp_path):
    table = Table(["name"], [["a|b_$1 <i> @all \x1b[2J\n50% ≥"]])
    assert "\x1b" not in table.to_text()
    assert "a\\|b\\_\\$1 \\<i\\> @\u200ball" in table.to_markdown()
    assert r"a\textbar{}b\_\$1 \textless{}i\textgreater{} @all  {[}2J 50\% $\geq$ \\" in table.to_latex()
    write_csv(pd.DataFrame({"=name": ["=1+1"], "value": [-1]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=name,value\n'=1+1,-1\n"


def test_a_run_shows_its_finding_in_jupyter(run):
    html = run._repr_html_()
    assert "Throughput is" in html and "&lt;b&gt;" in html and "<b>" not in html


def test_an_export_keeps_the_results_and_loses_the_machine(tmp_path):
    facts = {
        "hostname": "rack7",
        "cpu": "Xeon",
        "cmdline": "root=UUID=12ab isolcpus=2-3",
        "dpdk": "/usr/lib/libdpdk.so",
    }
    source = study(
        tmp_path / "source",
        hosts={"dut.corp.example": facts},
        command="LD_PRELOAD=/srv/alice/a.so weir run /srv/alice/x.yml --set net=10.0.0.0/8",
        notes=[f"rack7 and {socket.gethostname()} were busy"],
    )
    (source / "logs" / "dut.log").write_text("alice")
    (source / "telemetry").mkdir()
    pd.DataFrame({"host": ["rack7"], "value": [1.0]}).to_parquet(source / "telemetry" / "rack7.parquet")
    export(source, tmp_path / "copy")
    copy = weir.load(tmp_path / "copy")
    pd.testing.assert_frame_equal(copy.summary, weir.load(source).summary)
    assert copy.manifest.command == "LD_PRELOAD=a.so weir run x.yml --set net=10.0.0.0/8"
    assert list(copy.manifest.hosts.values()) == [{"cpu": "Xeon", "cmdline": "isolcpus=2-3", "dpdk": facts["dpdk"]}]
    published = json.dumps(
        [copy.manifest.model_dump(), copy.telemetry.host.tolist(), [p.name for p in copy.path.rglob("*")]]
    )
    assert not re.search("rack7|corp|alice|dut.log", published)
    with pytest.raises(BadInput, match="not empty"):
        export(source, source)


def test_an_export_keeps_apart_levels_whose_files_have_one_name(tmp_path):
    rates = {"/srv/old/weir-dp": 10, "/srv/new/weir-dp": 20}
    export(write_run(tmp_path / "source", steady(rates, noise=0), {"size": list(rates)}), tmp_path / "copy")
    summary = weir.load(tmp_path / "copy").summary
    assert dict(zip(summary["size"], summary.mpps, strict=True)) == {"weir-dp": 10, "weir-dp~2": 20}


def test_a_coarse_export_keeps_latencies_to_a_percent(tmp_path):
    source = Path(__file__).parents[2] / "results/reference/demo"
    assert export(source, tmp_path / "coarse", coarse=True) < export(source, tmp_path / "fine")
    coarse, fine = (weir.load(tmp_path / name).summary for name in ("coarse", "fine"))
    assert coarse.latency_p99_us.dropna().tolist() == pytest.approx(fine.latency_p99_us.dropna().tolist(), rel=0.01)
    assert coarse.mpps.equals(fine.mpps)


def test_bounds_that_coincide_share_one_sign(tmp_path):
    rates = {"a": 10, "b": 10.02, "c": 5}
    records = [
        trial(mpps, factors={"engine": engine, "size": size}, bound="lower")
        for engine, mpps in rates.items()
        for size in (64, 128)
    ]
    run = weir.load(write_run(tmp_path, records, {"engine": list(rates), "size": [64, 128]}))
    [axes] = run.plot(kind="line", x="size").figure.axes
    assert sorted(mark.xy for mark in axes.texts) == [(64, 5), (64, 10.02), (128, 5), (128, 10.02)]


def test_loads_in_percent_make_a_numeric_axis(tmp_path):
    records = [trial(1, factors={"load": load}) for load in ("100%", "90%", "12.5%")]
    [axes] = weir.load(write_run(tmp_path, records)).plot(kind="line", x="load", x_range=(0, 100)).figure.axes
    assert (list(axes.lines[0].get_xdata()), axes.get_xlim()) == ([12.5, 90, 100], (0, 100))
