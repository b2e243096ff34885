"""Network namespaces that end with the test."""

import contextlib
import subprocess


@contextlib.contextmanager
def background(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def namespace():
    with background("unshare", "--net", "sh", "-c", "echo ready; exec cat") as holder:
        holder.stdout.readline()
        yield holder.pid


def inside(pid, *command):
    return ["nsenter", f"--net=/proc/{pid}/ns/net", *map(str, command)]


def connect(middle, name, host, addresses):
    """A host behind the interface `name` of the middle namespace, whose gateway has a fixed Ethernet address."""
    gateway = addresses[0].rsplit(".", 1)[0] + ".1"
    link = f"ip link add {name} address 02:00:00:00:00:01 up type veth peer wire address 02:00:00:00:00:02 netns {host}"
    subprocess.run(inside(middle, *link.split()), check=True)
    steps = [f"ip address add {address}/24 dev wire" for address in addresses]
    steps += [
        "ethtool -K wire tx off rx off",
        "ip link set wire up",
        f"ip neighbour add {gateway} lladdr 02:00:00:00:00:01 dev wire",
        f"ip route add default via {gateway}",
    ]
    subprocess.run(inside(host, "sh", "-ec", "\n".join(steps)), check=True, stdout=subprocess.DEVNULL)
