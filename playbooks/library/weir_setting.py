"""Ansible module: applies or undoes one of the settings in module_utils/weir_settings.py."""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.weir_machine import Machine, Refusal
from ansible.module_utils.weir_settings import SETTINGS


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"choices": list(SETTINGS), "required": True},
            "options": {"type": "dict", "default": {}},
            "state": {"choices": ["present", "absent"], "default": "present"},
            "root": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    setting = SETTINGS[module.params["name"]](Machine(module.params["root"]))
    try:
        if module.params["state"] == "present":
            changes = setting.apply(module.params["options"], module.check_mode)
        else:
            changes = setting.undo(module.check_mode)
    except PermissionError as error:
        module.fail_json(msg=f"{error}; this needs root, so set ansible_become: true for the host")
    except (Refusal, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(changes), changes=changes, diff={"prepared": "\n".join(changes)})


if __name__ == "__main__":
    main()
