// Give each one its own ID=n.
FromDPDKDevice(0, PROMISC true) -> runtime :: ActorRuntime($ID, KEY_FILE cluster.key) -> ToDPDKDevice(0);

wall :: IPFilter(allow src net 10.0.0.0/24 && tcp && dst port 80, deny all, CONNTRACK true, REPLY_OUTPUT 1);
nat :: IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 1, drop);
spread :: LoadBalancer(172.16.0.2:8080, 172.16.0.3:8080, VIP 198.51.100.7:80);

runtime[1] -> wall -> nat -> spread -> [1] runtime;
runtime[2] -> [1] spread [1] -> [1] nat [1] -> wall [1] -> [2] runtime;
