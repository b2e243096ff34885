description: |
  Each network function's capacity on one core, by frame size, rule count, number of flows and churn.
  Frames come from memory, so the rates are above what a NIC would give.
  The firewall, conntrack and the chain get the rules' own mix of TCP and UDP, which costs more than one protocol.
  The HTTP parser gets TCP and the others UDP, all with random payloads.

testbed: replay

variables:
  idle: ${churn.idle}
  conntrack: IPFilter(file $FIREWALL, CONNTRACK true, TIMEOUT ${idle})
  nat: >-
    IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0,
    UDP_TIMEOUT ${idle}, UDP_GUARANTEE 0, TCP_NODATA_TIMEOUT ${idle}, TCP_GUARANTEE 0)
  balancer: LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, 172.16.0.4, TIMEOUT ${idle})
  firewall_rules: ${prepared}/firewall

factors:
  function:
    forward: {click: "Null", rules: null, protocol: udp}
    firewall: {click: IPFilter(file $FIREWALL), rules: "${firewall_rules}", protocol: udp}
    conntrack: {click: "f :: ${conntrack}", rules: "${firewall_rules}", protocol: udp}
    nat: {click: "f :: ${nat}", rules: null, protocol: udp}
    balancer: {click: "f :: ${balancer}", rules: null, protocol: udp}
    monitor: {click: "f :: Monitor(TIMEOUT ${idle})", rules: null, protocol: udp}
    ids: {click: "IDS($SIGNATURES, QUIET true, TIMEOUT ${idle})", rules: null, protocol: udp}
    http: {click: "HTTPParser(TIMEOUT ${idle})", rules: null, protocol: tcp}
    vpn: {click: "VPNEncap(192.0.2.1, 192.0.2.2, 256, EPHEMERAL true)", rules: null, protocol: udp}
    shaper: {click: TrafficShaper(4000Gbps), rules: null, protocol: udp}
    chain: {click: "f :: FlowTable -> ${conntrack} -> ${nat} -> ${balancer}", rules: "${firewall_rules}", protocol: udp}
  size: [64, 256, 512, 1024, 1518]
  rules: [10, 100, 1000, 10000]
  flows: [1000, 10000, 100000, 1000000, 10000000]
  # The share of packets that start a flow. Old flows must expire as fast as new ones come before anything is measured.
  churn:
    0: {idle: 300, warmup: 0.2}
    0.001: {idle: 0.5, warmup: 0.8}
    0.01: {idle: 0.5, warmup: 0.8}
    0.1: {idle: 0.5, warmup: 0.8}

# One factor at a time.
cases:
  - {rules: 1000, flows: 10000, churn: 0}
  - {function: [firewall, conntrack, ids, chain], size: 64, flows: 10000, churn: 0}
  - {function: [firewall, conntrack, nat, balancer, monitor, ids, chain], size: 64, rules: 1000, churn: 0}
  - {function: [conntrack, nat, balancer, monitor, ids, chain], size: 64, rules: 1000, flows: 10000}

repeats: 3

prepare:
  - {run: [python, rules/make_rules.py, firewall, "${rules}"], stdout: firewall}
  - {run: [python, rules/make_rules.py, ids, "${rules}"], stdout: signatures.rules}

dut:
  click: FromDPDKDevice(0) -> CheckIPHeader(OFFSET 14) -> ${function.click} -> ToDPDKDevice(1)
  files: {FIREWALL: "${firewall_rules}", SIGNATURES: "${prepared}/signatures.rules"}

traffic:
  size: ${size}
  flows: ${flows}
  churn: ${churn}
  rules: ${function.rules}
  protocol: ${function.protocol}
  track: false

warmup: ${churn.warmup}

measures:
  capacity: {duration: 0.5s}

metrics:
  tracked_flows:
    handler: f.flow_count
    label: Flows in the table
    when: {function: [conntrack, nat, balancer, monitor, chain]}
  table_mb:
    handler: f.flow_memory
    scale: 1.0e-6
    label: Flow table
    unit: MB
    better: lower
    when: {function: [conntrack, nat, balancer, monitor, chain]}

figures:
  - name: functions
    kind: bars
    title: Capacity with 64-byte frames, 1,000 rules and 10,000 flows.
    metric: mpps
    x: function
    where: {size: 64, rules: 1000, flows: 10000, churn: 0}
    width: acm-wide
  - name: by-size
    kind: heatmap
    title: Capacity by frame size.
    metric: mpps
    x: size
    x_label: Frame size (bytes)
    y: function
    where: {rules: 1000, flows: 10000, churn: 0}
  - name: by-rules
    kind: line
    title: Capacity by the number of rules.
    metric: mpps
    x: rules
    x_label: Rules
    log_x: true
    where: {function: [firewall, conntrack, ids, chain], size: 64, flows: 10000, churn: 0}
  - name: by-flows
    kind: line
    title: Capacity by the number of flows.
    metric: mpps
    x: flows
    x_label: Flows
    log_x: true
    where: {function: [firewall, conntrack, nat, balancer, monitor, ids, chain], size: 64, rules: 1000, churn: 0}
  - name: memory
    kind: bars
    title: The memory for a million flows. The chain is firewall, NAT and load balancer on one table.
    metric: table_mb
    x: function
    where: {function: [conntrack, nat, balancer, monitor, chain], size: 64, rules: 1000, flows: 1000000, churn: 0}
  - name: by-churn
    kind: bars
    title: Capacity by the share of packets that start a new flow.
    metric: mpps
    x: function
    series: churn
    where: {function: [conntrack, nat, balancer, monitor, ids, chain], size: 64, rules: 1000, flows: 10000}
    width: acm-wide

expect:
  # 160 bytes for each NAT flow, and none refused.
  - {metric: table_mb, where: {function: nat, flows: 1000000}, at_most: 160}
  - {metric: tracked_flows, where: {function: nat, flows: 1000000}, at_least: 1000000}

quick:
  repeats: 1
  cases:
    - {size: 64, rules: 1000, flows: 10000, churn: 0}
    - {function: [nat, vpn], size: 1518, rules: 1000, flows: 10000, churn: 0}
    - {function: firewall, size: 64, rules: 100, flows: 10000, churn: 0}
    - {function: [nat, chain], size: 64, rules: 1000, flows: 1000000, churn: 0}
    - {function: [nat, chain], size: 64, rules: 1000, flows: 10000, churn: 0.01}
