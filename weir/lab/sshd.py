"""Turns a network namespace into a host, with an sshd, users, processes and writable folders of its own."""

import grp
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from weir.model.errors import TestbedError
from weir.model.install import PACKAGE

USER = "weir-user"
"""Exists on the hosts alone, and may use sudo there."""
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
DEADLINE_S = 60

SSHD_CONFIG = """\
ListenAddress {address}
HostKey /run/host/host_key
AuthorizedKeysFile /run/host/key.pub
PidFile /run/host/ready
AuthenticationMethods publickey
AllowUsers {user}
PermitRootLogin prohibit-password
UsePAM no
StrictModes no
Subsystem sftp internal-sftp
"""

SSH_CONFIG = """\
Host *
  User {user}
  IdentityFile {folder}/key
  IdentitiesOnly yes
  UserKnownHostsFile {folder}/known_hosts
  StrictHostKeyChecking yes
  BatchMode yes
  KexAlgorithms curve25519-sha256
"""

# The host's folder becomes its /run last of all, since that hides the folder itself.
BOOT = """\
set -e
hostname {host}
cd {folder}
for file in passwd group shadow hosts sudoers; do
  [ ! -e /etc/$file ] || mount --bind host/$file /etc/$file
done
for folder in /tmp /var/tmp /dev/shm {hidden}; do
  [ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"
done
mount --bind {folder} /run
cd /
mount -t tmpfs tmpfs /run/lock
mount -t tmpfs -o mode=755 tmpfs /run/home
install -d -m 700 /run/home/root
install -d -m 700 -o {user} /run/home/{user}
exec {sshd} -D -e -f /run/host/sshd_config
"""


def require(program: str, package: str) -> str:
    path = shutil.which(program, path=PATH)
    if not path:
        raise TestbedError(f"namespace hosts need {program}; install it with `apt-get install {package}`")
    return path


def run(command: Sequence[str | Path], stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env={"PATH": PATH}, check=False)
    if done.returncode:
        raise TestbedError(f"`{shlex.join(map(str, command))}` failed: {done.stderr.strip()}\n{stdin}".strip())
    return done.stdout


def wait_until(condition: Callable[[], bool], failure: Callable[[], str]) -> None:
    deadline = time.monotonic() + DEADLINE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TestbedError(failure())
        time.sleep(0.02)


def start_hosts(folder: Path, namespaces: Mapping[str, str], addresses: Mapping[str, str], become: bool) -> Path:
    """Start each host, and return the ssh configuration that reaches them. A host named gate is the jump host."""
    user = USER if become else "root"
    key = _make_key(folder / "key")
    known = [
        f"{address} {_start_host(folder / host, namespaces[host], address, user, key)}"
        for host, address in addresses.items()
    ]
    (folder / "known_hosts").write_text("".join(known))
    config = SSH_CONFIG.format(user=user, folder=folder)
    if gate := addresses.get("gate"):
        config += f"Host * !{gate}\n  ProxyJump {gate}\n"
    (folder / "ssh_config").write_text(config)
    return folder / "ssh_config"


def hand_over(folder: Path) -> None:
    """Let the user who called sudo run scenarios on the hosts without it."""
    if "SUDO_UID" in os.environ:
        for path in [*(path for path in folder.iterdir() if path.is_file()), folder]:
            os.chown(path, int(os.environ["SUDO_UID"]), -1)


def _make_key(path: Path) -> str:
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "weir", "-f", path])
    return path.with_suffix(".pub").read_text()


def _accounts(host: str) -> dict[str, str]:
    taken = {user.pw_uid for user in pwd.getpwall()} | {group.gr_gid for group in grp.getgrall()}
    number = next(number for number in range(60000, 1000, -1) if number not in taken)
    daemon = pwd.getpwnam("sshd")
    users = {"root": (0, 0), USER: (number, number), "sshd": (daemon.pw_uid, daemon.pw_gid)}
    return {
        "passwd": "".join(f"{name}:x:{uid}:{gid}::/run/home/{name}:/bin/sh\n" for name, (uid, gid) in users.items()),
        "group": "".join(f"{name}:x:{gid}:\n" for name, (_, gid) in users.items()),
        "shadow": "".join(f"{name}:*:1::::::\n" for name in users),
        "hosts": f"127.0.0.1 localhost {host}\n",
        "sudoers": f'Defaults secure_path="{PATH}"\nroot, {USER} ALL=(ALL) NOPASSWD: ALL\n',
    }


def _installation() -> list[Path]:
    """Weir's own files. A host does not see them, so that it can only run what was deployed."""
    checkout = [PACKAGE.parent] if (PACKAGE.parent / "meson.build").exists() else [PACKAGE]
    return checkout + ([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])


def _start_host(folder: Path, namespace: str, address: str, user: str, key: str) -> str:
    """Returns the host's public key."""
    for path in (folder, *(folder / name for name in ("host", "home", "lock", "sshd"))):
        path.mkdir()
        path.chmod(0o755)
    files = _accounts(folder.name) | {"key.pub": key, "sshd_config": SSHD_CONFIG.format(address=address, user=user)}
    for name, text in files.items():
        (folder / "host" / name).write_text(text)
        (folder / "host" / name).chmod(0o440 if name in ("shadow", "sudoers") else 0o644)
    host_key = _make_key(folder / "host/host_key")
    hidden = shlex.join(map(str, _installation()))
    boot = BOOT.format(
        host=folder.name, folder=folder, hidden=hidden, user=USER, sshd=require("sshd", "openssh-server")
    )
    # sshd is the first process of its PID namespace, so everything on the host ends with it.
    isolated = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--uts", "--ipc", "sh", "-c", boot]
    log = folder / "host/log"
    with log.open("w") as output:
        process = subprocess.Popen(
            ["ip", "netns", "exec", namespace, *isolated],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={"PATH": PATH},
            start_new_session=True,
            umask=0o022,
        )

    def failure() -> str:
        return f"the sshd of {folder.name} did not start: {log.read_text().strip()}"

    wait_until((lambda: (folder / "host/ready").exists() or process.poll() is not None), failure)
    if process.poll() is not None:
        raise TestbedError(failure())
    return host_key
