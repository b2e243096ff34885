// The forwarding path of the standard IP router (RFC 1812), between two DPDK ports.
// Its routes cover 198.18.0.0/15, the range set aside for benchmarks, where the generator's traffic goes by default.
define($BURST 32);

kind :: Classifier(12/0806 20/0001, 12/0806 20/0002, 12/0800, -);
routes :: DirectIPLookup(
    198.19.0.0/18    192.0.2.2 0,
    198.19.64.0/19   192.0.2.3 0,
    198.19.96.0/20   192.0.2.4 0,
    198.19.112.0/24  192.0.2.5 0,
    198.19.128.0/17  192.0.2.2 0,
    198.18.0.0/15    192.0.2.3 0);

FromDPDKDevice(0, BURST $BURST) -> kind;
kind[0] -> arp_requests :: Discard;
kind[1] -> arp_replies :: Discard;
kind[3] -> not_ip :: Discard;

kind[2]
    -> Paint(1)
    -> Strip(14)
    -> CheckIPHeader(CHECKSUM true)
    -> routes
    -> DropBroadcasts
    -> same_link :: PaintTee(2)
    -> options :: IPGWOptions(192.0.2.1)
    -> FixIPSrc(192.0.2.1)
    -> ttl :: DecIPTTL
    -> mtu :: IPFragmenter(1500)
    -> EtherEncap(0x0800, 02:00:00:00:01:02, 02:00:00:00:01:01)
    -> ToDPDKDevice(1);

// Where a full router would answer with ICMP.
same_link[1] -> redirects :: Discard;
options[1] -> bad_options :: Discard;
ttl[1] -> expired :: Discard;
mtu[1] -> too_big :: Discard;
