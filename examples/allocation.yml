# weir allocate examples/allocation.yml -o plan
profiles: ../results/reference/profiles

hosts:
  edge: {cores: 2, link: 10G, count: 2}
  core: {cores: 8, link: 100G}

chains:
  web: {functions: [firewall, nat, balancer], rate: 12Mpps, loss: 0.5%, p99: 2ms}
  audit: {functions: [monitor, ids], rate: 800k, loss: 1%, hosts: [edge]}
  guests: {functions: [conntrack, shaper], rate: 2Mpps, loss: 1%, hosts: [edge]}
  voice: {functions: [firewall], rate: 500k, loss: 0.1%, p99: 500us, share: false}
