// A whole IP router (RFC 1812) between two DPDK ports: it speaks ARP, answers pings and sends ICMP errors.
define($MTU0 1500, $MTU1 1500);
AddressInfo(link0 10.0.0.1/24 02:00:00:00:00:01, link1 10.0.1.1/24 02:00:00:00:01:01);

// Input 0 takes packets routed to this link. Output 0 gives packets to route, which include its ICMP errors.
elementclass Interface { $port, $address, $mtu |
    FromDPDKDevice($port) -> HostEtherFilter($address) -> kind :: Classifier(12/0806 20/0001, 12/0806 20/0002, 12/0800, -);
    out :: ToDPDKDevice($port);
    arp :: ARPQuerier($address) -> out;

    kind[0] -> ARPResponder($address) -> out;
    kind[1] -> [1]arp;
    kind[2] -> Strip(14) -> CheckIPHeader -> output;
    kind[3] -> not_ip :: Discard;

    input -> DropBroadcasts
        -> options :: IPGWOptions($address)
        -> FixIPSrc($address)
        -> ttl :: DecIPTTL
        -> fragmenter :: IPFragmenter($mtu)
        -> arp;
    options[1] -> ICMPError($address, parameterproblem) -> output;
    ttl[1] -> ICMPError($address, timeexceeded) -> output;
    fragmenter[1] -> ICMPError($address, unreachable, needfrag, PMTU $mtu) -> output;
}

routes :: RadixIPLookup(link0:ip 2, link1:ip 2, link0:ipnet 0, link1:ipnet 1, 0.0.0.0/0 3);
routes[0] -> left :: Interface(0, link0, $MTU0) -> routes;
routes[1] -> right :: Interface(1, link1, $MTU1) -> routes;
routes[2] -> IPReassembler -> ping :: ICMPPingResponder -> routes;
ping[1] -> ICMPError(link0, unreachable, port) -> routes;
routes[3] -> ICMPError(link0, unreachable, net) -> routes;
