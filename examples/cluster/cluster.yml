# The interfaces s0, a, b and c are on one bridge. `clients` and `servers` lead outside.
switches:
  s0:
    socket: s0.sock
    start: [weir-dp, switch.click, --no-pin, -u, s0.sock, --vdev, "net_af_packet0,iface=s0",
            --vdev, "net_af_packet1,iface=clients", --vdev, "net_af_packet2,iface=servers"]
runtimes:
  a:
    socket: a.sock
    start: [weir-dp, runtime.click, ID=0, --no-pin, -R, -u, a.sock, --vdev, "net_af_packet0,iface=a"]
  b:
    socket: b.sock
    start: [weir-dp, runtime.click, ID=1, --no-pin, -R, -u, b.sock, --vdev, "net_af_packet0,iface=b"]
  c:
    socket: c.sock
    start: [weir-dp, runtime.click, ID=2, --no-pin, -R, -u, c.sock, --vdev, "net_af_packet0,iface=c"]
    standby: true
scaling: {out_above: 80%, in_below: 30%, after: 2s}
