import subprocess

import pytest
from simulated_runs import ab_run

import weir
from weir.analysis.comparison.builds import dataplane
from weir.model.errors import BadInput


def test_only_undecided_cases_are_repeated_and_the_budget_holds(tmp_path):
    run = weir.load(ab_run(tmp_path, [0, 0.2, 0.06, 0], noise=[0.001, 0.001, 0.03, 0.3], budget=200))
    found = weir.compare(run, factor="build")
    assert found.verdict.tolist() == ["unchanged", "regression", "regression", "inconclusive"]
    repeats = found.new_repeats.tolist()
    assert repeats == found.base_repeats.tolist()
    assert 4 == repeats[0] == repeats[1] < repeats[2] < repeats[3]
    assert 198 <= len(run.trials) <= 200


def test_looking_again_and_again_keeps_the_error_rate(tmp_path):
    """The noise is far above the threshold, so only the test itself holds alarms back."""
    paths = (ab_run(tmp_path / str(seed), [0], [0.2], budget=40, seed=seed) for seed in range(60))
    assert sum(weir.compare(path, factor="build").verdict[0] != "inconclusive" for path in paths) <= 3


def test_a_revision_is_built_once_and_the_working_tree_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (repository := tmp_path / "repository").mkdir()
    (repository / "meson.build").write_text(
        "project('p')\ninstall_data('weir-dp', install_dir: get_option('bindir'))\n"
    )
    (repository / "weir-dp").write_text("committed")
    git = ["git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *step], check=True)
    (repository / "weir-dp").write_text("edited")
    built = []
    assert [dataplane("HEAD", repository, built.append).read_text() for _ in range(2)] == ["committed"] * 2
    assert len(built) == 1
    assert dataplane(str(repository), repository, built.append).read_text() == "edited"
    assert dataplane(str(repository / "weir-dp"), repository) == repository / "weir-dp"
    with pytest.raises(BadInput, match="cannot find 'nowhere'"):
        dataplane("nowhere", repository)
