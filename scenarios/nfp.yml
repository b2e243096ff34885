description: |
  NFP's figures 7 to 9 and 11 to 13, and its Table 4: service chains in sequence, in parallel, and run to completion.
  Each function has a core. Cases that need more cores than there are come from a model, and are marked as modelled.

testbed: replay

factors:
  shape: [row, 1-1-1-1, "4", 1-3, 2-2, 1-2-1, two-chains, north-south, west-east, writing_fork, two_writers]
  function: [forwarder, firewall, monitor, lb, ids, vpn]
  # Cores, and in a row also functions.
  count: {0: {cores: 1}, 1: {cores: 1}, 2: {cores: 2}, 3: {cores: 3}, 4: {cores: 4}, 5: {cores: 5}}
  layout: [sequential, parallel, parallel with copies, parallel with whole copies, run-to-completion]
  cycles: [0, 100, 300, 1000, 3000]
  size:
    64: {frames: 64}
    1518: {frames: 1518}
    # Most frames in a data centre are very small or full. These have the paper's mean of 724 bytes.
    mixed: {frames: [64, 1518, 200, 1400, 64, 1518, 128, 900]}
  burst:
    32: {packets: 32, load: 50%}
    1: {packets: 1, load: 50%}
    # So light a load that nothing queues, for the model's cost of one packet.
    lone packet: {packets: 1, load: 0.2Mpps}

cases:
  # Costs for the model: no function, the probes, and each function alone.
  - &empty {shape: row, function: firewall, count: 0, layout: sequential, cycles: 0, size: 64, burst: [32, lone packet]}
  - &pairs {shape: row, function: firewall, count: 2, layout: [sequential, parallel, parallel with copies], cycles: 0,
            size: 64, burst: [32, lone packet]}
  - &probes {shape: ["4", writing_fork, two_writers], function: firewall, count: 2, layout: parallel, cycles: 0, size: 64,
             burst: [32, lone packet]}
  - &parts {shape: row, function: [firewall, lb], count: 1, layout: sequential, cycles: 0, size: 64,
            burst: [32, lone packet]}
  - {shape: row, function: firewall, count: 0, layout: sequential, cycles: 0, burst: 32}
  - {shape: row, function: [firewall, monitor, lb, ids, vpn], count: 1, layout: sequential, cycles: 0, size: [64, mixed],
     burst: 32}
  # Figure 7.
  - {shape: row, function: forwarder, count: [1, 2, 3, 4, 5], layout: sequential, cycles: 0, size: [64, 1518], burst: 32}
  # Figures 8 and 9.
  - {shape: row, count: 2, layout: [sequential, parallel, parallel with copies], cycles: 0, size: 64, burst: 32}
  - {shape: row, function: firewall, count: 2, layout: [sequential, parallel, parallel with copies, run-to-completion],
     size: 64, burst: [32, 1]}
  # What sharing a buffer saves, and copying only headers.
  - {shape: row, function: monitor, count: 2, layout: [parallel, parallel with copies, parallel with whole copies],
     cycles: 0, size: 1518, burst: 32}
  # Figures 11 and 12.
  - {shape: row, function: firewall, count: [3, 4, 5], layout: [sequential, parallel, parallel with copies], cycles: 300,
     size: 64, burst: 32}
  - {shape: [1-1-1-1, "4", 1-3, 2-2, 1-2-1, two-chains], function: firewall, count: 4,
     layout: [parallel, parallel with copies], cycles: 300, size: 64, burst: 32}
  # The same graphs on two cores, which checks the model's widths and stages where there are no four.
  - {shape: [1-1-1-1, "4", 1-3, 2-2, 1-2-1, two-chains], function: firewall, count: 2, layout: parallel, cycles: 300,
     size: 64, burst: 32}
  # Figure 13.
  - {shape: [north-south, west-east], function: firewall, count: 4, layout: [sequential, parallel], cycles: 0,
     size: mixed, burst: 32}
  # Table 4.
  - {shape: row, function: firewall, count: [1, 2, 3], layout: [sequential, parallel, run-to-completion], cycles: 0,
     size: 64, burst: 32}

exclude:
  - {layout: parallel with copies, burst: 1}

repeats: 3
awake: true

prepare:
  - run: [python, chains/nfp.py, prepare, "${prepared}"]

dut:
  config: ${prepared}/${shape} ${function} ${count} ${layout}.click
  cores: ${count.cores}
  params: {CYCLES: "${cycles}"}
  files: {FIREWALL: "${prepared}/firewall", ROUTES: "${prepared}/routes", SIGNATURES: rules/benchmark.rules}

traffic: {size: "${size.frames}", pacing: burst, burst: "${burst.packets}"}
telemetry: false
warmup: 0.05
drain: 0.01

measures:
  capacity: {duration: 0.1s}
  latency: {loads: "${burst.load}", duration: 0.1s}

finally:
  - run: [python, chains/nfp.py, model, "${run.folder}"]

