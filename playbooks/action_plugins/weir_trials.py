"""Runs the whole trial loop as one task, since a task of Ansible's costs more than a trial."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars

from weir.agent import Connection
from weir.loop import playbook
from weir.loop.request import Request
from weir.loop.status import Progress, Status
from weir.model.errors import BadInput, WeirError

display = Display()


class ActionModule(ActionBase):  # type: ignore[misc]  # Ansible ships no types
    _requires_connection = False
    _VALID_ARGS = frozenset({"check_only"})

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        request = None
        try:
            extra = self._plain({name: task_vars[name] for name in load_extra_vars(self._loader)})
            request = playbook.request_from(extra, list(task_vars["ansible_inventory_sources"]), display.warning)
            if self._task.args.get("check_only") or self._task.check_mode:
                request.plan(Path(tempfile.gettempdir(), "prepared"))
                return {"changed": False}
            status = self._execute(request, task_vars)
        except WeirError as error:
            status = Status(exit_code=error.exit_code, error=str(error))
            status.write(request.status if request else None)
        if status.text:
            display.display(status.text)
        if status.exit_code:
            return {"failed": True, "msg": status.error or "a check failed", "exit_code": status.exit_code}
        return {"changed": True}

    def _execute(self, request: Request, task_vars: dict[str, Any]) -> Status:
        from weir.loop.run import Reachable, execute

        inventory = {}
        for name in task_vars["groups"]["all"]:
            if "link" in (reached := task_vars["hostvars"][name].get("weir_reached") or {}):
                reached = self._plain(reached)
                inventory[name] = Reachable(Connection(**reached["link"]), reached["variables"])
        own = self._plain({name: task_vars[name] for name in task_vars if name.startswith("weir_")})
        sources = list(task_vars["ansible_inventory_sources"])
        local = "localhost" in task_vars["groups"]["all"] or own.keys() - load_extra_vars(self._loader).keys()
        if sources != constants.DEFAULT_HOST_LIST and not inventory and not local:
            # Ansible only warns of an inventory that it cannot read, and this machine would be measured in its place.
            raise BadInput(
                f"{', '.join(sources)}: the inventory cannot be read, or has no host with weir_ports or weir_cpus, "
                "or in the group generator or dut"
            )
        parent = os.getppid()
        playbook.end_with_parent()
        status = execute(request, inventory, own, Progress(request.status, display.display))
        if os.getppid() != parent:
            os._exit(status.exit_code or 0)  # nobody is left to take the result
        return status

    def _plain(self, value: object) -> Any:
        return json.loads(json.dumps(self._templar.template(value), default=str))
