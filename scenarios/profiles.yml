description: |
  The profiles that `weir allocate` plans with: each function's cost, latency and loss, alone and in company.
  Copy it to profile your own functions and traffic. docs/allocation.md says which names it must keep.

testbed: replay

# The scenario that verifies an allocation takes these over.
variables:
  prepare:
    - {run: [python, -m, weir.scenarios.rules.make_rules, firewall, 1000], stdout: firewall}
    - {run: [python, -m, weir.scenarios.rules.make_rules, ids, 1000], stdout: signatures.rules}
  files: {FIREWALL: "${prepared}/firewall", SIGNATURES: "${prepared}/signatures.rules"}
  # A prime number of flows, so that each of several chains sees them all.
  traffic: {size: "${size}", flows: 10007, rules: "${prepared}/firewall"}
  replay: {ring: 8192}
  entry: FromDPDKDevice(0, BURST ${burst})
  neighbour: {device: stress_ng, params: {stream: 1, stream_l3_size: 16m}}

factors:
  function:
    forward: {click: "Null"}
    firewall: {click: IPFilter(file $FIREWALL)}
    conntrack: {click: "IPFilter(file $FIREWALL, CONNTRACK true)"}
    nat: {click: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)}
    balancer: {click: "LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, 172.16.0.4)"}
    monitor: {click: Monitor}
    ids: {click: "IDS($SIGNATURES, QUIET true)"}
    shaper: {click: TrafficShaper(4000Gbps)}
  burst: [32, 128]
  size: [64]
  company:
    alone: &alone {ways: 1, noise: {}, click: "${entry} -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out"}
    neighbour: {<<: *alone, noise: {noise: "${neighbour}"}}
    shared:
      ways: 4
      noise: {}
      click: |
        ${entry} -> chains :: BatchSwitch(1, 1, 1, 1);
        chains[0] -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        chains[1] -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        chains[2] -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        chains[3] -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;

cases:
  - {company: alone}
  - {burst: 32}

repeats: 3
warmup: 0.05
drain: 0.01

prepare: ${prepare}
dut: {click: "out :: ToDPDKDevice(1); ${company.click}", files: "${files}"}
roles: ${company.noise}
traffic: ${traffic}
replay: ${replay}

measures:
  capacity: {duration: 0.1s, paced: true}
  latency: {when: {company: alone}, duration: 0.2s, loads: [50%, 75%, 90%]}

figures:
  - {name: capacity, kind: bars, metric: mpps, x: function, series: company, where: {burst: 32}, width: acm-wide}

quick:
  repeats: 1
  cases:
    - {function: [forward, firewall, nat], burst: 32}
