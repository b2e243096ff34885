description: |
  NFActor's runtime: rate by chain and by runtimes (figure 5), and migration time by flows and by concurrency (6 and 7).
  The switch and the runtimes are tasks of one process. They share one core, unless a case gives them more.

factors:
  study:
    chains: {serving: 1, controlled: 0}
    runtimes: {serving: 4, controlled: 0}
    flows: {serving: 1, controlled: 0}
    concurrency: {serving: 1, controlled: 0}
    timeline: {serving: 1, controlled: 1}
  chain: [JustMonitor, JustFirewall, JustParser, Inspect, Translate]
  runtimes: [0, 1, 2, 3, 4]
  cores: [1, 2, 3, 5]
  flows: [1000, 10000, 100000, 1000000]
  batch: [1, 256]
  concurrent: [16, 128, 2048, 16384]

cases:
  - {study: chains, runtimes: [0, 1], cores: 1, flows: 10000, batch: 256, concurrent: 2048}
  - {study: runtimes, chain: Inspect, runtimes: [1, 2, 4], flows: 10000, batch: 256, concurrent: 2048}
  - {study: flows, chain: Translate, runtimes: 2, cores: 1, concurrent: 2048}
  - {study: concurrency, chain: Translate, runtimes: 2, cores: 1, flows: 100000}
  - {study: timeline, chain: Translate, runtimes: 3, cores: 1, flows: 100000, batch: 256, concurrent: 2048}

exclude:
  - {study: runtimes, runtimes: 1, cores: [3, 5]}
  - {study: runtimes, runtimes: 2, cores: 5}

repeats: 3

prepare:
  - {run: [weir, cluster, key, "${prepared}/key"], random: true}
  - run: [python, actors/make_config.py, "${chain}", "${runtimes}", --threads, "${cores}", --batch, "${batch}",
          --concurrent, "${concurrent}", --serving, "${study.serving}", --controlled, "${study.controlled}",
          --reserve, "${flows}"]
    stdout: cluster.click

roles:
  dut:
    config: ${prepared}/cluster.click
    cores: ${cores}
    files: {KEY: "${prepared}/key"}
  controller:
    when: {study: timeline}
    cores: 0
    files: {CLUSTER: actors/scaling.yml}
    before: ['cp "${run.CLUSTER}" "${run.dir}/live.yml" && ln -sf "${run.socket.dut}" "${run.dir}/dut.sock"']
    command: ["${run.python}", -m, weir, cluster, run, -f, "${run.dir}/live.yml"]
    ready: {log: joins}

traffic:
  flows: ${flows}
  dst: 198.19.0.1
  dst_port: 80

replay: {ring: 32768}

measures:
  capacity: {when: {study: [chains, runtimes]}, duration: 0.5s}
  migration:
    when: {study: concurrency}
    kind: timeline
    load: 0.5Mpps
    duration: 0.9s
    events: [{at: 0.1s, write: r0.migrate 1}]
  long_migration:
    when: {study: flows}
    kind: timeline
    load: 0.5Mpps
    duration: 5s
    events: [{at: 0.1s, write: r0.migrate 1}]
  timeline:
    when: {study: timeline}
    load: 1Mpps
    duration: 3s
    sample: 20ms
    events:
      - {at: 0.3s, name: migration, write: r0.migrate 1}

metrics:
  migration_ms:
    when: &moves {study: [flows, concurrency]}
    handler: r0.workload
    field: migration_ms
    label: Migration time
    unit: ms
    better: lower
  flow_migration_ms: {when: *moves, handler: r0.workload, field: flow_migration_ms, label: Time of one flow, unit: ms, better: lower}
  left_behind: {when: *moves, handler: r0.workload, field: flows, label: Flows left at the source}
  new_runtime_flows: {when: {study: timeline}, handler: r2.workload, field: flows, label: Flows on the new runtime}

figures:
  - name: figure-5a
    kind: bars
    title: The rate of a switch and one runtime that share a core, beside the plain chain (0 runtimes).
    where: {study: chains}
    metric: mpps
    x: chain
    series: runtimes
    width: acm-wide
  - {name: figure-5b, kind: line, title: Rate by runtimes., where: {study: runtimes}, metric: mpps, x: runtimes, series: cores}
  - name: figure-6
    kind: line
    title: The time to move all flows under 0.5 Mpps, and the mean time of one. A batch of 1 is the paper's protocol.
    where: {study: flows}
    metric: [migration_ms, flow_migration_ms]
    x: flows
    series: batch
    log_x: true
    log_y: true
    width: acm-wide
  - name: figure-7
    kind: line
    title: The same for 100,000 flows, by how many may be on their way at once.
    where: {study: concurrency}
    metric: [migration_ms, flow_migration_ms]
    x: concurrent
    series: batch
    log_x: true
    log_y: true
    width: acm-wide
  - name: timeline
    kind: timeline
    title: 50,000 replicated flows migrate, and their target's load then makes the controller call up a third runtime.
    where: {study: timeline}
    measure: timeline
    metric: [mpps, latency_max_us, loss_percent, new_runtime_flows]

expect:
  - {metric: left_behind, at_most: 0}
  - {metric: new_runtime_flows, at_least: 1}
  - {metric: loss_percent, measure: long_migration, where: {batch: 256}, at_most: 0}
  - {metric: loss_percent, measure: migration, where: {batch: 256}, at_most: 0}

quick:
  repeats: 1
  exclude: [{flows: 1000000}, {cores: [2, 3, 5]}]
