"""Prints a configuration with all parties in one process: make_config.py PROCESSORS CORES [SHA1].

The entry and the client have the first core, as they have one machine in the paper, and the processors share the rest.
If that is less than a core each, every processor runs on all the cores.
A party's name is the parameter for its bundle, and starts the names of its elements, so `--cycles` gives its cost.
"""

import sys
from pathlib import Path


def link(sender: str, output: int, receiver: str, threads: list[int]) -> str:
    """With several threads, they take the messages in turn, as they would from a NIC's queues."""
    name, port = f"{receiver}_from_{sender}", "[1] " if receiver == "entry" else ""
    send = f"{sender} [{output}] -> {sender}_to_{receiver} :: Send(192.0.2.1, 192.0.2.2)"
    lines = [
        f"{name} :: Receive -> {port}{receiver};",
        f"{send} -> {name}{'_spread :: RoundRobinSwitch' * bool(threads)};",
    ]
    # A slow processor holds its senders back. Its replies never wait, or the two cores could wait for each other.
    ring = "Pipeliner(16, BURST 16, BLOCKING true)" if receiver.startswith("processor") else "Pipeliner(1024)"
    for number, thread in enumerate(threads):
        if thread == 0 and receiver.startswith("processor"):
            lines.append(f"{name}_spread [{number}] -> {name};")
            continue
        lines += [
            f"{name}_spread [{number}] -> {name}_ring{number} :: {ring} -> {name};",
            f"StaticThreadSched({name}_ring{number} {thread});",
        ]
    return "\n".join(lines)


def main(count: int, cores: int, sha1: str) -> None:
    processors = [f"processor{number + 1}" for number in range(count)]
    print(Path(__file__).with_name("link.click").read_text())
    print("entry :: SplitBoxEntry($entry); client :: SplitBoxClient($client);")
    print("entry_in :: FromDPDKDevice(0, MAXTHREADS 1, THREADOFFSET 0) -> entry_mark :: MarkIPHeader(14) -> entry;")
    print("client -> client_out :: ToDPDKDevice(1);")
    print(link("entry", 0, "client", []), link("client", 1, "entry", []), sep="\n")
    spare = list(range(1, cores))
    for number, processor in enumerate(processors):
        own = spare[number::count] if len(spare) >= count or not spare else [0, *spare]
        print(f"{processor} :: SplitBoxProcessor(${processor}, SHA1 {sha1});")
        for output, peer in enumerate(["entry", "client"]):
            print(link(peer, number + 1 + output, processor, own))
            print(link(processor, output, peer, [0] if spare else []))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] if len(sys.argv) > 3 else "block")
