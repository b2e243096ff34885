"""Ansible module: keeps one build of the dataplane on a host, in a folder named by its content."""

import shutil
import tempfile
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.weir_machine import Machine, Refusal

MARK = ".weir-deployment"
KEPT = 8
BUILD_DEADLINE_S = 1800


def loads(machine: Machine, folder: Path) -> bool:
    """Whether the host has the architecture, the libraries and the symbol versions that the programs were built for."""
    try:
        report = machine.run("sh", "-c", 'ldd -r "$0" 2>&1', str(folder / "bin/weir-dp"))
    except Refusal:
        return False
    return "not found" not in report and "undefined symbol" not in report


def install(machine: Machine, archive: Path, folder: Path, rebuild: bool) -> bool:
    """Returns whether it had to build. The folder appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft-") as scratch:
        draft = Path(scratch, "prefix")
        draft.mkdir()
        machine.run("tar", "--extract", "--no-same-owner", "--file", str(archive), "--directory", str(draft))
        built = rebuild or not loads(machine, draft)
        if built:
            sources, build = Path(scratch, "sources"), f"{scratch}/build"
            (draft / "share/weir").rename(sources)
            shutil.rmtree(draft / "bin")
            try:
                for step in (
                    ["meson", "setup", build, str(sources), "--prefix", str(draft), "--libdir", "lib"],
                    ["meson", "install", "-C", build],
                ):
                    machine.run("sh", "-c", '"$@" >&2', "sh", *step, timeout=BUILD_DEADLINE_S)
            except Refusal as error:
                raise Refusal(
                    "the controller's weir-dp does not load on this host, and building it there failed. "
                    f"playbooks/provision.yml installs what the build needs.\n{str(error)[-3000:]}"
                ) from None
        (draft / MARK).write_text("built" if built else "copied")
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    return built


def deployments(prefix: Path) -> list[Path]:
    """The most recently used comes first."""
    return [mark.parent for mark in sorted(prefix.glob(f"*/{MARK}"), key=lambda mark: -mark.stat().st_mtime)]


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "prefix": {"type": "path", "required": True},
            "digest": {"required": True},
            "archive": {"type": "path"},
            "build": {"choices": ["auto", "always"], "default": "auto"},
            "state": {"choices": ["present", "absent"], "default": "present"},
        },
        supports_check_mode=True,
    )
    prefix, machine = Path(module.params["prefix"]), Machine()
    folder, rebuild = prefix / module.params["digest"], module.params["build"] == "always"
    result = {"path": str(folder), "program": str(folder / "bin/weir-dp")}
    if module.params["state"] == "absent":
        found = deployments(prefix)
        for old in [] if module.check_mode else found:
            shutil.rmtree(old)
        module.exit_json(changed=bool(found), wanted=False, **result)
    how = machine.read(folder / MARK)
    if how and (how == "built" or not rebuild) and loads(machine, folder):
        if not module.check_mode:
            (folder / MARK).touch()
        module.exit_json(changed=False, wanted=False, built=how == "built", **result)
    if module.check_mode:
        module.exit_json(changed=True, wanted=False, **result)
    if not module.params["archive"]:
        prefix.mkdir(parents=True, exist_ok=True)
        module.exit_json(changed=False, wanted=True, **result)
    archive = Path(module.params["archive"])
    try:
        built = install(machine, archive, folder, rebuild)
    except (Refusal, OSError) as error:
        module.fail_json(msg=str(error))
    finally:
        archive.unlink(missing_ok=True)
    for old in deployments(prefix)[KEPT:]:
        shutil.rmtree(old)
    module.exit_json(changed=True, wanted=False, built=built, **result)


if __name__ == "__main__":
    main()
