"""A `netns` run without an inventory: makes namespace hosts, and runs the playbook again on theirs."""

import json
import os
import sys
from collections import Counter

from weir.agent import Host, Site
from weir.lab import netns
from weir.loop.launch import play
from weir.loop.request import Request
from weir.loop.status import Progress, Status
from weir.model.plan import Plan
from weir.model.role import GENERATOR, Placed


def run(request: Request, plan: Plan, controller: Host, progress: Progress) -> None:
    name = f"run{os.getpid()}"
    more_hosts, links = _topology(plan)
    variables = {key: controller.vars[key] for key in ("weir_tools", "weir_timeout") if key in controller.vars}

    def relay(inner: Status) -> None:
        for key, value in inner:
            if key != "pid":
                setattr(progress.status, key, value)
        progress.relay()

    # The namespace hosts are this machine, so it is the testbed that must be ours alone.
    controller.lock(f"a run on namespace hosts, process {os.getpid()}")
    progress.step("making namespace hosts")
    with Site(name, controller).afterwards([sys.executable, "-m", "weir", "testbed", "down", "--name", name]):
        inventory = netns.up(name, tools=variables.get("weir_tools"), links=links, more_hosts=more_hosts)
        ansible = ["-i", str(inventory), "-e", json.dumps(variables)]
        relay(play(request.model_copy(update={"ansible": ansible, "testbed": "netns"}), relay, with_inventory=False))


def _topology(plan: Plan) -> tuple[list[str], netns.Links]:
    """The hosts that the roles name, and between each two as many links as any case needs."""
    named: set[str] = set()
    needed: Counter[tuple[str, ...]] = Counter()
    for case in plan.cases:
        roles: dict[str, Placed] = {**case.setup.cast, GENERATOR: case.setup.generator}
        wanted = {name: role.host or (GENERATOR if name == GENERATOR else "dut") for name, role in roles.items()}
        hosts = {name: netns.HOSTS.get(host, host) for name, host in wanted.items()}
        named.update(hosts.values())
        needed |= Counter(tuple(sorted({hosts[end] for end in link.between})) for link in case.setup.wiring)
    pairs = [pair for pair in needed.elements() if len(pair) == 2]
    links = [[(host, f"cable{number}") for host in pair] for number, pair in enumerate(pairs)]
    return sorted(named - set(netns.HOSTS.values())), links or netns.LINKS
