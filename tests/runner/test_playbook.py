import subprocess
from types import SimpleNamespace

import pytest

from weir.loop.own_testbed import _topology
from weir.loop.playbook import connection_of, request_from
from weir.model.errors import BadInput
from weir.model.install import PLAYBOOKS, PROGRAMS


def test_extra_variables_become_settings():
    warnings = []
    extra = {"scenario": "demo", "quick": "true", "size": "64,128", "repeats": 2, "set": "dut.cores=2", "lab_user": "x"}
    request = request_from(extra | {"ansible_user": "me"}, [], warnings.append)
    assert (request.quick, request.settings) == (True, ["dut.cores=2", "size=64,128", "repeats=2"])
    assert len(warnings) == 1
    with pytest.raises(BadInput, match="did you mean 'framework'"):
        request_from({"scenario": "demo", "framwork": "fused"}, [], warnings.append)


@pytest.mark.parametrize("password", [None, "secret"])
def test_ssh_takes_the_inventorys_settings_and_never_prompts(password):
    options = {"ssh_executable": "ssh", "host": "server", "port": 2222, "remote_user": "me", "password": password}
    options |= {"ssh_args": "-o ControlMaster=auto", "ssh_common_args": "-J 'gate way'"}
    link = connection_of(SimpleNamespace(transport="ssh", become=None, get_option=options.get), "auto")
    argv = link["argv"]
    assert {"-oPort=2222", '-oUser="me"', "gate way"} <= set(argv)
    assert argv.index("-oControlMaster=no") < argv.index("ControlMaster=auto")
    assert ("-oBatchMode=yes" in argv) == (password is None)
    assert "secret" not in " ".join(argv)
    if password:
        assert subprocess.check_output([link["env"]["SSH_ASKPASS"]], env=link["env"]) == b"secret\n"


def test_namespace_hosts_follow_the_roles(plan):
    hosts, links = _topology(
        plan("""
            roles: {a: wire.click, b: {config: wire.click, host: cloud}, c: {config: wire.click, host: cloud}}
            links: [[generator, a], [a, b], [b, c], [c, a], [a, generator]]
        """)
    )
    assert hosts == ["cloud"]
    assert (
        sorted([host for host, _ in link] for link in links) == [["cloud", "server"]] * 2 + [["server", "tester"]] * 2
    )


def test_a_failed_check_is_exit_status_1(scenario, tmp_path):
    path = scenario("""
        generator: none
        repeats: 6
        dut: {command: [echo, 41]}
        measures: {observe: {until: dut, duration: 60}}
        metrics: {answer: {log: true}}
        figures: [{name: answers, kind: table, metric: answer}]
        expect: [{metric: answer, at_least: 42}]
    """)
    done = subprocess.run([PROGRAMS / "weir", "run", path], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "fail" in done.stdout) == (1, True), done.stderr
    assert len(list(tmp_path.glob("results/s-*/report.html"))) == 1


def test_an_inventory_that_cannot_be_read_does_not_measure_this_machine(tmp_path):
    (tmp_path / "lab.yml").write_text("all:\n\thosts:\n")
    command = [PROGRAMS / "ansible-playbook", PLAYBOOKS / "run.yml", "-i", "lab.yml", "-e", "scenario=demo"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode != 0
    assert "lab.yml: the inventory cannot be read" in done.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(("limit", "refused"), [("server", True), ("server,localhost", False)])
def test_a_limit_without_localhost_does_not_pass_for_a_run(tmp_path, limit, refused):
    (tmp_path / "lab.yml").write_text("dut: {hosts: {server: {ansible_connection: local}}}")
    options = ["-i", "lab.yml", "-e", "scenario=demo", "--check", "--limit", limit]
    command = [PROGRAMS / "ansible-playbook", PLAYBOOKS / "run.yml", *options]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (bool(done.returncode), "--limit server,localhost" in done.stdout) == (refused, refused), done.stdout
