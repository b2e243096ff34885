"""Where a run departs from RFC 2544 and RFC 9004. The report shows these with any result that carries those names."""

from collections.abc import Iterator, Sequence

from weir.model.measure import BackToBack, FrameLoss, Latency, Throughput
from weir.model.scenario import Setup

FRAME_SIZES = (64, 128, 256, 512, 1024, 1280, 1518)


def departures(setups: Sequence[Setup], testbed: str, line_rate_known: bool, repeats: int) -> list[str]:
    measures = [measure for setup in setups for measure in setup.measures.values()]
    if not any(isinstance(measure, Throughput | FrameLoss | BackToBack) for measure in measures):
        return []
    found = [*_of_setups(setups, testbed, line_rate_known), *(text for each in measures for text in _of(each, repeats))]
    return [f"Departure from RFC {text}" for text in dict.fromkeys(found)]


def _of_setups(setups: Sequence[Setup], testbed: str, line_rate_known: bool) -> Iterator[str]:
    if testbed != "lab":
        yield f"2544 section 6: the {testbed} testbed has no physical link, and its tester shares the device's machine."
    if not line_rate_known:
        yield "2544 section 20: no line rate is known, so the maximum frame rate is what the generator can offer."
    if missing := sorted(set(FRAME_SIZES) - {size for setup in setups for size in setup.traffic.sizes}):
        yield f"2544 section 9.1: frames of {', '.join(map(str, missing))} bytes were not measured."
    if not any(setup.traffic.bidirectional for setup in setups):
        yield "2544 section 14: traffic ran in one direction only."
    if any(setup.drain < 2 or setup.rest < 5 for setup in setups):
        yield "2544 section 23: the waits after a trial are shorter than 2 s for late frames and 5 s for the device."
    flows = {setup.traffic.flows for setup in setups}
    if min(flows) > 1 or max(flows) < 256:
        yield "2544 section 12: the tests were not run both with one pair of addresses and with 256 networks."
    yield "2544 section 10: the lengths of the frames that came back were not checked."
    yield "2544 sections 11, 13 and 23: no routing updates, learning frames, broadcasts or management frames were sent."
    yield "2544 sections 26.5 and 26.6: system recovery and reset were not measured."


def _of(measure: object, repeats: int) -> Iterator[str]:
    match measure:
        case Throughput():
            for goal in measure.goals.values():
                if (final := goal.duration or measure.duration) < 60:
                    yield f"2544 section 24: the final throughput trial lasted {final:g} s, and not 60 s."
                if goal.loss or goal.exceed:
                    yield "2544 section 26.1: a throughput goal tolerates loss."
        case Latency():
            yield "2544 section 26.2: latency is a distribution over many frames, and not that of one tagged frame."
            yield (
                "2544 section 26.2: latency follows neither definition of RFC 1242. It is taken by the tester's clock, "
                "and so includes the links and, unless NICs stamp the frames, the tester's own queues."
            )
            if measure.duration < 120 or min(repeats, measure.repeats or repeats) < 20:
                yield "2544 section 26.2: latency was taken in fewer than 20 trials of 120 s."
        case FrameLoss():
            if measure.duration < 60:
                yield f"2544 section 24: frame loss trials lasted {measure.duration:g} s, and not 60 s."
            if measure.step > 0.1:
                yield "2544 section 26.3: the steps of the load are wider than 10%."
        case BackToBack():
            if measure.duration < 2:
                yield f"9004 section 6.2: bursts were {measure.duration:g} s apart, and not 2 s."
            if measure.longest < 30:
                yield f"9004 section 6.2: bursts were limited to {measure.longest:g} s, and not 30 s."
            if measure.searches < 50:
                yield f"2544 section 26.4: the burst length is the mean of {measure.searches} searches, and not of 50."
            if measure.of == "capacity":
                yield "9004 section 6.4: the buffer time is corrected by the rate under a flood, and not by throughput."
