# As cluster.yml, and the standby is called up by the load. The limit is low, because all members share one core.
switches:
  switch: {socket: dut.sock}
runtimes:
  r0: {socket: dut.sock, element: r0}
  r1: {socket: dut.sock, element: r1}
  r2: {socket: dut.sock, element: r2, standby: true}
interval: 20ms
scaling: {out_above: 10%, in_below: 0%, after: 1.5s}
