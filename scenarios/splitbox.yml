description: |
  SplitBox beside the plain firewall: the highest rate by rules traversed, and delay by load (figures 31 and 32).
  On `replay` all parties are in one process. With `--testbed netns`, or `lab`, each has a host of its own.

testbed: replay

factors:
  scheme: [plain, default, paper]
  rules: [1, 10, 30, 60, 120]
  # On one core all parties take turns, and on two each processor uses both. With more, the entry and the client keep one
  # and the processors share the rest.
  cores: [1, 2, 3, 5]

variables:
  size: 1024
  # For each party on a host of its own. With 0 it is not pinned, so namespace hosts can share a small machine.
  party_cores: 0

exclude:
  - {scheme: plain, cores: [2, 3, 5]}
  - {testbed: [netns, lab], cores: [2, 3, 5]}

repeats: 3

prepare:
  - {run: [python, splitbox/make_rules.py, "${rules}"], stdout: rules}
  - when: {scheme: [default, paper]}
    run: [weir, splitbox, setup, "${prepared}/rules", --scheme, "${scheme}", --out, "${prepared}"]
    random: true
  - {run: [python, splitbox/make_config.py, 2, "${cores}"], stdout: together.click}

roles:
  firewall:
    when: {scheme: plain}
    click: FromDPDKDevice(0) -> MarkIPHeader(14) -> IPFilter(file $RULES) -> ToDPDKDevice(1)
    files: {RULES: "${prepared}/rules"}
  together:
    when: {scheme: [default, paper], testbed: [replay, local]}
    config: ${prepared}/together.click
    cores: ${cores}
    files:
      entry: ${prepared}/entry.bundle
      client: ${prepared}/client.bundle
      processor1: ${prepared}/processor1.bundle
      processor2: ${prepared}/processor2.bundle
  processor1:
    when: &apart {scheme: [default, paper], testbed: [netns, lab]}
    host: cloud1
    config: splitbox/processor.click
    cores: ${party_cores}
    params: {ADDRESS: processor1_ip}
    files: {BUNDLE: "${prepared}/processor1.bundle"}
  processor2:
    when: *apart
    host: cloud2
    config: splitbox/processor.click
    cores: ${party_cores}
    params: {ADDRESS: processor2_ip}
    files: {BUNDLE: "${prepared}/processor2.bundle"}
  client:
    when: *apart
    host: office
    config: splitbox/client.click
    cores: ${party_cores}
    files: {BUNDLE: "${prepared}/client.bundle"}
  entry:
    when: *apart
    config: splitbox/entry.click
    cores: ${party_cores}
    files: {BUNDLE: "${prepared}/entry.bundle"}

links:
  - {between: [generator, firewall], when: {scheme: plain}}
  - {between: [firewall, generator], when: {scheme: plain}}
  - {between: [generator, together], when: &joined {scheme: [default, paper], testbed: [replay, local]}}
  - {between: [together, generator], when: *joined}
  - {between: [generator, entry], when: *apart}
  - {between: [entry, client], when: *apart}
  - {between: [entry, processor1], when: *apart}
  - {between: [entry, processor2], when: *apart}
  - {between: [client, processor1], when: *apart}
  - {between: [client, processor2], when: *apart}
  - {between: [client, generator], when: *apart}

traffic:
  size: ${size}

# As deep as a NIC's. A deeper one would hide the loss of a short trial.
replay: {ring: 4096}

measures:
  capacity: {duration: 0.5s}
  search:
    goals: {lossless: {loss: 0.001%, duration_sum: 3s}}
    width: 3%
    min_rate: 1k
  latency:
    when: {rules: [10, 60], cores: 1}
    duration: 0.3s
    loads: [10%, 30%, 50%, 70%, 90%]
    of: lossless

figures:
  - name: figure-31
    kind: line
    title: The highest rate that loses under 0.001% of 1 kB frames, by rules traversed. 1 Mpps is 8.2 Gb/s.
    metric: lossless_mpps
    x: rules
    x_label: Rules traversed
    log_y: true
    width: acm-wide
  - name: figure-32
    kind: line
    title: Median delay by load, as a share of the rate in figure 31.
    measure: latency
    metric: latency_p50_us
    x: load
    series: [scheme, rules]
    log_y: true
    width: acm-wide
  - name: capacity
    kind: line
    title: The rate that comes through under a flood.
    measure: capacity
    metric: mpps
    x: rules
    x_label: Rules traversed
    log_y: true
    width: acm-wide

units:
  lossless_mpps: {label: Rate under 0.001% loss, unit: Mpps, better: higher}

notes:
  - The scheme `paper` leaks headers, rules and payloads. It runs here only to reproduce the paper's figures.

quick:
  repeats: 1
  factors: {rules: [10, 30, 60], cores: [1, 2]}
  replay: {ring: 2048}
