import os
import sys
import textwrap

import pytest

import weir
from weir.cli import main
from weir.loop.request import Request
from weir.loop.run import execute


@pytest.fixture
def run_scenario(tmp_path, monkeypatch):
    """The trial loop and the report, without Ansible or the scenario's own figures."""
    monkeypatch.setenv("WEIR_LOCK", f"test{os.getpid()}")
    monkeypatch.setattr("weir.analysis.report.declared", lambda run: [])
    # A stall of the machine stretches a trial beyond any limit that a scenario can set.
    monkeypatch.setattr("weir.loop.validity._pacing_faults", lambda *_: ())

    def run(text, *settings, variables=None):
        (tmp_path / "s.yml").write_text(textwrap.dedent(text))
        request = Request(scenario=str(tmp_path / "s.yml"), out=tmp_path / "run", settings=["repeats=1", *settings])
        status = execute(request, local_variables=variables)
        assert not status.error
        return weir.load(tmp_path / "run")

    return run


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Returns the exit code and all that was printed."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["weir", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, "".join(capsys.readouterr())

    return call
