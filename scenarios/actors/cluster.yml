# Three runtimes and a switch in one process, for the scenarios' controller.
switches:
  switch: {socket: dut.sock}
runtimes:
  r0: {socket: dut.sock, element: r0}
  r1: {socket: dut.sock, element: r1}
  r2: {socket: dut.sock, element: r2, standby: true}
dead_after: 100ms
interval: 20ms
