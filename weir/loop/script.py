"""What happens during one trial: its events, and samples of the roles' metrics."""

import signal
import time
from concurrent.futures import Future, ThreadPoolExecutor

from weir.loop import readings
from weir.model.errors import TestbedError
from weir.model.measure import Event, Observe, Sampled
from weir.model.run import Timeline
lazy from weir.loop.rig import Rig


class Script:
    def __init__(self, rig: Rig, measure: Sampled) -> None:
        self.rig = rig
        self.measure = measure
        self.happened: dict[str, float] = {}
        self.samples: list[tuple[float, dict[str, float]]] = []
        self._until = measure.until if isinstance(measure, Observe) else None

    def play(self, first_sample: dict[str, float]) -> None:
        """Called as the traffic begins. Returns at the end of the duration."""
        measure, start = self.measure, time.monotonic()
        self.samples = [(0.0, first_sample)]
        ticks = [index * measure.sample for index in range(1, round(measure.duration / measure.sample) + 1)]
        steps: list[tuple[float, Event | None]] = [(event.at, event) for event in measure.events]
        steps += [(min(tick, measure.duration), None) for tick in [*ticks, measure.duration][: len(ticks) or 1]]
        pool, pending = ThreadPoolExecutor(len(measure.events) or 1), list[Future[None]]()
        try:
            for due, event in sorted(steps, key=lambda step: step[0]):
                if self._ended_within(max(0.0, start + due - time.monotonic())):
                    break
                now = time.monotonic() - start
                if event is None:
                    self.samples.append((now, self.rig.read_metrics()))
                    continue
                self.happened[f"{event.label} ({now:.2f} s)" if event.label in self.happened else event.label] = now
                if event.run or event.start:  # these take time, and must delay neither samples nor other events
                    pending.append(pool.submit(self._cause, event))
                else:
                    self._cause(event)
            else:
                if self._until:
                    raise TestbedError(f"{self._until} did not end within {measure.duration:g} s")
            for future in pending:
                future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def timeline(self, generated: Timeline | None) -> Timeline | None:
        """The generator's timeline, with the samples and events added."""
        names = list(self.rig.setup.metrics)
        if not (generated or names or self.happened):
            return None
        base = generated or Timeline(time_s=[at for at, _ in self.samples[:-1]], values={})
        rows = []
        for index, ((then, before), (now, after)) in enumerate(zip(self.samples, self.samples[1:], strict=False)):
            offered_mpps = (base.values.get("offered_mpps", [])[index:] or [0])[0] or 0
            packets = offered_mpps * 1e6 * (now - then)
            rows.append(readings.derive(self.rig.setup.metrics, before, after, now - then, packets))
        rows = (rows + [{}] * len(base.time_s))[: len(base.time_s)]
        values = {name: [row.get(name) for row in rows] for name in names}
        return Timeline(time_s=base.time_s, values=base.values | values, events=base.events | self.happened)

    def _ended_within(self, seconds: float) -> bool:
        process = self.rig.devices[self._until].process if self._until else None
        if process:
            return process.wait(seconds) is not None
        time.sleep(seconds)
        return False

    def _cause(self, event: Event) -> None:
        rig = self.rig
        device = rig.devices[event.kill or event.start or event.role or rig.setup.first_role]
        if event.write:
            handler, _, value = device.fill_text(event.write).partition(" ")
            device.handlers().write(handler, value)
        elif event.run:
            left = self.measure.duration - event.at
            device.site.run(device.fill(event.run), left + device.site.host.patience, device.environment())
        elif event.start:
            rig.absent.add(event.start)
            device.stop()
            device.start()
            rig.restarted.add(event.start)
            rig.absent.discard(event.start)
        elif event.kill and device.process:
            if event.signal == "SIGCONT":
                rig.absent.discard(event.kill)
            else:
                rig.absent.add(event.kill)
            device.process.signal(signal.Signals[event.signal])
