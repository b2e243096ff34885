import os
import signal
import sys
import time
from pathlib import Path

import pytest

from weir.agent import Connection, Host, HostLost, Site, remote
from weir.agent.channel import agent_command
from weir.model.errors import TestbedError

# A child that ignores requests to end, and a grandchild in a session of its own.
STUBBORN = ["sh", "-c", "trap '' TERM; setsid sleep 600 & echo up; exec sleep 600"]


def test_commands_files_and_deadlines(tmp_path):
    with Host(connection=Connection(remote=True)) as host:
        assert host.run(["cat"], stdin="é").stdout == "é"
        (tmp_path / "big").write_bytes(data := os.urandom(1_500_000))
        assert host.read(host.put(tmp_path / "big")) == data
        with pytest.raises(TestbedError, match="status 3: why"):
            host.run(["sh", "-c", "echo why >&2; exit 3"])
        with pytest.raises(TestbedError, match=r"did not end within 0\.05 s"):
            host.run(["sleep", "600"], timeout=0.05)
    assert not Path(host.dir).exists()


def test_a_process_is_pinned_and_can_have_a_terminal():
    with Host() as host:
        script = "test -t 0 && read word && echo $word $(grep Cpus_allowed_list /proc/self/status)"
        process = host.start("asks", ["sh", "-c", script], cpus=host.cpus[-1:], pty=True)
        process.send("hello\n")
        assert process.wait_for(r"hello Cpus_allowed_list: (\d+)", 30)[1] == str(host.cpus[-1])


def test_an_early_death_is_reported_with_its_last_words():
    with Host() as host, pytest.raises(TestbedError, match=r"(?s)dut on localhost exited with status 7.*no port"):
        host.control(f"{host.dir}/sock", host.start("dut", ["sh", "-c", "echo no port; exit 7"]))


def test_a_banner_and_an_unwanted_password_are_skipped():
    command = f"echo Welcome; printf 'prompt: '; {agent_command(sys.executable)}"
    with Host(connection=Connection(["sh", "-c", command], password="unused")) as host:
        assert host.run(["echo", "hi"]).stdout == "hi\n"


def test_a_failed_connection_says_why():
    with pytest.raises(HostLost, match=r"far: .*a password is required"):
        Host("far", Connection(["sh", "-c", "echo a password is required >&2"]))


@pytest.mark.parametrize("victim", ["worker", "keeper"])
def test_nothing_outlives_the_agent(marked, eventually, victim):
    with Host() as host:
        host.start("stubborn", STUBBORN).wait_for("up", 30)
        os.kill(host.agent_pid if victim == "worker" else host._channel.transport.pid, signal.SIGKILL)
        eventually(lambda: not marked())
        with pytest.raises(HostLost):
            host.run(["true"])
    assert not Path(host.dir).exists()


def test_the_agent_cleans_up_when_heartbeats_stop(marked, eventually, tmp_path):
    """A link that goes silent without closing, as when a cable is pulled."""
    relay = f"sh -c 'echo $$ >{tmp_path}/relay; exec cat' | {agent_command(sys.executable)}"
    with Host(connection=Connection(["sh", "-c", relay]), variables={"weir_timeout": 3}) as host:
        host.start("sleeper", ["sleep", "600"])
        with Site("role", host).afterwards(["touch", str(tmp_path / "undone")]):
            os.kill(pid := int((tmp_path / "relay").read_text()), signal.SIGSTOP)
            eventually(lambda: not Path(host.dir).exists())
            assert (tmp_path / "undone").exists()
            assert not any(command.startswith("sleep") for command in marked().values())
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: host.lost)


def test_a_host_has_one_run_at_a_time():
    with Host() as second:
        with Host() as first:
            first.lock("the first run")
            with pytest.raises(TestbedError, match="taken by the first run"):
                second.lock("the second run", timeout=0)
        second.lock("the second run")


def test_a_terminal_is_read_to_its_end_before_the_process_counts_as_ended(tmp_path, monkeypatch):
    copy = remote._copy
    monkeypatch.setattr(remote, "_copy", lambda *arguments: (time.sleep(0.2), copy(*arguments)))
    agent = remote.Agent(str(tmp_path))
    pid = agent.start(["echo", "last words"], {}, [], str(tmp_path / "log"), pty=True)
    assert agent.wait(pid, 60) == 0
    assert "last words" in (tmp_path / "log").read_text()
    agent.stop(pid, 0)
    agent.spawner.shutdown()


def test_a_slow_death_is_not_taken_for_a_hang():
    """A dying process closes its sockets some time before it has an exit status."""
    script = """if True:
        import socket, time
        (listener := socket.socket(socket.AF_UNIX)).bind("sock")
        listener.listen()
        listener.accept()[0].close()
        time.sleep(0.3)
        exit(7)"""
    with Host() as host, pytest.raises(TestbedError, match="dut on localhost exited with status 7"):
        host.control(f"{host.dir}/sock", host.start("dut", [host.python, "-c", script]))
