"""Tells how Ansible reaches this host, and the host's Weir variables, so that the trial loop can do the same."""

from typing import Any

from ansible.plugins.action import ActionBase

from weir.lab.hostvars import is_weirs
from weir.loop.playbook import connection_of
from weir.model.errors import BadInput


class ActionModule(ActionBase):  # type: ignore[misc]  # Ansible ships no types
    _requires_connection = True

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        names = [name for name in task_vars if is_weirs(name) and name != "weir_reached"]
        variables = self._templar.template({name: task_vars[name] for name in [*names, "group_names"]})
        python = self._templar.template(task_vars.get("ansible_python_interpreter"))
        try:
            return {"link": connection_of(self._connection, python), "variables": variables}
        except BadInput as error:
            return {"failed": True, "msg": str(error)}
