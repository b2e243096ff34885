# yaml-language-server: $schema=scenario.schema.json
description: How the size of a burst changes a forwarder's capacity and latency.

# `replay` feeds the device from memory, and `local` from a generator on another core. With `-i INVENTORY` the same
# file runs in a lab.
testbed: replay

# Every combination is a case. Try `--set burst=8,64`, and `--dry-run` to see the plan.
factors:
  burst: [4, 32]
  size: [64, 1518]

# Each repeat runs all cases in a random order, with the device started afresh. An interval needs six.
repeats: 6

dut:
  config: experiment.click
  params:
    BURST: ${burst}

traffic:
  size: ${size}
  flows: 1000

measures:
  capacity: {duration: 0.5s}
  latency: {duration: 0.5s, loads: [10%, 50%]}
  # search:                    # NDR and PDR, in about a minute for each case and repeat

# A check that fails makes the exit status 1.
expect:
  - {metric: mpps, measure: capacity, at_least: 0.1}
