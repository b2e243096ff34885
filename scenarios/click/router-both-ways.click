// An IP router between two DPDK ports: 198.18.0.0/16 lies behind port 0, and 198.19.0.0/16 behind port 1.
elementclass Ingress { $paint |
    input -> kind :: Classifier(12/0800, -) -> Paint($paint) -> Strip(14) -> CheckIPHeader(CHECKSUM true) -> output;
    kind[1] -> Discard;
}

elementclass Egress { $paint, $address, $source, $next_hop |
    input
        -> DropBroadcasts
        -> same_link :: PaintTee($paint)
        -> options :: IPGWOptions($address)
        -> FixIPSrc($address)
        -> ttl :: DecIPTTL
        -> mtu :: IPFragmenter(1500)
        -> EtherEncap(0x0800, $source, $next_hop)
        -> output;
    same_link[1] -> Discard;
    options[1] -> Discard;
    ttl[1] -> Discard;
    mtu[1] -> Discard;
}

routes :: DirectIPLookup(198.18.0.0/16 198.18.0.2 0, 198.19.0.0/16 198.19.0.2 1);

FromDPDKDevice(0) -> Ingress(1) -> routes;
FromDPDKDevice(1) -> Ingress(2) -> routes;
routes[0] -> Egress(1, 198.18.0.1, 02:00:00:00:00:02, 02:00:00:00:00:01) -> ToDPDKDevice(0);
routes[1] -> Egress(2, 198.19.0.1, 02:00:00:00:01:02, 02:00:00:00:01:01) -> ToDPDKDevice(1);
