"""Writes laid-out graphs as a configuration for weir-dp. A function's element has its name, in lower case."""

from collections.abc import Iterator, Sequence

from weir.chain.branches import shape
from weir.chain.layout import Branch, Layout, Stage, Step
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
        # A layout takes packets to come from thread 0, and the device would choose the least loaded.
        threads = "" if everywhere else ", MAXTHREADS 1, THREADOFFSET 0"
        lines += [
            f"FromDPDKDevice(0{threads}) -> chain@ip :: Classifier(12/0800, 12/86dd);",
            "chain@ip [0] -> CheckIPHeader(OFFSET 14) -> chain@in;",
            "chain@ip [1] -> CheckIP6Header(OFFSET 14) -> chain@in;",
        ]
    classifies = any(layout.graph.name for layout in layouts)
    if classifies:
        lines.append(f"chain@in -> chain@graph :: IPClassifier({', '.join(each.graph.pattern for each in layouts)});")
    for number, layout in enumerate(layouts):
        lines += [
            "",
            f"// {layout.kind}: {shape(layout.forks)}",
            *_graph(layout, f"chain@graph [{number}]" if classifies else "chain@in"),
        ]
    return "\n".join([*lines, ""])


def _graph(layout: Layout, last: str) -> Iterator[str]:
    thread: int | None = 0
    guard = ""  # around the functions that one thread is running in turn

    def unguarded() -> str:
        return f"{last} -> [1] {guard} [1]" if guard else last

    for number, stage in enumerate(layout.stages, 1):
        if stage.mergers:
            split, merge = (f"{_prefix(layout)}{part}@{number}" for part in ("split", "merge"))
            yield from _parallel(layout, stage, unguarded(), split, merge)
            last, guard, thread = merge, "", stage.exit if len(stage.mergers) == 1 else None
            continue
        [step] = stage.steps
        path = [last]
        if layout.kind != "run-to-completion":
            # A runtime keeps the task that releases delayed packets on the function's thread.
            if thread != step.thread or stage.branches[0].profile.delays:
                path, guard = [unguarded(), _runtime(layout, step, _time("TIMEOUT", layout.options.timeout))], ""
            if not guard:
                guard = f"{element_name(layout, step.function)}@guard"
                path.append(f"{guard} :: NFPGuard({''.join(_time('PATIENCE', layout.options.patience))})")
        elements, last = _function(layout, step.function)
        yield f"{' -> '.join([*path, elements])};"
        thread = step.thread
    yield f"{unguarded()} -> chain@out;"


def _parallel(layout: Layout, stage: Stage, last: str, split: str, merge: str) -> Iterator[str]:
    window = [f"WINDOW {_DELAYING_WINDOW}"] if any(branch.profile.delays for branch in stage.branches) else []
    yield f"{last} -> {split} :: NFPSplit({', '.join(window + _time('TIMEOUT', layout.options.timeout))});"
    yield f"{merge} :: NFPMerge({', '.join(map(str, stage.mergers))});"
    for port, branch in enumerate(stage.branches):
        yield f"{split} [{port}] -> {' -> '.join(_branch(layout, branch))} -> [{port}] {merge};"


def _branch(layout: Layout, branch: Branch) -> Iterator[str]:
    options, thread = layout.options, None
    for step in branch.steps:
        wishes = {
            f"COPY {branch.copy}": thread is None,
            "OVERRULED true": step.function in layout.graph.overruled,
            "PROCESS true": options.processes,
            f"CHECK {options.check}": options.check != "off",
        }
        if step.thread != thread or options.processes:
            settings = [setting for setting, wanted in wishes.items() if wanted]
            yield _runtime(layout, step, settings + _time("PATIENCE", options.patience))
        yield _function(layout, step.function)[0]
        thread = step.thread


def _time(keyword: str, seconds: float | None) -> list[str]:
    return [] if seconds is None else [f"{keyword} {seconds:f}"]


def _runtime(layout: Layout, step: Step, settings: list[str]) -> str:
    return f"{element_name(layout, step.function)}@runtime :: NFPRuntime({', '.join([str(step.thread), *settings])})"


def _function(layout: Layout, function: str) -> tuple[str, str]:
    """Its elements as a path, and the name of the last."""
    elements, name = layout.graph.functions[function].elements, element_name(layout, function)
    if not elements:
        raise BadInput(f"Weir has no element for {function}; declare one, as in `{function} :: ELEMENT(...)`")
    names = [name, *(f"{name}@{number}" for number in range(2, len(elements) + 1))]
    return " -> ".join(f"{each} :: {text}" for each, text in zip(names, elements, strict=True)), names[-1]
