import os
import textwrap
import time
from pathlib import Path

import pytest

from weir.analysis.report import Conclusion
from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.plan import load_plan


@pytest.fixture(autouse=True)
def own_lock(monkeypatch):
    """Tests run side by side, and beside a developer's own runs."""
    monkeypatch.setenv("WEIR_LOCK", f"test{os.getpid()}")


@pytest.fixture
def scenario(tmp_path):
    """Writes a scenario beside a forwarder's Click file, and returns its path."""
    (tmp_path / "wire.click").write_text("FromDPDKDevice(0) -> seen :: Counter -> EtherMirror -> ToDPDKDevice(1);\n")

    def write(text):
        path = tmp_path / "s.yml"
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write


@pytest.fixture
def plan(scenario, tmp_path):
    return lambda text, *changes, quick=False: load_plan(scenario(text), tmp_path / "scratch", changes, quick)


@pytest.fixture
def run_here(tmp_path, monkeypatch):
    """The trial loop without Ansible around it or the report after it, which together take seconds."""
    monkeypatch.setattr("weir.loop.run.conclude", lambda path: Conclusion(True, ""))

    def run(path, *settings, variables=None, **options):
        options.setdefault("out", tmp_path / "out")
        return execute(Request(scenario=str(path), settings=list(settings), **options), local_variables=variables)

    return run


@pytest.fixture
def eventually():
    def wait(condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture
def marked(monkeypatch, tmp_path):
    """Marks every process that is started from now on, and lists those that live: {pid: command line}."""
    monkeypatch.setenv("WEIR_TEST_MARK", str(tmp_path))
    mark = f"WEIR_TEST_MARK={tmp_path}\0".encode()

    def living():
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if mark in (folder / "environ").read_bytes():
                    found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
            except OSError:
                continue
        return found

    return living
