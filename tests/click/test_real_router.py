"""Linux's own ping, traceroute and TCP, through the router between two namespaces."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys

import dp
import pytest
from control_client import Client
from namespaces import background, inside, namespace

TOOLS = ["ip", "ping", "traceroute", "ethtool", "nsenter"]
pytestmark = [
    pytest.mark.exclusive,
    pytest.mark.skipif(os.geteuid() or not all(map(shutil.which, TOOLS)), reason=f"needs root and {TOOLS}"),
]

CONFIG = dp.ROOT / "scenarios/click/router-with-arp.click"
SERVER = """
import hashlib, socket
with socket.create_server(("", 5001)) as server:
    print("listening", flush=True)
    print(hashlib.sha256(server.accept()[0].makefile("rb").read()).hexdigest(), flush=True)
"""
CLIENT = """
import hashlib, random, socket
data = random.Random(1).randbytes(2 << 20)
with socket.create_connection(("10.0.1.2", 5001), timeout=60) as connection:
    connection.sendall(data)
print(hashlib.sha256(data).hexdigest())
"""


def output(host, command):
    return subprocess.run(inside(host, "sh", "-ec", command), capture_output=True, text=True, timeout=100).stdout


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    return tmp_path_factory.mktemp("router") / "control"


@pytest.fixture(scope="module")
def hosts(control):
    with contextlib.ExitStack() as stack:
        middle, *ends = (stack.enter_context(namespace()) for _ in range(3))
        for link, host in enumerate(ends):
            output(middle, f"ip link add link{link} up address 02:00:00:00:0{link}:01 type veth peer wire netns {host}")
            output(
                host,
                f"ip address add 10.0.{link}.2/24 dev wire; ethtool -K wire tx off rx off; ip link set wire up;"
                f"ip route add default via 10.0.{link}.1",
            )
        ports = [f"--vdev=net_af_packet{link},iface=link{link}" for link in range(2)]
        flags = ["--fuse=off", "-R", "-u", control, "MTU1=1200"]
        router = stack.enter_context(background(*inside(middle, dp.DP, *ports, *flags, CONFIG)))
        assert any(" 1 received" in output(ends[0], "ping -c1 -W1 10.0.0.1") for _ in range(60))
        yield ends
    assert router.returncode == 0


def test_ping_crosses_one_hop_after_arp(hosts):
    assert "ttl=63" in output(hosts[0], "ping -c1 -W20 10.0.1.2")
    assert "02:00:00:00:01:01" in output(hosts[1], "ip neighbour show 10.0.1.1")


def test_long_pings_are_fragmented(hosts):
    assert " 1 received" in output(hosts[0], "ping -c1 -W20 -M dont -s 1400 10.0.1.2")


def test_traceroute_shows_the_router(hosts):
    hops = output(hosts[0], "traceroute -n -q1 -N1 -w20 -m3 10.0.1.2").splitlines()[1:]
    assert [hop.split()[1] for hop in hops] == ["10.0.0.1", "10.0.1.2"]


def test_a_missing_route_is_reported(hosts):
    assert "Net Unreachable" in output(hosts[0], "ping -c1 -W20 192.0.2.1")


def test_tcp_finds_the_narrow_link_and_arrives_whole(hosts):
    with background(*inside(hosts[1], sys.executable, "-c", SERVER)) as server:
        server.stdout.readline()
        sent = subprocess.check_output(inside(hosts[0], sys.executable, "-c", CLIENT), text=True)
        assert server.stdout.readline() == sent
    assert "mtu 1200" in output(hosts[0], "ip route get 10.0.1.2")


def test_no_ping_is_lost_to_new_routes_or_a_new_configuration(hosts, control):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(control))
        client = Client(connection)
        with background(*inside(hosts[0], "ping", "-n", "-c300", "-i0.003", "-W20", "10.0.1.2")) as ping:
            for _ in range(5):
                assert all(ping.stdout.readline() for _ in range(10))
                assert client.ask("WRITE routes.add 10.0.1.2/32 1\n") == 200
                assert client.replace(CONFIG.read_text()) == 200
            assert "300 packets transmitted, 300 received" in ping.stdout.read()
