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
  traffic: {size: "${size}", flows: "${company.flows}", rules: "${prepared}/firewall"}
  replay: {ring: 8192, shares: "${company.shares}"}
  entry: FromDPDKDevice(0, BURST ${burst})
  neighbour: {device: stress_ng, params: {stream: 1, stream_l3_size: 16m}}

factors:
  function:
    forward: &plain {click: "Null", warmup_bytes: 0, trial: 0.2s}
    firewall: {<<: *plain, click: IPFilter(file $FIREWALL)}
    conntrack: {<<: *plain, click: "IPFilter(file $FIREWALL, CONNTRACK true)"}
    nat: {<<: *plain, click: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)}
    balancer: {<<: *plain, click: "LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, 172.16.0.4)"}
    monitor: {<<: *plain, click: Monitor}
    shaper: {<<: *plain, click: TrafficShaper(4000Gbps)}
    # Each TCP flow's window grows to 4 kB, and a 64-byte frame adds 6 bytes. Until then it stalls for new pages.
    # That state also leaves the cache between trials, and what fetching it loses would be 0.5% of a short one.
    ids: {click: "IDS($SIGNATURES, QUIET true)", warmup_bytes: 45k, trial: 1s}
    # Both ends of a tunnel, since latency needs the frames back in the clear.
    vpn: {<<: *plain, click: "VPNEncap(192.0.2.1, 192.0.2.2, 256, EPHEMERAL true) -> VPNDecap(256, EPHEMERAL true)"}
  burst: [32, 128]
  size: [64, 1518]
  company:
    alone: &alone
      ways: 1
      flows: 10000
      shares: []
      noise: {}
      click: ${entry} -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out
    neighbour: {<<: *alone, noise: {noise: "${neighbour}"}}
    shared:
      ways: 4
      flows: 40000
      shares: [1, 1, 1, 1]
      noise: {}
      click: |
        FromDPDKDevice(0, 0, N_QUEUES 1, BURST ${burst}) -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        FromDPDKDevice(0, 1, N_QUEUES 1, BURST ${burst}) -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        FromDPDKDevice(0, 2, N_QUEUES 1, BURST ${burst}) -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;
        FromDPDKDevice(0, 3, N_QUEUES 1, BURST ${burst}) -> CheckIPHeader(OFFSET 14) -> ${function.click} -> out;

cases:
  - {company: alone}
  - {company: shared, size: 64}
  - {company: neighbour, burst: 128}

repeats: 3
warmup: 0.05
warmup_bytes: ${function.warmup_bytes}
drain: 0.01

prepare: ${prepare}
dut: {click: "out :: ToDPDKDevice(1); ${company.click}", files: "${files}"}
roles: ${company.noise}
traffic: ${traffic}
replay: ${replay}

measures:
  capacity: {duration: 0.1s, paced: true}
  latency: {when: {company: alone, size: 64}, duration: "${function.trial}", loads: [50%, 75%, 90%]}

figures:
  - {name: capacity, kind: bars, metric: mpps, x: function, series: company, where: {burst: 128, size: 64}, width: acm-wide}
  - {name: sizes, kind: bars, metric: mpps, x: function, series: size, where: {burst: 128, company: alone}, width: acm-wide}

quick:
  repeats: 1
  cases:
    - {function: [forward, firewall, nat], burst: 128, size: 64}
