"""Checks, before the first trial, that each port is safe to send on and is cabled as the inventory says."""

import json
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack

from weir.agent import Control, Site
from weir.generators.base import LINK_WAIT_S
from weir.lab.hostvars import describe_host
from weir.model import install
from weir.model.errors import TestbedError
from weir.model.inventory import End, Lab

HEADER = "ffffffffffff" + "020000000001" + "88b5"
"""Broadcast, with the EtherType that IEEE 802 keeps for local experiments."""
_ASK = """
import sys
machine = Machine()
print(json.dumps({
    name: machine.objection(port) or machine.unready(port) for name, port in json.loads(sys.argv[1]).items()
}))
"""


def check_wiring(lab: Lab, sites: Mapping[str, Site], wait_s: float = LINK_WAIT_S) -> None:
    """`sites` has each host with the ports of `lab.cables(host)`."""
    sites = {name: site for name, site in sites.items() if site.ports}
    problems = [problem for name, site in sites.items() for problem in _unfit_ports(lab, name, site)]
    if not problems:
        problems = _miswired(lab, sites, wait_s)
    if problems:
        raise TestbedError("the testbed is not as its inventory says:\n  " + "\n  ".join(problems))


def _unfit_ports(lab: Lab, name: str, site: Site) -> list[str]:
    code = (install.PLAYBOOKS / "module_utils/weir_machine.py").read_text() + _ASK
    ports = json.dumps(describe_host(lab, name)["ports"])
    reasons = json.loads(site.host.run([site.host.python, "-", ports], stdin=code).stdout)
    return [f"{End(name, port)}: {reason}" for port, reason in reasons.items() if reason]


def _configuration(ours: list[End], marks: Mapping[End, str]) -> str:
    """Each port sends its own mark, and counts each mark that arrives."""
    lines = []
    for number, end in enumerate(ours):
        frame = (HEADER + marks[end]).ljust(120, "0")
        lines.append(f"mark{number} :: RatedSource(\\<{frame}>, RATE 50, ACTIVE false) -> ToDPDKDevice({number});")
        patterns = ", ".join(f"12/88b5{mark}" for mark in marks.values())
        lines.append(f"FromDPDKDevice({number}) -> port{number} :: Classifier({patterns}, -);")
        lines += [
            f"port{number}[{index}] -> seen{number}_{index} :: Counter -> Discard;" for index in range(len(marks))
        ]
        lines.append(f"port{number}[{len(marks)}] -> Discard;")
    return "\n".join(lines)


def _miswired(lab: Lab, sites: Mapping[str, Site], wait_s: float) -> list[str]:
    cables = {near: far for name in sites for near, far in lab.cables(name) if far.host in sites}
    marks = {near: secrets.token_hex(8) for name in sites for near, _ in lab.cables(name)}
    with ExitStack() as stack:
        readers: dict[End, tuple[Control, int]] = {}
        for name, site in sites.items():
            ours = [near for near, _ in lab.cables(name)]
            config = site.host.write(site.path("click"), _configuration(ours, marks))
            process, control = site.start_weir_dp(config, ["--fuse=off"])
            stack.callback(process.stop)
            stack.callback(control.close)
            readers |= {end: (control, number) for number, end in enumerate(ours)}
        # While DPDK opens an af_packet port, its socket hears every interface. So none sends until all are open.
        for control, number in readers.values():
            control.write(f"mark{number}.active", "true")

        def heard(end: End) -> list[End]:
            control, number = readers[end]
            counts = (int(control.read(f"seen{number}_{index}.count")) for index in range(len(marks)))
            return [sender for sender, count in zip(marks, counts, strict=True) if count and sender != end]

        deadline = time.monotonic() + wait_s
        while True:
            senders = {near: heard(near) for near in cables}
            # A switch floods every mark to every port, which does no harm.
            wrong = {near: others for near, others in senders.items() if cables[near] not in others}
            if not wrong or time.monotonic() > deadline:
                break
            time.sleep(0.05)
    return [
        f"{near} should be linked to {cables[near]}, and hears {', '.join(map(str, others)) or 'nothing'}"
        for near, others in wrong.items()
    ]
