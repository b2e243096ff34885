description: |
  Fingerprints of three workloads and of Weir's functions: allocated capacity, mean use and its deviation.
  The workloads load the network, the CPU and storage in turn. Each function is offered 4 Mpps from memory.

testbed: replay

variables:
  alone: {use: {kind: observe, duration: 1s}}
  loaded: {use: {kind: timeline, load: 4Mpps, duration: 1s, sample: 1s}}

factors:
  workload:
    packets: &tool {generator: none, measures: "${alone}"}
    stress: *tool
    iozone: *tool
    fio: *tool
    firewall: &function {generator: builtin, measures: "${loaded}", click: IPFilter(file $FIREWALL)}
    nat: {<<: *function, click: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0)}
    balancer: {<<: *function, click: "LoadBalancer(172.16.0.1, 172.16.0.2, 172.16.0.3, 172.16.0.4)"}
    monitor: {<<: *function, click: Monitor}
    ids: {<<: *function, click: "IDS($SIGNATURES, QUIET true)"}
    vpn: {<<: *function, click: "VPNEncap(192.0.2.1, 192.0.2.2, 256, EPHEMERAL true)"}

repeats: 3
telemetry: {intrusive: true, figures: true}

prepare:
  - {run: [python, rules/make_rules.py, firewall, 1000], stdout: firewall}
  - {run: [python, rules/make_rules.py, ids, 1000], stdout: signatures.rules}

# A tool has a network namespace to itself, so that the traffic that is counted there is its own.
roles:
  receiver: {when: {workload: packets}, device: receiver}
  sender: {when: {workload: packets}, device: sender, params: {RATE: 1000000}}
  stress: {when: {workload: stress}, device: stress_ng, params: {cpu: 1}, namespace: own}
  iozone: {when: {workload: iozone}, device: iozone, namespace: own}
  fio: {when: {workload: fio}, device: fio, params: {rw: write, rate: 20m}, namespace: own}
  function:
    when: {workload: [firewall, nat, balancer, monitor, ids, vpn]}
    click: FromDPDKDevice(0, BURST 128) -> CheckIPHeader(OFFSET 14) -> ${workload.click} -> ToDPDKDevice(1)
    files: {FIREWALL: "${prepared}/firewall", SIGNATURES: "${prepared}/signatures.rules"}

links:
  - {when: {workload: packets}, between: [sender, receiver]}
  - {when: {workload: [firewall, nat, balancer, monitor, ids, vpn]}, between: [generator, function]}
  - {when: {workload: [firewall, nat, balancer, monitor, ids, vpn]}, between: [function, generator]}

generator: ${workload.generator}
traffic: {flows: 10000, rules: "${prepared}/firewall", track: false, pacing: burst}
measures: ${workload.measures}

figures:
  - {name: cost, kind: bars, title: Busy cycles for each packet., metric: cycles_per_packet, x: workload}

quick:
  repeats: 1
