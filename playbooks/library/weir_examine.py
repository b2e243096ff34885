"""Ansible module: runs the checks of module_utils/weir_checks.py."""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.weir_checks import Subject, examine
from ansible.module_utils.weir_machine import Machine


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "host": {"type": "dict", "required": True},
            "packages": {"type": "list", "elements": "str", "required": True},
            "root": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    subject = Subject(Machine(module.params["root"]), packages=module.params["packages"], **module.params["host"])
    module.exit_json(changed=False, findings=[finding._asdict() for finding in examine(subject)])


if __name__ == "__main__":
    main()
