description: |
  NFActor's replication: the rate with and without it, recovery time (figure 9), and a crash under a live controller.
  The switch and the runtimes are tasks of one process, and a crash is a runtime's link being cut.

factors:
  study:
    rate: {serving: 4, controlled: 0}
    recovery: {serving: 1, controlled: 0}
    timeline: {serving: 1, controlled: 1}
  chain: [Translate, Inspect]
  replicate: [0, 1]
  runtimes: [2, 3, 4]
  flows: [1000, 10000, 100000, 1000000]

variables:
  cores: 1

cases:
  - {study: rate, flows: 10000}
  - {study: recovery, chain: Translate, replicate: 1, runtimes: [2, 3]}
  - {study: timeline, chain: Translate, replicate: 1, runtimes: 3, flows: 100000}

repeats: 3

prepare:
  - {run: [weir, cluster, key, "${prepared}/key"], random: true}
  - run: [python, actors/make_config.py, "${chain}", "${runtimes}", --threads, "${cores}", --replicate, "${replicate}",
          --serving, "${study.serving}", --controlled, "${study.controlled}", --reserve, "${flows}"]
    stdout: cluster.click

roles:
  dut:
    config: ${prepared}/cluster.click
    cores: ${cores}
    files: {KEY: "${prepared}/key"}
  controller:
    when: {study: timeline}
    cores: 0
    files: {CLUSTER: actors/cluster.yml}
    before: ['cp "${run.CLUSTER}" "${run.dir}/live.yml" && ln -sf "${run.socket.dut}" "${run.dir}/dut.sock"']
    command: ["${run.python}", -m, weir, cluster, run, -f, "${run.dir}/live.yml"]
    ready: {log: joins}

traffic:
  flows: ${flows}
  dst: 198.19.0.1
  dst_port: 80

replay: {ring: 32768}

measures:
  capacity: {when: {study: rate}, duration: 0.5s}
  recovery:
    when: {study: recovery}
    kind: timeline
    load: 0.1Mpps
    duration: 1.2s
    events: [{at: 0.1s, write: crash.run}]
  timeline:
    when: {study: timeline}
    load: 1Mpps
    duration: 2s
    sample: 20ms
    events: [{at: 0.7s, name: crash, write: cable0.switch -1}]

metrics:
  recovery_ms: {when: {study: recovery}, handler: r1.workload, field: recovery_ms, label: Recovery time, unit: ms, better: lower}
  recovered: {when: &crashes {study: [recovery, timeline]}, handler: r1.workload, field: recovered, label: Flows recovered}
  unrecovered: {when: *crashes, handler: r1.workload, field: unrecovered, label: Flows without a copy}
  flows_lost: {when: *crashes, handler: switch.workload, field: flows_lost, label: Flows without a replica}

figures:
  - name: figure-9a
    kind: bars
    title: The rate with and without replication, when the switch and all runtimes share the cores.
    where: {study: rate}
    metric: mpps
    x: runtimes
    series: replicate
    panels: chain
    width: acm-wide
  - name: figure-9b
    kind: line
    title: From the call to recover until all flows run again. With three runtimes they are also copied to a new replica.
    where: {study: recovery}
    metric: recovery_ms
    x: flows
    series: runtimes
    log_x: true
    log_y: true
  - name: timeline
    kind: timeline
    title: A runtime with 50,000 flows crashes. The controller expels it after 100 ms of silence.
    where: {study: timeline}
    measure: timeline
    metric: [mpps, latency_max_us, loss_percent, recovered]

expect:
  - {metric: recovered, at_least: 1}
  - {metric: unrecovered, at_most: 0}
  - {metric: flows_lost, at_most: 0}

quick:
  repeats: 1
  exclude: [{flows: 1000000}]
