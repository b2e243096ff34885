description: |
  The FastClick paper's comparison of I/O paths, under Click's original execution model and under Weir's.
  AF_XDP stands in for Netmap, PF_RING and PacketShader, and DPDK runs on memory links in place of a NIC.

testbed: local

factors:
  path:
    memif: &dpdk {link: memif, device: weir, from: FromDPDKDevice(0), to: ToDPDKDevice(1), params: {}}
    vhost-user: {<<: *dpdk, link: vhost_user}
    tap: {<<: *dpdk, link: tap}
    AF_XDP: {<<: *dpdk, link: af_xdp}
    PACKET_MMAP: {<<: *dpdk, link: af_packet}
    socket: &socket
      link: kernel
      device: weir
      from: FromDevice($IN, METHOD $METHOD)
      to: ToDevice($OUT, METHOD $METHOD)
      params: {IN: "${run.interface0}", OUT: "${run.interface1}", METHOD: LINUX}
    libpcap: {<<: *socket, params: {IN: "${run.interface0}", OUT: "${run.interface1}", METHOD: PCAP}}
    Linux: {<<: *dpdk, link: af_packet}
  model:
    Click: {flags: [--no-batch, --fuse=off], queue: "-> Queue"}
    Weir: {flags: [], queue: ""}
  job: [Forward, Route]
  size: [64, 256, 512, 1024, 1518]

exclude:
  - {path: Linux, model: Click}

repeats: 6
link: ${path.link}

roles:
  dataplane:
    when: {path: [memif, vhost-user, tap, AF_XDP, PACKET_MMAP, socket, libpcap]}
    files: {JOBS: click/jobs.click}
    click: require(library $JOBS); ${path.from} -> ${job} ${model.queue} -> ${path.to}
    params: ${path.params}
    flags: ${model.flags}
  kernel:
    when: {path: Linux}
    device: linux

traffic: {size: "${size}"}

measures:
  capacity: {duration: 0.5s}

figures:
  - {name: fig1-paths, kind: line, title: "Forwarding on each I/O path (figure 1).", metric: mpps, x: size, x_label: Frame size (bytes), series: path, where: {model: Weir, job: Forward}, log_y: true}
  - {name: fig2-click-forwarding, kind: line, title: "Forwarding a packet at a time through a Queue, as Click does (figure 2).", metric: mpps, x: size, x_label: Frame size (bytes), series: path, where: {model: Click, job: Forward}, log_y: true}
  - {name: fig4-click-routing, kind: line, title: "Routing in the same way (figure 4).", metric: mpps, x: size, x_label: Frame size (bytes), series: path, where: {model: Click, job: Route}, log_y: true}
  - {name: fig16-forwarding, kind: line, title: "Forwarding under both models, on the fastest paths (figure 16).", metric: mpps, x: size, x_label: Frame size (bytes), series: [path, model], where: {path: [memif, AF_XDP], job: Forward}, log_y: true}
  - {name: fig17-routing, kind: line, title: "Routing under both models, on the fastest paths (figure 17).", metric: mpps, x: size, x_label: Frame size (bytes), series: [path, model], where: {path: [memif, AF_XDP], job: Route}, log_y: true}
  - {name: cost, kind: bars, title: "What the dataplane spends on a 64-byte frame.", metric: cycles_per_packet, x: path, series: model, where: {job: Route, size: 64}, log_y: true, width: acm-wide}

notes:
  - A veth has no core of its own. The sender pays for delivery, so the generator often limits these paths, and the cycles tell them apart.
  - Linux routes in both jobs, and does so on the generator's core.

quick:
  cases:
    - {size: [64, 1518], path: [memif, AF_XDP, PACKET_MMAP, socket]}
    - {size: 64, model: Weir}
  repeats: 1
  measures: {capacity: {duration: 0.1s}}
  warmup: 0.05s
