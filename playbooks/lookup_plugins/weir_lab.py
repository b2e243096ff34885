"""Ansible lookup: what the roles need from the controller, read by the same code as a run reads it."""

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from weir.lab.bundle import bundle
from weir.lab.hostvars import bystanders, describe_host, lab_of
from weir.model.errors import WeirError

DOCUMENTATION = """
name: weir_lab
short_description: What Weir's roles need from the controller
description:
  - C(host) gives this host's checked C(cpus) and C(tools), and those of its C(ports) that a link uses.
  - C(bystanders) gives the inventory's hosts that are no part of the testbed.
  - C(bundle) gives the C(archive) to deploy and its C(digest).
"""


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any], **_: Any) -> list[Any]:
        answers: dict[str, Callable[[], Any]] = {
            "bundle": bundle,
            "bystanders": lambda: bystanders(lab_of(variables["hostvars"])),
            "host": lambda: describe_host(lab_of(variables["hostvars"]), variables["inventory_hostname"]),
        }
        try:
            return [answers[term]() for term in terms]
        except WeirError as error:
            raise AnsibleError(str(error)) from None
