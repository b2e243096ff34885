"""Real TCP stacks on both sides of examples/cluster, whose members are processes on a bridge."""

import contextlib
import os
import shutil
import subprocess
import sys
from unittest import mock

import dp
import pytest
import yaml
from actor_rig import EXAMPLE, build_tallies
from namespaces import background, connect, inside, namespace

from weir.cluster import operations
from weir.cluster.controller import Controller
from weir.cluster.member import Member

pytestmark = [
    pytest.mark.exclusive,
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, ["ip", "ethtool", "nsenter"])),
        reason="needs root, ip, ethtool and nsenter",
    ),
]

DOWNLOADS, PIECE = 6, 1 << 17
# Each sends without a pause, until the client has had enough, and then the digest of it all.
SERVER = """
import hashlib, random, select, socket, socketserver
class Send(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 14)
        digest = hashlib.sha256()
        while not select.select([self.request], [], [], 0)[0]:
            piece = random.randbytes(8192)
            digest.update(piece)
            self.request.sendall(piece)
        self.request.sendall(digest.digest())
with socketserver.ThreadingTCPServer(("", 8080), Send) as server:
    print("listening", flush=True)
    server.serve_forever()
"""
# For each line that it reads, it answers once every download has grown by another piece.
CLIENT = f"""
import hashlib, socket, sys, threading, time
bodies = [bytearray() for _ in range({DOWNLOADS})]
connections = [socket.create_connection(("198.51.100.7", 80), 100, ("", 40000 + i)) for i in range({DOWNLOADS})]
def download(connection, body):
    while piece := connection.recv(1 << 14):
        body += piece
        time.sleep(0.01)
for connection in connections:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 14)
threads = [threading.Thread(target=download, args=pair) for pair in zip(connections, bodies)]
for thread in threads:
    thread.start()
while sys.stdin.readline() == "more\\n":
    for body, size, thread in zip(bodies, [len(body) for body in bodies], threads):
        while len(body) < size + {PIECE} and thread.is_alive():
            time.sleep(0.01)
    print(all(thread.is_alive() for thread in threads), flush=True)
for connection, thread in zip(connections, threads):
    connection.shutdown(socket.SHUT_WR)
    thread.join()
print(sum(hashlib.sha256(body[:-32]).digest() == body[-32:] for body in bodies), flush=True)
"""


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))
    return path


@contextlib.contextmanager
def cluster(folder, hosts):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    (folder / "key").rename(folder / "cluster.key")
    edit(folder / "runtime.click", "wall -> nat", "wall -> tally :: Tally1 -> nat")
    edit(folder / "switch.click", "Receive(1) ->", "Receive(1) -> requests :: Counter ->")
    plugins = build_tallies(folder)
    spec = yaml.safe_load((folder / "cluster.yml").read_text())
    del spec["runtimes"]["c"], spec["scaling"]
    steps = ["ip link add hub up type bridge"]
    for name, member in (spec["switches"] | spec["runtimes"]).items():
        arguments = member["start"][member["start"].index("weir-dp") + 1 :]
        member["start"] = inside(hosts[name], dp.DP, "--fuse=off", *plugins, *arguments)
        steps += [
            f"ip link add name to_{name} up master hub type veth peer name cluster netns {hosts[name]}",
            " ".join(inside(hosts[name], "ip link set cluster up")),
        ]
    subprocess.run(inside(hosts["s0"], "sh", "-ec", "\n".join(steps)), check=True)
    (folder / "cluster.yml").write_text(yaml.safe_dump(spec | {"dead_after": 30}))
    controller = Controller(folder / "cluster.yml")
    try:
        controller.revive(controller.look())
        yield controller
    finally:
        controller.close()
        processes = [member.process for member in controller.members.values()]
        for process in processes:
            process.terminate()
        codes = [process.wait() for process in processes]
    assert codes == [0, 0, 0], [log.read_text() for log in folder.glob("*.log")]


def until_protected(controller):
    def is_protected(view):
        return view.serving() == ["a", "b"] and all(view.workloads[name]["protected"] for name in "ab")

    return operations.wait(controller, "replicas", is_protected)


def silence_ms(view, label):
    return view.workloads["s0"]["silence_ms"][label]


def has_tallied_every_request(controller):
    """True between two packets, unless a flow's count was lost."""
    tallied = sum(int(controller.members[name].read("tally.packets")) for name in "ab")
    return tallied == int(controller.members["s0"].read("requests.count"))


def test_downloads_outlive_migrations_an_update_and_a_crash(folder):
    with namespace() as client, namespace() as middle, namespace() as server, namespace() as a, namespace() as b:
        connect(middle, "clients", client, ["10.0.0.2"])
        connect(middle, "servers", server, ["172.16.0.2", "172.16.0.3"])
        with (
            cluster(folder, {"s0": middle, "a": a, "b": b}) as controller,
            background(*inside(server, sys.executable, "-c", SERVER)) as serving,
        ):
            serving.stdout.readline()
            until_protected(controller)
            with background(*inside(client, sys.executable, "-c", CLIENT)) as downloads:

                def ask(line):
                    print(line, file=downloads.stdin, flush=True)
                    return downloads.stdout.readline().strip()

                def start_once_b_does_not_wait_for_it():
                    assert controller.members["b"].poll_workload()["replica"] == "none"
                    Member.start(controller.members["a"])

                assert ask("more") == "True"
                moved = [operations.migrate(controller, *way)[0] for way in ["ab", "ba"] * 3]
                assert moved[1:] == [DOWNLOADS] * 5
                assert ask("more") == "True"

                # The update adds a function, and changes the version of another's state.
                config = edit(folder / "runtime.click", "Tally1", "Tally2 -> seen :: Monitor")
                with mock.patch.object(controller.members["a"], "start", start_once_b_does_not_wait_for_it):
                    operations.upgrade(controller, "a", None)
                operations.upgrade(controller, "b", config)
                assert ask("more") == "True"
                assert [controller.members[name].read("seen.flow_count").strip() for name in "ab"] != ["0", "0"]
                assert [controller.members[name].read("tally.class").strip() for name in "ab"] == ["Tally2"] * 2
                operations.wait(controller, "the tally", lambda view: has_tallied_every_request(controller))

                operations.migrate(controller, "b", "a")
                until_protected(controller)
                controller.members["a"].process.kill()
                controller.members["a"].process.wait()
                # While the switch still hears a, a b that the machine keeps waiting would be the one to go.
                operations.wait(controller, "a's silence", lambda view: silence_ms(view, "runtime/0") > 200)
                controller.spec = controller.spec.model_copy(update={"dead_after": 0.2})
                operations.wait(controller, "a's expulsion", lambda view: "a" not in view.state.members)
                controller.spec = controller.spec.model_copy(update={"dead_after": 30})
                operations.wait(controller, "recovery", lambda view: view.workloads["b"]["recovered"] == DOWNLOADS)
                assert ask("more") == "True"

                controller.members["a"].start()
                until_protected(controller)  # in which a is polled before b, and so perhaps before the copy
                assert controller.members["a"].poll_workload()["copies"] == DOWNLOADS
                assert ask("enough") == str(DOWNLOADS)
