"""A whole cluster in one weir-dp: the switches s0, s1... and the runtimes r0, r1..."""

import json
import subprocess
from pathlib import Path

import dp

EXAMPLE = Path(__file__).parents[1] / "examples/cluster"
TRANSLATE = """IPFilter(allow udp || tcp, deny all, CONNTRACK true)
    -> IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0) -> LoadBalancer(172.16.0.2:8080, 172.16.0.3:8080)"""


def members(chains, switches=1, options=""):
    """`chains` has one for each runtime. Writing -1 to cableN.switch cuts runtime N off."""
    slots = [*range(len(chains)), *range(32, 32 + switches)]
    lines = [f"wire :: Classifier({', '.join(f'5/{slot:02x}' for slot in slots)});"]
    for id, chain in enumerate(chains):
        lines.append(f"wire[{id}] -> r{id} :: ActorRuntime({id}, KEY_FILE key, CAPACITY 20000{options});")
        lines.append(f"r{id} -> cable{id} :: Switch -> wire; r{id}[1] -> {chain} -> [1] r{id};")
    for id in range(switches):
        lines.append(f"wire[{len(chains) + id}] -> s{id} :: ActorSwitch({id}, KEY_FILE key, CAPACITY 20000) -> wire;")
    return "\n".join(lines)


def view(epoch, names, more=""):
    words = " ".join(f"$({name}.member)" for name in names.split())
    return ", ".join(f"write {name}.cluster {epoch} {words} {more}" for name in names.split())


def build_plugin(folder, source, name, **defines):
    """Returns weir-dp's flags."""
    package = dp.DP.parent / "../share/weir/dataplane/weir.pc"
    flags = subprocess.check_output(["pkg-config", "--cflags", package], text=True).split()
    flags += [f"-D{key}={value}" for key, value in defines.items()]
    subprocess.run(["cc", "-Wall", "-Werror", "-shared", *flags, source, "-o", name], cwd=folder, check=True)
    return ["--plugin", name]


def build_tallies(folder):
    """Two versions of a function, with two class names and one name for their state."""
    old, new = (
        build_plugin(folder, EXAMPLE / "tally.c", f"v{version}.so", VERSION=version, CLASS_NAME=f'"Tally{version}"')
        for version in (1, 2)
    )
    return old + new


def simulate(folder, config, steps, read, *flags):
    """Runs the steps in simulated time. A bare name in `read` stands for that member's workload."""
    handlers = [name if "." in name or name == "stats" else f"{name}.workload" for name in read]
    config += f"\nDriverManager({', '.join(steps)}, wait 200ms, stop);"
    values = dp.read(config, handlers, "--simtime", "--fuse=off", *flags, cwd=folder)
    return [json.loads(text) if text.startswith("{") else text for text in values.values()]
