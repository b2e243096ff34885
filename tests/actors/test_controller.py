"""The controller and `weir cluster`, on a cluster whose members are tasks of one weir-dp."""

import contextlib
import http.server
import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dp
import pytest
import yaml
from actor_rig import TRANSLATE, members
from namespaces import background

from weir.cluster import operations
from weir.cluster.controller import Controller, View
from weir.cluster.member import Member, label_of
from weir.cluster.scaling import Scaler
from weir.cluster.spec import MemberSpec, Scaling
from weir.cluster.store import EtcdStore, FileStore, State, StoreError
from weir.model.errors import BadInput, TestbedError

ROOT = Path(__file__).parents[2]
FLOWS = 60
WORDS = {"s": "switch/0/0/55", "a": "runtime/0/4/aa", "b": "runtime/1/4/bb", "c": "runtime/2/4/cc"}
TRAFFIC = """RatedSource(LENGTH 20, RATE 2000, LIMIT -1) -> ports :: RoundRobinSwitch;
    mark :: MarkIPHeader -> [1] s0 [1] -> out :: Counter -> Discard;""" + "".join(
    f"ports[{flow}] -> UDPIPEncap(10.0.0.1, {1000 + flow}, 10.9.0.1, 80) -> mark;" for flow in range(FLOWS)
)


def weir(folder, *words):
    return subprocess.run([sys.executable, "-m", "weir", "cluster", *words], cwd=folder, capture_output=True, text=True)


def flows(view):
    return [view.workloads.get(f"r{id}", {}).get("flows") for id in range(3)]


@contextlib.contextmanager
def cluster(folder, chains=(TRANSLATE,) * 3, standby=False, **settings):
    runtimes = {f"r{id}": {"socket": "all.sock", "element": f"r{id}"} for id in range(3)}
    runtimes["r1"]["standby"] = runtimes["r2"]["standby"] = standby
    spec = {"switches": {"s0": {"socket": "all.sock", "element": "s0"}}, "runtimes": runtimes, "dead_after": 30}
    (folder / "cluster.yml").write_text(yaml.safe_dump(spec | {"interval": 0.01} | settings))
    config = (members(chains) + TRAFFIC).replace("KEY_FILE key", f"KEY_FILE {folder}/key")
    with (
        background(dp.DP, "--fuse=off", "--no-pin", "-u", folder / "all.sock", "-e", config) as dataplane,
        contextlib.closing(Controller(folder / "cluster.yml")) as controller,
    ):
        operations.wait(controller, "flows", lambda view: sum(filter(None, flows(view))) == FLOWS)
        yield controller
    assert dataplane.returncode == 0


