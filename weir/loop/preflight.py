"""All that is settled before anything starts: input files are made, configurations checked, and cases skipped."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from weir import devices, generators
from weir.agent import Host, Site
from weir.devices import Device
from weir.loop import identity, stage
from weir.model.errors import BadInput, TestbedError
from weir.model.measure import BackToBack, Latency, Loaded, Sampled
from weir.model.plan import Case
from weir.model.role import GENERATOR, Step
from weir.model.template import fill_late
from weir.testbed import Skipped, Testbed, links


@dataclass(frozen=True)
class Job:
    case: Case
    key: str | None = None
    skipped: str | None = None


def check_names(case: Case) -> None:
    """What can be known without a host."""
    for name, role in case.setup.cast.items():
        try:
            devices.find(role.device)
        except BadInput as error:
            raise case.refuse_role(name, "device", str(error)) from None
    if case.setup.has_traffic:
        try:
            generators.find(case.setup.generator.name)
        except BadInput as error:
            raise case.refuse(("generator", "name"), str(error)) from None


def run_step(controller: Host, step: Step, folder: Path, output: Path, values: dict[str, str | list[str]]) -> None:
    argv = fill_late(step.run, values)
    done = controller.run(["env", "-C", str(folder), *argv], step.timeout, check=False)
    if done.code:
        raise BadInput(f"`{' '.join(argv):.200}` failed with status {done.code}: {done.stderr.strip()[-2000:]}")
    if step.stdout:
        (output / step.stdout).write_text(done.stdout, encoding="utf-8")


class Preflight:
    def __init__(self, testbed: Testbed, controller: Host) -> None:
        self.testbed = testbed
        self.controller = controller
        self.versions: dict[str, str] = {}
        self._checked: set[str] = set()
        self._digest = cache(lambda host, path: host.digest(path))

    def job(self, case: Case) -> Job:
        check_names(case)
        try:
            if case.setup.skip:
                raise Skipped(case.setup.skip)
            _require(self.controller, case.setup.needs)
            sites = self.testbed.sketch(case)
            self._check_hosts(case, sites)
            self._prepare(case)
            roles = stage.make_devices(case, sites)
            programs = self._check_generator(case, sites)
            for device in roles.values():
                programs += self._check_role(case, device)
        except Skipped as reason:
            return Job(case, skipped=str(reason))
        self._check_measures(case)
        return Job(case, identity.key(case, self.testbed.kind(case), sites, programs))

    def _is_new(self, *parts: object) -> bool:
        """Many cases share a role or their traffic, and one check does for all."""
        new = repr(parts) not in self._checked
        self._checked.add(repr(parts))
        return new

    def _check_hosts(self, case: Case, sites: dict[str, Site]) -> None:
        for name, site in sites.items():
            role, kinds = case.setup.cast.get(name), {port.kind for port in site.ports}
            _require(site.host, [*(role.needs if role else []), *site.wrapper[:1], *["root"][: "af_xdp" in kinds]])
            if kinds.intersection(links.KERNEL_KINDS) and self.testbed.kind(case) in ("replay", "local"):
                _require(site.host, ["ip", "unshare", "nsenter"])
                if not site.host.is_root and site.host.run(["unshare", "-Urn", "true"], check=False).code:
                    raise Skipped(f"links through the kernel need root or user namespaces on {site.host.name}")
            if site.needs_hugepages:
                pools = site.host.gather(["/sys/kernel/mm/hugepages/*/free_hugepages"]).values()
                if not any(map(int, pools)):
                    cause = f"{site.host.name} has no free hugepages"
                    raise Skipped(cause) if site.hugepages else TestbedError(f"{cause}; run playbooks/provision.yml")

    def _prepare(self, case: Case) -> None:
        if not case.prepared.exists():
            case.prepared.mkdir(mode=0o700, parents=True)
            for index, step in enumerate(case.setup.prepare):
                try:
                    run_step(self.controller, step, case.folder, case.prepared, {})
                except BadInput as error:
                    raise case.refuse(("prepare", index), str(error)) from None
        for name, role in case.setup.cast.items():
            for path in filter(None, [role.config, *role.files.values()]):
                if not path.is_file():
                    raise case.refuse_role(
                        name, "config" if path == role.config else "files", f"no step made {path.name}"
                    )

    def _check_generator(self, case: Case, sites: dict[str, Site]) -> list[str]:
        if not (generator := stage.make_generator(case, self.testbed, sites)):
            return []
        timed = any(isinstance(measure, Latency) for measure in case.setup.measures.values())
        if reasons := generator.refusals(case.setup.traffic, generator.site.ports, timed):
            raise case.refuse(("generator",), f"{case.setup.generator.name}: {'; '.join(reasons)}")
        if missing := generator.missing():
            raise Skipped(missing)
        host = generator.site.host
        if self._is_new(host.name, case.setup.generator.name, case.setup.traffic):
            try:
                generator.check()
            except BadInput as error:
                raise case.refuse(("traffic",), str(error)) from None
        program = host.which(host.tool(case.setup.generator.name) or host.weir_dp)
        return [self._digest(host, program)] if program else []

    def _check_role(self, case: Case, device: Device) -> list[str]:
        role, site = device.role, device.site
        if role.device == "weir" and role.program and not Path(role.program).is_file():
            raise case.refuse_role(site.name, "program", f"there is no file {role.program}")
        if missing := device.missing():
            raise Skipped(missing)
        for key in ("command", "flags", "before", "after", "params", "env", "click"):
            try:
                device.fill(re.findall(r"\$?\$\{[^{}]*\}", str(getattr(role, key))))
            except BadInput as error:
                raise case.refuse_role(site.name, key, str(error)) from None
        if self._is_new(site.host.name, role):
            try:
                device.check()
            except BadInput as error:
                # A file's errors name their own line. Those of a text in the scenario are relative to its key.
                raise (error if role.config else case.refuse_role(site.name, "click", str(error))) from None
            name = "weir-dp" if role.device == "weir" else role.device
            if name not in self.versions and (found := device.version()):
                self.versions[name] = found
        return [self._digest(site.host, path) for path in device.programs()]

    def _check_measures(self, case: Case) -> None:
        for name, measure in case.setup.measures.items():
            if (
                isinstance(measure, Loaded | BackToBack)
                and measure.of == "line_rate"
                and not self.testbed.line_rate(case)
            ):
                cause = "no line rate is known: set `link_rate`, or the ports' `speed` in the inventory"
                raise case.refuse(("measures", name, "of"), cause)
            events = measure.events if isinstance(measure, Sampled) else []
            fed = {end for link in case.setup.wiring if GENERATOR in link.between for end in link.between}
            if self.testbed.kind(case) == "replay" and any((event.kill or event.start) in fed for event in events):
                cause = "on replay the generator is inside this role, and would end with it; use `testbed: local`"
                raise case.refuse(("measures", name, "events"), cause)


def _require(host: Host, needs: list[str]) -> None:
    for need in needs:
        if not (host.is_root if need == "root" else host.which(host.tool(need) or need)):
            raise Skipped(f"it needs {need} on {host.name}")
