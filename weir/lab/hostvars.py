"""Between Ansible's variables and the inventory's model."""

import json
from collections.abc import Mapping
from typing import Any

from weir.model.inventory import ROLES, VARIABLES, Lab, read_lab


def is_weirs(name: str) -> bool:
    """Also in another letter case, so that such a slip reaches the check of names."""
    return name.lower().startswith("weir")


def lab_of(hostvars: Mapping[str, Mapping[str, Any]]) -> Lab:
    """Ansible's values are lazy and tagged; the trip through JSON leaves plain ones."""
    read = ("group_names", *VARIABLES)
    wanted = {
        host: {name: given[name] if name in read else None for name in given if name in read or is_weirs(name)}
        for host, given in hostvars.items()
    }
    return read_lab(json.loads(json.dumps(wanted, default=str)))


def bystanders(lab: Lab) -> list[str]:
    """Hosts that an inventory lists beside the testbed, such as a jump host. If it marks no host, all are meant."""
    meant = {name for role in ROLES for name in lab.roles.get(role, [])}
    meant |= {name for name, host in lab.hosts.items() if host.model_fields_set}
    return [name for name in lab.hosts if meant and name not in meant]


def describe_host(lab: Lab, name: str) -> dict[str, Any]:
    """What the code on a host is told. A port that no link uses is left out, so nothing can touch it."""
    if name not in lab.hosts:
        return {"cpus": [], "tools": {}, "ports": {}}
    host = lab.hosts[name]
    ports = {near.port: lab.port(near).model_dump() for near, _ in lab.cables(name)}
    return {"cpus": host.cpus or [], "tools": host.tools, "ports": ports}
