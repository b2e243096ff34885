"""What the tester itself costs, and how well it measures a device of known capacity, loss and delay in real time."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from _docs import Figures

from weir.agent import Host, Port, Site
from weir.analysis.histogram import Histogram
from weir.generators import Counts, Generator, Load
from weir.generators.builtin import Builtin
from weir.generators.replay import Replay
from weir.model.traffic import Traffic

WIRE = "FromDPDKDevice(0) -> ToDPDKDevice(1)"
KNOWN = """FromDPDKDevice(0, NDESC 4096) -> Queue(4096) -> RatedUnqueue(500000, BURST_SIZE 2048)
    -> RandomSample(DROP 0.02) -> SetTimestamp -> Queue(100000) -> DelayUnqueue(500us) -> ToDPDKDevice(1)"""
KINDS: dict[str, dict[str, Any]] = {
    "64,000 flows": {},
    "10 million flows": {"flows": 10_000_000},
    "Zipf": {"distribution": "zipf"},
    "trains": {"distribution": "trains"},
    "1% churn": {"churn": 0.01},
    "TCP": {"protocol": "tcp"},
    "IPv6": {"ip": 6},
    "IMIX": {"size": "imix"},
    "1518 bytes": {"size": 1518},
    "1518 bytes, payload untouched": {"size": 1518, "payload": "untouched"},
}
show = Figures()


def mpps(counts: Counts) -> float:
    return counts.received / counts.duration_s / 1e6


@contextmanager
def on_replay(config: str, traffic: Traffic) -> Iterator[Generator]:
    with Host() as host:
        site = Site("dut", host, host.cpus[-1:], [Port("replay", f"net_null{index}") for index in range(2)])
        with closing(Replay(site, traffic)) as generator:
            site.env |= generator.prepare()
            generator.open(site.start_weir_dp(host.write("dut.click", config))[0])
            yield generator


@contextmanager
def on_memif(config: str, traffic: Traffic) -> Iterator[Generator]:
    with Host() as host, ExitStack() as stack:

        def ports(role: str) -> list[Port]:
            options = f"role={role},socket={host.dir}/memif,socket-abstract=no,rsize=12"
            return [Port("memif", f"net_memif{index},id={index},{options}") for index in range(2)]

        Site("dut", host, host.cpus[-1:], ports("server")).start_weir_dp(host.write("dut.click", config))
        generator = stack.enter_context(
            closing(Builtin(Site("generator", host, host.cpus[:1], ports("client")), traffic))
        )
        generator.open()
        time.sleep(0.1)
        yield generator


def flood(generator: Generator) -> Counts:
    generator.run(Load(10, packets=max(generator.traffic.flows, 1_000_000)))
    return sorted((generator.run(Load(0.1)) for _ in range(3)), key=mpps)[1]


def replay_costs() -> None:
    for name, settings in KINDS.items():
        with on_replay(WIRE, Traffic(**{"flows": 64_000} | settings)) as generator:
            counts = flood(generator)
        cycles = counts.details["tsc_hz"] / mpps(counts) / 1e6
        show(f"`replay` through an empty weir-dp, {name}", f"{cycles:.1f} cycles", "" if settings else "near 6")


def builtin_rates() -> None:
    with Host() as host, closing(Builtin(Site("null", host, host.cpus[-1:]), Traffic(flows=64_000))) as generator:
        config = "generator :: TrafficGenerator(FLOWS 64000, ACTIVE false) -> TrafficSink(generator)"
        generator.process, generator.control = generator.site.start_weir_dp(host.write("alone.click", config))
        show("The built-in generator into its sink, one core", f"{mpps(flood(generator)):.0f} Mpps")
    with on_memif(WIRE, Traffic(flows=64_000)) as generator:
        show("The built-in generator over memif and back, one core", f"{mpps(flood(generator)):.1f} Mpps")


def known_device() -> None:
    for name, testbed in (("replay", on_replay), ("memif", on_memif)):
        with testbed(KNOWN, Traffic()) as generator:
            below = generator.run(Load(1, 250_000, latency=True))
            above = mpps(generator.run(Load(1, 1e6)))
        assert below.latency
        median = Histogram.decode(below.latency.histogram).at([50])[0]
        show(f"{name}: loss", f"{100 - 100 * below.received / below.offered:.2f}%", "2%")
        show(f"{name}: median delay", f"{median:.1f} µs", "500 µs and the path's")
        show(f"{name}: capacity, less that loss", f"{above:.4f} Mpps", "0.49, and 0.006 of buffer")


if __name__ == "__main__":
    replay_costs()
    builtin_rates()
    known_device()
    show.publish("traffic.md", "traffic")
