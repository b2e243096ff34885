"""Small graphs on two cores, from whose behaviour the costs of hand-overs are derived."""

from collections.abc import Mapping

from weir.chain import policy
from weir.chain.functions import STAND_INS, Catalogue
from weir.chain.graph import compile_policy
from weir.chain.layout import Kind, Layout, Options, lay_out
from weir.chain.model import BATCH, NOTHING, Costs, Overhead

FUNCTIONS = {"filter": STAND_INS["Firewall"], "lb": STAND_INS["LB"]}
_OTHER_LB = "LoadBalancer(172.17.0.1, 172.17.0.2)"
PROBES: dict[str, tuple[str, Kind, bool]] = {
    "hop": ("A -> B", "pipeline", True),
    "fork": ("A -> B", "parallel", True),
    "copying_fork": ("A -> B", "parallel", False),
    "wide_fork": ("A -> B -> C -> D", "parallel", True),
    "writing_fork": ("Priority(L > A)", "parallel", False),
    "two_writers": ("Priority(L > M)", "parallel", True),
}
"""Each one's rules, its layout, and whether its functions may share a buffer."""


def probe_layout(name: str, catalogue: Catalogue, filter_: str = FUNCTIONS["filter"]) -> Layout:
    rules, kind, reuse = PROBES[name]
    declared = dict.fromkeys("ABCD", filter_) | {"L": FUNCTIONS["lb"], "M": _OTHER_LB}
    text = "".join(f"{each} :: {elements}\n" for each, elements in declared.items()) + rules
    return lay_out(compile_policy(policy.parse(text, catalogue))[0], kind, Options(cores=2, reuse=reuse))


def fit(hz: float, io: Overhead, seen: Mapping[str, Overhead], alone: Mapping[str, Overhead]) -> Costs:
    """From whole configurations: `io` has no function, `seen` the probes, and `alone` each function, theirs too."""
    functions = {name: max(each.busy - io.busy, 0) for name, each in alone.items()}
    calls = {name: max(each.single - io.single - functions[name], 0) for name, each in alone.items()}

    def beyond(probe: str, on_the_way: list[str], on_the_merger: list[str]) -> Overhead:
        each, call = (sum(costs[name] for name in on_the_way) for costs in (functions, calls))
        busy = sum(functions[name] for name in on_the_merger)
        known = Overhead(busy=busy, single=io.single + each + call, batch=io.batch + each * BATCH + call)
        return seen[probe].plus(known, -1)

    one, two = ["filter"], ["filter"] * 2
    fork, writing = beyond("fork", one, one), beyond("writing_fork", ["lb"], one)
    return Costs(
        hz=hz,
        io=io,
        hop=beyond("hop", two, one),
        fork=fork,
        copying_fork=beyond("copying_fork", one, one),
        writing_fork=writing,
        branch=NOTHING.plus(beyond("wide_fork", two, two).plus(fork, -1), 1 / 2),
        writer=beyond("two_writers", ["lb"], ["lb"]).plus(writing, -1),
        functions=functions,
        calls=calls,
    )
