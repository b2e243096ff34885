description: |
  What each of FastClick's design choices is worth, and fusion too. Each is changed alone, on frames from memory.

testbed: replay

factors:
  design:
    default: &default {cores: 1, flags: [], from: "", between: "", to: ""}
    unpinned: {<<: *default, flags: [--no-pin]}
    copying: {<<: *default, from: ", COPY true", to: ", COPY true"}
    # Batching, prefetching and fusion, each on top of the one before.
    unbatched: {<<: *default, flags: [--fuse=off, --no-batch, --no-prefetch]}
    batched: {<<: *default, flags: [--fuse=off, --no-prefetch]}
    prefetching: {<<: *default, flags: [--fuse=off], from: ", PREFETCH true"}
    # Execution models. The default is full push on one core.
    queue: {<<: *default, between: "-> Queue"}
    queue on 2: {<<: *default, cores: 2, from: ", MAXTHREADS 1", between: "-> Queue -> late :: Unqueue(BURST 32); StaticThreadSched(in 0, late 1); late"}
    pipeliner on 2: {<<: *default, cores: 2, from: ", MAXTHREADS 1", between: "-> Pipeliner(BLOCKING true)"}
    full push on 2: {<<: *default, cores: 2}
    one locked queue on 2: {<<: *default, cores: 2, to: ", MAXQUEUES 1"}
  job: [Forward, Route]
  burst: [1, 2, 4, 8, 16, 32, 64, 128, 256]
  ring: [64, 256, 1024, 4096]
  size: [64, 128, 256, 512, 1024, 1518]

cases:
  - {design: default, job: Forward, ring: 64, size: 64}
  - {design: default, job: Forward, burst: [8, 32, 128], size: 64}
  - {design: [default, copying], job: Forward, burst: 32, ring: 64}
  - {job: Route, burst: 32, ring: 64, size: 64}

repeats: 6

dut:
  files: {JOBS: click/jobs.click}
  click: |
    require(library $JOBS);
    DPDKInfo(20479);
    in :: FromDPDKDevice(0, BURST ${burst}, NDESC ${ring} ${design.from}) -> ${job} ${design.between}
        -> ToDPDKDevice(1, BURST ${burst}, NDESC ${ring} ${design.to});
  cores: ${design.cores}
  flags: ${design.flags}

# A ring of that size keeps as many buffers in use, which is how it costs cache.
replay: {buffers: "${ring}"}
traffic: {size: "${size}", flows: 4096}

measures:
  capacity: {duration: 0.5s}

figures:
  - {name: fig5-burst, kind: line, title: "The size of an I/O burst (figure 5).", metric: mpps, x: burst, log_x: true, where: {design: default, job: Forward, ring: 64, size: 64}}
  - {name: fig6-ring, kind: line, title: "The size of the rings (figure 6).", metric: mpps, x: ring, series: burst, log_x: true, where: {design: default, job: Forward, burst: [8, 32, 128], size: 64}}
  - {name: fig8-model, kind: bars, title: "Execution models, on one core and on two (figure 8).", metric: mpps, x: design, where: {design: [default, queue, queue on 2, pipeliner on 2, full push on 2], job: Route}}
  - {name: fig9-zero-copy, kind: line, title: "Zero copy, against a copy at each port (figure 9).", metric: mpps, x: size, x_label: Frame size (bytes), series: design, where: {design: [default, copying], job: Forward, burst: 32, ring: 64}}
  - {name: fig11-queues, kind: bars, title: "A transmit queue for each thread, against one with a lock (figure 11).", metric: mpps, x: design, where: {design: [default, full push on 2, one locked queue on 2], job: Route}}
  - {name: fig15-batching, kind: bars, title: "Batching, prefetching, and then fusion, which is the default (figure 15).", metric: mpps, x: design, where: {design: [unbatched, batched, prefetching, default], job: Route}}
  - {name: pinning, kind: bars, title: Pinning., metric: mpps, x: design, where: {design: [default, unpinned], job: Route}}

expect:
  - {metric: mpps, where: {design: full push on 2, job: Route}, relative_to: {design: default}, at_least: 1.8}
  - {metric: mpps, where: {design: batched, job: Route}, relative_to: {design: unbatched}, at_least: 1.2}

notes:
  - Frames from memory are in the cache already, so prefetching them gains less here than behind a NIC.

quick:
  repeats: 1
  measures: {capacity: {duration: 0.15s}}
  warmup: 0.05s