def test_commands(folder):
    with cluster(folder) as controller:
        assert weir(folder, "drain", "r0").stdout == "r0 has no flows.\n"
        members = json.loads(weir(folder, "status", "--json").stdout)["members"]
        assert [members[name]["condition"] for name in ("r0", "r1", "s0")] == ["drained", "serving", "serving"]
        assert (members["r0"]["flows"], members["r1"]["replica"], members["r2"]["replica"]) == (0, "2", "1")
        operations.resume(controller, "r0")
        assert flows(controller.look()) == [FLOWS // 3] * 3
        assert weir(folder, "migrate", "r0", "r1", "--flows", "5").stdout.startswith("Moved 5 flows in")
        assert weir(folder, "status").stdout.splitlines()[3].split()[:3] == ["r0", "serving", "15"]
        with pytest.raises(BadInput, match="did you mean 'r1'"):
            operations.drain(controller, "R1")


def test_traffic_flows_without_a_controller_and_the_next_one_recovers(folder):
    with cluster(folder) as first:
        before = operations.wait(first, "replicas", lambda view: view.workloads["r0"]["protected"])
        first.close()
        with contextlib.closing(Controller(folder / "cluster.yml")) as second:
            dataplane = second.members["s0"]
            sent = int(dataplane.read("out.count"))
            while int(dataplane.read("out.count")) < sent + FLOWS:
                time.sleep(0.01)
            assert second.step().state == before.state
            dataplane.write("cable0.switch", "-1")
            second.spec = second.spec.model_copy(update={"dead_after": 0.5})
            operations.wait(second, "recovery", lambda view: view.workloads["r1"]["recovered"])
            after = operations.wait(second, "its end", lambda view: not view.workloads["r1"]["dead"])
    assert after.workloads["r1"]["recovered"] == flows(before)[0]
    assert after.workloads["r0"]["expelled"]
    assert (after.workloads["r1"]["replica"], after.workloads["r2"]["replica"]) == ("2", "1")


def test_a_lost_state_file_is_rebuilt_from_the_members(folder):
    with cluster(folder) as controller:
        before = controller.step().state
        (folder / "cluster.state.json").write_text(State().model_dump_json())
        after = controller.step()
    assert after.state.members == before.members
    assert after.workloads["s0"]["epoch"] == after.state.epoch > before.epoch


def test_a_drain_that_cannot_work_says_why_and_is_undone(folder):
    with cluster(folder, ["Monitor", "Null", "Null"], standby=True) as controller:
        controller.amend(lambda state: state.parked.clear())
        with pytest.raises(TestbedError, match=r"cannot read the flows' state.*this chain lacks"):
            operations.drain(controller, "r0")
        assert controller.step().serving() == ["r0", "r1", "r2"]


def test_a_command_outlasts_a_poll_that_gets_no_answer(folder, monkeypatch):
    with cluster(folder) as controller:
        source = controller.members["r0"]
        order, poll, misses = source.set_migration_target, source.poll_workload, []
        monkeypatch.setattr(source, "set_migration_target", lambda *words: (order(*words), misses.append(None)))
        monkeypatch.setattr(source, "poll_workload", lambda: misses.pop() if misses else poll())
        assert operations.migrate(controller, "r0", "r1", 5)[0] == 5
        operations.drain(controller, "r0")
        assert flows(operations.wait(controller, "r0", lambda view: view.is_live("r0")))[0] == 0


def test_a_member_that_is_described_wrongly_does_not_stop_the_controller(folder, caplog):
    with cluster(folder) as controller:
        controller.members["r2"].element = "slip"
        absent = MemberSpec(socket="absent.sock", start=["./absent"])
        controller.members["r3"] = Member("r3", absent, "runtime", folder, 30)
        operations.supervise(controller, None, {})
        assert controller.step().serving() == ["r0", "r1"]
    assert "slip" in caplog.text
    assert "r3 cannot start" in caplog.text


def test_a_member_that_dies_within_its_answer_is_unreachable(tmp_path):
    member = Member("a", MemberSpec(socket="a.sock"), "runtime", tmp_path, 30)
    ours, theirs = socket.socketpair()
    with ours, theirs, contextlib.closing(member):
        member._link = ours.makefile("rwb")
        theirs.sendall(b'200 Read handler OK\r\nDATA 90\r\n{"packets": ')
        theirs.shutdown(socket.SHUT_WR)
        assert member.poll_workload() is None


def next_state(folder, state, answers, silent=()):
    """The controller's decision, when the switch has not heard those in `silent`."""
    runtimes = {name: {"socket": name} for name in "abc"}
    (folder / "cluster.yml").write_text(yaml.safe_dump({"switches": {"s": {"socket": "s"}}, "runtimes": runtimes}))
    silences = {label_of(word): 1000 * (name in silent) for name, word in state.members.items()}
    workloads = {
        name: {"member": WORDS[name], "epoch": state.epoch, "expelled": False, "silence_ms": silences} | answer
        for name, answer in ({"s": {}} | answers).items()
    }
    return Controller(folder / "cluster.yml")._next_state(View(state, workloads))


def state_of(names, parked=()):
    return State(epoch=5, members={name: WORDS[name] for name in names}, parked=list(parked))


def test_a_runtime_with_other_shares_is_not_admitted(tmp_path, caplog):
    """Every member would refuse the view with it, and so no crash would be noticed again."""
    state = state_of("sa")
    assert next_state(tmp_path, state, {"a": {}, "b": {"member": "runtime/1/8/bb", "epoch": 0}}) == state
    assert "b cannot join: its RUNTIMES is 8, and a's is 4" in caplog.text


@pytest.mark.parametrize(("epoch", "members"), [(0, "sab"), (5, "sa")])
def test_a_runtime_is_not_expelled_for_silence_before_it_has_the_view(tmp_path, epoch, members):
    """As when a controller dies after it has told only the switch."""
    assert "".join(next_state(tmp_path, state_of("sab"), {"a": {}, "b": {"epoch": epoch}}, "b").members) == members


def test_the_standby_that_takes_over_is_one_that_lives(tmp_path):
    assert next_state(tmp_path, state_of("sac", parked="bc"), {"c": {}}, "a").parked == ["b"]


def test_it_scales_out_and_in(folder):
    def supervise(scaling, done):
        scaler, filling = Scaler(scaling), {}
        operations.wait(
            controller, "scaling", lambda view: done(view) or operations.supervise(controller, scaler, filling)
        )

    with cluster(folder, standby=True) as controller:
        assert flows(controller.look()) == [FLOWS, 0, 0]
        supervise(Scaling(out_above=1e-6, in_below=0, after=0.1), lambda view: flows(view) == [FLOWS // 3] * 3)
        supervise(Scaling(out_above=0.99, in_below=0.98, after=0.1), lambda view: FLOWS in flows(view))


def test_a_standby_that_never_starts_holds_scaling_up_only_for_a_while(folder):
    scaler = Scaler(Scaling(out_above=1e-6, in_below=0, after=0.1))
    filling = {"absent": time.monotonic() - operations.START_PATIENCE}
    with cluster(folder, standby=True) as controller:
        view = operations.wait(
            controller, "scaling", lambda view: view.serving()[1:] or operations.supervise(controller, scaler, filling)
        )
    assert "r1" in view.serving()
    assert "absent" in filling


@pytest.mark.parametrize(
    ("loads", "parked"), [([0.9, 0.2], []), ([0.5, 0.5], None), ([0.2, 0.2], None), ([0.1, 0.1], ["c", "b"])]
)
def test_scaling_follows_the_load(loads, parked):
    words = {name: f"runtime/{id}/4/1" for id, name in enumerate("abc")}

    def view_at(second):
        workloads = {
            name: {"member": words[name], "time_s": second, "busy_s": second * load, "moves": 0, "flows": 1}
            for name, load in zip("abc", [*loads, 0], strict=True)
        }
        return View(State(epoch=1, members=words, parked=["c"]), workloads)

    scaler = Scaler(Scaling())
    assert [scaler.decide(view_at(second)) for second in (0, 1, 2)] == [None, None, parked]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def etcd(tmp_path):
    """Started and stopped by the role."""
    if not shutil.which("etcd"):
        pytest.skip("needs etcd")
    port = free_port()
    settings = {"etcd_folder": str(tmp_path / "etcd"), "etcd_client_port": port, "etcd_peer_port": free_port()}
    (tmp_path / "hosts").write_text(
        f"[etcd]\nlocalhost ansible_connection=local ansible_python_interpreter={sys.executable}\n"
    )
    command = [Path(sys.executable).parent / "ansible-playbook", "playbooks/etcd.yml", "-i", tmp_path / "hosts", "-e"]
    try:
        subprocess.run([*command, json.dumps(settings)], cwd=ROOT, check=True, stdin=subprocess.DEVNULL)
        yield f"http://127.0.0.1:{port}"
    finally:
        subprocess.run(
            [*command, json.dumps(settings | {"weir_state": "absent"})], cwd=ROOT, check=True, stdin=subprocess.DEVNULL
        )


def check_that_a_stale_writer_loses(store):
    first, second = State(epoch=1, drained=["a"]), State(epoch=2)
    assert store.read() == State()
    assert store.replace(State(), first)
    assert not store.replace(State(), second)
    assert store.replace(first, second)
    assert not store.replace(first, State(epoch=3))
    assert store.read() == second


def test_the_file_store(tmp_path):
    check_that_a_stale_writer_loses(FileStore(tmp_path / "state"))


def test_an_etcd_that_dies_within_its_answer_is_down():
    class BreaksOff(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 90\r\n\r\n{")

    with http.server.HTTPServer(("127.0.0.1", 0), BreaksOff) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.handle_request)
        with pytest.raises(StoreError, match="etcd does not answer"):
            EtcdStore([f"http://127.0.0.1:{server.server_port}"], "weir").read()


def test_two_controllers_share_etcd(folder, etcd):
    check_that_a_stale_writer_loses(EtcdStore([etcd], "other"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(StoreError, match="etcd does not answer"):
            EtcdStore([down], "other").read()
        with (
            cluster(folder, etcd=[down, etcd]) as first,
            contextlib.closing(Controller(folder / "cluster.yml")) as second,
        ):
            operations.drain(second, "r2")
            assert first.step().serving() == ["r0", "r1"]
    assert not (folder / "cluster.state.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a", "a cluster is a mapping"),
        ("switches: {s: {socket: s}}\nruntimes: {r: {sockt: r}}", r"cluster.yml:2.*did you mean 'socket'"),
        ("switches: {s: {socket: s}}\nruntimes: {s: {socket: r}}", "both a switch and a runtime"),
    ],
)
def test_bad_descriptions_name_their_cause(tmp_path, text, message):
    (tmp_path / "cluster.yml").write_text(text)
    with pytest.raises(BadInput, match=message):
        Controller(tmp_path / "cluster.yml")


def test_a_key_is_private_and_never_overwritten(tmp_path):
    assert [weir(tmp_path, "key").returncode for _ in range(2)] == [0, 2]
    assert (tmp_path / "cluster.key").stat().st_mode & 0o777 == 0o600
