// The chains that the actor scenarios run. Each needs the IP header marked.

elementclass JustMonitor { input -> Monitor -> output }
elementclass JustFirewall { input -> IPFilter(allow udp || tcp, deny all, CONNTRACK true) -> output }
elementclass JustParser { input -> HTTPParser -> output }

// NFActor's own chain. The monitor changes a flow's state with every packet, which is replication's worst case.
elementclass Inspect { input -> JustMonitor -> JustFirewall -> JustParser -> output }

elementclass Translate {
    input -> JustFirewall
          -> IPRewriter(pattern 192.0.0.0/22 1024-65535 - - 0 0)
          -> LoadBalancer(172.16.0.2:8080, 172.16.0.3:8080)
          -> output
}
