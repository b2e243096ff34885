"""A `netns` run without an inventory: makes namespace hosts, and runs the playbook again on theirs."""

import json
import os
import sys

from weir.agent import Host, Site
from weir.lab import netns
from weir.loop.launch import play
from weir.loop.request import Request
from weir.loop.status import Progress, Status


def run(request: Request, controller: Host, progress: Progress) -> None:
    name = f"run{os.getpid()}"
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
        inventory = netns.up(name, tools=variables.get("weir_tools"))
        ansible = ["-i", str(inventory), "-e", json.dumps(variables)]
        relay(play(request.model_copy(update={"ansible": ansible, "testbed": "netns"}), relay, with_inventory=False))
