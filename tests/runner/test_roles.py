"""The trial loop on roles that are plain commands."""

import shutil
import subprocess

import pytest

import weir
from weir.agent import Host
from weir.analysis.findings import cautions
from weir.model.role import Placed
from weir.model.run_folder import RunFolder
from weir.testbed import Skipped, Testbed
from weir.testbed.cores import allocate

WORKLOAD = """
    generator: none
    repeats: 2
    factors: {n: [1, 2, 3]}
    prepare:
      - {run: "cat input.txt; echo ${n}", stdout: made.txt}
    dut:
      command: "echo score $(paste -sd+ $INPUT | xargs -I{} sh -c 'echo $(({}))')"
      files: {INPUT: "${prepared}/made.txt"}
    measures: {observe: {until: dut, duration: 60}}
    metrics:
      score: {log: true, pattern: 'score (\\d+)', better: higher}
"""


@pytest.fixture
def workload(scenario, tmp_path):
    (tmp_path / "input.txt").write_text("10\n")
    return scenario(WORKLOAD)


def scores(tmp_path):
    return [(trial.repeat, trial.metrics["score"]) for trial in RunFolder(tmp_path / "out").trials()]


def test_cases_run_in_blocks_on_prepared_files(workload, run_here, tmp_path):
    assert run_here(workload, "repeats=3").exit_code == 0
    blocks = [[score for repeat, score in scores(tmp_path) if repeat == block] for block in range(3)]
    assert [repeat for repeat, _ in scores(tmp_path)] == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert all(sorted(block) == [11, 12, 13] for block in blocks)
    assert len({tuple(block) for block in blocks}) > 1
    assert "score 12" in (tmp_path / "out/logs/dut.log").read_text()


def test_resume_reuses_only_what_is_the_same_by_content(workload, run_here, tmp_path):
    run_here(workload, "n=1")
    assert run_here(workload, "n=1").exit_code == 2  # results are never overwritten
    assert "2 trials were reused" in run_here(workload, "n=1", "repeats=3", resume=True).text
    (tmp_path / "input.txt").write_text("20\n")
    assert "0 trials were reused. 3 of another" in run_here(workload, "n=1", resume=True).text
    assert scores(tmp_path) == [(0, 21), (1, 21)]
    (tmp_path / "input.txt").write_text("10\n")
    run_here(workload, "n=1", resume=True)
    assert scores(tmp_path) == [(0, 11), (1, 11), (2, 11)]


def test_a_case_is_skipped_for_a_tool_or_cores(scenario, run_here, tmp_path):
    path = scenario("""
        generator: none
        repeats: 1
        factors:
          lacks:
            nothing: {run: "true", cores: 1}
            tool: {run: no-such-tool, cores: 1}
            cores: {run: "true", cores: 1000}
        dut: {command: ["${lacks.run}"], cores: "${lacks.cores}"}
        measures: {observe: {until: dut}}
    """)
    assert run_here(path).exit_code == 0
    reasons = {each.factors["lacks"]: each.reason for each in RunFolder(tmp_path / "out").outcomes()}
    assert reasons.keys() == {"tool", "cores"}
    assert "no-such-tool" in reasons["tool"]
    assert "needs 1000 cores" in reasons["cores"]
    assert run_here(path, "lacks=tool", out=tmp_path / "none").exit_code == 3


def test_one_failing_case_leaves_the_others(scenario, run_here, tmp_path):
    path = scenario("""
        generator: none
        repeats: 3
        factors: {code: [0, 5]}
        dut: {command: "echo oops; exit ${code}"}
        measures: {observe: {until: dut}}
    """)
    status = run_here(path)
    assert status.exit_code == 3
    assert "code=5: dut on localhost exited with status 5\n  oops" in status.error
    trials = RunFolder(tmp_path / "out").trials()
    assert sorted((t.factors["code"], t.valid) for t in trials) == [(0, True)] * 3 + [(5, False)] * 2


def test_events_kill_start_and_run(scenario, run_here, tmp_path, marked):
    path = scenario("""
        generator: none
        repeats: 1
        roles:
          first: {command: [sleep, 600], after: ["touch ${here}/after"]}
          spare: {command: "echo 42; exec sleep 600", cores: 0, autostart: false, ready: {log: "42"}}
        metrics: {answer: {role: spare, log: true}}
        measures:
          observe:
            duration: 0.2
            sample: 0.05
            events: [{at: 0, kill: first}, {at: 0.05, start: spare}, {at: 0.1, name: mark, run: "touch ${here}/ran"}]
        finally: [{run: [touch, "${run.folder}/finally"]}]
    """)
    assert run_here(path).exit_code == 0
    [trial] = RunFolder(tmp_path / "out").trials()
    assert (trial.valid, trial.metrics, list(trial.timeline.events)) == (
        True,
        {"answer": 42},
        ["kill first", "start spare", "mark"],
    )
    assert len(trial.timeline.values["answer"]) == len(trial.timeline.time_s) == 4
    assert all((tmp_path / name).exists() for name in ("after", "ran", "out/finally"))
    assert not marked()


