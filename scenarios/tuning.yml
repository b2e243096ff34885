description: |
  What pinning, NUMA placement, a CPU quota and virtio queues do to the router, each changed alone.
  The router is behind vhost-user links. Cases that need more cores, a second NUMA node or root are skipped without.

testbed: local

factors:
  pinning:
    pinned: {cores: "${queues.cores}"}
    floating: {cores: 0}
  numa:
    any: {node: null, memory: null}
    local: {node: 0, memory: 0}
    remote: {node: 0, memory: 1}
  quota:
    none: {share: null}
    half: {share: 50%}
  queues:
    one: {count: 1, cores: 1, threads: 1, senders: 1}
    two_on_one_core: {count: 2, cores: 1, threads: 1, senders: 1}
    two_on_first_core: {count: 2, cores: 2, threads: 1, senders: 2}
    two_on_own_cores: {count: 2, cores: 2, threads: 2, senders: 2}
  neighbour: [none, cache]

cases:
  - {numa: any, quota: none, queues: one}
  - {pinning: pinned, quota: none, queues: one, neighbour: none}
  - {pinning: pinned, numa: any, queues: one, neighbour: none}
  - {pinning: pinned, numa: any, quota: none, neighbour: none}

repeats: 6

roles:
  router:
    # The queues are dealt out over MAXTHREADS threads from THREADOFFSET on, and each thread is pinned to a core.
    click: >-
      FromDPDKDevice(0, N_QUEUES ${queues.count}, MAXTHREADS ${queues.threads}, THREADOFFSET 0)
      -> Strip(14) -> CheckIPHeader -> RadixIPLookup(198.18.0.0/15 192.0.2.2 0) -> DecIPTTL
      -> EtherEncap(0x0800, 02:00:00:00:01:02, 02:00:00:00:01:01) -> ToDPDKDevice(1)
    cores: ${pinning.cores}
    node: ${numa.node}
    memory_node: ${numa.memory}
    cpu_quota: ${quota.share}
  noise: {when: {neighbour: cache}, device: stress_ng, params: {cache: 1}, cores: 0}

generator: {cores: "${queues.senders}"}

links:
  - {between: [generator, router], kind: vhost_user, queues: "${queues.count}"}
  - {between: [router, generator], kind: vhost_user, queues: "${queues.count}"}

measures:
  capacity:
  latency: {loads: [1Mpps]}

figures:
  - {name: tuning, kind: table, metric: [mpps, latency_p99_us]}
  - name: pinning
    kind: bars
    title: Capacity with and without a core of its own.
    metric: mpps
    x: pinning
    series: neighbour
    where: {numa: any, quota: none, queues: one}
  - name: numa
    kind: bars
    title: Capacity by where its memory is.
    metric: mpps
    x: numa
    where: {pinning: pinned, quota: none, queues: one, neighbour: none}
  - name: quota
    kind: bars
    title: Capacity under a CPU quota.
    metric: mpps
    x: quota
    where: {pinning: pinned, numa: any, queues: one, neighbour: none}
  - name: quota_latency
    kind: bars
    title: p99 latency at 1 Mpps under a CPU quota.
    metric: latency_p99_us
    measure: latency
    x: quota
    where: {pinning: pinned, numa: any, queues: one, neighbour: none}
  - name: queues
    kind: bars
    title: Capacity by the number of virtio queues, and their cores.
    metric: mpps
    x: queues
    where: {pinning: pinned, numa: any, quota: none, neighbour: none}
