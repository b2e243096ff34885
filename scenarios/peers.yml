description: |
  Weir beside FastClick, VPP and testpmd on one core: forwarding, routing, firewall, NAT, and all three in a chain.
  FastClick and VPP come from the inventory's weir_tools. Weir and FastClick run the same Click file.

testbed: replay

factors:
  job: [forward, router, acl100, acl1000, nat, chain]
  dataplane:
    weir: {device: weir, config: job.click}
    fastclick: {device: fastclick, config: job.click}
    fastclick-flow: {device: fastclick, config: flow.click}
    vpp: {device: vpp, config: job.vpp}
    testpmd: {device: testpmd, config: job.click}

cases:
  - {dataplane: [weir, fastclick, vpp]}
  - {dataplane: fastclick-flow, job: [nat, chain]}
  - {dataplane: testpmd, job: forward}

variables:
  draw: 1  # another number draws other routes, rules and flows
  # The peers' buffer pools are slower without hugepages, and Weir's is not, so only a run with them is fair.
  hugepages: true

repeats: 6

prepare:
  - run: [python, peers/workload.py, "${job}", "${draw}", "${prepared}"]

dut:
  device: ${dataplane.device}
  config: ${prepared}/${dataplane.config}
  hugepages: ${hugepages}
  env: {GLIBC_TUNABLES: glibc.malloc.hugetlb=1}

traffic:
  rules: ${prepared}/allowed.rules
  flows: 60000  # within the ports of one NAT address
  seed: ${draw}

measures:
  capacity: {duration: 0.5s}

figures:
  - {name: capacity, kind: bars, title: "Capacity on one core, with 64-byte frames in 60,000 flows.", metric: mpps, x: job, series: dataplane, values: true, width: acm-wide}
  - {name: speedup, kind: bars, title: Capacity as a multiple of VPP's., metric: mpps, x: job, series: dataplane, relative_to: {dataplane: vpp}, width: acm-wide}

expect:
  # A dataplane that drops what it should forward has not done the job.
  - {metric: loss_percent, at_most: 0.5}
  - {metric: mpps, where: {dataplane: weir, job: forward}, relative_to: {dataplane: fastclick}, at_least: 1.4}
  - {metric: mpps, where: {dataplane: weir, job: [router, acl100, acl1000, nat, chain]}, relative_to: {dataplane: fastclick}, at_least: 2}
  - {metric: mpps, where: {dataplane: weir, job: [router, acl100, acl1000, nat, chain]}, relative_to: {dataplane: vpp}, at_least: 2}
  - {metric: mpps, where: {dataplane: weir, job: [nat, chain]}, relative_to: {dataplane: fastclick-flow}, at_least: 2}

notes:
  - VPP also routes in the firewall and NAT jobs, since those are features of its IP path.
  - FastClick interprets its rules here. Compiled ahead by click-fastclassifier, its firewall is several times faster.
  - fastclick-flow is FastClick with FlowIPNAT in place of IPRewriter.

quick:
  variables: {draw: 1, hugepages: false}
  expect: [{metric: loss_percent, at_most: 0.5}]
  notes: ["A quick run has no hugepages, which slows the peers more than Weir. Quote no ratio from it."]
