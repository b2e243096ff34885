"""Writes laid-out graphs as a configuration for weir-dp. A function's element has its name, in lower case."""

from collections.abc import Iterator, Sequence

from weir.chain.layout import Branch, Layout, Stage
from weir.model.errors import BadInput

SINK = "ToDPDKDevice(1)"
_DELAYING_WINDOW = 4096


def element_name(layout: Layout, function: str) -> str:
    return _prefix(layout) + function.lower().replace(" ", "")


def _prefix(layout: Layout) -> str:
    return f"{layout.graph.name.lower().replace(' ', '')}/" if layout.graph.name else ""


def flags(layouts: Sequence[Layout]) -> list[str]:
    cores = max(layout.cores for layout in layouts)
    return ["-j", "1", "--cpus", f"0-{cores - 1}"] if layouts[0].options.processes else ["-j", str(cores)]


def configuration(layouts: Sequence[Layout], source: str | None = None, sink: str = SINK) -> str:
    """`source` is a path of elements that gives packets with their IP header marked."""
    lines = [f"// Written by `weir chain compile`. Run it with: weir-dp {' '.join(flags(layouts))} FILE"]
    if layouts[0].graph.analysis == "paper":
        lines.append("// By the NFP paper's analysis, which is not sound.")
    lines += ["", "chain@in :: Null;", f"chain@out :: Null -> {sink};"]
    if source:
        lines.append(f"{source} -> chain@in;")
    else:
        everywhere = all(layout.kind == "run-to-completion" for layout in layouts)
        lines += [
            f"FromDPDKDevice(0{'' if everywhere else ', MAXTHREADS 1'}) -> chain@ip :: Classifier(12/0800, 12/86dd);",
            "chain@ip [0] -> CheckIPHeader(OFFSET 14) -> chain@in;",
            "chain@ip [1] -> CheckIP6Header(OFFSET 14) -> chain@in;",
        ]
    classifies = any(layout.graph.name for layout in layouts)
    if classifies:
        lines.append(f"chain@in -> chain@graph :: IPClassifier({', '.join(each.graph.pattern for each in layouts)});")
    for number, layout in enumerate(layouts):
        shape = " -> ".join(" | ".join(branch.function for branch in stage.branches) for stage in layout.stages)
        lines += [
            "",
            f"// {layout.kind}: {shape}",
            *_graph(layout, f"chain@graph [{number}]" if classifies else "chain@in"),
        ]
    return "\n".join([*lines, ""])


def _graph(layout: Layout, last: str) -> Iterator[str]:
    thread: int | None = 0
    for number, stage in enumerate(layout.stages, 1):
        if stage.mergers:
            split, merge = (f"{_prefix(layout)}{part}@{number}" for part in ("split", "merge"))
            yield from _parallel(layout, stage, last, split, merge)
            last, thread = merge, stage.exit if len(stage.mergers) == 1 else None
            continue
        [branch] = stage.branches
        # A runtime keeps the task that releases delayed packets on the function's thread.
        delays = layout.graph.functions[branch.function].profile.delays
        hands_over = layout.kind != "run-to-completion" and (thread != branch.thread or delays)
        runtime = [_runtime(layout, branch, _timeout(layout))] if hands_over else []
        path, end = _function(layout, branch.function)
        yield f"{' -> '.join([last, *runtime, path])};"
        last, thread = end, branch.thread
    yield f"{last} -> chain@out;"


def _parallel(layout: Layout, stage: Stage, last: str, split: str, merge: str) -> Iterator[str]:
    delays = any(layout.graph.functions[branch.function].profile.delays for branch in stage.branches)
    window = [f"WINDOW {_DELAYING_WINDOW}"] if delays else []
    yield f"{last} -> {split} :: NFPSplit({', '.join(window + _timeout(layout))});"
    yield f"{merge} :: NFPMerge({', '.join(map(str, stage.mergers))});"
    for port, branch in enumerate(stage.branches):
        wishes = {
            f"COPY {branch.copy}": True,
            "OVERRULED true": branch.function in layout.graph.overruled,
            "PROCESS true": layout.options.processes,
            f"CHECK {layout.options.check}": layout.options.check != "off",
        }
        runtime = _runtime(layout, branch, [setting for setting, wanted in wishes.items() if wanted])
        yield f"{split} [{port}] -> {runtime} -> {_function(layout, branch.function)[0]} -> [{port}] {merge};"


def _timeout(layout: Layout) -> list[str]:
    return [] if layout.options.timeout is None else [f"TIMEOUT {layout.options.timeout:f}"]


def _runtime(layout: Layout, branch: Branch, settings: list[str]) -> str:
    return (
        f"{element_name(layout, branch.function)}@runtime :: NFPRuntime({', '.join([str(branch.thread), *settings])})"
    )


def _function(layout: Layout, function: str) -> tuple[str, str]:
    """Its elements as a path, and the name of the last."""
    elements, name = layout.graph.functions[function].elements, element_name(layout, function)
    if not elements:
        raise BadInput(f"Weir has no element for {function}; declare one, as in `{function} :: ELEMENT(...)`")
    names = [name, *(f"{name}@{number}" for number in range(2, len(elements) + 1))]
    return " -> ".join(f"{each} :: {text}" for each, text in zip(names, elements, strict=True)), names[-1]
