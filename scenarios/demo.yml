description: |
  The IP router in three framework configurations: capacity, and latency under load.
  Frames come from memory, so the dataplane is the only limit, and the rates are above what a NIC would give.

testbed: replay

factors:
  framework:
    unbatched: {flags: [--no-batch, --fuse=off]}
    batched: {flags: [--fuse=off]}
    fused: {flags: [--fuse=auto]}

# Try `--set size=64,512,1518`, which makes it a second factor.
variables:
  size: 64

repeats: 6

dut:
  config: click/router.click
  flags: ${framework.flags}

traffic:
  size: ${size}
  flows: 4096

measures:
  capacity: {duration: 1s}
  latency: {duration: 0.4s, loads: [1Mpps, 3Mpps, 5Mpps]}

figures:
  - name: throughput
    kind: bars
    title: Capacity of the router on one core, and its cost for each packet.
    measure: capacity
    metric: [mpps, cycles_per_packet]
    x: framework
  - name: latency
    kind: load
    title: Latency under load.
    measure: latency
  - name: latency-tail
    kind: tail
    title: The tail of latency at 3 Mpps.
    where: {load: 3 Mpps}

expect:
  - {metric: mpps, measure: capacity, where: {framework: fused}, relative_to: {framework: unbatched}, at_least: 1.2}
