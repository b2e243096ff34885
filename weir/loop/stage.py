"""Starts the roles and the generator of a case, and ends them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from weir import devices, generators
from weir.agent import Site
from weir.devices import Device
from weir.generators import Generator
from weir.loop.rig import Rig
from weir.model.errors import TestbedError
from weir.model.plan import Case
from weir.model.role import GENERATOR
from weir.testbed import Testbed


def make_devices(case: Case, sites: Mapping[str, Site]) -> dict[str, Device]:
    shared = {f"socket.{name}": site.path("sock") for name, site in sites.items()}
    made = {}
    for name, site in sites.items():
        if not (role := case.setup.cast.get(name)):
            continue
        if role.device == "weir" and (program := case.folder / role.program if role.program else case.setup.dataplane):
            role = role.model_copy(update={"program": str(program)})
        values: dict[str, str | list[str]] = {
            **shared,
            **{key: site.host.put(path) for key, path in role.files.items()},
            "dir": site.host.dir,
            "cpus": ",".join(map(str, site.cpus or site.host.cpus)),
            "eal": site.eal(),
            "socket": site.path("sock"),
            "python": site.host.python,
        }
        for number, port in enumerate(site.ports):
            known = {"interface": port.interface, "mac": port.mac, "peer_mac": port.peer_mac, "vdev": port.vdev}
            values |= {f"{key}{number}": value for key, value in known.items() if value}
        made[name] = devices.find(role.device)(site, role, values)
    return made


def make_generator(case: Case, testbed: Testbed, sites: Mapping[str, Site]) -> Generator | None:
    setup = case.setup
    if not setup.has_traffic:
        return None
    kind = generators.find(testbed.generator_name(case))
    if not kind.inside_device:
        return kind(sites[GENERATOR], setup.traffic)
    fed = next(end for link in setup.wiring if GENERATOR in link.between for end in link.between if end != GENERATOR)
    return kind(sites[fed], setup.traffic, **setup.replay.model_dump())


@contextmanager
def running(case: Case, testbed: Testbed) -> Iterator[Rig]:
    """Warmed up and ready for trials."""
    with ExitStack() as stack:
        sites = testbed.build(case, stack)
        roles, generator = make_devices(case, sites), make_generator(case, testbed, sites)
        if generator:
            generator.site.env |= generator.prepare()
        for device in roles.values():
            for command in reversed(device.role.after):
                stack.enter_context(device.site.afterwards(device.fill(command), device.environment()))
            for command in device.role.before:
                device.site.run(device.fill(command), device.role.ready_timeout, device.environment())
            stack.callback(_quietly, device.stop)
            if device.role.autostart:
                device.start()
        rig = Rig(case.setup, generator, roles)
        try:
            if generator:
                stack.callback(_quietly, generator.close)
                generator.open(roles[generator.site.name].process if generator.inside_device else None)
            rig.warm_up()
        except TestbedError as error:
            raise rig.root_cause(error) from None
        yield rig


@contextmanager
def looped(case: Case, testbed: Testbed) -> Iterator[Rig]:
    """The generator alone, with a link to itself."""
    with ExitStack() as stack:
        generator = make_generator(case, testbed, {GENERATOR: testbed.loop(case, stack)})
        assert generator
        stack.callback(_quietly, generator.close)
        generator.prepare()
        generator.open()
        rig = Rig(case.setup.model_copy(update={"metrics": {}}), generator, {})
        rig.warm_up()
        yield rig


def _quietly(end: Callable[[], None]) -> None:
    """A failure to end something must not hide why it is being ended. The agent kills what is left."""
    with contextlib.suppress(TestbedError):
        end()