notes:
  - Latency is at half of each case's own capacity. The model is checked only on as many cores as this run had.
  - Run to completion, each core gets whole bursts, as if each burst were of one flow.

figures:
  - {name: figure-7a, kind: line, metric: latency_p50_us, x: count, series: size,
     title: "Figure 7: a sequential chain of forwarders, by its length.",
     where: &figure7 {shape: row, function: forwarder, layout: sequential, size: [64, 1518]}}
  - {name: figure-7b, kind: line, metric: mpps, x: count, series: size, where: *figure7}
  - {name: figure-8a, kind: bars, metric: latency_p50_us, x: function, series: layout, log_y: true, width: acm-wide,
     title: "Figure 8: two of each function.",
     where: &figure8 {shape: row, count: 2, layout: [sequential, parallel, parallel with copies], cycles: 0, size: 64, burst: 32}}
  - {name: figure-8b, kind: bars, metric: mpps, x: function, series: layout, log_y: true, width: acm-wide, where: *figure8}
  - {name: figure-9a, kind: line, metric: latency_p50_us, x: cycles, series: layout,
     title: "Figure 9: two firewalls that spin for each packet, in bursts of 32.",
     where: &figure9 {shape: row, function: firewall, count: 2, burst: 32}}
  - {name: figure-9b, kind: line, metric: mpps, x: cycles, series: layout, log_y: true, where: *figure9}
  - {name: figure-11a, kind: line, metric: latency_p50_us, x: count, series: layout,
     title: "Figure 11: firewalls of 300 cycles, by how many there are.",
     where: &figure11 {shape: row, layout: [sequential, parallel, parallel with copies], cycles: 300, burst: 32}}
  - {name: figure-11b, kind: line, metric: mpps, x: count, series: layout, where: *figure11}
  - {name: figure-12a, kind: bars, metric: latency_p50_us, x: shape, series: layout, width: acm-wide,
     title: "Figure 12: four firewalls of 300 cycles, by the widths of the graph's stages.",
     where: &figure12 {shape: [1-1-1-1, "4", 1-3, 2-2, 1-2-1, two-chains], count: 4}}
  - {name: figure-12b, kind: bars, metric: mpps, x: shape, series: layout, width: acm-wide, where: *figure12}
  - {name: figure-12-on-two-cores, kind: bars, metric: latency_p50_us, x: shape, width: acm-wide,
     title: The graphs of figure 12 on two cores.,
     where: {shape: [1-1-1-1, "4", 1-3, 2-2, 1-2-1, two-chains], count: 2, cycles: 300}}
  - {name: copies, kind: bars, metric: mpps, x: layout, width: acm-wide,
     title: "Two monitors and 1,518-byte frames: one shared buffer, a copy of the headers, and a copy of all.",
     where: {function: monitor, size: 1518}}
  - {name: figure-13a, kind: bars, metric: latency_p50_us, x: shape, series: layout,
     title: "Figure 13: VPN, (Monitor | Firewall), LB from north to south; (IDS | Monitor | LB) from west to east.",
     where: &figure13 {shape: [north-south, west-east]}}
  - {name: figure-13b, kind: bars, metric: memory_overhead_percent, x: shape, series: layout, where: *figure13}
  - {name: table-4a, kind: table, metric: latency_p50_us,
     title: "Table 4: firewalls on as many cores as there are of them.",
     where: &table4 {shape: row, function: firewall, count: [1, 2, 3], layout: [sequential, parallel, run-to-completion],
                     cycles: 0, size: 64, burst: 32}}
  - {name: table-4b, kind: table, metric: mpps, where: *table4}
  - name: crossover
    kind: line
    title: Latency on two cores as a multiple of run-to-completion's. Below 1, the layout is the faster.
    metric: latency_p50_us
    x: cycles
    series: layout
    panels: burst
    where: {shape: row, function: firewall, count: 2, layout: [sequential, parallel, run-to-completion], burst: [32, 1]}
    relative_to: {layout: run-to-completion}
    log_y: true
    width: acm-wide
  - name: model-check
    kind: table
    title: The model's error on the measured cases that it was not fitted to.
    metric: [latency_error_percent, capacity_error_percent]

expect:
  - metric: latency_p50_us
    where: {count: 2, cycles: 3000, burst: 32, layout: parallel}
    relative_to: {layout: sequential}
    at_most: 0.55
  - {metric: mpps, where: {count: 2, cycles: 3000, burst: 32, layout: parallel}, relative_to: {layout: sequential}, at_least: 0.9}

quick:
  expect: []
  repeats: 1
  cases:
    - *empty
    - *pairs
    - *probes
    - *parts
    - {shape: row, function: firewall, count: 2, layout: [sequential, parallel, run-to-completion], cycles: [0, 3000],
       size: 64, burst: 32}
    - {shape: row, function: firewall, count: [2, 4], layout: [sequential, parallel], cycles: 300, size: 64, burst: 32}
    - {shape: [1-3, 2-2], function: firewall, count: 4, layout: parallel, cycles: 300, size: 64, burst: 32}
