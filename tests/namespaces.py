"""Network namespaces that end with the test."""

import contextlib
import subprocess


@contextlib.contextmanager
def background(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def namespace():
    with background("unshare", "--net", "sh", "-c", "echo ready; exec cat") as holder:
        holder.stdout.readline()
        yield holder.pid


def inside(pid, *command):
    return ["nsenter", f"--net=/proc/{pid}/ns/net", *map(str, command)]
