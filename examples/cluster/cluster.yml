# Each member has a network namespace of its name, whose interface `cluster` is on one bridge with the others.
# The switch's `clients` and `servers` lead outside.
switches:
  s0:
    socket: s0.sock
    start: [ip, netns, exec, s0, weir-dp, switch.click, --no-pin, -u, s0.sock, --vdev, "net_af_packet0,iface=cluster",
            --vdev, "net_af_packet1,iface=clients", --vdev, "net_af_packet2,iface=servers"]
runtimes:
  a:
    socket: a.sock
    start: [ip, netns, exec, a, weir-dp, runtime.click, ID=0, --no-pin, -R, -u, a.sock,
            --vdev, "net_af_packet0,iface=cluster"]
  b:
    socket: b.sock
    start: [ip, netns, exec, b, weir-dp, runtime.click, ID=1, --no-pin, -R, -u, b.sock,
            --vdev, "net_af_packet0,iface=cluster"]
  c:
    socket: c.sock
    start: [ip, netns, exec, c, weir-dp, runtime.click, ID=2, --no-pin, -R, -u, c.sock,
            --vdev, "net_af_packet0,iface=cluster"]
    standby: true
scaling: {out_above: 80%, in_below: 30%, after: 2s}
