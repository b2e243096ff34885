"""The frame loss rate of RFC 2544 section 26.3, and the back-to-back frames of RFC 9004."""

import math
import statistics

from weir.generators import Load
from weir.loop.bench import Bench, loss, offered_pps
from weir.model.measure import BackToBack, FrameLoss
from weir.model.run import Trial

FIRST_BURST = 256
TRIES = 3
FEWEST_LOADS = 4


def frame_loss(bench: Bench, measure: FrameLoss) -> None:
    """Loads are shares of the line rate if that is known, and otherwise of what the generator can offer."""
    top = bench.top_pps()
    full, step, clean = bench.line_pps() or top, measure.step, 0
    if top < full:
        bench.report(status="skipped", reason=f"the generator can offer only {100 * top / full:.3g}% of the line rate")
        while top / full < FEWEST_LOADS * step:
            step /= 2
    for number in range(math.ceil(round((1 - top / full) / step, 6)), math.ceil(round(1 / step, 6))):
        share = 1 - number * step
        trial = bench.trial(Load(measure.duration, full * share), level=f"{share * 100:.4g}%")
        clean = clean + 1 if trial.valid and not loss(trial) else 0
        if clean == 2:
            return


def back_to_back(bench: Bench, measure: BackToBack) -> None:
    # Without a line rate, back to back means as fast as the generator can. From memory that would never lose.
    paced = bench.top_pps() if bench.from_memory else bench.limiting_line_pps()
    top = paced or offered_pps(bench.flood())
    longest = max(1, int(top * measure.longest))

    def burst(frames: int) -> Trial:
        load = Load(2 * measure.longest + 1, paced, packets=frames)
        for _ in range(TRIES):
            if (trial := bench.trial(load, "search", rest=measure.duration)).valid:
                break
        return trial

    lengths, spoilt = list[int](), None
    for _ in range(measure.searches):
        good, bad = 0, longest + 1
        frames = min(FIRST_BURST, longest)  # section 6.3 wants the searches independent, so none starts from the last
        while bad - good > max(1, measure.width * good):
            trial = burst(frames)
            good, bad = (frames, bad) if trial.valid and not loss(trial) else (good, frames)
            spoilt = spoilt if trial.valid or loss(trial) else trial.reason
            frames = min(2 * good, longest) if bad > longest else (good + bad) // 2
        lengths.append(good)
        if good == longest:
            spoilt = f"a burst of {measure.longest:g} s lost nothing, so the buffer was never filled"
            break
    mean = statistics.fmean(lengths)
    metrics = {"burst_frames": mean, "implied_buffer_us": 1e6 * mean / top}
    if len(lengths) > 1:
        spread = {"min": min(lengths), "max": max(lengths), "deviation": statistics.pstdev(lengths)}
        metrics |= {f"burst_frames_{name}": value for name, value in spread.items()}
    if longest not in lengths:
        # Section 6.4: the device forwards while the burst arrives, so only the rest was ever in its buffer.
        drained = bench.rates.get(measure.of) or bench.rate("capacity")
        metrics["corrected_buffer_us"] = metrics["implied_buffer_us"] * max(0.0, 1 - drained.pps / top)
    precision = f"{measure.width * 100:g}%" if measure.width else "one frame"
    bench.report(
        metrics=metrics,
        bound="lower" if spoilt else None,
        reason=spoilt,
        goal=f"the mean of {len(lengths)} searches to {precision}"
        if len(lengths) > 1
        else f"one search to {precision}",
        details={"burst_pps": top, "lengths": lengths, "deviation": statistics.pstdev(lengths)},
    )
