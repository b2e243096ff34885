description: |
  ParaBox's figure 4 and Table 3: nftables and tc in network namespaces, in sequence and side by side.
  C1 is NAT and firewall, C2 is NAT and shaper, and C3 is all three. With two cores, C3's firewall and shaper share one.

testbed: replay

# With a third core, set cores=3 and third_thread=2.
variables: {cores: 2, third_thread: 1, rate: 20kpps}

factors:
  chain:
    C1: {serial: 1 2, parabox: 1+2, shaper_thread: 1}
    C2: {serial: 1 3, parabox: 1+3, shaper_thread: 1}
    C3: {serial: 1 2 3, parabox: 1+2+3, shaper_thread: "${third_thread}"}
  mode:
    serial: {chain: "${chain.serial}"}
    parabox: {chain: "${chain.parabox}"}
  # A download: acknowledgements go up, and full frames come down.
  direction:
    uplink: {size: 64, src: 198.18.0.0/24, dst: 198.19.0.1}
    downlink: {size: 1518, src: 198.19.0.0/24, dst: 192.0.2.1}

repeats: 3

dut:
  config: click/parabox.click
  cores: ${cores}
  params: {CHAIN: "${mode.chain}", SHAPER_THREAD: "${chain.shaper_thread}"}
  files: {FUNCTIONS: chains/kernel-functions.sh}
  wrapper: [sh, -c, 'exec sh "$FUNCTIONS" "$@"', sh]
  eal: [--vdev, "net_af_packet0,iface=nat", --vdev, "net_af_packet1,iface=firewall",
        --vdev, "net_af_packet2,iface=shaper"]
  needs: [ip, nft, tc, unshare]

traffic:
  size: ${direction.size}
  src: ${direction.src}
  dst: ${direction.dst}
  dst_mac: 02:00:00:00:00:02
  flows: 64

# The switch gets every frame again from each function.
limits: {allow_extra: true}

measures:
  latency: {loads: "${rate}", duration: 0.5s}

figures:
  - name: figure-4
    kind: cdf
    title: "Figure 4: downlink latency."
    series: mode
    panels: chain
    where: {direction: downlink}
    width: acm-wide
  - name: table-3
    kind: table
    title: "Table 3: latency in both directions."
    metric: [latency_mean_us, latency_p50_us, latency_p99_us]

expect:
  - {metric: loss_percent, at_most: 1}

quick: {repeats: 1, expect: []}
