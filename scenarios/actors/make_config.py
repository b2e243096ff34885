"""Prints a whole cluster as one Click configuration, in which every member is a task."""

import argparse
from pathlib import Path


def cluster(options: argparse.Namespace) -> list[str]:
    ids = range(options.runtimes)
    reserve = f"RESERVE {options.reserve}"
    lines = [
        f"switch :: ActorSwitch(0, KEY_FILE $KEY, {reserve});",
        "FromDPDKDevice(0, MAXTHREADS 1, BURST 256) -> MarkIPHeader(14) -> [1] switch [1] -> ToDPDKDevice(1);",
        f"switch -> wire :: Classifier({', '.join(f'5/{id:02x}' for id in ids)}, -);",
    ]

    def hop(name: str, thread: int) -> str:
        if options.threads == 1:
            return ""
        lines.append(f"{name} :: Pipeliner(4096); StaticThreadSched({name} {thread});")
        return f"{name} -> "

    lines.append(f"wire[{len(ids)}] -> {hop('to_switch', 0)}switch;")
    for id in ids:
        thread = 1 + id % (options.threads - 1) if options.threads > 1 else 0
        moves = f"BATCH {options.batch}, CONCURRENT {options.concurrent}"
        lines.append(f"r{id} :: ActorRuntime({id}, KEY_FILE $KEY, THREAD {thread}, {moves}, {reserve});")
        # `cable0.switch -1` cuts the runtime off, which to the others is a crash.
        lines.append(f"wire[{id}] -> {hop(f'to_r{id}', thread)}r{id} -> cable{id} :: Switch -> wire;")
        lines.append(f"r{id}[1] -> {options.chain} -> [1] r{id};")
    return lines


def setup(options: argparse.Namespace) -> list[str]:
    """What a controller would do at the start, and in `crash.run` what it would do on finding runtime 0 dead."""
    ids = list(range(options.runtimes))

    def view(epoch: int, members: list[int], closed: list[int]) -> list[str]:
        words = " ".join([*(f"$(r{id}.member)" for id in members), *(f"drain/{id}" for id in closed)])
        steps = [
            f"write {name}.cluster {epoch} $(switch.member) {words}"
            for name in ["switch", *(f"r{id}" for id in members)]
        ]
        if options.replicate:
            steps += [
                f"write r{id}.replica {'none' if other == id else other}"
                for id, other in zip(members, members[1:] + members[:1], strict=True)
            ]
        return steps

    lines = [f"Script({', '.join(view(1, ids, ids[options.serving :]))});"]
    if len(ids) > 1:
        crash = ["write cable0.switch -1", *view(2, ids[1:], []), "write r1.recover 0"]
        lines.append(f"crash :: Script(TYPE PASSIVE, {', '.join(crash)});")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chain", help="a class in chains.click")
    parser.add_argument("runtimes", type=int, help="0 for the plain chain")
    parser.add_argument("--serving", type=int, default=32, help="how many of them get new flows")
    parser.add_argument("--threads", type=int, default=1, help="with more than one, the switch has the first to itself")
    parser.add_argument("--reserve", type=int, default=131072, help="flows that each member takes memory for")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--concurrent", type=int, default=2048)
    parser.add_argument("--replicate", type=int, default=0)
    parser.add_argument("--controlled", type=int, default=0, help="leave the membership to `weir cluster run`")
    options = parser.parse_args()
    lines = [(Path(__file__).parent / "chains.click").read_text()]
    if options.runtimes:
        lines += cluster(options) + ([] if options.controlled else setup(options))
    else:
        lines.append(
            f"FromDPDKDevice(0, BURST 256) -> MarkIPHeader(14) -> FlowTable -> {options.chain} -> ToDPDKDevice(1);"
        )
    print("\n".join(lines))


if __name__ == "__main__":
    main()
