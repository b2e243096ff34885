"""How two runs differ in more than their results."""

from typing import NamedTuple

from weir.analysis import text
from weir.model.run import Manifest

_PRESENTATION = {"description", "figures", "expect", "compare", "notes", "quick", "units"}


class Difference(NamedTuple):
    setting: str
    base: str
    new: str
    decisive: bool = False
    """Whether it alone could explain a change, so that the sides cannot be compared."""


def differences(base: Manifest, new: Manifest) -> list[Difference]:
    old, current = _settings(base), _settings(new)
    # Hosts may have other names on the two sides, and still the same processors.
    old["processors"], current["processors"] = _processors(base), _processors(new)
    found = []
    for name in old | current:
        if old.get(name) != current.get(name):
            # A setting that a factor sweeps is not part of the method, so with other levels it may be on one side only.
            method = name.startswith("method.") and (base.factors == new.factors or (name in old and name in current))
            decisive = method or name in ("testbed", "quick", "processors")
            found.append(Difference(name, old.get(name, "–"), current.get(name, "–"), decisive))
    return sorted(found, key=lambda each: not each.decisive)


def _settings(manifest: Manifest) -> dict[str, str]:
    settings = manifest.model_dump(include={"testbed", "quick", "method", "versions", "hosts", "link_gbps"})
    settings["scenario"] = {name: value for name, value in manifest.scenario.items() if name not in _PRESENTATION}
    return dict(text.flatten(settings))


def _processors(manifest: Manifest) -> str:
    return ", ".join(sorted({str(facts["cpu"]) for facts in manifest.hosts.values() if "cpu" in facts}))
