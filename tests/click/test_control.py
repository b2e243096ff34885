"""Script, DriverManager, ControlSocket, and replacing a configuration."""

import contextlib
import socket
import stat
import time

import dp
import pytest
from control_client import Client
from namespaces import background


@contextlib.contextmanager
def serving(path, config, *flags):
    with background(dp.DP, "-e", config, *flags) as process, socket.socket(socket.AF_UNIX) as connection:
        while connection.connect_ex(str(path)):
            assert process.poll() is None
            time.sleep(0.02)
        yield Client(connection)
    assert process.returncode == 0
    assert not path.exists()


def test_scripts_compute_branch_and_call_each_other():
    config = """
        square :: Script(TYPE PASSIVE, return $(mul $1 $1));
        DriverManager(set i 1, label again, print $(square.run $i), set i $(add $i 1), goto again $(le $i 3),
            print $(sprintf "%04x/%.2f/%s" 255 $(div 1 3) $(if $(and true $(not false)) yes no)),
            print $(add 18446744073709551614 1), set t $(now), wait 1h, print $(round $(sub $(now) $t)))"""
    assert dp.run(config, "--simtime").stdout.split() == ["1", "4", "9", "00ff/0.33/yes", str(2**64 - 1), "3600"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("Script(pirnt x)", "did you mean 'print'"),
        ("Script(label again, goto agian)", "did you mean 'again'"),
        ("Script(wait soon)", "expected a time"),
        ("DriverManager; DriverManager", "manages the driver already"),
        ("AddressInfo(a 1.2.3.400)", "expected an IP, IPv6 or Ethernet address"),
    ],
)
def test_mistakes_are_found_before_the_run(config, message):
    result = dp.run(config, "--check", check=False)
    assert result.returncode == 2
    assert message in result.stderr


def test_the_protocol(tmp_path):
    path = tmp_path / "s"
    with serving(path, "Idle -> q :: Queue(5) -> Idle; s :: Script(TYPE PASSIVE)", "--unix-socket", path) as client:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        for size, command in enumerate(["write {} 7\n", "WRITEDATA {} 1\r\n8", "WRITEUNTIL {} end\r9\nend\n"], 7):
            assert client.ask(command.format("q.capacity")) == 200
            assert client.read("q.capacity") == client.read("2.capacity") == str(size)
        refused = {"READ x.y": 510, "READ q.y": 511, "WRITE q.length 1": 530, "WRITE q.capacity x": 520, "FETCH": 501}
        refused |= {"READ": 500, "READ s.cat file": 511, "WRITE hotconfig Idle": 520}
        assert {command: client.ask(command + "\r\n") for command in refused} == refused


def test_a_read_only_socket_changes_nothing(tmp_path):
    path = tmp_path / "s"
    with serving(path, f'ControlSocket(UNIX, "{path}", READONLY true); s :: Script(TYPE PASSIVE, stop)') as client:
        assert [client.ask("WRITE stop\n"), client.ask("READ s.run\n"), client.ask("CHECKREAD list\n")] == [
            530,
            530,
            200,
        ]


def test_replacing_keeps_packets_files_and_clients(tmp_path):
    path, out = tmp_path / "s", tmp_path / "out"
    tail = f'-> ToIPSummaryDump("{out}", FIELDS wire_len, HEADER false)'
    first = f"InfiniteSource(LIMIT 500) -> q :: Queue -> Unqueue(LIMIT 200) {tail}"
    with serving(path, first, "-R", "--unix-socket", path) as client:
        while client.read("q.length") != "300":
            time.sleep(0.01)
        assert client.replace("Idle -> Nonsense") == 520
        assert client.read("q.length") == "300"
        assert client.replace(f"Idle -> q :: Queue -> Unqueue {tail}") == 200
        while client.read("q.length") != "0":
            time.sleep(0.01)
    assert out.read_text().split() == ["69"] * 500
