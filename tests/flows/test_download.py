"""Real TCP stacks on both sides of firewall, NAT and load balancer."""

import os
import random
import shutil
import subprocess
import sys

import dp
import pytest
from namespaces import background, connect, inside, namespace

pytestmark = [
    pytest.mark.exclusive,
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, ["ip", "ethtool", "nsenter"])),
        reason="needs root, ip, ethtool and nsenter",
    ),
]

CONFIG = """
table :: FlowTable;
wall :: IPFilter(allow src net 10.0.0.0/24 && tcp && dst port 80, deny all, CONNTRACK true, REPLY_OUTPUT 1);
nat :: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 1, drop);
spread :: LoadBalancer(172.16.0.2:8080, 172.16.0.3:8080, VIP 198.51.100.7:80);
elementclass Receive { $port | FromDPDKDevice($port) -> Classifier(12/0800) -> Strip(14) -> CheckIPHeader -> output }
elementclass Send { $port | input -> EtherEncap(0x0800, 02:00:00:00:00:01, 02:00:00:00:00:02) -> ToDPDKDevice($port) }
Receive(0) -> table -> wall -> nat -> spread -> Send(1);
Receive(1) -> [1] table [1] -> [1] spread [1] -> [1] nat [1] -> wall [1] -> Send(0);
"""
SERVER = """
import socket, sys
body = open(sys.argv[1], "rb").read()
with socket.create_server(("", 8080)) as server:
    print("listening", flush=True)
    while True:
        connection, (client, _) = server.accept()
        with connection:
            connection.sendall(f"{client} {connection.getsockname()[0]}\\n".encode() + body)
"""
CLIENT = """
import socket, sys
body = open(sys.argv[1], "rb").read()
for port in range(40000, 40008):
    with socket.create_connection(("198.51.100.7", 80), 60, ("", port)) as connection:
        download = connection.makefile("rb")
        print(download.readline().decode().strip(), download.read() == body)
"""


def test_downloads_arrive_whole(tmp_path):
    body = tmp_path / "body"
    body.write_bytes(random.Random(1).randbytes(1 << 20))
    ports = [f"--vdev=net_af_packet{number},iface={name}" for number, name in enumerate(["clients", "servers"])]
    with namespace() as client, namespace() as middle, namespace() as server:
        connect(middle, "clients", client, ["10.0.0.2"])
        connect(middle, "servers", server, ["172.16.0.2", "172.16.0.3"])
        with (
            background(*inside(middle, dp.DP, "--fuse=off", *ports, "-e", CONFIG)) as dataplane,
            background(*inside(server, sys.executable, "-c", SERVER, body)) as serving,
        ):
            serving.stdout.readline()
            seen = subprocess.check_output(inside(client, sys.executable, "-c", CLIENT, body), text=True).splitlines()
    assert len(seen) == 8
    assert set(seen) == {"192.0.2.1 172.16.0.2 True", "192.0.2.1 172.16.0.3 True"}
    assert dataplane.returncode == 0