@pytest.mark.skipif(
    not shutil.which("ip") or subprocess.run(["unshare", "-Urn", "true"], check=False).returncode,
    reason="needs namespaces",
)
def test_roles_in_namespaces_are_joined_by_veth(scenario, run_here, tmp_path, marked):
    path = scenario("""
        generator: none
        testbed: local
        repeats: 1
        roles:
          a: &role {command: [sleep, 600], cores: 0, namespace: left, ready: {run: "ip link show ${run.interface0}"}}
          b: {<<: *role, namespace: right}
        links: [{between: [a, b], kind: veth}]
        metrics: {interfaces: {role: b, run: "ip -o link show up | wc -l"}}
        measures: {observe: {duration: 0.01}}
    """)
    assert run_here(path).exit_code == 0
    assert RunFolder(tmp_path / "out").trials()[0].metrics == {"interfaces": 2}
    assert not marked()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dut: wire.click\nprepare:\n  - run: echo why >&2; false", "s.yml:3: prepare.0: `sh -c echo why"),
        ("dut: ${prepared}/never.click", "s.yml:1: dut: no step made never.click"),
        ("dut:\n  device: wier", "s.yml:2: dut.device: unknown device 'wier'; did you mean 'weir'?"),
        ("dut: wire.click\ntestbed: lab", "needs an inventory"),
        ("dut: wire.click\ngenerator: moongen", "use --testbed local"),
        ("generator: none\nmeasures: observe\ndut:\n  command: echo ${run.cpu}", "did you mean 'run.cpus'?"),
    ],
)
def test_bad_input_is_found_before_anything_starts(scenario, run_here, tmp_path, text, message):
    status = run_here(scenario(text))
    assert (status.exit_code, message in status.error) == (2, True), status.error
    assert not (tmp_path / "out").exists()


def test_jumbo_frames_are_skipped_on_a_link_that_would_drop_them(plan):
    cases = plan("""
        testbed: local
        factors: {way: [memif, af_packet], size: [1518, 1519]}
        link: ${way}
        dut: {config: wire.click, share: generator}
        traffic: {size: "${size}"}
    """).cases
    with Host() as host:
        testbed = Testbed({"localhost": host})
        assert [testbed.sketch(case)["dut"].mtu for case in cases[:3]] == [None, 1501, None]
        with pytest.raises(Skipped, match="need an MTU of 1501"):
            testbed.sketch(cases[3])


def test_cores_are_own_shared_or_fixed():
    roles = {"a": Placed(cores=2), "b": Placed(share="a"), "c": Placed(cpus=[3]), "d": Placed(cores=0)}
    assert allocate(roles, [3, 2, 1, 0], "h") == {"a": [1, 2], "b": [1, 2], "c": [3], "d": []}
    with pytest.raises(Skipped, match="needs 3 cores on h, which has 2"):
        allocate(roles, [3, 2], "h")


@pytest.mark.parametrize(("random", "reused"), [("true", 1), ("false", 0)])
def test_a_step_that_makes_secrets_can_be_resumed(scenario, run_here, random, reused):
    path = scenario("""
        generator: none
        repeats: 1
        variables: {random: false}
        prepare: [{run: [date, +%N], stdout: key, random: "${random}"}]
        dut: {command: ["true"], files: {KEY: "${prepared}/key"}}
        measures: {observe: {until: dut}}
    """)
    run_here(path, f"random={random}")
    assert f"{reused} trials were reused" in run_here(path, f"random={random}", resume=True).text


@pytest.fixture
def ending(scenario, tmp_path):
    """A scenario whose dataplane is the real one, under a shell that then runs the command `last`."""
    (tmp_path / "wrap").write_text('trap : TERM; last=$1; shift; "$@"; eval "$last"')
    return scenario("""
        generator: none
        repeats: 2
        variables: {last: "true", events: []}
        dut: {click: Idle, cores: 0, wrapper: [sh, "${here}/wrap", "${last}"]}
        measures: {observe: {duration: 0.01, events: "${events}"}}
    """)


@pytest.mark.parametrize(
    ("last", "told"), [("exit 70", "exited with status 70"), ("ulimit -c 0; kill -SEGV $$", "was killed by SIGSEGV")]
)
def test_a_dataplane_that_ends_badly_when_stopped_is_reported(ending, run_here, tmp_path, last, told):
    for resume in (False, True):
        status = run_here(ending, f"last={last}", resume=resume)
        assert status.exit_code == 0, status.error
        run = weir.load(tmp_path / "out")
        [warning] = cautions(run)
        assert warning.startswith(f"Warning: dut on localhost {told}")
        assert list(run.trials.valid) == [True, True]
    assert (tmp_path / "out/logs/dut.log").read_text().count(told) == 2
    run_here(ending, resume=True)
    assert cautions(weir.load(tmp_path / "out")) == []


@pytest.mark.parametrize("setting", ["last=exit 143", "events=[{at: 0, kill: dut, signal: HUP}]"])
def test_a_signal_that_the_run_sent_gives_no_warning(ending, run_here, tmp_path, setting):
    assert run_here(ending, setting).exit_code == 0
    assert RunFolder(tmp_path / "out").manifest.notes == []


def test_a_dataplane_that_cannot_fuse_is_reported(scenario, run_here, tmp_path):
    path = scenario("""
        generator: none
        repeats: 1
        dut:
          click: InfiniteSource(LIMIT 1) -> Pipeliner -> Strip(2) -> Discard
          cores: 0
          wrapper: [env, WEIR_CC=false]
        measures: {observe: {duration: 0.01}}
    """)
    assert run_here(path).exit_code == 0
    [warning] = cautions(weir.load(tmp_path / "out"))
    assert warning.startswith("Warning: dut on localhost ran unfused")
