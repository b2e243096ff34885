description: |
  One router under the built-in generator, MoonGen and pktgen-dpdk, at a load that all of them can offer.
  The outside generators come from the inventory's weir_tools.

testbed: local
link: af_packet  # the one kind of link without a NIC that all three can drive

factors:
  tool: [builtin, moongen, pktgen]

repeats: 6

generator: ${tool}
dut: click/router.click

measures:
  latency: {duration: 2s, loads: 20kpps}

figures:
  - {name: latency, kind: tail, title: Latency through the router as each generator sees it.}

expect:
  - {metric: offered_mpps, at_least: 0.0198, at_most: 0.0202}
  - {metric: loss_percent, at_most: 0.1}
