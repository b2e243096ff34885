description: |
  The router's capacity in short trials, for `weir ab` to gate a change in CI.
  A start of the dataplane differs from the next by more than a trial does, so many short repeats decide soonest.

testbed: replay
repeats: 6
telemetry: false

dut: click/router.click
traffic: {size: 64, flows: 4096}
warmup: 50ms
drain: 10ms
measures:
  capacity: {duration: 150ms}
